package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

// The tools with which a client comes back to a run that had to wait.
const (
	getRun      = "get_run"
	answerPause = "answer_pause"
)

const codeNoRun = "run.not-found"

func getRunInput() *dsl.Type {
	return dsl.NewRecordType("GetRun",
		dsl.Field{Name: "run_id", Type: dsl.Str},
		dsl.Field{Name: "wait_seconds", Type: dsl.Int, Doc: "How long to wait for it to end", Default: starlark.MakeInt(0), Min: starlark.MakeInt(0), Max: starlark.MakeInt(45)})
}

func answerPauseInput() *dsl.Type {
	return dsl.NewRecordType("AnswerPause", dsl.Field{Name: "pause_id", Type: dsl.Str}, dsl.Field{Name: "decision", Type: dsl.Any, Doc: "The answer, in the form that the run asked for"})
}

func runTools() []mcp.Tool {
	return []mcp.Tool{{
		Name: getRun, Description: "Gives the outcome of an earlier call whose result said that its run is waiting.",
		RawInputSchema: getRunInput().Schema(), Annotations: annotations(true, true),
	}, {
		Name: answerPause, Description: "Passes on your user's answer to a question that a waiting run asked, and gives the run's outcome. Never answer in the user's place.",
		RawInputSchema: answerPauseInput().Schema(), Annotations: annotations(false, true),
	}}
}

func decode(tool string, t *dsl.Type, text []byte) (starlark.Value, error) {
	v, err := t.FromJSON(text)
	if err != nil {
		return nil, dsl.Errorf("input.invalid", "the input of %s: %v", tool, err)
	}
	return v, nil
}

// find gives a root run of the sender's, and the tool that runs the same component.
// Another's run is no different from one that never was.
func (x *exchange) find(ctx context.Context, id string) (*offered, *interp.Run, error) {
	missing := dsl.Errorf(codeNoRun, "you have no run with the id %.100q", id)
	if id == "" {
		return nil, nil, missing
	}
	run, err := x.engine.Get(ctx, id)
	if errors.Is(err, interp.ErrNotFound) || errors.Is(err, interp.ErrInvalid) || errors.Is(err, interp.ErrConflict) {
		return nil, nil, missing
	} else if err != nil {
		return nil, nil, err
	}
	for i, o := range x.offerings {
		for _, t := range o.Tools {
			if t.Component != nil && t.Component.Name == run.Start && run.ID == run.RootID && x.who[i] != nil && x.who[i].Sees(run) {
				x.runID = id
				return x.tools[t.Name], run, nil
			}
		}
	}
	return nil, nil, missing
}

func (x *exchange) getRun(ctx context.Context, arguments json.RawMessage) (*result, error) {
	if _, err := decode(getRun, getRunInput(), arguments); err != nil {
		return nil, err
	}
	id := gjson.GetBytes(arguments, "run_id").Str
	t, run, err := x.find(ctx, id)
	if err != nil {
		return nil, err
	}
	who, patience := x.who[t.group], time.Duration(gjson.GetBytes(arguments, "wait_seconds").Int())*time.Second
	asks := func(p interp.Pause) bool { return who.Answers(&p) }
	for end := time.Now().Add(patience); time.Now().Before(end) && !run.Status.Ended() && !slices.ContainsFunc(run.Pauses, asks); {
		glance, cancel := context.WithTimeout(ctx, min(glanceTime, time.Until(end)))
		_, err := x.engine.WaitEnd(glance, id)
		late := glance.Err() != nil
		if cancel(); err != nil && !late {
			break // it stands as it did
		}
		if run, err = x.engine.Get(ctx, id); err != nil {
			return nil, err
		}
	}
	return x.follow(ctx, t, run, x.observer())
}

func (x *exchange) answerPause(ctx context.Context, arguments json.RawMessage) (*result, error) {
	if _, err := decode(answerPause, answerPauseInput(), arguments); err != nil {
		return nil, err
	}
	id := gjson.GetBytes(arguments, "pause_id").Str
	missing := dsl.Errorf("pause.not-found", "no open pause with the id %.100q is yours to answer; %s says where its run stands", id, getRun)
	if id == "" {
		return nil, missing
	}
	p, err := x.engine.FindPause(ctx, id)
	if errors.Is(err, interp.ErrNotFound) || errors.Is(err, interp.ErrInvalid) || errors.Is(err, interp.ErrConflict) {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	t, _, err := x.find(ctx, p.RootID)
	if _, notOwn := errors.AsType[*dsl.Error](err); notOwn || err == nil && (p.ID != id || !x.who[t.group].Answers(p)) {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	observe := x.observer()
	run, err := x.resume(ctx, p, json.RawMessage(gjson.GetBytes(arguments, "decision").Raw), observe)
	if err != nil {
		return nil, err
	}
	return x.follow(ctx, t, run, observe)
}

// resume answers a pause that the sender may answer, and waits for what follows.
func (x *exchange) resume(ctx context.Context, p *interp.Pause, decision json.RawMessage, observe func(interp.Event)) (*interp.Run, error) {
	if observe != nil {
		defer x.observe(p.RootID, observe)()
	}
	_, err := x.engine.Resume(ctx, p.ID, decision)
	if errors.Is(err, interp.ErrInvalid) {
		return nil, dsl.Errorf("input.invalid", "%v; run %s still waits, so call %s with pause_id %q and a decision that fits", err, p.RootID, answerPause, p.ID)
	} else if err != nil && !errors.Is(err, interp.ErrConflict) { // then another answer came first
		return nil, err
	}
	return x.await(ctx, p.RootID, nil)
}

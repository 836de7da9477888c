package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stores"
)

// call answers tools/call.
func (x *exchange) call(ctx context.Context) (*result, error) {
	p := &x.message.params
	arguments := json.RawMessage(p.Arguments)
	if kind := p.Arguments.Kind(); arguments == nil || kind == 'n' {
		arguments = json.RawMessage("{}")
	} else if kind != '{' {
		return nil, rpcErrorf(mcp.INVALID_PARAMS, "Invalid params: arguments must be an object")
	}
	if !x.message.overHTTP {
		if refused := x.message.receive(x.engine); refused != nil {
			return refusal(refused), nil
		}
	}
	var r *result
	var err error
	switch t := x.tools[p.Name]; {
	case p.Name == "":
		return nil, rpcErrorf(mcp.INVALID_PARAMS, "Invalid params: the tool's name is missing")
	case p.RequestState != "":
		r, err = x.callAgain(ctx)
	case p.Name == getRun:
		r, err = x.getRun(ctx, arguments)
	case p.Name == answerPause:
		r, err = x.answerPause(ctx, arguments)
	case p.Name == cancelRun:
		r, err = x.cancelRun(ctx, arguments)
	case t == nil || x.who[t.group] == nil:
		return nil, rpcErrorf(mcp.INVALID_PARAMS, "Unknown tool: %.128s", p.Name)
	case t.Component == nil:
		r, err = x.read(ctx, t, arguments)
	default:
		r, err = x.start(ctx, t, arguments)
	}
	if coded, ok := errors.AsType[*dsl.Error](err); ok {
		return failure(coded.Code, coded.Message), nil
	}
	x.message.sign(r)
	return r, err
}

func (x *exchange) read(ctx context.Context, t *offered, arguments json.RawMessage) (*result, error) {
	text, err := t.input(arguments)
	if err != nil {
		return nil, err
	}
	input, err := decode(t.Name, t.in, text)
	if err != nil {
		return nil, err
	}
	output, err := t.Read(ctx, x.engine, x.who[t.group], input)
	if err != nil {
		return nil, err
	}
	text, err = json.Marshal(output)
	return success(t.out, text), err
}

// start begins a run, and follows it.
func (x *exchange) start(ctx context.Context, t *offered, arguments json.RawMessage) (*result, error) {
	input, err := t.input(arguments)
	if err != nil {
		return nil, err
	}
	req := interp.Request{Start: t.Component.Name, Input: input, Observe: x.observer()}
	x.who[t.group].Stamp(&req)
	if refused := x.enlist(t, &req); refused != nil {
		return refusal(refused), nil
	}
	glance, cancel := context.WithTimeout(ctx, glanceTime)
	run, err := x.engine.Run(glance, req)
	cancel()
	if run == nil && errors.Is(err, interp.ErrConflict) {
		return refusal(mesh.KeyReused()), nil
	} else if run == nil {
		return nil, err
	}
	if x.runID = run.ID; err != nil {
		run, err = x.await(ctx, run.ID, req.Observe)
	}
	if err == nil {
		var r *result
		if r, err = x.follow(ctx, t, run, req.Observe); err == nil && ctx.Err() == nil {
			return r, nil
		}
	}
	if errors.Is(context.Cause(ctx), errCancelled) {
		x.cancel(ctx)
	}
	return nil, errors.Join(err, ctx.Err())
}

// cancel stops the run that this request began.
func (x *exchange) cancel(ctx context.Context) {
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer done()
	if err := x.engine.Cancel(ctx, x.runID); err != nil && !errors.Is(err, interp.ErrConflict) {
		x.engine.Log().Error("cannot cancel a run", "run", x.runID, "error", err)
	}
}

const (
	// glanceTime is how often a call looks at what its run is waiting for.
	glanceTime = 2 * time.Second
	// longSleep is more than a call sits through: clients commonly give up after a minute.
	longSleep = 45 * time.Second
)

// await gives the run once it has ended, needs an answer or has begun a long sleep,
// or once the engine has stopped.
func (x *exchange) await(ctx context.Context, id string, observe func(interp.Event)) (*interp.Run, error) {
	if observe != nil {
		defer x.observe(id, observe)()
	}
	for ctx.Err() == nil {
		run, err := x.engine.Get(ctx, id)
		if err == nil && run.Status == stores.Waiting && run.Wake.Sub(x.engine.Now()) > longSleep {
			return run, nil
		}
		if err == nil {
			glance, cancel := context.WithTimeout(ctx, glanceTime)
			run, err = x.engine.Wait(glance, id)
			late := err != nil && glance.Err() != nil
			if cancel(); late {
				continue
			}
		}
		if err != nil && (errors.Is(err, interp.ErrClosed) || x.stopping.Err() != nil) {
			return &interp.Run{ID: id, Status: stores.Running}, nil
		}
		return run, err
	}
	return nil, ctx.Err()
}

// observer gives what turns a run's events into progress, or nil if the client wants none.
func (x *exchange) observer() func(interp.Event) {
	token := x.message.params.Meta["progressToken"]
	if token == nil || x.send == nil {
		return nil
	}
	count := 0
	return func(ev interp.Event) {
		text := ev.Text
		switch ev.Type { // the rest is the app's own business
		case interp.Progress, interp.ToolCalled:
		case interp.ItemsDone:
			text = fmt.Sprintf("%d of %d", ev.Done, ev.Total)
		default:
			return
		}
		count++
		x.send(outgoing{Method: "notifications/progress", Params: map[string]any{"progressToken": token, "progress": count, "message": text}}.encode())
	}
}

func (x *exchange) observe(root string, fn func(interp.Event)) (stop func()) {
	return x.engine.Observe(root, fn, interp.Progress, interp.ToolCalled, interp.ItemsDone)
}

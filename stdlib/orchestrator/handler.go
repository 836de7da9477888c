package orchestrator

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/jsoncheck"
	"github.com/agrun/agrun/interp"
)

// handle gives the message to its route, or to the default one while that is out of use.
func (t *turn) handle(d decision, out *outcome) (string, error) {
	talk, aside := t.talk, false
	b, err := t.breaker(d.route)
	if err == nil && b == nil && d.route != t.fallback {
		// A conversation that was with the route keeps its place there.
		aside, d.action, d.reason = talk.Route == d.route.id, "fallback", d.route.id+" keeps failing, so its circuit breaker is open"
		d.route = t.fallback
		b, err = t.breaker(d.route)
	}
	if err != nil {
		return "", err
	} else if b == nil {
		return "", dsl.Errorf("orchestrator.unavailable", "the default route %s keeps failing; try again in %s", d.route.id, t.reset)
	}
	var state json.RawMessage
	if talk.Route == d.route.id {
		state = talk.State
	}
	input, err := t.input(&d, state)
	if err != nil {
		return "", err
	}
	var reply *dsl.Record
	v, err := t.c.Flow(d.route.flow, input)
	if err == nil {
		reply, err = t.replyOf(d.route, v)
	}
	failed, caught := interp.Catch(err)
	if err == nil || caught && !slices.Contains([]string{"tool.refused", "guard.blocked", "pause.expired", "signal.expired"}, failed.Code) {
		err = cmp.Or(b.note(err == nil), err)
	}
	if err != nil {
		return "", err
	}
	content, complete := string(reply.Get("content").(starlark.String)), bool(reply.Get("workflow_complete").Truth()) && !aside
	if given := reply.Get("workflow_state"); given != starlark.None {
		if state, err = dsl.Any.ToJSON(given); err != nil {
			return "", dsl.Errorf("output.invalid", "the workflow_state of %s: %v", d.route.id, err)
		}
	}
	if !aside {
		talk.Route, talk.State, talk.Complete = d.route.id, state, complete
	}
	out.Agent, out.Response, out.Complete = d.route.id, &content, &complete
	out.Classification, out.Routing = &classification{d.intent, d.confidence, d.language}, &routing{d.action, d.reason}
	return content, nil
}

// input gives what a handler takes: the message, a Turn, or those of its fields that the handler's own record has.
func (t *turn) input(d *decision, state json.RawMessage) (_ starlark.Value, err error) {
	wants := cmp.Or(d.route.flow.Input, dsl.Any)
	if wants.Kind() == dsl.StrKind {
		return starlark.String(d.message), nil
	}
	var stateValue starlark.Value
	if state != nil {
		if stateValue, err = dsl.Any.FromJSON(state); err != nil {
			return nil, err
		}
	}
	history := make([]starlark.Value, len(t.history))
	for i, past := range t.history {
		history[i] = t.said.New(starlark.String(past.Role), starlark.String(past.Content), starlark.String(past.Timestamp.Format(time.RFC3339Nano)))
	}
	whole := t.turn.New(
		starlark.String(t.talk.ID), starlark.String(t.c.Info().ID), starlark.String(cmp.Or(t.talk.Employee, t.talk.User)), starlark.String(t.field("display_name")),
		starlark.String(d.message), starlark.String(d.intent), d.entities, starlark.String(d.language), starlark.NewList(history), stateValue)
	if wants.Kind() != dsl.RecordKind || wants == t.turn {
		return whole, nil
	}
	text, err := dsl.Any.ToJSON(whole)
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(wants.Fields()))
	for i, f := range wants.Fields() {
		paths[i] = gjson.Escape(f.JSON)
	}
	return dsl.Any.FromJSON([]byte(gjson.GetBytes(text, "{"+strings.Join(paths, ",")+"}").Raw))
}

// replyOf reads a handler's result. Any value with no content is itself the answer, as JSON.
func (t *turn) replyOf(r *route, v starlark.Value) (*dsl.Record, error) {
	text, plain := starlark.AsString(v)
	// Another program's tool may have no way to give a reply but as JSON text.
	if remote := r.flow.Component != nil && r.flow.Component.Kind == "mcp"; plain && (!remote || !jsoncheck.Valid(text)) {
		return t.reply.New(v), nil
	}
	if v == starlark.None {
		return nil, dsl.Errorf("output.invalid", "the handler of %s returned None; return a string or a Reply", r.id)
	}
	if !plain {
		encoded, err := dsl.Any.ToJSON(v)
		if err != nil {
			return nil, dsl.Errorf("output.invalid", "the result of %s: %v", r.id, err)
		}
		text = string(encoded)
	}
	if !gjson.Get(text, "content").Exists() {
		return t.reply.New(starlark.String(text)), nil
	}
	reply, err := t.reply.FromJSON([]byte(gjson.Get(text, "{content,workflow_complete,workflow_state}").Raw))
	if err != nil {
		return nil, dsl.Errorf("output.invalid", "the reply of %s: %v", r.id, err)
	}
	return reply.(*dsl.Record), nil
}

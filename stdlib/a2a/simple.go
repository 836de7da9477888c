package a2a

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stdlib/serve"
	"github.com/agrun/agrun/stores"
)

// A simpleRequest is the body of any of the simple routes. Other members, such as a tenant, are passed over.
type simpleRequest struct {
	Input       jsontext.Value `json:"input,omitzero"`
	Start       string         `json:"start,omitzero"`
	ThreadID    string         `json:"threadId,omitzero"`
	PauseID     string         `json:"pauseId,omitzero"`
	Decision    jsontext.Value `json:"decision,omitzero"`
	ExecutionID string         `json:"executionId,omitzero"`
	// Key narrows a cancel to the run that a call with this idempotency key began.
	Key string `json:"idempotencyKey,omitzero"`
}

const preferAsync = "respond-async"

// newThread names the thread of a request that gave none. A repeat must get the same one.
func newThread(runID string) string {
	if runID != "" {
		return runID
	}
	return strings.ToLower(rand.Text())
}

func (l *listener) simple(route string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, p := l.server.Body(w, r)
		var v *visit
		if p == nil {
			v, p = l.admit(w, r, route, r.Header.Get(mesh.Header), body)
		}
		if p != nil {
			p.Write(w)
			return
		}
		var req simpleRequest
		if err := jsonv2.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &req); err != nil {
			unreadableBody(err).Write(w)
			return
		}
		s := newStream(w, r)
		run, p := v.serve(r.Context(), route, &req, s.observer())
		if p != nil {
			s.refuse(p)
			return
		}
		s.finish(resultOf(run, v.who, v.envelope))
	}
}

// unreadableBody says where a body is wrong, in the terms of JSON alone.
func unreadableBody(err error) *serve.Problem {
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return problem(http.StatusBadRequest, codeInvalid, "the body is not valid JSON after byte %d: %.300v", bad.ByteOffset, bad.Err)
	}
	if bad, ok := errors.AsType[*jsonv2.SemanticError](err); ok && bad.JSONPointer != "" {
		return problem(http.StatusBadRequest, codeInvalid, "%s must be a string", bad.JSONPointer.LastToken())
	}
	return problem(http.StatusBadRequest, codeInvalid, "the body must be a JSON object")
}

func (v *visit) serve(ctx context.Context, route string, req *simpleRequest, observe func(interp.Event)) (*interp.Run, *serve.Problem) {
	switch {
	case route == routeExecute:
		return v.execute(ctx, req, observe)
	case route == routeResume && req.PauseID != "" && req.Decision != nil:
		return v.resume(ctx, req, observe)
	case route == routeStatus && req.ExecutionID != "":
		run, p := v.find(ctx, req.ExecutionID)
		if p != nil || run.Status != stores.Running || observe == nil {
			return run, p
		}
		defer v.observe(run.ID, observe)() // one who asks for a stream follows a run at work
		return v.await(ctx, run.ID, false)
	case route == routeCancel && (req.ThreadID != "" || req.ExecutionID != ""):
		runs, p := v.toCancel(ctx, req)
		if p != nil {
			return nil, p
		}
		return v.cancel(ctx, runs...)
	}
	needs := map[string]string{routeResume: "pauseId and decision", routeStatus: "executionId", routeCancel: "threadId"}
	return nil, problem(http.StatusBadRequest, codeInvalid, "%s needs %s", route, needs[route])
}

// pick gives the exposed component of a name, which may be left out if there is one.
func (v *visit) pick(start string) (*dsl.Component, *serve.Problem) {
	if start == "" && len(v.components) == 1 {
		return v.components[0], nil
	}
	if c := v.component(start); c != nil {
		return c, nil
	}
	var names []string
	for _, c := range v.components {
		names = append(names, c.Name)
	}
	return nil, problem(http.StatusBadRequest, codeUnknownStart, "start must be one of %s, not %.100q", strings.Join(names, ", "), start)
}

func (v *visit) execute(ctx context.Context, body *simpleRequest, observe func(interp.Event)) (*interp.Run, *serve.Problem) {
	c, p := v.pick(body.Start)
	if p != nil {
		return nil, p
	}
	input := json.RawMessage(body.Input)
	if input == nil && c.Input.Kind() == dsl.RecordKind {
		input = json.RawMessage("{}")
	} else if input == nil {
		input = json.RawMessage("null")
	}
	req, p := v.request(c, input, body.ThreadID, v.header.Get("Idempotency-Key"))
	if p != nil {
		return nil, p
	}
	if v.prefers(preferAsync) {
		return v.start(ctx, req)
	}
	return v.run(ctx, req, false, observe)
}

func (v *visit) resume(ctx context.Context, req *simpleRequest, observe func(interp.Event)) (*interp.Run, *serve.Problem) {
	run, p := v.find(ctx, req.PauseID[:max(strings.LastIndexByte(req.PauseID, ':'), 0)]) // a pause's id begins with its run's
	if p != nil {
		if p.Code == codeNotFound {
			p = problem(p.Status, p.Code, "you have no pause with the id %.100q", req.PauseID)
		}
		return nil, p
	}
	defer v.observe(run.ID, observe)()
	if p := v.answer(ctx, run, req.PauseID, json.RawMessage(req.Decision), ""); p != nil {
		return nil, p
	}
	return v.await(ctx, run.ID, false)
}

// toCancel gives the run that a cancel names, or those of its thread that have not ended, or else its last.
func (v *visit) toCancel(ctx context.Context, req *simpleRequest) ([]*interp.Run, *serve.Problem) {
	if id := cmp.Or(req.ExecutionID, v.keyed(req.Key)); id != "" {
		run, p := v.find(ctx, id)
		// A call that had no key of its own has a thread named for it.
		if p == nil || req.ExecutionID != "" || req.Key != req.ThreadID {
			return []*interp.Run{run}, p
		}
	}
	var runs []*interp.Run
	for run, p := range v.each(ctx, v.filter(req.ThreadID, stores.Running, stores.Waiting, stores.Paused)) {
		if runs = append(runs, run); p != nil {
			return nil, p
		}
	}
	if runs != nil {
		return runs, nil
	}
	for last, p := range v.each(ctx, v.filter(req.ThreadID)) {
		return []*interp.Run{last}, p
	}
	return nil, problem(http.StatusNotFound, codeNotFound, "you have no run in the thread %.100q", req.ThreadID)
}

// keyed gives the id of the run that the caller's key names, or "" for no key.
func (v *visit) keyed(key string) string {
	switch {
	case key == "":
		return ""
	case v.envelope.Trusted(v.who):
		return mesh.PeerRunID(v.who, key)
	}
	return mesh.RunID(kind, v.who.Tenant, v.who.Owner, key)
}

package a2a

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stdlib/serve"
	"github.com/agrun/agrun/stores"
)

// What a request asks for, as a caller is told. The methods of A2A 1.0 go by these names too.
const (
	routeExecute = "execute"
	routeResume  = "resume"
	routeStatus  = "status"
	routeCancel  = "cancel"
)

// A listener answers the requests for one exposure.
type listener struct {
	*exposure
	server *serve.Server
	engine *interp.Engine
	app    dsl.App
}

// A visit is an admitted request, in either protocol. It reaches its own caller's runs alone.
type visit struct {
	*listener
	who      *auth.Identity
	envelope *mesh.Incoming
	header   http.Header
	told     []interp.Pause // that a subscriber knows of already
}

func problem(status int, code, format string, args ...any) *serve.Problem {
	return &serve.Problem{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// admit checks a request's envelope against what it signs, and asks the caller who sent it.
func (l *listener) admit(w http.ResponseWriter, r *http.Request, route, token string, signed []byte) (*visit, *serve.Problem) {
	v := &visit{listener: l, header: r.Header}
	var p *serve.Problem
	if v.envelope, p = mesh.Receive(l.engine, token, mesh.Target{Name: route}, signed); p != nil {
		p = l.server.Refuse(r, p)
	} else {
		v.who, p = l.server.Admit(w, r, l.caller, v.envelope.Ask(route))
	}
	if p == nil {
		return v, nil
	}
	if code := map[string]string{"auth.unauthenticated": "a2a.caller-unauthenticated", "auth.forbidden": "a2a.caller-forbidden", "auth.failed": codeResolution}[p.Code]; code != "" {
		p.Code = code
	}
	return nil, p
}

// prefers reports whether the request has a preference (RFC 7240).
func (v *visit) prefers(name string) bool {
	return strings.Contains(strings.ToLower(strings.Join(v.header.Values("Prefer"), ",")), name)
}

// explain gives the refusal for an error of the engine. One that is our own fault is logged, and not sent.
func (v *visit) explain(err error) *serve.Problem {
	coded, isCoded := errors.AsType[*dsl.Error](err)
	switch {
	case errors.Is(err, interp.ErrInvalid) && isCoded:
		return problem(http.StatusBadRequest, coded.Code, "%s", coded.Message)
	case errors.Is(err, interp.ErrInvalid):
		return problem(http.StatusBadRequest, codeInvalid, "%v", err)
	case !errors.Is(err, context.Canceled) && !errors.Is(err, interp.ErrClosed):
		v.engine.Log().Error("an A2A request failed", "error", v.engine.Hide(err.Error()))
	}
	return problem(http.StatusInternalServerError, "serve.internal", "internal error")
}

// request asks for a run of c. key, if the caller is no trusted peer and gave one, names the run among the caller's own.
func (v *visit) request(c *dsl.Component, input json.RawMessage, thread, key string) (*interp.Request, *serve.Problem) {
	req := &interp.Request{Start: c.Name, Input: input, Thread: thread}
	if parent := v.header.Get(interp.Traceparent); parent != "" && len(parent) < 256 {
		req.Meta = map[string]string{interp.Traceparent: parent}
	}
	v.who.Stamp(req)
	if p := v.envelope.Admit(v.who, c.Name, req); p != nil {
		return nil, p
	}
	if req.ID == "" && key != "" {
		req.ID = mesh.RunID(kind, v.who.Tenant, v.who.Owner, key)
	}
	if req.Thread == "" {
		req.Thread = newThread(req.ID)
	}
	return req, nil
}

// refusal gives the refusal for a request that the engine did not take.
func (v *visit) refusal(err error) *serve.Problem {
	switch {
	case errors.Is(err, interp.ErrConflict):
		return mesh.KeyReused()
	case errors.Is(err, interp.ErrClosed):
		return problem(http.StatusServiceUnavailable, codeStopping, "the service is stopping; try again shortly")
	}
	return v.explain(err)
}

// start stores a run, or finds the one that the same request began.
func (v *visit) start(ctx context.Context, req *interp.Request) (*interp.Run, *serve.Problem) {
	id, err := v.engine.Start(ctx, *req)
	if err != nil {
		return nil, v.refusal(err)
	}
	run, err := v.engine.Get(ctx, id)
	if err != nil {
		return nil, v.explain(err)
	}
	return same(run, req)
}

// same refuses a key whose run is of another thread, which the engine does not compare.
func same(run *interp.Run, req *interp.Request) (*interp.Run, *serve.Problem) {
	if run.Thread != req.Thread && run.Thread != "" {
		return nil, mesh.KeyReused()
	}
	return run, nil
}

// run is start and then await, with one commit fewer where the run has no key.
func (v *visit) run(ctx context.Context, req *interp.Request, patient bool, observe func(interp.Event)) (*interp.Run, *serve.Problem) {
	if req.ID == "" {
		req.Observe = observe
	} else {
		defer v.observe(req.ID, observe)()
	}
	glance, cancel := context.WithTimeout(ctx, glanceTime)
	run, err := v.engine.Run(glance, *req)
	cancel()
	if run == nil {
		return nil, v.refusal(err)
	}
	if err != nil || patient && !v.settled(run) {
		if req.ID == "" {
			defer v.observe(run.ID, observe)()
		}
		var p *serve.Problem
		if run, p = v.await(ctx, run.ID, patient); p != nil {
			return nil, p
		}
	}
	return same(run, req)
}

// observe passes on the events of a run that its caller may see.
func (v *visit) observe(id string, fn func(interp.Event)) (stop func()) {
	if fn == nil {
		return func() {}
	}
	return v.engine.Observe(id, fn, interp.TextDelta, interp.ToolCalled, interp.Progress)
}

const (
	// glanceTime is how often a request looks at what its run is waiting for.
	glanceTime = time.Second
	// longSleep is more than a request sits through, unless it is patient.
	longSleep = 45 * time.Second
)

// settled reports whether a run has ended, or needs its caller.
func (v *visit) settled(run *interp.Run) bool {
	return run.Status.Ended() || slices.ContainsFunc(run.Pauses, func(p interp.Pause) bool {
		return v.who.Answers(&p) && !slices.ContainsFunc(v.told, func(known interp.Pause) bool { return known.ID == p.ID })
	})
}

// await gives the run once it is settled or the engine has stopped. Unless it is patient,
// it also gives a run that waits for an operator, a signal or a long timer.
func (v *visit) await(ctx context.Context, id string, patient bool) (*interp.Run, *serve.Problem) {
	for wait := v.engine.Wait; ; {
		glance, cancel := context.WithTimeout(ctx, glanceTime)
		run, err := wait(glance, id)
		late := err != nil && glance.Err() != nil && ctx.Err() == nil
		if cancel(); late {
			run, err = v.engine.Get(ctx, id)
		}
		switch {
		case err != nil && (errors.Is(err, interp.ErrClosed) || v.server.Stopping().Err() != nil):
			return &interp.Run{ID: id, Status: stores.Running}, nil
		case err != nil:
			return nil, v.explain(err)
		case run.Status.Ended(), v.settled(run) && (!late || patient), !patient && !late:
			return run, nil
		case !patient && run.Status == stores.Waiting && run.Wake.Sub(v.engine.Now()) > longSleep, v.server.Stopping().Err() != nil:
			return run, nil
		case !late:
			wait = v.engine.WaitEnd
		}
	}
}

func (v *visit) owns(run *interp.Run) bool {
	return run.ID == run.RootID && v.who.Sees(run) && v.component(run.Start) != nil
}

// find gives a run of the caller's. Another's is no different from one that never was.
func (v *visit) find(ctx context.Context, id string) (*interp.Run, *serve.Problem) {
	missing := problem(http.StatusNotFound, codeNotFound, "you have no run with the id %.100q", id)
	if !plain(id) {
		return nil, missing
	}
	run, err := v.engine.Get(ctx, id)
	if errors.Is(err, interp.ErrNotFound) || err == nil && !v.owns(run) {
		return nil, missing
	} else if err != nil {
		return nil, v.explain(err)
	}
	return run, nil
}

// plain reports whether text could be an id or a thread.
func plain(text string) bool {
	return text != "" && len(text) <= 512 && strings.ToValidUTF8(text, "") == text && !strings.ContainsRune(text, 0)
}

// each yields the caller's own runs in a thread, or in all of them, newest first.
func (v *visit) each(ctx context.Context, f stores.RunFilter) iter.Seq2[*interp.Run, *serve.Problem] {
	return func(yield func(*interp.Run, *serve.Problem) bool) {
		f.Limit = 64
		for more := f.Thread == "" || plain(f.Thread); more; {
			runs, err := v.engine.List(ctx, f)
			if err != nil {
				yield(nil, v.explain(err))
				return
			}
			for _, run := range runs {
				if f.After = (&stores.Cursor{Time: run.Created, ID: run.ID}); v.owns(run) && !yield(run, nil) {
					return
				}
			}
			more = len(runs) == f.Limit
		}
	}
}

// filter selects the caller's own runs, in one thread if that is named.
func (v *visit) filter(thread string, statuses ...stores.Status) stores.RunFilter {
	return stores.RunFilter{RootsOnly: true, Tenant: &v.who.Tenant, Owner: &v.who.Owner, Thread: thread, Statuses: statuses}
}

// answer gives a decision to a pause of one of the caller's runs.
func (v *visit) answer(ctx context.Context, run *interp.Run, pause string, decision json.RawMessage, key string) *serve.Problem {
	closed := problem(http.StatusConflict, codePauseClosed, "the pause %.100q is not open: it was answered, or it expired, or its run ended", pause)
	i := slices.IndexFunc(run.Pauses, func(p interp.Pause) bool { return p.ID == pause })
	if i < 0 {
		return closed
	}
	if !v.who.Answers(&run.Pauses[i]) {
		return problem(http.StatusForbidden, "a2a.caller-forbidden", "that pause is for an operator to answer")
	}
	_, err := v.engine.ResumeOnce(ctx, pause, decision, key)
	if errors.Is(err, interp.ErrConflict) || errors.Is(err, interp.ErrNotFound) {
		return closed
	} else if err != nil {
		return v.explain(err)
	}
	return nil
}

// cancel stops runs, and gives the first as it stands once it has undone its steps, or after a few seconds.
func (v *visit) cancel(ctx context.Context, runs ...*interp.Run) (*interp.Run, *serve.Problem) {
	for _, run := range runs {
		if err := v.engine.Cancel(ctx, run.ID); err != nil && !errors.Is(err, interp.ErrConflict) {
			return nil, v.explain(err)
		}
	}
	brief, stop := context.WithTimeout(ctx, 5*time.Second)
	defer stop()
	if run, err := v.engine.WaitEnd(brief, runs[0].ID); err == nil {
		return run, nil
	}
	return v.find(ctx, runs[0].ID)
}

// progress words an event for a caller. step is empty for one that is the app's own business.
func progress(ev interp.Event) (step, content string) {
	switch ev.Type {
	case interp.TextDelta:
		return "text", ev.Text
	case interp.ToolCalled, interp.Progress:
		return "tool", ev.Text
	}
	return "", ""
}

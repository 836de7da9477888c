package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/serve"
	"github.com/agrun/agrun/stores"
)

// patience is under the minute after which common proxies give up.
const patience = 55 * time.Second

// Routes implements serve.Service.
func (o *orchestrator) Routes(s *serve.Server, _ *dsl.Program) []serve.Route {
	route := func(pattern string, find func(http.ResponseWriter, *http.Request, *serve.Server, *auth.Identity) (*interp.Run, *serve.Problem)) serve.Route {
		return serve.Route{Pattern: pattern, Callers: []auth.Caller{o.caller}, Owner: o.place, Handler: func(w http.ResponseWriter, r *http.Request) {
			var run *interp.Run
			who, p := s.Admit(w, r, o.caller, auth.Request{Route: "request"})
			if p == nil {
				run, p = find(w, r, s, who)
			}
			if p != nil {
				p.Write(w)
				return
			}
			serve.Note(w, "run", run.ID)
			respond(w, who, run)
		}}
	}
	return []serve.Route{route("POST /v1/request", o.post), route("GET /v1/request/{id}", o.get)}
}

func (o *orchestrator) post(w http.ResponseWriter, r *http.Request, s *serve.Server, who *auth.Identity) (*interp.Run, *serve.Problem) {
	body, p := s.Body(w, r)
	if p != nil {
		return nil, p
	}
	key := r.Header.Get("Idempotency-Key")
	input, err := o.trim(body)
	if err = cmp.Or(err, auth.Guessable(who.Owner, "session_id", gjson.GetBytes(input, "session_id").Str), auth.Guessable(who.Owner, "Idempotency-Key", key)); err != nil {
		return nil, &serve.Problem{Status: http.StatusBadRequest, Code: "input.invalid", Message: err.Error()}
	}
	req := interp.Request{Start: o.name, Input: input}
	if who.Stamp(&req); key != "" {
		req.ID = strings.Replace(keyOf("request", who.Tenant, keyOf("", who.Owner, key)), "/", "-", 1)
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	run, err := s.Engine().Run(ctx, req)
	if err == nil || run != nil && (ctx.Err() != nil || s.Stopping().Err() != nil) {
		return run, nil
	}
	if coded, ok := errors.AsType[*dsl.Error](err); ok {
		return nil, &serve.Problem{Status: http.StatusBadRequest, Code: coded.Code, Message: coded.Message}
	} else if errors.Is(err, interp.ErrConflict) {
		return nil, &serve.Problem{Status: http.StatusConflict, Code: "input.invalid", Message: "this Idempotency-Key was used for another message"}
	}
	return nil, fault(s, err)
}

func (o *orchestrator) get(_ http.ResponseWriter, r *http.Request, s *serve.Server, who *auth.Identity) (*interp.Run, *serve.Problem) {
	run, err := s.Engine().Get(r.Context(), r.PathValue("id"))
	switch {
	case err == nil && who.Sees(run) && run.Start == o.name && run.ID == run.RootID:
		return run, nil
	case err == nil || errors.Is(err, interp.ErrNotFound) || errors.Is(err, interp.ErrInvalid) || errors.Is(err, interp.ErrConflict):
		return nil, &serve.Problem{Status: http.StatusNotFound, Code: "run.not-found", Message: "you have no request with this id"}
	}
	return nil, fault(s, err)
}

func fault(s *serve.Server, err error) *serve.Problem {
	if errors.Is(err, interp.ErrClosed) {
		return &serve.Problem{Status: http.StatusServiceUnavailable, Code: "serve.stopping", Message: "the service is stopping", RetryAfter: time.Second}
	}
	s.Engine().Log().Error("a request to the orchestrator failed", "error", s.Engine().Hide(err.Error()))
	return &serve.Problem{Status: http.StatusInternalServerError, Code: "serve.internal", Message: "internal error"}
}

func respond(w http.ResponseWriter, who *auth.Identity, run *interp.Run) {
	switch {
	case run.Status == stores.Finished:
		serve.JSON(w, http.StatusOK, run.Output)
	case run.Status.Ended():
		why := who.Why(run)
		p := &serve.Problem{Status: http.StatusBadGateway, Code: why.Code, Message: why.Message, Details: map[string]string{"request_id": run.ID}}
		if why.Code == "orchestrator.unavailable" {
			p.Status = http.StatusServiceUnavailable
		}
		p.Write(w)
	default:
		own := slices.DeleteFunc(append([]interp.Pause{}, run.Pauses...), func(p interp.Pause) bool { return !who.Answers(&p) })
		w.Header().Set("Location", "/v1/request/"+run.ID)
		serve.JSON(w, http.StatusAccepted, map[string]any{"request_id": run.ID, "status": run.Status, "pauses": own})
	}
}

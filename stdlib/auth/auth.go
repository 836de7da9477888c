// Package auth decides who sent a request: by an API key, a JWT, a Starlark
// function or a Go one.
//
// A tenant and an owner come from here, never from a body. Reading requests,
// limiting their rate and answering a refusal are left to package serve.
package auth

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

// A Request is what a Caller may look at.
type Request struct {
	Header http.Header
	// Route says what is asked for, in the listener's words, such as "mcp" or "execute".
	Route string
	// Envelope is the mesh envelope as scripts see it, or nil.
	Envelope starlark.Value
	// SignedBy is the peer whose signature on the envelope has been verified, if any.
	SignedBy string
	// Body is set only where the body proves the sender, as for a webhook.
	Body []byte
}

// Bearer gives the token in the Authorization header, if there is one.
func (r *Request) Bearer() string {
	scheme, token, _ := strings.Cut(strings.TrimSpace(r.Header.Get("Authorization")), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// An Identity is who a request came from.
type Identity struct {
	Tenant, Owner string
	// Peer names the application that is calling, where it is one of the mesh.
	Peer string
	// Values is what scripts read as run.values, or nil.
	Values json.RawMessage
	// Operator lets it answer any pause of the runs that it may see.
	Operator bool
	// Local says that it is this machine's own user, about whom no caller was asked.
	Local bool
}

// Anyone is the owner that auth.anyone gives. Everybody shares it, so what it has is only for
// those who know its ids: nothing of it may be listed, or found by a name that can be guessed.
const Anyone = "anyone"

// Anonymous reports whether the identity's owner is [Anyone].
func (id *Identity) Anonymous() bool { return id.Owner == Anyone }

// minKey is the length of 64 random bits in hex.
const minKey = 16

// Guessable refuses a key that a client made up, such as a session's id, if its owner is
// [Anyone] and it is so short that another client could hit on it. what names it to the client.
func Guessable(owner, what, key string) error {
	if owner != Anyone || key == "" || len(key) >= minKey {
		return nil
	}
	return dsl.Errorf("input.invalid", "this service is open to anyone, so another client could guess the %s %q; leave it out, or send at least %d random characters, such as a UUID", what, key, minKey)
}

// Stamp makes r a request of this identity's.
func (id *Identity) Stamp(r *interp.Request) {
	r.Tenant, r.Owner = id.Tenant, id.Owner
	if id.Values != nil {
		r.Values = id.Values
	}
}

// Sees reports whether a run is the identity's own, or for an operator its tenant's.
func (id *Identity) Sees(run *interp.Run) bool {
	return run.Tenant == id.Tenant && (run.Owner == id.Owner || id.Operator)
}

// Answers reports whether the identity may see and answer a pause of a run that it Sees.
func (id *Identity) Answers(p *interp.Pause) bool { return id.Operator || p.To == interp.ToCaller }

// Why gives what the identity may know of why a run ended without an output. Some errors
// have the address, the reply or the log of one of the app's own services, which are not for its callers.
func (id *Identity) Why(run *interp.Run) *interp.Error {
	switch e := run.Error; {
	case e == nil:
		return &interp.Error{Code: "run.cancelled", Message: "the run was cancelled"}
	case isPrivate(e.Code) && !id.Operator && !id.Local:
		return &interp.Error{Code: e.Code, Message: "a request that the service made has failed; its operator can see why in run " + run.ID}
	}
	return run.Error
}

func isPrivate(code string) bool {
	return strings.HasPrefix(code, "http.") || strings.HasSuffix(code, ".unavailable") || code == "model.auth" || code == "model.rate-limit"
}

// A Refusal is the error of a Caller that turns a request away. The sender is told its Reason.
type Refusal struct {
	// Forbidden says that the sender is known, and may not do this.
	Forbidden bool
	Reason    string
	// Challenge is the WWW-Authenticate header for a sender that is not known.
	Challenge string

	absent bool // the request had no credential of this kind
}

// Error gives the Reason.
func (r *Refusal) Error() string { return r.Reason }

// Absent is the Refusal for a request that has no credential of the Caller's kind.
// In a list of callers, any other refusal is reported before it.
func Absent(reason string) *Refusal { return &Refusal{Reason: reason, absent: true} }

// A Caller says who sent a request. Any error but a *[Refusal] is a fault of the
// service, whose text is logged and never sent. It is called from many goroutines.
type Caller interface {
	Identify(ctx context.Context, e *interp.Engine, r *Request) (*Identity, error)
}

// A Func is a Go function as a Caller.
type Func func(ctx context.Context, r *Request) (*Identity, error)

// Identify implements Caller.
func (f Func) Identify(ctx context.Context, _ *interp.Engine, r *Request) (*Identity, error) {
	return f(ctx, r)
}

// anyOf tries each caller in turn. One that forbids the request ends the search.
type anyOf []Caller

func (list anyOf) Identify(ctx context.Context, e *interp.Engine, r *Request) (*Identity, error) {
	var best error
	weight := -1
	for _, c := range list {
		id, err := c.Identify(ctx, e, r)
		refusal, refused := errors.AsType[*Refusal](err)
		if err == nil || refused && refusal.Forbidden {
			return id, err
		}
		w := 2 // a fault: this caller might have known the sender
		if refused && refusal.absent {
			w = 0
		} else if refused {
			w = 1
		}
		if w > weight {
			best, weight = err, w
		}
	}
	return nil, best
}

// Members gives the callers of a list, or c alone.
func Members(c Caller) []Caller {
	if list, ok := c.(anyOf); ok {
		return list
	}
	if c == nil {
		return nil
	}
	return []Caller{c}
}

// Check reports what will keep a caller from admitting someone, such as a secret that is not set.
func Check(e *interp.Engine, c Caller) (problems []error) {
	for _, m := range Members(c) {
		if checker, ok := m.(interface{ check(*interp.Engine) []error }); ok {
			problems = append(problems, checker.check(e)...)
		}
	}
	return problems
}

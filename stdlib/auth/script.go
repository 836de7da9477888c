package auth

import (
	"context"
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/headers"
	"github.com/agrun/agrun/interp"
)

// maxSteps is far below a node's limit, since anyone can make a caller run.
const maxSteps = 1_000_000

const noEffects = "a caller runs before any run exists, so it cannot call components, make requests or read `run` or `kv`"

// A script is a Starlark function as a Caller.
type script struct{ fn *starlark.Function }

func (s *script) Identify(_ context.Context, e *interp.Engine, r *Request) (id *Identity, err error) {
	defer func() {
		if recover() != nil { // a builtin reached for its run
			id, err = nil, fmt.Errorf("%s: %s: %s", s.fn.Position(), s.fn.Name(), noEffects)
		}
	}()
	thread := &starlark.Thread{Name: "caller", Print: func(_ *starlark.Thread, text string) { e.Log().Info(e.Hide(text), "caller", s.fn.Name()) }}
	dsl.Bound(thread, maxSteps)
	dsl.SetRuntime(thread, outside{e})
	v, err := starlark.Call(thread, s.fn, starlark.Tuple{request{r}}, nil)
	if err != nil {
		message, trace := e.Program().Explain(err)
		if strings.Contains(message, "no run") { // worded for an app that is loading
			message = noEffects
		}
		return nil, fmt.Errorf("%s (%s)", message, strings.Join(trace, ", "))
	}
	if v == starlark.None {
		return nil, Absent("the request has no valid credentials")
	}
	said, ok := v.(*verdict)
	if !ok {
		return nil, fmt.Errorf("%s: %s returned %s; return auth.allow(...), auth.unauthenticated(...) or auth.forbidden(...)", s.fn.Position(), s.fn.Name(), v.Type())
	}
	if said.refusal != nil {
		return nil, said.refusal
	}
	return said.id, nil
}

// outside is the runtime of a function that belongs to no run.
type outside struct{ engine *interp.Engine }

func (outside) CallComponent(c *dsl.Component, _ starlark.Value) (starlark.Value, error) {
	return nil, fmt.Errorf("%s: %s", c.Name, noEffects)
}

func (o outside) Secret(s *dsl.Secret) (string, error) { return o.engine.Reveal(s) }

// request is a Request as scripts see it.
type request struct{ *Request }

func (request) String() string        { return "<request>" }
func (request) Type() string          { return "request" }
func (request) Freeze()               {}
func (request) Truth() starlark.Bool  { return true }
func (request) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: request") }
func (request) AttrNames() []string   { return []string{"body", "envelope", "headers", "route"} }

func (r request) Attr(name string) (starlark.Value, error) {
	switch {
	case name == "headers":
		return headers.Frozen(r.Header), nil
	case name == "route":
		return starlark.String(r.Route), nil
	case name == "envelope" && r.Envelope != nil:
		return r.Envelope, nil
	case name == "body" && r.Body != nil:
		return starlark.String(r.Body), nil
	case name == "envelope" || name == "body":
		return starlark.None, nil
	}
	return nil, nil
}

package auth

import (
	"fmt"

	"go.starlark.net/starlark"
	"golang.org/x/net/http/httpguts"

	"github.com/agrun/agrun/dsl"
)

// A verdict is what a script's caller returns. It has an identity or a refusal.
type verdict struct {
	id      *Identity
	refusal *Refusal
}

func (*verdict) String() string        { return "<verdict>" }
func (*verdict) Type() string          { return "verdict" }
func (*verdict) Freeze()               {}
func (*verdict) Truth() starlark.Bool  { return true }
func (*verdict) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: verdict") }

func verdictBuiltins() []*dsl.Builtin {
	reason := func(otherwise string) dsl.Param {
		return dsl.Param{Name: "reason", Type: dsl.Str, Default: starlark.String(otherwise), Doc: "What the sender is told."}
	}
	return []*dsl.Builtin{{
		Name: "auth.allow", Doc: "Admits a request, and says whose it is.",
		Example: `auth.allow("acme", owner = request.headers.get("x-user", ""))`,
		Params: []dsl.Param{
			{Name: "tenant", Type: dsl.Str, Doc: "Whose runs, conversations and `kv` values it reaches."},
			{Name: "owner", Type: dsl.Str, Optional: true, Doc: "Who within the tenant. Only that owner sees the runs that it starts."},
			{Name: "peer", Type: dsl.Str, Optional: true, Doc: "The application of the mesh that is calling."},
			{Name: "values", Optional: true, Doc: "Data for the run, which reads it as `run.values`. It is stored."},
			{Name: "operator", Type: dsl.Bool, Default: starlark.False, Doc: "Whether it may see every run of its tenant, and answer any of their pauses."},
		},
		Fn: func(c *dsl.Call) (_ starlark.Value, err error) {
			id := &Identity{Tenant: c.String("tenant"), Owner: c.String("owner"), Peer: c.String("peer"), Operator: c.Bool("operator")}
			if c.Has("values") {
				if id.Values, err = dsl.Any.ToJSON(c.Value("values")); err != nil {
					return nil, c.Errorf("values", "%v", err)
				}
			}
			return &verdict{id: id}, nil
		},
	}, {
		Name: "auth.unauthenticated", Doc: "Refuses a request whose sender is not known, with the status 401. In a list, the next caller is tried.",
		Example: `auth.unauthenticated("send your team's token")`,
		Params: []dsl.Param{
			reason("the request has no valid credentials"),
			{Name: "challenge", Type: dsl.Str, Optional: true, Doc: "The `WWW-Authenticate` header; by default `Bearer`."},
		},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			if !httpguts.ValidHeaderFieldValue(c.String("challenge")) {
				return nil, c.Errorf("challenge", "it has a line break or a control character")
			}
			return &verdict{refusal: &Refusal{Reason: c.String("reason"), Challenge: c.String("challenge")}}, nil
		},
	}, {
		Name: "auth.forbidden", Doc: "Refuses a known sender, with the status 403. In a list, no other caller is tried.",
		Example: `auth.forbidden("this account is suspended")`,
		Params:  []dsl.Param{reason("the caller may not do this")},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			return &verdict{refusal: &Refusal{Forbidden: true, Reason: c.String("reason")}}, nil
		},
	}}
}

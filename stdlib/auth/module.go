package auth

import (
	"context"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

// Module holds the auth builtins.
func Module() dsl.Module {
	return dsl.Module{Name: "auth", Doc: "Callers, which say who sent a request.", Builtins: append(verdictBuiltins(),
		keysBuiltin(), jwtBuiltin(),
		&dsl.Builtin{
			Name: "auth.anyone", Doc: "A caller that admits every request, all as one tenant and owner. Its runs and conversations are found by their ids alone.",
			Example: `mcp.expose([search], caller = auth.anyone())`,
			Params:  []dsl.Param{{Name: "tenant", Type: dsl.Str, Default: starlark.String(""), Doc: "The tenant of their runs."}},
			Fn: func(c *dsl.Call) (starlark.Value, error) {
				// An owner of its own keeps it from the runs of the command line and of triggers, whose ids can be guessed.
				id := &Identity{Tenant: c.String("tenant"), Owner: Anyone}
				return Value(Func(func(context.Context, *Request) (*Identity, error) { return id, nil })), nil
			},
		},
	)}
}

// Named gives a module that predeclares a Go caller, for scripts to give as `caller = name`.
func Named(name string, c Caller) dsl.Module {
	return dsl.Module{Name: name, Builtins: []*dsl.Builtin{{Name: name, Doc: "A caller that the service provides.", Value: Value(c)}}}
}

// Value gives a caller as scripts hold it.
func Value(c Caller) starlark.Value { return &callerValue{c} }

type callerValue struct{ Caller }

func (*callerValue) String() string        { return "<caller>" }
func (*callerValue) Type() string          { return "caller" }
func (*callerValue) Freeze()               {}
func (*callerValue) Truth() starlark.Bool  { return true }
func (*callerValue) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: caller") }

// Arg reads a declaration's argument that is a caller, a function of the request,
// or a list of those. It gives nil if the argument is absent.
func Arg(c *dsl.Call, name string) (Caller, error) {
	given := c.Value(name)
	if given == nil || given == starlark.None {
		return nil, nil
	}
	items := starlark.Indexable(starlark.Tuple{given})
	switch many := given.(type) {
	case *starlark.List:
		items = many
	case starlark.Tuple:
		items = many
	}
	var list anyOf
	for i := range items.Len() {
		switch v := items.Index(i).(type) {
		case *callerValue:
			list = append(list, Members(v.Caller)...)
		case *starlark.Function:
			if v.NumParams() == 0 {
				return nil, c.Errorf(name, "%s must take one argument, the request", v.Name())
			}
			c.Hold(v)
			list = append(list, &script{v})
		default:
			return nil, c.Errorf(name, "want a caller, got %s\ngive auth.api_keys(...), auth.jwt(...), auth.anyone(), or a function of the request", v.Type())
		}
	}
	switch len(list) {
	case 0:
		return nil, c.Errorf(name, "an empty list of callers would admit nobody")
	case 1:
		return list[0], nil
	}
	return list, nil
}

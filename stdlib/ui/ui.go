// Package ui serves an app's web page, and holds the declaration that says who may use it.
// What the browser runs is in an internal package; the checks of Host and Origin are
// package serve's. It links no other module.
package ui

import (
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/auth"
)

// Access is what ui(...) declared.
type Access struct {
	Caller auth.Caller
	// Components are those that a caller who is no operator may start.
	Components []*dsl.Component
}

// Declared gives a program's declaration, or nil.
func Declared(prog *dsl.Program) *Access {
	access, _ := prog.Declared("page", "ui").(*Access)
	return access
}

// Module holds the ui builtin.
func Module() dsl.Module {
	return dsl.Module{Name: "ui", Doc: "The web page.", Builtins: []*dsl.Builtin{{
		Name: "ui", Kind: dsl.Declaration,
		Doc:     "Says who may use the web page of `agrun serve --ui`. An operator works with all of a tenant's runs; anyone else with their own.",
		Example: `ui(caller = auth.api_keys({secret("OPS_KEY"): auth.allow("acme", operator = True)}))`,
		Params: []dsl.Param{
			{Name: "caller", Doc: "Who may sign in."},
			{Name: "components", Optional: true, Doc: "What a caller who is no operator may start. The default is nothing."},
		},
		Fn: declare,
	}}}
}

func declare(c *dsl.Call) (_ starlark.Value, err error) {
	access := new(Access)
	if access.Caller, err = auth.Arg(c, "caller"); err != nil {
		return nil, err
	}
	if access.Caller == nil {
		return nil, c.Errorf("caller", "the page needs a caller\ngive auth.api_keys(...), auth.jwt(...), or a function of the request")
	}
	if c.Has("components") {
		if access.Components, err = c.Components("components"); err != nil {
			return nil, err
		}
	}
	return starlark.None, c.Declare("page", "ui", access)
}

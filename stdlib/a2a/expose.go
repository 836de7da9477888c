package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stdlib/serve"
)

const exposeKind = "a2a.expose"

// An exposure is what a2a.expose declared.
type exposure struct {
	components                       []*dsl.Component
	caller                           auth.Caller
	name, version, description, base string
	place                            string
	first                            bool // its card is the host's
}

func exposeBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: exposeKind, Kind: dsl.Declaration,
		Doc:     "Serves components to other agents under `agrun serve`: at `/execute`, `/resume`, `/status` and `/cancel` under `base`, and as A2A 1.0. Each call is a durable run.",
		Example: `a2a.expose([refund], caller = auth.api_keys({secret("ACME_KEY"): "acme"}))`,
		Params: []dsl.Param{
			{Name: "components", Doc: "A component, or a list of them."},
			{Name: "caller", Optional: true, Doc: "Who may call, and as which tenant. It is required."},
			{Name: "name", Type: dsl.Str, Optional: true, Doc: "The name on the agent card; by default the app's."},
			{Name: "version", Type: dsl.Str, Optional: true, Doc: "The version on the agent card; by default the app's."},
			{Name: "base", Type: dsl.Str, Default: starlark.String("/a2a"), Doc: "The path that it is served under."},
			{Name: "description", Type: dsl.Str, Optional: true, Doc: "For the agent card; by default the first component's."},
		},
		Fn: declareExpose,
	}
}

func declareExpose(c *dsl.Call) (_ starlark.Value, err error) {
	x := &exposure{
		name: c.String("name"), version: c.String("version"), description: c.String("description"), place: fmt.Sprintf("%s (%s)", exposeKind, c.Pos()),
		base: strings.TrimSuffix(path.Clean("/"+c.String("base")), "/"), first: len(c.Program().Declarations(exposeKind)) == 0,
	}
	if x.components, err = c.Components("components"); err != nil {
		return nil, err
	}
	if x.caller, err = auth.Arg(c, "caller"); err != nil {
		return nil, err
	}
	switch {
	case len(x.components) == 0:
		return nil, c.Errorf("components", "there is nothing to expose")
	case x.caller == nil:
		return nil, errors.New("a2a.expose needs a caller, which says who is calling and as which tenant\nadd caller = auth.api_keys(...), auth.jwt(...), auth.mesh_peer(...) or auth.anyone()")
	case strings.Trim(strings.ToLower(x.base), "abcdefghijklmnopqrstuvwxyz0123456789/-_.~") != "":
		return nil, c.Errorf("base", "want a plain path such as \"/a2a\", got %q", c.String("base"))
	}
	if err := c.Declare(exposeKind, cmp.Or(x.base, "/"), x); err != nil {
		return nil, err
	}
	return starlark.None, serve.Declare(c, exposeKind+" "+x.base, x)
}

// Exposed lists the components that a program serves over A2A, each once.
func Exposed(prog *dsl.Program) (all []*dsl.Component) {
	seen := map[*dsl.Component]bool{}
	for _, x := range prog.Declarations(exposeKind) {
		for _, c := range x.(*exposure).components {
			if !seen[c] {
				seen[c], all = true, append(all, c)
			}
		}
	}
	return all
}

func (x *exposure) component(name string) *dsl.Component {
	for _, c := range x.components {
		if c.Name == name {
			return c
		}
	}
	return nil
}

const cardPath = "/.well-known/agent-card.json"

// Routes implements serve.Service.
func (x *exposure) Routes(s *serve.Server, prog *dsl.Program) (routes []serve.Route) {
	l := &listener{exposure: x, server: s, engine: s.Engine(), app: prog.App}
	for _, route := range []string{routeExecute, routeResume, routeStatus, routeCancel} {
		routes = append(routes, serve.Route{Pattern: "POST " + x.base + "/" + route, Handler: l.simple(route)})
	}
	routes = append(routes, l.standardRoutes()...)
	for i := range routes {
		routes[i].Callers, routes[i].Owner = []auth.Caller{x.caller}, x.place
	}
	if x.base != "" {
		routes = append(routes, serve.Route{Pattern: "GET " + x.base + cardPath, Handler: l.card, Public: true})
	}
	if x.first {
		routes = append(routes, serve.Route{Pattern: "GET " + cardPath, Handler: l.card, Public: true})
	}
	return routes
}

// Checks implements serve.Checker.
func (x *exposure) Checks(s *serve.Server) map[string]func(context.Context) error {
	return map[string]func(context.Context) error{"mesh": func(context.Context) error { return errors.Join(mesh.Problems(s.Engine())...) }}
}

// Work implements serve.Worker. It says at once which keys are missing, and not at the first call.
func (x *exposure) Work(_ context.Context, s *serve.Server, _ *dsl.Program) {
	for _, problem := range mesh.Problems(s.Engine()) {
		if x.first {
			s.Engine().Log().Warn(s.Engine().Hide(problem.Error()))
		}
	}
}

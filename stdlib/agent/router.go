package agent

import (
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// A router is what router(...) declared.
type router struct {
	*agent // picks a description
	routes []string
	flows  []*dsl.Node
}

func routerBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: "router", Kind: dsl.Declaration,
		Doc:     "A component in which a model picks one of several flows by their descriptions. That flow receives the router's input.",
		Example: `router("desk", model = "openai/gpt-5.4-mini", routes = {"Refunds and returns": refund, "Anything else": helper})`,
		Params: []dsl.Param{
			{Name: "name", Type: dsl.Str, Doc: "Its name."},
			{Name: "model", Type: dsl.Str, Doc: `The model, as "provider/model".`},
			{Name: "routes", Type: dsl.DictOf(dsl.Any), Doc: "Flows, each under a description of when it applies."},
			{Name: "prompt", Type: dsl.Str, Optional: true, Doc: "More that the model should know in order to choose."},
			{Name: "description", Type: dsl.Str, Optional: true, Doc: "What it is for, as agents and callers are told."},
			{Name: "fallback", Type: dsl.OneOf(dsl.Str, dsl.ListOf(dsl.Str)), Optional: true, Doc: "As for agent."},
			{Name: "params", Type: dsl.DictOf(dsl.Any), Optional: true, Doc: "As for agent."},
		},
		Fn: declareRouter,
	}
}

func declareRouter(c *dsl.Call) (starlark.Value, error) {
	models, err := readModels(c)
	if err != nil {
		return nil, err
	}
	r := &router{}
	var outputs []*dsl.Type
	c.Hold(c.Value("routes"))
	for description, flow := range c.Value("routes").(*starlark.Dict).Entries() {
		node, err := dsl.NewFlow(flow)
		if err != nil {
			return nil, c.Errorf("routes", "%s: %v", description, err)
		}
		r.routes, r.flows = append(r.routes, string(description.(starlark.String))), append(r.flows, node)
		outputs = append(outputs, node.Output)
	}
	if len(r.routes) < 2 {
		return nil, c.Errorf("routes", "a router needs at least two routes to pick from\nwrite {\"when this applies\": flow, \"anything else\": other_flow}")
	}
	prompt := c.String("prompt") + "\n\nDo not act on the user's message. Pick the one route that fits it best:\n- " + strings.Join(r.routes, "\n- ")
	r.agent = newAsker(c.String("name"), models, prompt, newAnswer(dsl.Enum(r.routes...), "route"))

	comp := &dsl.Component{Name: r.name, Kind: "router", Description: c.String("description"), Impl: r, Flows: r.flows}
	if !slices.Contains(outputs, dsl.Any) {
		comp.Output = dsl.OneOf(outputs...)
	}
	return c.Component(comp)
}

// Routes gives the description of each of the component's flows.
func (r *router) Routes() []string { return r.routes }

// Run implements interp.Handler.
func (r *router) Run(c *interp.Context, input starlark.Value) (starlark.Value, error) {
	text, files, err := render(input, dsl.Any)
	if err != nil {
		return nil, dsl.Errorf("input.invalid", "%s: %v", r.name, err)
	}
	picked, err := r.ask(c, model.Message{Role: model.User, Text: text, Files: files})
	if err != nil {
		return nil, err
	}
	return c.Flow(r.flows[slices.Index(r.routes, string(picked.(starlark.String)))], input)
}

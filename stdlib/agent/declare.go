package agent

import (
	"cmp"
	"slices"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/llm"
	"github.com/agrun/agrun/stdlib/llm/model"
)

const agentKind = "agent"

func agentBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: "agent", Kind: dsl.Declaration,
		Doc:     "A component in which a model works on its input, calling tools, until it has an answer of the type asked for.",
		Example: `agent("triage", model = "anthropic/claude-sonnet-4-6", prompt = "Decide the refund.", tools = [lookup], output = Refund)`,
		Params: []dsl.Param{
			{Name: "name", Type: dsl.Str, Doc: "Its name."},
			{Name: "model", Type: dsl.Str, Doc: `The model, as "provider/model".`},
			{Name: "prompt", Type: dsl.Str, Optional: true, Doc: "The system prompt."},
			{Name: "description", Type: dsl.Str, Optional: true, Doc: "What it is for, as other agents and callers are told."},
			{Name: "input", Optional: true, Doc: "The type of its input. The default is any."},
			{Name: "output", Optional: true, Doc: "The type of its answer. The default is str."},
			{Name: "message", Optional: true, Doc: "A function that words the user's turn from the input. The default is the string, or the value as JSON."},
			{Name: "tools", Optional: true, Doc: "Components that the model may call, and sets of MCP tools."},
			{Name: "context", Optional: true, Doc: "Knowledge bases that are searched with the message before the first turn."},
			{Name: "max_turns", Type: dsl.Int, Default: starlark.MakeInt(12), Doc: "How many replies the model may take; past that is limit.turns."},
			{Name: "memory", Optional: true, Doc: "A memory(...), to keep a thread's history. An agent that a run starts at has one by default; None turns that off."},
			{Name: "guards", Optional: true, Doc: "A guard(...) or a list of them."},
			{Name: "fallback", Type: dsl.OneOf(dsl.Str, dsl.ListOf(dsl.Str)), Optional: true, Doc: "Models to turn to, in order, when the one before cannot answer."},
			{Name: "params", Type: dsl.DictOf(dsl.Any), Optional: true, Doc: "More members of each request, such as max_tokens. Those in a dict under a model's name go to that model alone."},
			{Name: "max_result_size", Type: dsl.Int, Default: starlark.MakeInt(64 << 10), Doc: "How many bytes of a tool's result the model is shown."},
		},
		Fn: declareAgent,
	}
}

func declareAgent(c *dsl.Call) (_ starlark.Value, err error) {
	a := &agent{name: c.String("name"), prompt: c.String("prompt")}
	comp := &dsl.Component{Name: a.name, Kind: agentKind, Description: c.String("description"), Impl: a}
	if comp.Input, err = c.Type("input"); err != nil {
		return nil, err
	}
	if comp.Output, err = c.Type("output"); err != nil {
		return nil, err
	}
	comp.Input, comp.Output = cmp.Or(comp.Input, dsl.Any), cmp.Or(comp.Output, dsl.Str)
	a.input, a.answer = comp.Input, newAnswer(comp.Output, "answer")
	if a.message, err = c.UnaryFunc("message"); err != nil {
		return nil, err
	}
	if a.maxTurns, err = c.AtLeast("max_turns", 1); err != nil {
		return nil, err
	}
	if a.maxResult, err = c.AtLeast("max_result_size", 1); err != nil {
		return nil, err
	}
	if a.models, err = readModels(c); err != nil {
		return nil, err
	}
	for _, read := range []func(*dsl.Call) error{a.readTools, a.readContext, a.readMemory, a.readGuards} {
		if err := read(c); err != nil {
			return nil, err
		}
	}
	for _, t := range a.tools.tools {
		comp.Uses = append(comp.Uses, t.component)
	}
	comp.Uses = append(comp.Uses, a.context...)
	return c.Component(comp)
}

// readModels reads model and fallback, and gives each model its share of params.
func readModels(c *dsl.Call) (lineup, error) {
	first, err := llm.ModelArg(c, "model")
	if err != nil {
		return nil, err
	}
	others, err := llm.ModelsArg(c, "fallback")
	if err != nil {
		return nil, err
	}
	var all lineup
	for _, m := range append([]*llm.Model{first}, others...) {
		all = append(all, choice{model: m})
	}
	params, ok := c.Value("params").(*starlark.Dict)
	if !ok {
		return all, nil
	}
	shared := slices.DeleteFunc(params.Items(), func(item starlark.Tuple) bool {
		return slices.ContainsFunc(all, func(ch choice) bool { return item[0] == starlark.String(ch.model.String()) })
	})
	for i := range all {
		members := slices.Clip(shared)
		if own, found, _ := params.Get(starlark.String(all[i].model.String())); found {
			if own, err = dsl.DictOf(dsl.Any).Conform(own); err != nil {
				return nil, c.Errorf("params", "%s: %v", all[i].model, err)
			}
			members = append(members, own.(*starlark.Dict).Items()...)
		}
		if err := all[i].setParams(c, members); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (ch *choice) setParams(c *dsl.Call, members []starlark.Tuple) error {
	var thinking int
	for _, member := range members {
		switch name, value := string(member[0].(starlark.String)), member[1]; name {
		case "model", "messages", "input", "system", "instructions", "tools", "stream", "n":
			return c.Errorf("params", "%q is set by the agent itself\ntake it out of params", name)
		case "max_tokens", "max_completion_tokens", "max_output_tokens":
			n, err := starlark.AsInt32(value)
			if err != nil || n < 1 {
				return c.Errorf("params", "%s must be a whole number above 0, not %s", name, value)
			}
			ch.maxTokens = int64(n)
		default:
			text, err := dsl.Any.ToJSON(value)
			if err != nil {
				return c.Errorf("params", "%s: %v", name, err)
			}
			ch.params = slices.DeleteFunc(ch.params, func(p model.Param) bool { return p.Name == name })
			ch.params = append(ch.params, model.Param{Name: name, JSON: string(text)})
			if d, ok := value.(*starlark.Dict); ok && name == "thinking" {
				if budget, found, _ := d.Get(starlark.String("budget_tokens")); found {
					thinking, _ = starlark.AsInt32(budget)
				}
			}
		}
	}
	if thinking > 0 { // the limit covers thinking and answer together
		ch.maxTokens = cmp.Or(ch.maxTokens, int64(thinking)+model.DefaultMaxTokens)
	}
	return nil
}

func (a *agent) readTools(c *dsl.Call) error {
	var components []*dsl.Component
	for _, v := range items(c, "tools") {
		comp, isComponent := dsl.AsComponent(v)
		set, isSet := v.(ToolSet)
		fn, isFunction := v.(*starlark.Function)
		switch {
		case isComponent && slices.Contains(components, comp):
			return c.Errorf("tools", "%s is listed twice", comp.Name)
		case isComponent:
			components = append(components, comp)
		case isSet:
			c.Hold(v)
			a.sets = append(a.sets, set)
		case isFunction:
			return c.Errorf("tools", "%s is a plain function, and a model needs to be told what it takes\nwrite tool(%[1]s, input = ...)", fn.Name())
		default:
			return c.Errorf("tools", "want a tool, an agent, a workflow or a knowledge base, got %s", v.Type())
		}
	}
	a.tools = newToolbox(a.answer).with(components)
	return nil
}

func (a *agent) readContext(c *dsl.Call) error {
	for _, v := range items(c, "context") {
		comp, ok := dsl.AsComponent(v)
		if !ok {
			return c.Errorf("context", "want a knowledge base, got %s\nput fixed text in prompt", v.Type())
		}
		if _, err := comp.Input.Conform(starlark.String("")); err != nil {
			return c.Errorf("context", "%s takes %s, so it cannot be searched with the message\ngive it to the agent in tools", comp.Name, comp.Input)
		}
		a.context = append(a.context, comp)
	}
	return nil
}

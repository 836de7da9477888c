// Package agent puts models to work: agent, router, memory and guard.
//
// An agent's every turn and tool call is a journalled effect, so its loop is plain
// code that is run again from the top after a pause or a crash. Reaching a model and
// paying for it are left to package llm, whose module must be loaded too.
package agent

import (
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

// Module returns the module of agents.
func Module() dsl.Module {
	return dsl.Module{
		Name: "agent", Doc: "Agents, routers, and what surrounds them.",
		Builtins: []*dsl.Builtin{
			agentBuiltin(), routerBuiltin(), memoryBuiltin(), guardBuiltin(), sourcesBuiltin(),
			{
				Name: "Message", Value: messageType,
				Doc:     "One message of a thread, as the compact function of a memory receives and returns them.",
				Example: `Message(role = "system", text = "The customer's order is A1.")`,
			},
		},
	}
}

// setting gives the methods of a value that only configures an agent.
type setting string

func (s setting) String() string        { return "<" + string(s) + ">" }
func (s setting) Type() string          { return string(s) }
func (setting) Freeze()                 {}
func (setting) Truth() starlark.Bool    { return true }
func (s setting) Hash() (uint32, error) { return starlark.String(s).Hash() }

// items returns an argument that is one value or a list of them.
func items(c *dsl.Call, param string) (all []starlark.Value) {
	if !c.Has(param) {
		return nil
	}
	var add func(v starlark.Value, depth int)
	add = func(v starlark.Value, depth int) {
		if kind := v.Type(); kind != "list" && kind != "tuple" || depth == 2 {
			all = append(all, v)
			return
		}
		for item := range starlark.Elements(v.(starlark.Iterable)) {
			add(item, depth+1)
		}
	}
	add(c.Value(param), 0)
	return all
}

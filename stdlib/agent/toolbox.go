package agent

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// A ToolSet is a Starlark value that may stand in an agent's tools, for components
// that are known only in a run. Tools must give the same ones on replay.
type ToolSet interface {
	Tools(c *interp.Context) ([]*dsl.Component, error)
}

// An InputSchemer is the Impl of a component whose input has a JSON Schema that says
// more than its type does. Models are shown that schema.
type InputSchemer interface {
	InputSchema() json.RawMessage
}

const knowledgeKind = "rag"

// A tool is a component as a model sees it.
type tool struct {
	arguments
	name      string
	component *dsl.Component
}

// A toolbox is an immutable set of tools, under names that every API accepts.
type toolbox struct {
	tools    []*tool
	offered  []model.Tool // the tools, and the one for a typed answer
	searches bool         // one of them is a knowledge base
}

func newToolbox(a *answer) *toolbox {
	if !a.typed {
		return &toolbox{}
	}
	return &toolbox{offered: []model.Tool{{Name: answerTool, Description: "Gives your answer, and ends your work.", Schema: a.schema}}}
}

// with returns a toolbox that has the components too.
func (b *toolbox) with(components []*dsl.Component) *toolbox {
	more := &toolbox{slices.Clip(b.tools), slices.Clip(b.offered), b.searches}
	for _, c := range components {
		t := &tool{arguments: argumentsOf(c), name: model.ToolName(c.Name), component: c}
		for n := 2; slices.ContainsFunc(more.offered, func(o model.Tool) bool { return o.Name == t.name }); n++ {
			t.name = model.ToolName(c.Name + "_" + strconv.Itoa(n))
		}
		description := c.Description
		if c.Kind == knowledgeKind {
			more.searches = true
			description = "Searches for passages by keywords, and gives each under its [source]. " + description
		}
		more.tools = append(more.tools, t)
		more.offered = append(more.offered, model.Tool{Name: t.name, Description: cmp.Or(strings.TrimSpace(description), c.Name), Schema: t.schema})
	}
	return more
}

func argumentsOf(c *dsl.Component) arguments {
	schema, field := c.Input.Schema(), "input"
	if c.Kind == knowledgeKind {
		field = "query"
	}
	own, _ := c.Impl.(InputSchemer)
	switch {
	case own != nil && len(own.InputSchema()) > 0:
		schema = own.InputSchema()
	case c.Input.Kind() != dsl.AnyKind:
	case c.Kind == "tool": // it gets whatever arguments its description asks for
		schema = json.RawMessage(`{"type":"object","additionalProperties":true}`)
	default:
		schema = dsl.Str.Schema()
	}
	return newArguments(c.Input, string(schema), field)
}

func (b *toolbox) find(name string) *tool {
	if i := slices.IndexFunc(b.tools, func(t *tool) bool { return t.name == name }); i >= 0 {
		return b.tools[i]
	}
	return nil
}

func (b *toolbox) names() string {
	var names []string
	for _, t := range b.offered {
		names = append(names, t.Name)
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

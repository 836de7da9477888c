package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/serve"
)

// An Offering is a set of tools under one caller.
type Offering struct {
	Tools []*Tool
	// Caller admits those who may use them over HTTP. With none, they are served on loopback alone.
	Caller auth.Caller

	place string // the declaration, for messages
}

// A Tool is one that the app offers. It has a Component, or else Input, Output and Read.
type Tool struct {
	Name, Description string
	// Component is run durably at each call.
	Component *dsl.Component
	// Read answers a call without a run. Its result must encode as JSON of the Output
	// type. A client is told of a *dsl.Error, and nothing of any other error.
	Read          func(ctx context.Context, e *interp.Engine, who *auth.Identity, input starlark.Value) (any, error)
	Input, Output *dsl.Type
	// Trim, if set, gives the input that the arguments stand for. Its errors are as Read's.
	Trim func(arguments json.RawMessage) (json.RawMessage, error)
	// ReadOnly and Idempotent are promises to clients, which may then send a call again.
	ReadOnly, Idempotent bool

	written *writtenSchema // the author's own, if any
}

func exposeBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: "mcp.expose", Kind: dsl.Declaration,
		Doc:     "Offers components as MCP tools, through `agrun mcp` and at `/mcp` of `agrun serve`. Each call is a durable run.",
		Example: `mcp.expose([refund, policy], caller = auth.api_keys({secret("ACME_KEY"): "acme"}))`,
		Params: []dsl.Param{
			{Name: "components", Doc: "A component, or a list of them."},
			{Name: "name", Type: dsl.Str, Optional: true, Doc: "The server's name; by default the app's."},
			{Name: "version", Type: dsl.Str, Optional: true, Doc: "The server's version; by default the app's."},
			{Name: "caller", Optional: true, Doc: "Who may use these tools over HTTP. With none, they are served on loopback alone."},
			{Name: "instructions", Type: dsl.Str, Optional: true, Doc: "What a client's model should know of the server."},
			{Name: "read_only", Optional: true, Doc: "Those of the components that change nothing. A knowledge base is always so."},
			{Name: "idempotent", Optional: true, Doc: "Those for which a second call with the same input does nothing more."},
			{Name: "schemas", Type: dsl.DictOf(dsl.DictOf(dsl.Any)), Optional: true, Doc: "JSON Schemas of your own for arguments, by tool name. They are published as written, and checked before the input's type."},
		},
		Fn: declareExpose,
	}
}

func declareExpose(c *dsl.Call) (starlark.Value, error) {
	lists := map[string][]*dsl.Component{}
	for _, name := range []string{"components", "read_only", "idempotent"} {
		var err error
		if c.Has(name) {
			if lists[name], err = c.Components(name); err != nil {
				return nil, err
			}
		}
		for _, comp := range lists[name] {
			if !slices.Contains(lists["components"], comp) {
				return nil, c.Errorf(name, "%s is not among the components that are exposed", comp.Name)
			}
		}
	}
	if len(lists["components"]) == 0 {
		return nil, c.Errorf("components", "there is nothing to expose")
	}
	caller, err := auth.Arg(c, "caller")
	if err != nil {
		return nil, err
	}
	o := &Offering{Caller: caller}
	for _, comp := range lists["components"] {
		o.Tools = append(o.Tools, &Tool{
			Name: toolName(comp.Name), Description: comp.Description, Component: comp,
			ReadOnly: comp.Kind == "rag" || slices.Contains(lists["read_only"], comp), Idempotent: slices.Contains(lists["idempotent"], comp),
		})
	}
	if err := readSchemas(c, o.Tools); err != nil {
		return nil, err
	}
	if err := Offer(c, o); err != nil {
		return nil, err
	}
	s := serviceOf(c.Program())
	s.name, s.version = cmp.Or(s.name, c.String("name")), cmp.Or(s.version, c.String("version"))
	s.instructions = strings.TrimSpace(s.instructions + "\n\n" + c.String("instructions"))
	return starlark.None, nil
}

// toolName keeps to the characters that the protocol allows.
func toolName(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, name)
}

const serviceName = "mcp"

func serviceOf(prog *dsl.Program) *service {
	s, _ := serve.Declared(prog, serviceName).(*service)
	return s
}

// Offer adds tools to those of the program that is loading.
func Offer(c *dsl.Call, o *Offering) error {
	s := serviceOf(c.Program())
	if s == nil {
		s = &service{program: c.Program(), tools: map[string]*offered{}}
		if err := serve.Declare(c, serviceName, s); err != nil {
			return err
		}
	}
	o.place = fmt.Sprintf("%s (%s)", c.Name(), c.Pos())
	for _, t := range o.Tools {
		if t.Name == getRun || t.Name == answerPause {
			return fmt.Errorf("%s: every server has a tool of its own named %s\ngive the component another name", c.Name(), t.Name)
		}
		if other := s.tools[t.Name]; other != nil {
			return fmt.Errorf("%s: a tool named %s is already offered by %s", c.Name(), t.Name, other.offering.place)
		}
		s.tools[t.Name] = newOffered(t, o, len(s.offerings))
	}
	s.offerings = append(s.offerings, o)
	return nil
}

// Offerings lists what a program offers, in the order of declaration. The caller must not change it.
func Offerings(prog *dsl.Program) []*Offering {
	if s := serviceOf(prog); s != nil {
		return s.offerings
	}
	return nil
}

// An offered tool knows how its values stand on the wire, where both must be objects.
type offered struct {
	*Tool
	offering *Offering
	group    int    // the index of its offering
	field    string // the argument that holds an input which is not an object
	in, out  *dsl.Type
}

const resultField = "result"

func newOffered(t *Tool, o *Offering, group int) *offered {
	x := &offered{Tool: t, offering: o, group: group, in: t.Input, out: t.Output}
	if t.Component != nil {
		x.in, x.out = t.Component.Input, t.Component.Output
	}
	if kind := x.in.Kind(); kind != dsl.RecordKind && kind != dsl.DictKind {
		if x.field = "input"; t.Component != nil && t.Component.Kind == "rag" {
			x.field = "query"
		}
	}
	return x
}

// input takes a component's input from a call's arguments. Where any input will
// do, arguments other than the one field are themselves the input.
func (t *offered) input(arguments json.RawMessage) (json.RawMessage, error) {
	if t.Trim != nil {
		return t.Trim(arguments)
	}
	if t.written != nil {
		if err := t.written.check(arguments); err != nil {
			return nil, dsl.Errorf("input.invalid", "the input of %s: %v", t.Name, err)
		}
	}
	if t.field == "" || t.written != nil && t.in.Kind() == dsl.AnyKind {
		return arguments, nil
	}
	var fields map[string]json.RawMessage
	err := json.Unmarshal(arguments, &fields)
	switch value, given := fields[t.field]; {
	case given && len(fields) == 1:
		return value, nil
	case t.in.Kind() == dsl.AnyKind:
		return arguments, err
	case len(fields) == 0 && t.in.Kind() == dsl.OptionalKind:
		return json.RawMessage("null"), nil
	}
	return nil, dsl.Errorf("input.invalid", "%s takes one argument, %s, of type %s", t.Name, t.field, t.in)
}

package dsl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A Component has a name, takes one value and returns one value. Called from a
// script, c(x) passes x, c(a = 1) builds the input from keywords, and c()
// passes None, or no fields where the input is a record.
type Component struct {
	Name        string
	Kind        string // "workflow", "tool", "agent", "rag", ...
	Description string
	// Input and Output are never nil once the component is added.
	Input, Output *Type
	Pos           syntax.Position
	// Impl is a *Workflow, a *Tool, or a module's own value, which the engine knows how to run.
	Impl any
	// Uses lists the components that this one is known to call.
	Uses []*Component
	// Flows are flows that a module's component runs itself. Adding the
	// component names and indexes their nodes in place, as a workflow's are.
	Flows []*Node
	// Attrs are attributes beyond name and description.
	Attrs starlark.StringDict
}

// A Workflow is the Impl of a component that runs a flow.
type Workflow struct {
	Flow               *Node
	MaxSteps, MaxDepth int // 0 if not set
	MaxConcurrent      int
	Budgets            []*Budget
	Deadline           time.Duration
}

// A Tool is the Impl of a component that runs a function.
type Tool struct {
	Fn       starlark.Callable
	Approval starlark.Value // nil, starlark.True or a callable
	Approver string         // "operator" or "caller"
	Timeout  time.Duration
	Price    Money
}

// Value returns the component as scripts hold and call it.
func (c *Component) Value() starlark.Callable { return componentValue{c} }

// AsComponent returns the component that v is, if it is one.
func AsComponent(v starlark.Value) (*Component, bool) {
	cv, ok := v.(componentValue)
	return cv.c, ok
}

// A componentValue is apart from Component because Starlark wants a method Name.
type componentValue struct{ c *Component }

func (v componentValue) Name() string          { return v.c.Name }
func (v componentValue) String() string        { return "<" + v.c.Kind + " " + v.c.Name + ">" }
func (v componentValue) Type() string          { return "component" }
func (v componentValue) Freeze()               {}
func (v componentValue) Truth() starlark.Bool  { return true }
func (v componentValue) Hash() (uint32, error) { return starlark.String(v.c.Name).Hash() }

func (v componentValue) AttrNames() []string { return append(v.c.Attrs.Keys(), "description", "name") }

func (v componentValue) Attr(name string) (starlark.Value, error) {
	switch attr := v.c.Attrs[name]; {
	case attr != nil:
		return attr, nil
	case name == "name":
		return starlark.String(v.c.Name), nil
	case name == "description":
		return starlark.String(v.c.Description), nil
	}
	return nil, starlark.NoSuchAttrError(fmt.Sprintf("%s has no .%s", describe(v), name))
}

func (v componentValue) CallInternal(thread *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	r := RuntimeOf(thread)
	if r == nil {
		return nil, fmt.Errorf("%s cannot be called while the app loads\nin a flow, name it without parentheses; or call it inside a function", describe(v))
	}
	if custom, ok := v.c.Impl.(Invoker); ok {
		return custom.Invoke(thread, v.c, args, kwargs)
	}
	input, err := v.c.InputOf(args, kwargs)
	if err != nil {
		return nil, err
	}
	return r.CallComponent(v.c, input)
}

// An Invoker is an Impl whose calls from a script take more than the input.
type Invoker interface {
	Invoke(thread *starlark.Thread, c *Component, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error)
}

// InputOf returns the input that a call's arguments stand for. Keywords give a
// dict, which is yet to be conformed to the component's input type.
func (c *Component) InputOf(args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	switch {
	case len(args) > 1 || len(args) == 1 && len(kwargs) > 0:
		return nil, fmt.Errorf("%s takes one value\nwrite %[1]s(value), or %[1]s(field = value, ...)", c.Name)
	case len(args) == 1:
		return args[0], nil
	case len(kwargs) == 0 && c.Input.kind != RecordKind:
		return starlark.None, nil
	}
	input := starlark.NewDict(len(kwargs))
	for _, kw := range kwargs {
		if err := input.SetKey(kw[0], kw[1]); err != nil {
			return nil, err
		}
	}
	return input, nil
}

// checkName refuses what could not be part of a node's path.
func checkName(name string) error {
	odd := func(r rune) bool { return r == '/' || r == '#' || !unicode.IsPrint(r) }
	if strings.TrimSpace(name) == "" || len(name) > 200 || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("%q cannot be a name\na name has 1 to 200 bytes, and no /, # or control character", shorten(name))
	}
	return nil
}

// addComponent adds a component to the program and sets its Pos. No two may share a name.
func (c *Call) addComponent(comp *Component) (*Component, error) {
	l := loaderOf(c.Thread)
	if l == nil {
		return nil, errNotLoading
	}
	if err := checkName(comp.Name); err != nil {
		return nil, fmt.Errorf("%s: %w", c.builtin.Name, err)
	}
	p := l.program
	if first := p.componentsByName[comp.Name]; first != nil && !first.Pos.IsValid() {
		return nil, fmt.Errorf("the name %q is taken by a built-in %s\ngive this one another name", comp.Name, first.Kind)
	} else if first != nil {
		return nil, fmt.Errorf("the name %q is taken by the %s at %s\ngive one of them another name, or declare it once and use it in both places", comp.Name, first.Kind, first.Pos)
	}
	comp.Pos = c.Pos()
	comp.Input, comp.Output = cmp.Or(comp.Input, Any), cmp.Or(comp.Output, Any)
	p.components = append(p.components, comp)
	p.componentsByName[comp.Name] = comp
	for _, name := range comp.Attrs.Keys() {
		c.Hold(comp.Attrs[name])
	}
	return comp, l.index(comp)
}

// Component adds a component and returns it as a declaration's result.
func (c *Call) Component(comp *Component) (starlark.Value, error) {
	if _, err := c.addComponent(comp); err != nil {
		return nil, err
	}
	return comp.Value(), nil
}

// Components returns an argument that is a component or a list of them.
func (c *Call) Components(name string) ([]*Component, error) {
	var out []*Component
	for _, v := range oneOrMany(c.Value(name)) {
		comp, ok := AsComponent(v)
		if fn, isFunc := v.(*starlark.Function); isFunc {
			return nil, c.Errorf(name, "want a component, got %s\nmake one of it with tool(%s)", describe(v), fn.Name())
		} else if text, isText := v.(starlark.String); isText && c.Program().Component(string(text)) != nil {
			return nil, c.Errorf(name, "want a component, got only its name\nassign its declaration to a variable, as in mine = %s(%s, ...), and give that", c.Program().Component(string(text)).Kind, text)
		} else if !ok {
			return nil, c.Errorf(name, "want a component, such as a workflow, a tool or an agent, got %s", describe(v))
		}
		out = append(out, comp)
	}
	return out, nil
}

// oneOrMany returns the elements of a list or tuple, or else v alone.
func oneOrMany(v starlark.Value) []starlark.Value {
	switch v := v.(type) {
	case nil:
		return nil
	case *starlark.List:
		return slices.Collect(v.Elements())
	case starlark.Tuple:
		return v
	}
	return []starlark.Value{v}
}

// AllFlows returns the flows that the component runs: a workflow's own, or else Flows.
func (c *Component) AllFlows() []*Node {
	if w, ok := c.Impl.(*Workflow); ok {
		return []*Node{w.Flow}
	}
	return c.Flows
}

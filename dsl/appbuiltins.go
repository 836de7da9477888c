package dsl

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"
)

// Core returns the module of the builtins that every program has.
func Core() Module {
	return Module{
		Name:     "core",
		Doc:      "Apps, workflows, flows, types, settings and secrets.",
		Builtins: slices.Concat(appBuiltins(), flowBuiltins(), typeBuiltins(), settingBuiltins(), []*Builtin{budgetBuiltin(), failBuiltin()}),
	}
}

func appBuiltins() []*Builtin {
	input := Param{Name: "input", Default: Any, Doc: "The type of the value that it takes."}
	output := Param{Name: "output", Default: Any, Doc: "The type of the value that it returns."}
	return []*Builtin{{
		Name: "app", Kind: Declaration, Fn: declareApp,
		Doc:     "Names the app. It is optional, but PostgreSQL and the mesh need a declared name.",
		Example: `app("refund-desk", version = "1.0.0")`,
		Params: []Param{
			{Name: "name", Type: Str, Optional: true, Doc: `The default is "app".`},
			{Name: "version", Type: Str, Optional: true, Doc: "Shown to peers."},
			{Name: "main", Optional: true, Doc: "The component to run, or its name. The default is the orchestrator, else the last workflow, else the last agent, else the last component."},
			{Name: "max_mesh_hops", Type: Int, Default: starlark.MakeInt(defaultMeshHops), Doc: "How many services a call may pass through."},
			{Name: "retention", Type: Duration, Default: starlark.String("30d"), Doc: "How long ended runs are kept."},
		},
	}, {
		Name: "workflow", Kind: Declaration, Fn: newWorkflow,
		Doc:     "A component that runs a flow. Each node receives the value before it.",
		Example: `workflow("refund", [triage, pay], input = Ticket)`,
		Params: []Param{
			{Name: "name", Type: Str, Doc: "Unique among components."},
			{Name: "flow", Doc: "A list of nodes, or one node."},
			input, output,
			{Name: "description", Type: Str, Optional: true, Doc: "What it does, for people and models."},
			{Name: "max_steps", Type: Int, Optional: true, Doc: "The most steps that a run may take. The default is no limit."},
			{Name: "max_depth", Type: Int, Optional: true, Doc: "How deep child runs may nest; the root is depth 1. Recursion needs it."},
			{Name: "max_concurrent_executions", Type: Int, Default: starlark.MakeInt(64), Doc: "How many of a root's children run at once."},
			{Name: "budget", Optional: true, Doc: "A budget, or a list of them."},
			{Name: "deadline", Type: Duration, Optional: true, Doc: "How long a run may take."},
		},
	}, {
		Name: "tool", Kind: Declaration, Fn: newTool,
		Doc:     "A component that runs a function of one argument.",
		Example: `tool(lookup_order, input = record("OrderQuery", order_id = str))`,
		Params: []Param{
			{Name: "fn", Doc: "The function."},
			{Name: "name", Type: Str, Optional: true, Doc: "The default is the function's name."},
			{Name: "description", Type: Str, Optional: true, Doc: "The default is the function's docstring."},
			input, output,
			{Name: "approval", Optional: true, Doc: "True, or a function of the input that says whether a person must approve the call."},
			{Name: "approver", Type: Enum("operator", "caller"), Default: starlark.String("operator"), Doc: "Who is asked."},
			{Name: "timeout", Type: Duration, Optional: true, Doc: "How long a call may take."},
			{Name: "price", Type: Dollars, Optional: true, Doc: "What each call costs, in US dollars."},
		},
	}}
}

const (
	defaultMeshHops  = 8
	defaultRetention = 30 * 24 * time.Hour
)

func declareApp(c *Call) (starlark.Value, error) {
	l := loaderOf(c.Thread)
	err := c.Declare("app", "", nil)
	app := App{
		Name:        l.program.App.Name,
		Version:     c.String("version"),
		Declared:    c.Has("name"),
		MaxMeshHops: get[int](&err)(c.AtLeast("max_mesh_hops", 1)),
		Retention:   c.Duration("retention"),
	}
	if err != nil {
		return nil, err
	}
	if app.Declared {
		app.Name = c.String("name")
		if err := checkName(app.Name); err != nil {
			return nil, c.Errorf("name", "%w", err)
		}
	}
	if app.Retention == 0 {
		return nil, c.Errorf("retention", "want a duration above zero")
	}
	if comp, ok := AsComponent(c.Value("main")); ok {
		l.main = comp.Name
	} else if l.main = c.String("main"); l.main == "" && c.Has("main") {
		return nil, c.Errorf("main", "want a component or its name, got %s", describe(c.Value("main")))
	}
	l.program.App = app
	return starlark.None, nil
}

func newWorkflow(c *Call) (starlark.Value, error) {
	var err error
	w := &Workflow{
		Flow:          get[*Node](&err)(c.Flow("flow")),
		MaxSteps:      get[int](&err)(c.AtLeast("max_steps", 1)),
		MaxDepth:      get[int](&err)(c.AtLeast("max_depth", 1)),
		MaxConcurrent: get[int](&err)(c.AtLeast("max_concurrent_executions", 1)),
		Budgets:       get[[]*Budget](&err)(c.budgets()),
		Deadline:      get[time.Duration](&err)(c.positiveDuration("deadline")),
	}
	comp := &Component{
		Name: c.String("name"), Kind: "workflow", Description: c.String("description"), Impl: w,
		Input:  get[*Type](&err)(c.Type("input")),
		Output: get[*Type](&err)(c.Type("output")),
	}
	if err != nil {
		return nil, err
	}
	v, err := c.Component(comp)
	if err == nil {
		w.Budgets = loaderOf(c.Thread).bind(w.Budgets, "workflow", comp.Name)
	}
	return v, err
}

func newTool(c *Call) (starlark.Value, error) {
	var err error
	t := &Tool{
		Fn:       get[starlark.Callable](&err)(c.Func("fn")),
		Approver: c.String("approver"),
		Timeout:  get[time.Duration](&err)(c.positiveDuration("timeout")),
		Price:    c.Money("price"),
	}
	comp := &Component{
		Name: c.String("name"), Kind: "tool", Description: c.String("description"), Impl: t,
		Input:  get[*Type](&err)(c.Type("input")),
		Output: get[*Type](&err)(c.Type("output")),
	}
	if err == nil {
		t.Approval, err = c.Approval("approval")
	}
	if err != nil {
		return nil, err
	}
	if problem := notUnary(t.Fn); problem != "" {
		return nil, fmt.Errorf("tool: %s", problem)
	}
	if !c.Has("name") {
		if comp.Name = t.Fn.Name(); comp.Name == "lambda" {
			return nil, errors.New("tool: a lambda has no name\nadd name = \"...\"")
		}
	}
	if fn, ok := t.Fn.(*starlark.Function); ok && !c.Has("description") {
		comp.Description = dedent(fn.Doc())
	}
	if used, ok := AsComponent(t.Fn); ok {
		comp.Uses = []*Component{used}
	}
	return c.Component(comp)
}

// Approval returns an argument that asks for approval, in the form of [Tool.Approval].
func (c *Call) Approval(name string) (starlark.Value, error) {
	switch v := c.Value(name).(type) {
	case nil:
		return nil, nil
	case starlark.Bool:
		if !v {
			return nil, nil
		}
		return v, nil
	case starlark.Callable:
		return c.UnaryFunc(name)
	default:
		return nil, c.Errorf(name, "want True, False or a function of the input, got %s", describe(v))
	}
}

// dedent removes the indentation that a docstring has from its place in the source.
func dedent(doc string) string {
	lines := strings.Split(strings.TrimSpace(doc), "\n")
	indent := len(doc)
	for _, line := range lines[1:] {
		if text := strings.TrimLeft(line, " \t"); text != "" {
			indent = min(indent, len(line)-len(text))
		}
	}
	for i := 1; i < len(lines); i++ {
		lines[i] = lines[i][min(indent, len(lines[i])):]
	}
	return strings.Join(lines, "\n")
}

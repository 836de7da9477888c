package dsl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

func flowBuiltins() []*Builtin {
	flow := Param{Name: "flow", Doc: "A list of nodes, or one node."}
	placement := Param{Name: "placement", Type: Enum("parent", "any"), Default: starlark.String("parent"), Doc: `With "any", the work is queued for whichever worker has a free slot.`}
	return []*Builtin{{
		Name: "step", Kind: Declaration, Fn: newStep,
		Doc:     "A flow with options.",
		Example: `step(pay, retry = 3, timeout = "30s", undo = refund)`,
		Params: []Param{
			flow,
			{Name: "name", Type: Str, Optional: true, Doc: "The default is the name of the function or component."},
			{Name: "input", Optional: true, Doc: "The type that the step's input must have."},
			{Name: "output", Optional: true, Doc: "The type that its result must have."},
			{Name: "retry", Type: Int, Default: starlark.MakeInt(0), Doc: "How many more times a failed effect is tried."},
			{Name: "timeout", Type: Duration, Optional: true, Doc: "How long the step may take."},
			{Name: "budget", Optional: true, Doc: "A budget, or a list of them."},
			{Name: "undo", Optional: true, Doc: "A function that receives the step's output if later work fails."},
			{Name: "on_error", Type: DictOf(Any), Optional: true, Doc: `Flows by error code, prefix of a code, or "*". The flow receives the error, and its result stands in for the step's.`},
			placement,
		},
	}, {
		Name: "switch", Kind: Declaration, Fn: newSwitch,
		Doc:     "Runs the case for the value's type, for the value, or for what by(value) returns.",
		Example: `switch({Refund: pay, Refusal: []})`,
		Params: []Param{
			{Name: "cases", Doc: "Flows by type or by value."},
			{Name: "by", Optional: true, Doc: "A function that gives the key to look up."},
			{Name: "default", Optional: true, Doc: "The flow for when no case fits."},
		},
	}, {
		Name: "parallel", Kind: Declaration, Fn: newParallel,
		Doc:     "Runs named flows at once on the same value, and gives a dict in declared order.",
		Example: `parallel({"price": quote, "stock": check_stock})`,
		Params: []Param{
			{Name: "branches", Type: DictOf(Any), Doc: "Flows by name."},
			{Name: "max_concurrency", Type: Int, Optional: true, Doc: "How many run at once. The default is all."},
			{Name: "quorum", Type: Int, Optional: true, Doc: "Gives the first so many answers, and cancels the rest."},
			{Name: "accept", Optional: true, Doc: "A function that says whether an answer counts towards the quorum."},
			{Name: "deadline", Type: Duration, Optional: true, Doc: "How long the branches may take."},
		},
	}, {
		Name: "each", Kind: Declaration, Fn: newEach,
		Doc:     "Runs a flow on every item of a list, and gives a list in the same order.",
		Example: `each(summarise, max_concurrency = 16)`,
		Params: []Param{
			flow,
			{Name: "max_concurrency", Type: Int, Default: starlark.MakeInt(8), Doc: "How many items run at once."},
			{Name: "max_items", Type: Int, Default: starlark.MakeInt(100000), Doc: "A longer list is the error limit.items."},
			placement,
			{Name: "on_error", Type: Enum("fail", "collect"), Default: starlark.String("fail"), Doc: `With "collect", each item gives a result as attempt does.`},
		},
	}, {
		Name: "loop", Kind: Declaration, Fn: newLoop,
		Doc:     "Runs a flow on its own result until a function accepts it.",
		Example: `loop([draft, review], until = lambda r: r.approved, max = 3)`,
		Params: []Param{
			flow,
			{Name: "until", Doc: "A function of the flow's result."},
			{Name: "max", Type: Int, Doc: "The most times that the flow runs."},
			{Name: "on_max", Type: Enum("fail", "last"), Default: starlark.String("fail"), Doc: "At max, fail with limit.visits or go on with the last value."},
		},
	}, {
		Name: "finish", Value: flowValue{&Node{Kind: FinishNode}},
		Doc:     "Ends the run with the current value.",
		Example: `switch({Refusal: finish}, default = [])`,
	}, {
		Name: "this_workflow", Value: flowValue{&Node{Kind: CallNode}},
		Doc:     "A child run of the enclosing workflow, which must have a max_depth.",
		Example: `workflow("solve", [split, each(this_workflow), merge], max_depth = 4)`,
	}}
}

// get returns a function that hands back a value and keeps the first error, so
// that a declaration can read all its arguments and check once.
func get[T any](first *error) func(T, error) T {
	return func(v T, err error) T {
		if *first == nil {
			*first = err
		}
		return v
	}
}

func (c *Call) positiveDuration(name string) (time.Duration, error) {
	if c.Has(name) && c.Duration(name) == 0 {
		return 0, c.Errorf(name, "want a duration above zero\nfor no limit, leave it out")
	}
	return c.Duration(name), nil
}

// entries calls f for each entry of a dict argument, with the entry's flow.
func (c *Call) entries(name string, f func(key starlark.Value, flow *Node) error) error {
	if !c.Has(name) {
		return nil
	}
	dict, ok := c.Value(name).(*starlark.Dict)
	if !ok {
		return c.Errorf(name, "want a dict of flows, got %s", describe(c.Value(name)))
	}
	written, _ := c.argument(name).(*syntax.DictExpr)
	for i, item := range dict.Items() {
		var source syntax.Expr
		if written != nil && len(written.List) == dict.Len() {
			source = written.List[i].(*syntax.DictEntry).Value
		}
		flow, err := c.flowOf(item[1], source)
		if err == nil {
			err = f(item[0], flow)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func newStep(c *Call) (starlark.Value, error) {
	var err error
	n := &Node{
		Kind:    StepNode,
		Name:    c.String("name"),
		Body:    get[*Node](&err)(c.sharedFlow("flow")),
		Input:   get[*Type](&err)(c.Type("input")),
		Output:  get[*Type](&err)(c.Type("output")),
		Retry:   get[int](&err)(c.AtLeast("retry", 0)),
		Timeout: get[time.Duration](&err)(c.positiveDuration("timeout")),
		Budgets: get[[]*Budget](&err)(c.budgets()),
		Undo:    get[starlark.Callable](&err)(c.UnaryFunc("undo")),
		Placed:  c.String("placement") == "any",
	}
	if err != nil {
		return nil, err
	}
	n.DeclaredInput, n.DeclaredOutput = n.Input != nil, n.Output != nil
	if c.Has("name") {
		if err := checkName(n.Name); err != nil {
			return nil, c.Errorf("name", "%w", err)
		}
	}
	err = c.entries("on_error", func(key starlark.Value, flow *Node) error {
		code, _ := starlark.AsString(key)
		if code != "*" && !validCode(code) {
			return c.Errorf("on_error", "%s is not an error code\nwrite a code (\"http.status\"), its first words (\"http\"), or \"*\" for any", describe(key))
		}
		n.OnError = append(n.OnError, Branch{code, flow})
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(n.OnError, func(a, b Branch) int {
		return cmp.Compare(len(strings.Trim(b.Name, "*")), len(strings.Trim(a.Name, "*")))
	})
	return c.node(n)
}

func newSwitch(c *Call) (starlark.Value, error) {
	var err error
	n := &Node{
		Kind:    SwitchNode,
		By:      get[starlark.Callable](&err)(c.UnaryFunc("by")),
		Default: get[*Node](&err)(c.sharedFlow("default")),
	}
	if err != nil {
		return nil, err
	}
	err = c.entries("cases", func(key starlark.Value, flow *Node) error {
		if _, callable := key.(starlark.Callable); !callable {
			c.Hold(key)
			n.Cases = append(n.Cases, Case{Value: key, Flow: flow})
			return nil
		}
		t, err := asType(key)
		if err != nil {
			return c.Errorf("cases", "want a type or a value as a key, got %s\nto choose by a function's result, write by = function", describe(key))
		}
		n.Cases = append(n.Cases, Case{Type: t, Flow: flow})
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(n.Cases) == 0 && n.Default == nil {
		return nil, errors.New("switch needs at least one case")
	}
	return c.node(n)
}

func newParallel(c *Call) (starlark.Value, error) {
	var err error
	n := &Node{
		Kind:           ParallelNode,
		MaxConcurrency: get[int](&err)(c.AtLeast("max_concurrency", 1)),
		Quorum:         get[int](&err)(c.AtLeast("quorum", 1)),
		Accept:         get[starlark.Callable](&err)(c.UnaryFunc("accept")),
		Timeout:        get[time.Duration](&err)(c.positiveDuration("deadline")),
	}
	if err != nil {
		return nil, err
	}
	err = c.entries("branches", func(key starlark.Value, flow *Node) error {
		name, _ := starlark.AsString(key)
		if len(name) > 200 { // it is part of every address inside it
			return c.Errorf("branches", "the name %q has %d bytes, and the most is 200\nto work on each of several long texts, use each", shorten(name), len(name))
		}
		n.Branches = append(n.Branches, Branch{name, flow})
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case n.Quorum > len(n.Branches):
		return nil, fmt.Errorf("parallel: a quorum of %d cannot be reached by %d\nlower the quorum, or add branches", n.Quorum, len(n.Branches))
	case n.Accept != nil && n.Quorum == 0:
		return nil, errors.New("parallel: accept has no effect without a quorum\nadd quorum = n")
	}
	return c.node(n)
}

func newEach(c *Call) (starlark.Value, error) {
	var err error
	n := &Node{
		Kind:           EachNode,
		Body:           get[*Node](&err)(c.sharedFlow("flow")),
		MaxConcurrency: get[int](&err)(c.AtLeast("max_concurrency", 1)),
		MaxItems:       get[int](&err)(c.AtLeast("max_items", 1)),
		Placed:         c.String("placement") == "any",
		Collect:        c.String("on_error") == "collect",
	}
	if err != nil {
		return nil, err
	}
	return c.node(n)
}

func newLoop(c *Call) (starlark.Value, error) {
	var err error
	n := &Node{
		Kind:     LoopNode,
		Body:     get[*Node](&err)(c.sharedFlow("flow")),
		Until:    get[starlark.Callable](&err)(c.UnaryFunc("until")),
		Max:      get[int](&err)(c.AtLeast("max", 1)),
		KeepLast: c.String("on_max") == "last",
	}
	if err != nil {
		return nil, err
	}
	return c.node(n)
}

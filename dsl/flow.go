package dsl

import (
	"cmp"
	"errors"
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// The limits of a program's flows.
const (
	maxNodes     = 2_000_000
	maxFlowDepth = 1000
)

var (
	errTooManyNodes = fmt.Errorf("the flows have more than %d nodes\nrepeat work with each or loop", maxNodes)
	errFlowTooDeep  = fmt.Errorf("the flow contains itself, or is nested more than %d deep\nfor recursion, use this_workflow", maxFlowDepth)
)

// A flowValue is what step, switch and the like return. Flow values share their
// nodes, which nothing changes; a component gets a copy.
type flowValue struct{ node *Node }

func (f flowValue) String() string        { return "<" + f.name() + ">" }
func (f flowValue) Type() string          { return "flow" }
func (f flowValue) Freeze()               {}
func (f flowValue) Truth() starlark.Bool  { return true }
func (f flowValue) Hash() (uint32, error) { return 0, errors.New("unhashable type: flow") }

func (f flowValue) name() string {
	if f.node.Kind == CallNode {
		return "this_workflow"
	}
	return f.node.Kind.String()
}

// NewFlow returns the nodes of a flow: a function, a component, what step or
// switch returned, or a list of those.
func NewFlow(v starlark.Value) (*Node, error) {
	b := flowBuilder{copies: true}
	return b.build(v, nil)
}

// sharedFlow is [Call.Flow] without the copy.
func (c *Call) sharedFlow(name string) (*Node, error) {
	if c.Value(name) == nil {
		return nil, nil
	}
	return c.flowOf(c.Value(name), c.argument(name))
}

// flowOf builds a flow from part of an argument. The source may be nil.
func (c *Call) flowOf(v starlark.Value, source syntax.Expr) (*Node, error) {
	b := flowBuilder{pos: c.Pos()}
	return b.build(v, source)
}

type flowBuilder struct {
	pos    syntax.Position // for nodes that are not written out in the source
	copies bool            // the result shares no node with a flow value
	items  []*Node
	size   int
}

func (b *flowBuilder) build(v starlark.Value, source syntax.Expr) (*Node, error) {
	if err := b.splice(v, source, 0); err != nil {
		return nil, err
	}
	if len(b.items) == 1 {
		return b.items[0], nil
	}
	seq := &Node{Kind: SeqNode, Pos: b.position(source), Input: Any, Output: Any, Items: b.items}
	return seq, seq.measure()
}

func (b *flowBuilder) position(source syntax.Expr) syntax.Position {
	if source == nil {
		return b.pos
	}
	return syntax.Start(source)
}

func (b *flowBuilder) splice(v starlark.Value, source syntax.Expr, depth int) error {
	f, isFlow := v.(flowValue)
	if b.size++; isFlow {
		b.size += f.node.size
	}
	_, isList := v.(*starlark.List)
	_, isTuple := v.(starlark.Tuple)
	switch {
	case b.size > maxNodes:
		return errTooManyNodes
	case depth > maxFlowDepth:
		return errFlowTooDeep
	case isFlow && f.node.Pos.IsValid() && b.copies:
		b.items = append(b.items, f.node.clone())
		return nil
	case isFlow && f.node.Pos.IsValid():
		b.items = append(b.items, f.node)
		return nil
	case !isList && !isTuple:
		n, err := newLeaf(v, b.position(source))
		b.items = append(b.items, n)
		return err
	}
	items := oneOrMany(v)
	written, _ := source.(*syntax.ListExpr)
	if written == nil || len(written.List) != len(items) {
		written, source = nil, &syntax.Ident{NamePos: b.position(source)}
	}
	for i, item := range items {
		if written != nil {
			source = written.List[i]
		}
		if err := b.splice(item, source, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func newLeaf(v starlark.Value, pos syntax.Position) (*Node, error) {
	n := &Node{Pos: pos, Input: Any, Output: Any}
	hint := "a flow is a list of functions, components, and nodes such as step(...) or switch(...)"
	switch v := v.(type) {
	case flowValue: // finish or this_workflow
		n.Kind = v.node.Kind
		return n, nil
	case componentValue:
		n.Kind, n.Component = CallNode, v.c
		return n, nil
	case *Type:
		hint = "to check or convert a value, write step([], output = " + v.String() + ")"
	case starlark.Callable:
		if b := builtinOf(v); b != nil && b.Kind == Declaration {
			hint = "call it: " + b.Signature()
			break
		}
		n.Kind, n.Fn = FuncNode, v
		return n, nil
	case starlark.NoneType:
		hint = "name a function without calling it, and write [] to pass the value on"
	case starlark.String:
		hint = "name a function or component without quotes"
	case *starlark.Dict:
		hint = "for branches, write switch({...}) or parallel({...})"
	}
	return nil, diagnose(pos, describe(v)+" cannot stand in a flow\n"+hint)
}

// measure sets a node's size and height from its children's, and checks the limits.
func (n *Node) measure() error {
	n.eachSlot(func(child **Node) {
		n.size += (*child).size + 1
		n.height = max(n.height, (*child).height+1)
	})
	switch {
	case n.size > maxNodes:
		return errTooManyNodes
	case n.height > maxFlowDepth:
		return errFlowTooDeep
	}
	return nil
}

// node completes a node that a builtin has filled in, and returns it as a value.
func (c *Call) node(n *Node) (starlark.Value, error) {
	n.Pos, n.Input, n.Output = c.Pos(), cmp.Or(n.Input, Any), cmp.Or(n.Output, Any)
	return flowValue{n}, n.measure()
}

// UnaryFunc is [Call.Func] for a function that will be called with one argument.
func (c *Call) UnaryFunc(name string) (starlark.Callable, error) {
	fn, err := c.Func(name)
	if problem := notUnary(fn); problem != "" {
		return nil, c.Errorf(name, "%s", problem)
	}
	return fn, err
}

// notUnary says why fn cannot be called with one argument, or returns "".
func notUnary(callable starlark.Callable) string {
	fn, ok := callable.(*starlark.Function)
	if !ok {
		return ""
	}
	named := namedParams(fn)
	positional := named - fn.NumKwonlyParams()
	if positional == 0 && !fn.HasVarargs() {
		return fmt.Sprintf("%s must take one argument, but takes none\n%[1]s is defined at %s\ngive it a parameter, even if it is not used", fn.Name(), fn.Position())
	}
	for i := min(1, positional); i < named; i++ {
		if fn.ParamDefault(i) == nil {
			name, _ := fn.Param(i)
			return fmt.Sprintf("%s must take one argument, but also needs %s\n%[1]s is defined at %[3]s\npass several values as one record or dict, or give %[2]s a default", fn.Name(), name, fn.Position())
		}
	}
	return ""
}

// namedParams counts a function's parameters but for *args and **kwargs, which come last.
func namedParams(fn *starlark.Function) int {
	n := fn.NumParams()
	if fn.HasVarargs() {
		n--
	}
	if fn.HasKwargs() {
		n--
	}
	return n
}

package dsl

import (
	"iter"
	"slices"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A NodeKind says what a [Node] does.
type NodeKind uint8

// The kinds of node.
const (
	SeqNode NodeKind = iota
	FuncNode
	CallNode
	StepNode
	SwitchNode
	ParallelNode
	EachNode
	LoopNode
	FinishNode
)

// String gives the kind as messages word it.
func (k NodeKind) String() string {
	return [...]string{"sequence", "function", "call", "step", "switch", "parallel", "each", "loop", "finish"}[k]
}

// A Node is one part of a flow. Each workflow has nodes of its own, so a flow
// value can be used twice. A list inside a list is spliced in, and a list of one
// node is that node.
type Node struct {
	Kind NodeKind
	Pos  syntax.Position
	// Input and Output are what is known of the node's values, and are never nil.
	// The engine enforces them only on a step, and only where they were declared.
	Input, Output                 *Type
	DeclaredInput, DeclaredOutput bool
	// Name is unique in its workflow: "pay", "pay#2", "switch". It is empty for a
	// sequence, and for a function or component that is the whole Body of a
	// step, which takes its name.
	Name string
	ID   string // "workflow/name", for Program.Node; empty when Name is

	Items     []*Node           // Seq
	Fn        starlark.Callable // Func
	Component *Component        // Call; this_workflow is the enclosing workflow
	Body      *Node             // Step, Each, Loop

	Retry   int               // Step
	Timeout time.Duration     // Step; the deadline of Parallel
	Budgets []*Budget         // Step
	Undo    starlark.Callable // Step
	OnError []Branch          // Step; Name is a code or a prefix, the longest first and "*" last
	Placed  bool              // Step, Each: placement = "any"

	Cases   []Case            // Switch
	By      starlark.Callable // Switch
	Default *Node             // Switch

	Branches       []Branch          // Parallel
	MaxConcurrency int               // Parallel, Each; 0 for no limit
	Quorum         int               // Parallel
	Accept         starlark.Callable // Parallel

	MaxItems int  // Each
	Collect  bool // Each

	Until    starlark.Callable // Loop
	Max      int               // Loop
	KeepLast bool              // Loop

	size, height int // of the tree under the node, not counting the node
}

// A Branch is a flow with a name.
type Branch struct {
	Name string
	Flow *Node
}

// A Case is one way out of a switch. It has either a Type or a Value.
type Case struct {
	Type  *Type
	Value starlark.Value
	Flow  *Node
}

// Select returns a switch's flow for a value, or for what By returned. A case
// for the value itself comes before a case for its type.
func (n *Node) Select(key starlark.Value) (*Node, bool) {
	for _, c := range n.Cases {
		if c.Value != nil {
			if equal, _ := starlark.Equal(c.Value, key); equal {
				return c.Flow, true
			}
		}
	}
	for _, c := range n.Cases {
		if c.Type != nil && c.Type.selects(key) {
			return c.Flow, true
		}
	}
	return n.Default, n.Default != nil
}

// selects reports whether v is already of type t. Records go by name, so that
// one stored by another version of the program still finds its case.
func (t *Type) selects(v starlark.Value) bool {
	if r, ok := v.(*Record); ok {
		return slices.ContainsFunc(t.alternatives(), func(t *Type) bool {
			return t.kind == AnyKind || t.kind == RecordKind && t.name == r.typ.name
		})
	}
	if named, ok := v.(*Type); ok {
		return named == t
	}
	_, changed, bad := t.conform(v, conforming{})
	return bad == nil && !changed
}

// Children yields the nodes directly under n, in the order of the source.
func (n *Node) Children() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		more := true
		n.eachSlot(func(slot **Node) { more = more && yield(*slot) })
	}
}

func (n *Node) eachSlot(f func(**Node)) {
	for i := range n.Items {
		f(&n.Items[i])
	}
	if n.Body != nil {
		f(&n.Body)
	}
	for i := range n.OnError {
		f(&n.OnError[i].Flow)
	}
	for i := range n.Cases {
		f(&n.Cases[i].Flow)
	}
	if n.Default != nil {
		f(&n.Default)
	}
	for i := range n.Branches {
		f(&n.Branches[i].Flow)
	}
}

// clone copies the tree under n, in one allocation for its nodes.
func (n *Node) clone() *Node {
	nodes := make([]Node, 0, n.size+1)
	var copyInto func(**Node)
	copyInto = func(slot **Node) {
		nodes = append(nodes, **slot)
		c := &nodes[len(nodes)-1]
		c.Items, c.OnError = slices.Clone(c.Items), slices.Clone(c.OnError)
		c.Cases, c.Branches = slices.Clone(c.Cases), slices.Clone(c.Branches)
		c.eachSlot(copyInto)
		*slot = c
	}
	copyInto(&n)
	return n
}

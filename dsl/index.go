package dsl

import (
	"slices"
	"strconv"
)

// An indexer names the nodes of one component and enters them in the program.
type indexer struct {
	*loader
	owner  *Component
	counts map[string]int
	used   map[*Component]bool
}

func (l *loader) index(comp *Component) error {
	flows := comp.AllFlows()
	if len(flows) == 0 {
		return nil
	}
	x := indexer{loader: l, owner: comp, counts: map[string]int{}, used: map[*Component]bool{}}
	for _, used := range comp.Uses {
		x.used[used] = true
	}
	for _, flow := range flows {
		if l.nodes += flow.size + 1; l.nodes > maxNodes {
			return errTooManyNodes
		}
		if len(l.program.nodes) == 0 {
			l.program.nodes = make(map[string]*Node, flow.size+1)
		}
		x.node(flow, true)
	}
	return nil
}

func (x *indexer) node(n *Node, named bool) {
	if n.Kind == CallNode {
		x.call(n)
	}
	if n.Fn != nil {
		x.held = append(x.held, n.Fn)
	}
	if named && n.Kind != SeqNode {
		n.Name = x.baseName(n)
		if x.counts[n.Name]++; x.counts[n.Name] > 1 {
			n.Name += "#" + strconv.Itoa(x.counts[n.Name])
		}
		n.ID = x.owner.Name + "/" + n.Name
		x.program.nodes[n.ID] = n
	}
	if len(n.Budgets) > 0 {
		n.Budgets = x.bind(n.Budgets, "step", n.ID)
	}
	n.eachSlot(func(child **Node) { x.node(*child, child != &n.Body || !n.wrapsOne()) })
}

// wrapsOne reports whether n is a step around a single function or component.
func (n *Node) wrapsOne() bool {
	return n.Kind == StepNode && (n.Body.Kind == FuncNode || n.Body.Kind == CallNode)
}

func (x *indexer) baseName(n *Node) string {
	switch {
	case n.Kind == StepNode && n.Name != "":
		return n.Name
	case n.wrapsOne():
		return x.baseName(n.Body)
	case n.Kind == FuncNode && checkName(n.Fn.Name()) == nil:
		return n.Fn.Name()
	case n.Kind == CallNode && n.Component != nil:
		return n.Component.Name
	case n.Kind == CallNode:
		return x.owner.Name
	}
	return n.Kind.String()
}

// call notes what a call uses. A this_workflow inside a module's component, such
// as a router, stays open until a workflow takes that component into its flow.
func (x *indexer) call(n *Node) {
	open := []*Node{n}
	if n.Component != nil {
		open = x.open[n.Component]
		delete(x.open, n.Component)
		if !x.used[n.Component] {
			x.used[n.Component] = true
			x.owner.Uses = append(x.owner.Uses, n.Component)
		}
	}
	if len(open) == 0 {
		return
	}
	w, ok := x.owner.Impl.(*Workflow)
	if !ok {
		x.open[x.owner] = slices.Concat(x.open[x.owner], open)
		return
	}
	for _, n := range open {
		n.Component = x.owner
		if w.MaxDepth == 0 {
			x.report(n.Pos, "this_workflow needs a limit on recursion\ngive workflow %q (%s) a max_depth; the root is depth 1", x.owner.Name, x.owner.Pos)
		}
	}
}

package scenario

import (
	"path/filepath"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

// A Node is a component of an app, or a node in one of its flows.
type Node struct {
	ID      string `json:"id"`   // such as "refund" or "refund/pay"
	File    string `json:"file"` // as a path from the working directory
	Line    int32  `json:"line"`
	Column  int32  `json:"column"`
	Reached bool   `json:"-"`
}

// A reach is one line of a process's account: its app's nodes, or one that it came to.
type reach struct {
	Entry   string
	Nodes   []Node `json:",omitempty"`
	Reached string `json:",omitempty"`
}

func noteReach(b board, e *interp.Engine) (stop func()) {
	prog := e.Program()
	entry := filepath.Join(prog.Dir(), prog.Entry())
	b.add(reachedLog, reach{Entry: entry, Nodes: nodesOf(prog)})
	seen := map[string]bool{}
	return e.Observe("", func(ev interp.Event) {
		ids := []string{ev.Step}
		if c := prog.Component(ev.Name); c != nil && c.Kind == ev.Kind {
			ids = append(ids, c.Name)
		}
		if n := prog.Node(ev.Step); n != nil {
			if n.Kind == dsl.StepNode && n.Body.Name == "" {
				n = n.Body
			}
			if n.Kind == dsl.CallNode {
				ids = append(ids, n.Component.Name)
			}
		}
		for _, id := range ids {
			if !seen[id] {
				seen[id] = true
				b.add(reachedLog, reach{Entry: entry, Reached: id})
			}
		}
	}, interp.StepStarted)
}

func nodesOf(prog *dsl.Program) (nodes []Node) {
	var walk func(n *dsl.Node)
	walk = func(n *dsl.Node) {
		if n.ID != "" {
			nodes = append(nodes, Node{ID: n.ID, File: n.Pos.Filename(), Line: n.Pos.Line, Column: n.Pos.Col})
		}
		for child := range n.Children() {
			walk(child)
		}
	}
	for _, c := range prog.Components() {
		if c.Pos.IsValid() {
			nodes = append(nodes, Node{ID: c.Name, File: c.Pos.Filename(), Line: c.Pos.Line, Column: c.Pos.Col})
		}
		if w, ok := c.Impl.(*dsl.Workflow); ok {
			walk(w.Flow)
		}
		for _, flow := range c.Flows {
			walk(flow)
		}
	}
	return nodes
}

// reached gives the nodes of the apps that were copied into a scenario and opened there.
func (c *copies) reached(b board) (nodes []Node) {
	lines := entries[reach](b, reachedLog)
	hit, listed := map[[2]string]bool{}, map[string]bool{}
	for _, line := range lines {
		hit[[2]string{line.Entry, line.Reached}] = true
	}
	for _, line := range lines {
		source, copied := c.sources[line.Entry]
		if !copied || line.Nodes == nil || listed[line.Entry] {
			continue
		}
		listed[line.Entry] = true
		for _, n := range line.Nodes {
			n.File, n.Reached = filepath.Join(filepath.Dir(source), n.File), hit[[2]string{line.Entry, n.ID}]
			nodes = append(nodes, n)
		}
	}
	return nodes
}

package diagram

import (
	"cmp"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

// A Describer describes the components of one program. It belongs to one goroutine.
type Describer struct {
	// Name, if set, gives the name under which a module's value, such as a server, counts
	// as used by whatever can reach it, or "".
	Name func(starlark.Value) string

	program *dsl.Program
	reach   func(...starlark.Value) []starlark.Value
}

// NewDescriber gives a program's describer.
func NewDescriber(prog *dsl.Program) *Describer {
	return &Describer{program: prog, reach: prog.Reach()}
}

// Component describes a component. The same sources give the same description.
func (d *Describer) Component(c *dsl.Component) *Component {
	out := &Component{Name: c.Name, Kind: c.Kind, Description: c.Description, Signature: SignatureOf(c.Input, c.Output)}
	if c.Pos.IsValid() {
		out.Source = c.Pos.String()
	}
	if user, ok := c.Impl.(interface{ ModelNames() []string }); ok {
		out.Models = user.ModelNames()
	}
	for _, used := range c.Uses {
		out.Uses = append(out.Uses, used.Name)
	}
	if w, ok := c.Impl.(*dsl.Workflow); ok {
		out.Graph = d.node(w.Flow)
	} else {
		out.Graph, out.Uses = d.routes(c), append(out.Uses, d.uses(d.program.MadeOf(c.Value())...)...)
	}
	out.Graph.Walk(func(n *Node) { out.Uses = append(out.Uses, n.Uses...) })
	slices.Sort(out.Uses)
	out.Uses = slices.Compact(out.Uses)
	return out
}

// uses names what some values may call.
func (d *Describer) uses(values ...starlark.Value) (names []string) {
	for _, v := range d.reach(values...) {
		if c, ok := dsl.AsComponent(v); ok {
			names = append(names, c.Name)
		} else if d.Name != nil && d.Name(v) != "" {
			names = append(names, d.Name(v))
		}
	}
	return names
}

// routes gives the flows that a module's component picks among, or nil.
func (d *Describer) routes(c *dsl.Component) *Node {
	if len(c.Flows) == 0 {
		return nil
	}
	n := &Node{Kind: "router", Name: c.Name, Source: c.Pos.String()}
	for i, flow := range c.Flows {
		b := Branch{Flow: d.node(flow)}
		if named, ok := c.Impl.(interface{ Routes() []string }); ok {
			b.Label = named.Routes()[i]
		}
		n.Branches = append(n.Branches, b)
	}
	return n
}

func (d *Describer) node(n *dsl.Node) *Node {
	if n == nil {
		return nil
	}
	out := &Node{Kind: n.Kind.String(), Body: d.node(n.Body)}
	switch {
	case n.Kind == dsl.CallNode:
		out.Kind, out.Component, out.Uses = n.Component.Kind, n.Component.Name, []string{n.Component.Name}
	case n.Kind == dsl.StepNode && n.Body.Kind != dsl.SeqNode && n.Body.Name == "":
		out = out.Body
	}
	out.ID, out.Name, out.Options = n.ID, n.Name, options(n)
	if n.Pos.IsValid() {
		out.Source = cmp.Or(out.Source, n.Pos.String())
	}
	for _, used := range d.uses(n.Fn, n.Undo, n.By, n.Accept, n.Until) {
		if !slices.Contains(out.Uses, used) {
			out.Uses = append(out.Uses, used)
		}
	}
	for _, item := range n.Items {
		out.Items = append(out.Items, d.node(item))
	}
	for _, c := range n.Cases {
		out.Branches = append(out.Branches, Branch{caseLabel(c), d.node(c.Flow)})
	}
	if n.Default != nil {
		out.Branches = append(out.Branches, Branch{"default", d.node(n.Default)})
	}
	for _, b := range n.Branches {
		out.Branches = append(out.Branches, Branch{b.Name, d.node(b.Flow)})
	}
	for _, b := range n.OnError {
		out.OnError = append(out.OnError, Branch{b.Name, d.node(b.Flow)})
	}
	return out
}

func caseLabel(c dsl.Case) string {
	if c.Type != nil {
		return c.Type.Name()
	}
	return c.Value.String()
}

func options(n *dsl.Node) (all []string) {
	add := func(when bool, format string, args ...any) {
		if when {
			all = append(all, fmt.Sprintf(format, args...))
		}
	}
	add(n.Retry > 0, "retry %d", n.Retry)
	add(n.Timeout > 0, "within %s", n.Timeout)
	for _, b := range n.Budgets {
		add(true, "budget %s per %s", b.Limit, b.Per)
	}
	add(n.Undo != nil, "undo")
	add(n.Quorum > 0, "quorum %d", n.Quorum)
	add(n.MaxConcurrency > 0, "%d at once", n.MaxConcurrency)
	add(n.Max > 0, "at most %d times", n.Max)
	add(n.Placed, "on any worker")
	return all
}

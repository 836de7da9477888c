package snapshot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/agent"
	"github.com/agrun/agrun/stdlib/llm"
)

// A Remote is the Impl of a component that stands for another service's.
type Remote interface {
	Remote() (protocol, application, start string)
}

// Of describes a program. The same sources give the same snapshot.
func Of(prog *dsl.Program) *Snapshot {
	s := &Snapshot{
		Schema: Version, Application: Application{prog.App.Name, prog.App.Version},
		Components: []Component{}, Exports: exports(prog), Imports: []Import{}, Types: map[string]json.RawMessage{},
	}
	if prog.Main != nil {
		s.Main = prog.Main.Name
	}
	d := describer{reach: prog.Reach()}
	for _, c := range prog.Components() {
		s.Components = append(s.Components, d.component(c))
		s.addTypes(c.Input)
		s.addTypes(c.Output)
		if r, ok := c.Impl.(Remote); ok {
			i := Import{Component: c.Name, Source: c.Pos.String(), Signature: signature(c.Input, c.Output)}
			i.Protocol, i.Application, i.Start = r.Remote()
			s.Imports = append(s.Imports, i)
		}
		s.addToolSets(c)
	}
	users := s.Users()
	for i := range s.Imports {
		s.Imports[i].UsedBy = append([]Use{}, users[s.Imports[i].Component]...)
	}
	return s
}

// addToolSets imports the servers whose tools the last component, an agent, finds in a run.
func (s *Snapshot) addToolSets(c *dsl.Component) {
	user, ok := c.Impl.(interface{ ToolSets() []agent.ToolSet })
	if !ok {
		return
	}
	for _, set := range user.ToolSets() {
		if r, ok := set.(Remote); ok {
			i := Import{Start: AnyStart, Signature: signature(dsl.Any, dsl.Any)}
			i.Protocol, i.Application, i.Component = r.Remote()
			i.Component += ".tools()"
			own := &s.Components[len(s.Components)-1]
			own.Uses = append(own.Uses, i.Component)
			if !slices.ContainsFunc(s.Imports, func(known Import) bool { return known.Component == i.Component }) {
				s.Imports = append(s.Imports, i)
			}
		}
	}
}

func signature(in, out *dsl.Type) Signature {
	return Signature{in.String(), out.String(), in.Schema(), out.Schema()}
}

func (s *Snapshot) addTypes(t *dsl.Type) {
	if t == nil {
		return
	}
	if t.Kind() == dsl.RecordKind {
		if s.Types[t.Name()] != nil {
			return
		}
		s.Types[t.Name()] = t.Schema()
	}
	s.addTypes(t.Elem())
	for _, v := range t.Variants() {
		s.addTypes(v)
	}
	for _, f := range t.Fields() {
		s.addTypes(f.Type)
	}
}

type describer struct {
	reach func(...starlark.Value) []*dsl.Component
}

func (d describer) component(c *dsl.Component) Component {
	out := Component{Name: c.Name, Kind: c.Kind, Description: c.Description, Signature: signature(c.Input, c.Output), Uses: names(c.Uses)}
	if c.Pos.IsValid() {
		out.Source = c.Pos.String()
	}
	if user, ok := c.Impl.(interface{ Models() []*llm.Model }); ok {
		for _, m := range user.Models() {
			out.Models = append(out.Models, m.String())
		}
	}
	switch impl := c.Impl.(type) {
	case *dsl.Workflow:
		out.Graph = d.node(impl.Flow)
	case *dsl.Tool:
		out.Uses = append(out.Uses, names(d.reach(impl.Fn, impl.Approval))...)
	default:
		out.Graph = d.routes(c)
	}
	out.Graph.Walk(func(n *Node) { out.Uses = append(out.Uses, n.Uses...) })
	slices.Sort(out.Uses)
	out.Uses = slices.Compact(out.Uses)
	return out
}

// routes gives the flows that a module's component picks among, or nil.
func (d describer) routes(c *dsl.Component) *Node {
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

func (d describer) node(n *dsl.Node) *Node {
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
	for _, used := range names(d.reach(n.Fn, n.Undo, n.By, n.Accept, n.Until)) {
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

func names(components []*dsl.Component) (all []string) {
	for _, c := range components {
		all = append(all, c.Name)
	}
	return all
}

package dsl

import (
	"fmt"
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A known is what the checker knows of the value at one point of a flow.
type known struct {
	t      *Type // nil where no value arrives, as after finish
	name   string
	pos    syntax.Position // of what gave the value
	isRoot bool            // the value is the input of name, not its result
}

func (k known) with(t *Type) known { k.t = t; return k }

func (k known) origin() string {
	verb := "returns"
	if k.isRoot {
		verb = "takes"
	} else if k.t.kind == OneOfKind || k.t.kind == OptionalKind || k.t.kind == EnumKind || k.t.kind == BoolKind {
		verb = "can return"
	}
	return fmt.Sprintf("%s (%s) %s %s", k.name, k.pos, verb, k.t.phrase())
}

// A graphChecker follows types through flows, and sets those of each node.
type graphChecker struct {
	*loader
	owner   *Component
	inputs  map[*resolve.Function]*Type // all that each function of a flow or tool is given
	results map[application]*Type
}

type application struct {
	fn    *resolve.Function
	input *Type
}

// checkGraph checks every flow, and returns the input type of each function that a run calls.
func (l *loader) checkGraph() map[*resolve.Function]*Type {
	g := graphChecker{loader: l, inputs: map[*resolve.Function]*Type{}, results: map[application]*Type{}}
	for _, g.owner = range l.program.components {
		in := known{g.owner.Input, g.owner.Name, g.owner.Pos, true}
		switch impl := g.owner.Impl.(type) {
		case *Workflow:
			g.leave(g.node(impl.Flow, in, g.owner.Name), lastOf(impl.Flow).Pos)
		case *Tool:
			g.expect(g.apply(impl.Fn, in), g.owner.Output, g.owner.Pos, g.owner.Name, "returns")
			g.apply(impl.Approval, in)
		default:
			for _, flow := range g.owner.Flows {
				g.node(flow, known{t: Any}, g.owner.Name)
			}
		}
	}
	return g.inputs
}

func lastOf(n *Node) *Node {
	if len(n.Items) > 0 {
		return n.Items[len(n.Items)-1]
	}
	return n
}

// leave checks a value that becomes the result of the workflow.
func (g *graphChecker) leave(k known, pos syntax.Position) {
	if _, ok := g.owner.Impl.(*Workflow); ok {
		g.expect(k, g.owner.Output, pos, g.owner.Name, "returns")
	}
}

// expect reports the values of k that do not fit the type that name takes or returns.
func (g *graphChecker) expect(k known, want *Type, pos syntax.Position, name, verb string) {
	if k.t == nil {
		return
	}
	wrong := misfits(k.t, want)
	if wrong == nil {
		return
	}
	got := series(wrong, "or")
	advice := fmt.Sprintf("add a function that turns %s into %s, or change one of the types", got, want.phrase())
	if want.kind == ListKind && want.elem.kind == AnyKind {
		advice = "add a function that returns a list"
	} else if got != k.t.phrase() {
		advice = fmt.Sprintf("handle %s in a switch first, or change one of the types", series(wrong, "and"))
	}
	if verb == "takes" {
		g.report(pos, "%s takes %s, not %s\n%s\n%s", name, want.phrase(), got, k.origin(), advice)
	} else {
		g.report(pos, "%s must return %s, not %s\n%s\n%s", name, want.phrase(), got, k.origin(), advice)
	}
}

// apply notes that a function is called with a value, and returns what is known of the result.
func (g *graphChecker) apply(callable starlark.Value, in known) known {
	s, fn := g.program.definition(callable)
	if fn == nil {
		return known{t: Any}
	}
	key := application{fn, in.t}
	if g.results[key] == nil {
		g.results[key] = g.program.newTyper(s).returns(fn, in.t)
		if before := g.inputs[fn]; before != nil {
			g.inputs[fn] = OneOf(before, in.t)
		} else {
			g.inputs[fn] = in.t
		}
	}
	return known{t: g.results[key], name: fn.Name, pos: fn.Pos}
}

// node checks n for the given input, and returns what is known of its output.
// The name is that of the node around it, which serves if n has none.
func (g *graphChecker) node(n *Node, in known, name string) known {
	if in.t == nil {
		in.t = Any
	}
	if n.Name != "" {
		name = n.Name
	}
	if !n.DeclaredInput {
		n.Input = in.t
	}
	out := g.follow(n, in, name)
	if !n.DeclaredOutput && out.t != nil {
		n.Output = out.t
	}
	return out
}

func (g *graphChecker) follow(n *Node, in known, name string) known {
	self := known{t: Any, name: name, pos: n.Pos}
	switch n.Kind {
	case SeqNode:
		for _, item := range n.Items {
			reached := in.t != nil
			if in = g.node(item, in, name); !reached {
				in.t = nil
			}
		}
		return in
	case FuncNode:
		if problem := notUnary(n.Fn); problem != "" {
			g.report(n.Pos, "%s", problem)
		}
		return g.apply(n.Fn, in)
	case CallNode:
		if c := n.Component; c != nil {
			g.expect(in, c.Input, n.Pos, c.Name, "takes")
			if c.Input.kind != AnyKind {
				n.Input = c.Input
			}
			return known{t: c.Output, name: c.Name, pos: c.Pos}
		}
	case StepNode:
		return g.step(n, in, self)
	case SwitchNode:
		return g.choice(n, in, self)
	case ParallelNode:
		for _, b := range n.Branches {
			g.apply(n.Accept, g.node(b.Flow, in, name).orAny())
		}
		return self.with(DictOf(Any))
	case EachNode:
		return g.each(n, in, self)
	case LoopNode:
		return g.loop(n, in, self)
	case FinishNode:
		g.leave(in, n.Pos)
		return self.with(nil)
	}
	return self
}

func (k known) orAny() known {
	if k.t == nil {
		k.t = Any
	}
	return k
}

// join returns what is known where several flows meet again.
func join(self known, outs []known) known {
	outs = slices.DeleteFunc(outs, func(k known) bool { return k.t == nil })
	switch len(outs) {
	case 0:
		return self.with(nil)
	case 1:
		return outs[0]
	}
	return self.with(OneOf(mapped(outs, func(k known) *Type { return k.t })...))
}

// catches reports whether a step has a handler for the error that a wrong input or output is.
func (n *Node) catches(prefix string) bool {
	return slices.ContainsFunc(n.OnError, func(b Branch) bool { return b.Name == prefix || b.Name == prefix+".invalid" })
}

func (g *graphChecker) step(n *Node, in, self known) known {
	if n.DeclaredInput {
		if !n.catches("input") {
			g.expect(in, n.Input, n.Pos, self.name, "takes")
		}
		in = known{n.Input, self.name, n.Pos, true}
	}
	outs := []known{g.node(n.Body, in, self.name)}
	for _, handler := range n.OnError {
		outs = append(outs, g.node(handler.Flow, known{t: Any}, self.name))
	}
	if !n.DeclaredOutput {
		out := join(self, outs)
		g.apply(n.Undo, out.orAny())
		return out
	}
	for i, out := range outs {
		if i > 0 || !n.catches("output") {
			g.expect(out, n.Output, n.Pos, self.name, "returns")
		}
	}
	g.apply(n.Undo, self.with(n.Output))
	return self.with(n.Output)
}

func (g *graphChecker) each(n *Node, in, self known) known {
	g.expect(in, ListOf(Any), n.Pos, self.name, "takes")
	item := known{Any, self.name, n.Pos, true}
	if in.t.kind == ListKind {
		item.t = in.t.elem
	}
	out := g.node(n.Body, item, self.name).orAny()
	if n.Collect {
		out.t = Any
	}
	return self.with(ListOf(out.t))
}

// loop checks the body for an unknown input, since it gets both the loop's
// input and its own output, and then checks those two against its first node.
func (g *graphChecker) loop(n *Node, in, self known) known {
	out := g.node(n.Body, known{t: Any}, self.name)
	head := n.Body
	if len(head.Items) > 0 {
		head = head.Items[0]
	}
	g.expect(in, head.Input, head.Pos, head.Name, "takes")
	if n.Max > 1 {
		g.expect(out, head.Input, head.Pos, head.Name, "takes")
	}
	g.apply(n.Until, out.orAny())
	return out
}

func (g *graphChecker) choice(n *Node, in, self known) known {
	key, inside := in, in
	if n.By != nil {
		// What By tells apart is unknown, so a case may get only some of the variants.
		if key = g.apply(n.By, in); in.t.kind == OneOfKind || in.t.kind == OptionalKind || in.t.kind == EnumKind {
			inside.t = Any
		}
	}
	missing, rest := n.unhandled(key.t)
	if n.Default == nil && missing != nil {
		g.report(n.Pos, "switch does not handle %s\n%s\nadd a case for %s, or a default", series(missing, "or"), key.origin(), series(missing, "and"))
	}
	var outs []known
	for _, c := range n.Cases {
		given := inside
		if n.By == nil {
			given = known{c.narrowed(), "the case", c.Flow.Pos, true}
		}
		outs = append(outs, g.node(c.Flow, given, self.name))
	}
	if n.Default != nil {
		if n.By == nil {
			inside = known{rest, "the default", n.Default.Pos, true}
		}
		outs = append(outs, g.node(n.Default, inside, self.name))
	}
	return join(self, outs)
}

// narrowed returns the type of the values that take a case.
func (c Case) narrowed() *Type {
	if s, ok := c.Value.(starlark.String); ok {
		return Enum(string(s))
	} else if c.Type != nil {
		return c.Type
	}
	return Any
}

// unhandled words the values of t that no case of a switch can take, and
// returns the type of those that reach its default.
func (n *Node) unhandled(t *Type) (missing []string, rest *Type) {
	if t.kind == AnyKind {
		return nil, Any
	}
	cases := Node{Cases: n.Cases}
	var left []*Type
	values := func(values ...starlark.Value) (lacking []string) {
		for _, v := range values {
			if _, ok := cases.Select(v); !ok {
				missing, lacking = append(missing, v.String()), append(lacking, v.String())
			}
		}
		return lacking
	}
	for _, variant := range t.alternatives() {
		switch {
		case variant.kind == EnumKind:
			open := slices.DeleteFunc(slices.Clone(variant.values), func(s string) bool { return values(starlark.String(s)) == nil })
			if len(open) > 0 {
				left = append(left, Enum(open...))
			}
		case variant.kind == BoolKind:
			if values(starlark.True, starlark.False) != nil {
				left = append(left, Bool)
			}
		case slices.ContainsFunc(n.Cases, func(c Case) bool { return c.Type != nil && c.Type.overlaps(variant) }):
		default:
			left = append(left, variant)
			// Cases for some strings or numbers may well be all that occur.
			if !slices.ContainsFunc(n.Cases, func(c Case) bool { return c.Value != nil && variant.admits(c.Value) }) {
				missing = append(missing, variant.String())
			}
		}
	}
	none := t.kind == OptionalKind && values(starlark.None) != nil
	switch {
	case left == nil:
		return missing, Any
	case none:
		return missing, Optional(OneOf(left...))
	}
	return missing, OneOf(left...)
}

func (t *Type) admits(v starlark.Value) bool {
	_, err := t.Conform(v)
	return err == nil
}

// overlaps reports whether a value of variant can select a case for t.
func (t *Type) overlaps(variant *Type) bool {
	return variant.kind == AnyKind || slices.ContainsFunc(t.alternatives(), func(t *Type) bool {
		same := t.kind == variant.kind && (t.kind != RecordKind || t.name == variant.name)
		return same || t.kind == AnyKind || t.kind == EnumKind && variant.kind == StrKind
	})
}

package dsl

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A warner finds what loads and runs, but is unlikely to be what the author meant.
type warner struct {
	program  *Program
	warnings Diagnostics
	// cases holds, for each case of a switch, its warning; or nil once some use of the switch can take it.
	cases  map[caseKey]*Diagnostic
	writes map[any]*unsafeWrite // by function or node; nil for one that makes none
}

type caseKey struct {
	pos   string
	index int
}

// An unsafeWrite is a call that the engine will not send again once it may have arrived.
type unsafeWrite struct {
	name string
	pos  syntax.Position
}

// warnings needs the scripts' syntax, and the types that checkGraph has set.
func (p *Program) warnings() Diagnostics {
	w := warner{program: p, cases: map[caseKey]*Diagnostic{}, writes: map[any]*unsafeWrite{}}
	w.unused()
	for _, s := range p.sources {
		w.formattedSecrets(s)
	}
	for _, c := range p.components {
		w.untypedTools(c)
		for _, flow := range c.AllFlows() {
			w.node(flow)
		}
	}
	for _, d := range w.cases {
		if d != nil {
			w.warnings = append(w.warnings, *d)
		}
	}
	return w.warnings.sorted()
}

func (w *warner) warn(pos syntax.Position, format string, args ...any) {
	w.warnings = append(w.warnings, diagnose(pos, fmt.Sprintf(format, args...)))
}

// unused looks at the entry file alone, since other apps may load the rest.
func (w *warner) unused() {
	p, s := w.program, w.program.sources[w.program.entry]
	mentioned, used, declared := map[*syntax.Ident]int{}, map[*Component]bool{p.Main: true}, map[place]*Component{}
	syntax.Walk(s.file, func(n syntax.Node) bool {
		if id, ok := n.(*syntax.Ident); ok {
			mentioned[variableOf(id)]++
		}
		return true
	})
	for _, c := range p.components {
		for _, other := range c.Uses {
			used[other] = used[other] || other != c
		}
		if c.Pos.IsValid() && c.Pos.Filename() == s.name {
			declared[placeOf(c.Pos)] = c
		}
	}
	helps := func(c *Component) bool { return c.Kind == "tool" || c.Kind == "rag" }
	for _, stmt := range s.file.Stmts {
		switch stmt := stmt.(type) {
		case *syntax.AssignStmt:
			id, _ := stmt.LHS.(*syntax.Ident)
			c := declared[placeOf(syntax.Start(stmt.RHS))]
			if id == nil || c == nil || used[c] || mentioned[variableOf(id)] > 1 {
				continue
			}
			if held, _ := AsComponent(s.globals[id.Name]); held == c {
				w.warn(c.Pos, "the %s %s is never used\nput it in a flow, give it to an agent or expose it; only --start %[2]s runs it now", c.Kind, c.Name)
			}
		case *syntax.ExprStmt:
			if c := declared[placeOf(syntax.Start(stmt.X))]; c != nil && !used[c] && helps(c) && !helps(p.Main) {
				w.warn(c.Pos, "the %s %s is never used\nassign it to a name, and put that in a flow or in an agent's tools", c.Kind, c.Name)
			}
		}
	}
}

// untypedTools finds an agent's tools that read arguments which the model is never told of.
func (w *warner) untypedTools(agent *Component) {
	for _, c := range agent.Uses {
		tool, ok := c.Impl.(*Tool)
		if !ok || agent.Kind != "agent" || c.Input.kind != AnyKind {
			continue
		}
		_, fn := w.program.definition(tool.Fn)
		if fn == nil || len(fn.Params) == 0 {
			continue
		}
		reads := false
		for _, stmt := range fn.Body {
			syntax.Walk(stmt, func(n syntax.Node) bool {
				id, ok := n.(*syntax.Ident)
				reads = reads || ok && variableOf(id) == fn.Params[0]
				return !reads
			})
		}
		if reads {
			w.warn(c.Pos, "the model of %s is not told what %s takes, and the function gets a dict of whatever it guesses\ngive the tool input = str, or a record", agent.Name, c.Name)
		}
	}
}

// formattedSecrets finds secrets that are turned into text, which then holds only their names.
func (w *warner) formattedSecrets(s *source) {
	ty := w.program.newTyper(s)
	inside := func(n syntax.Node) bool {
		x, _ := n.(syntax.Expr)
		call, isCall := x.(*syntax.CallExpr)
		_, isSecret := ty.constant(x).(*Secret)
		if isCall {
			b := builtinOf(ty.constant(call.Fn))
			isSecret = b != nil && b.Name == "secret"
		}
		if isSecret {
			w.warn(syntax.Start(x), "this puts the secret's name in the text, and not its value\njoin it to text with +, or give a request json = {...} with the secret in it")
		}
		_, isDot := x.(*syntax.DotExpr)
		return !isCall && !isDot
	}
	syntax.Walk(s.file, func(n syntax.Node) bool {
		if op, ok := n.(*syntax.BinaryExpr); ok && op.Op == syntax.PERCENT {
			syntax.Walk(op.Y, inside)
		} else if call, ok := n.(*syntax.CallExpr); ok {
			dot, _ := call.Fn.(*syntax.DotExpr)
			if b := builtinOf(ty.constant(call.Fn)); dot != nil && dot.Name.Name == "format" || b != nil && (b.Name == "json.encode" || b.Name == "yaml.encode" || b.Name == "csv.encode") {
				for _, arg := range call.Args {
					syntax.Walk(arg, inside)
				}
			}
		}
		return true
	})
}

func (w *warner) node(n *Node) {
	switch n.Kind {
	case SwitchNode:
		w.choice(n)
	case SeqNode:
		if i := slices.IndexFunc(n.Items, func(item *Node) bool { return item.Kind == FinishNode }); i >= 0 && i+1 < len(n.Items) {
			w.warn(n.Items[i+1].Pos, "%s can never run, because it follows finish\nremove one of them, or put finish in a case of a switch", n.Items[i+1].Name)
		}
	case StepNode:
		w.handlers(n)
		if n.Retry == 0 {
			break
		}
		if write := w.writeUnder(n.Body); write != nil {
			w.warn(n.Pos, "retry will not send %s (%s) again after a timeout or a 5xx\n"+
				"the request may have arrived, so the run pauses as outcome-unknown\n"+
				"if the server honours Idempotency-Key, add idempotent = True; if not, add idempotent = False to say so", write.name, write.pos)
		}
	}
	for child := range n.Children() {
		w.node(child)
	}
}

// handlers finds keys of on_error that are guesses at a code, unless a script spells them as one.
func (w *warner) handlers(n *Node) {
	meant := map[string]string{
		"Exception": "*", "error": "*", "default": "*", "timeout": "step.timeout", "TimeoutError": "step.timeout",
		"budget": "limit.budget", "deadline": "limit.deadline", "network": "http.network", "expired": "pause.expired",
	}
	for _, handler := range n.OnError {
		if meant[handler.Name] == "" {
			continue
		}
		raised := regexp.MustCompile(`(?:code\s*=|,)\s*["']` + handler.Name + `(?:\.[^"']*)?["']\s*[,)]`)
		if !slices.ContainsFunc(slices.Collect(maps.Values(w.program.texts)), raised.MatchString) {
			w.warn(n.Pos, "no error has the code %q, so on_error never takes that flow\nwrite %q", handler.Name, meant[handler.Name])
		}
	}
}

func (w *warner) choice(n *Node) {
	key, subject := n.Input, "the value before it is"
	if n.By != nil {
		key, subject = Any, n.By.Name()+" returns"
		if s, fn := w.program.definition(n.By); fn != nil {
			key = w.program.newTyper(s).returns(fn, n.Input)
		}
	}
	for i, c := range n.Cases {
		id, spelt, possible := caseKey{n.Pos.String(), i}, c.Value, key == nil || key.kind == AnyKind
		if c.Type != nil {
			spelt = c.Type
			possible = possible || slices.ContainsFunc(key.alternatives(), c.Type.overlaps)
		} else {
			possible = possible || key.admits(c.Value)
		}
		if _, seen := w.cases[id]; possible {
			w.cases[id] = nil
		} else if !seen {
			d := diagnose(n.Pos, fmt.Sprintf("switch can never take its case for %s\n%s %s\nremove the case, or mend its spelling", spelt, subject, key.phrase()))
			w.cases[id] = &d
		}
	}
}

func (w *warner) writeUnder(n *Node) *unsafeWrite {
	if found, seen := w.writes[n]; seen {
		return found
	}
	w.writes[n] = nil // which ends a recursion
	var found *unsafeWrite
	if n.Fn != nil {
		found = w.writeIn(n.Fn)
	} else if n.Component != nil {
		found = w.writeIn(n.Component.Value())
	}
	for child := range n.Children() {
		if found == nil {
			found = w.writeUnder(child)
		}
	}
	w.writes[n] = found
	return found
}

// writeIn gives the first unsafe write in a function or a tool, or in those that it calls.
func (w *warner) writeIn(callee starlark.Value) (found *unsafeWrite) {
	if c, ok := AsComponent(callee); ok {
		if tool, ok := c.Impl.(*Tool); ok {
			callee = tool.Fn
		}
	}
	s, fn := w.program.definition(callee)
	if known, seen := w.writes[fn]; fn == nil || seen {
		return known
	}
	w.writes[fn] = nil
	found = w.search(w.program.newTyper(s), fn)
	w.writes[fn] = found
	return found
}

func (w *warner) search(ty *typer, fn *resolve.Function) (found *unsafeWrite) {
	for _, stmt := range fn.Body {
		syntax.Walk(stmt, func(n syntax.Node) bool {
			if call, ok := n.(*syntax.CallExpr); ok && found == nil {
				if callee := ty.constant(call.Fn); isUnsafeWrite(builtinOf(callee), call) {
					found = &unsafeWrite{builtinOf(callee).Name, syntax.Start(call)}
				} else if callee != nil {
					found = w.writeIn(callee)
				}
			}
			return found == nil
		})
	}
	return found
}

// isUnsafeWrite reports whether a call could be marked idempotent, is not so by its nature, and says nothing of it.
func isUnsafeWrite(b *Builtin, call *syntax.CallExpr) bool {
	const mark = "idempotent"
	if b == nil || b.Kind != Write || b.shortName() == "put" || b.shortName() == "delete" {
		return false
	}
	_, kwargs, complete := arguments(call)
	return complete && slices.ContainsFunc(b.Params, func(p Param) bool { return p.Name == mark }) &&
		!slices.ContainsFunc(kwargs, func(kw starlark.Tuple) bool { return kw[0] == starlark.String(mark) })
}

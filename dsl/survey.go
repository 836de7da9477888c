package dsl

import (
	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// survey indexes a resolved file, and turns each mention of an attribute such
// as run.id into a call, which is the only way that Starlark hands over the thread.
func (l *loader) survey(s *source) {
	p := l.program
	var loose int // mentions of run or run.result, less those that show what they are for
	syntax.Walk(s.file, func(n syntax.Node) bool {
		s.viewHeaders(n)
		switch n := n.(type) {
		case *syntax.Ident:
			s.probes = s.probes || n.Name == "hasattr"
			b, _ := n.Binding.(*resolve.Binding)
			if v := p.predeclared.members[n.Name]; b == nil || v == nil && !starlark.Universe.Has(n.Name) {
				break
			} else if b.Scope == resolve.Predeclared {
				s.predeclared[n.Name] = v
				if n.Name == "run" {
					loose++
				}
			} else if b.First == n {
				s.hides[n.Name] = n.NamePos
			}
		case *syntax.CallExpr:
			s.calls[placeOf(n.Lparen)] = n
			if text, ok := firstLiteral(n); ok {
				if dot, ok := n.Fn.(*syntax.DotExpr); ok && dot.Name.Name == "result" && p.isRun(dot.X) {
					p.remembered[text] = true
					loose--
				} else if b := builtinOf(p.builtinAt(n.Fn)); b != nil {
					p.literals[literal{b.Name, text}] = true
					if b.Name == "secret" {
						p.secrets[text] = true
					}
				}
			}
		case *syntax.DotExpr:
			if attr := p.builtinAt(n); isAttribute(attr) {
				name := "$" + attr.(*function).name
				s.predeclared[name] = attribute{attr.(*function)}
				n.X = &syntax.CallExpr{Fn: &syntax.Ident{NamePos: syntax.Start(n), Name: name}, Lparen: n.Dot, Rparen: n.Dot}
				return false
			}
			if changesContainer(n.Name.Name) {
				s.changed(n.X)
			}
			if n.Name.Name != "result" && p.isRun(n.X) {
				loose--
			}
		case *syntax.AssignStmt:
			s.assigned(n.LHS)
		case *syntax.ForStmt:
			s.assigned(n.Vars)
		case *syntax.ForClause:
			s.assigned(n.Vars)
		case *syntax.DefStmt:
			s.assigned(n.Name)
			s.functions[placeOf(n.Def)], _ = n.Function.(*resolve.Function)
		case *syntax.LambdaExpr:
			s.functions[placeOf(n.Lambda)], _ = n.Function.(*resolve.Function)
		case *syntax.LoadStmt:
			for i, to := range n.To {
				s.assigned(to)
				s.imports[to] = imported{n.ModuleName(), n.From[i].Name}
			}
		}
		return true
	})
	p.remembersAll = p.remembersAll || loose > 0
}

func (p *Program) isRun(x syntax.Expr) bool {
	id, ok := x.(*syntax.Ident)
	return ok && id.Name == "run" && p.builtinAt(id) != nil
}

// assigned counts an assignment to each variable in a target.
func (s *source) assigned(target syntax.Expr) {
	switch target := target.(type) {
	case *syntax.Ident:
		s.bound[variableOf(target)]++
	case *syntax.IndexExpr:
		s.changed(target.X)
	case *syntax.ParenExpr:
		s.assigned(target.X)
	case *syntax.TupleExpr:
		for _, x := range target.List {
			s.assigned(x)
		}
	case *syntax.ListExpr:
		for _, x := range target.List {
			s.assigned(x)
		}
	}
}

// changed notes that the list or dict in a variable may come to hold anything.
func (s *source) changed(container syntax.Expr) {
	if id, ok := container.(*syntax.Ident); ok {
		s.mutated[variableOf(id)] = true
	}
}

// changesContainer reports whether a method of a list, dict or set changes it.
func changesContainer(method string) bool {
	switch method {
	case "append", "extend", "insert", "remove", "pop", "popitem", "clear", "update", "setdefault", "add", "discard":
		return true
	}
	return false
}

// variableOf identifies a variable by its first binding. It is nil for a builtin.
func variableOf(id *syntax.Ident) *syntax.Ident {
	if b, ok := id.Binding.(*resolve.Binding); ok {
		return b.First
	}
	return nil
}

func firstLiteral(call *syntax.CallExpr) (string, bool) {
	if len(call.Args) == 0 {
		return "", false
	}
	name, arg := keyword(call.Args[0])
	if lit, ok := arg.(*syntax.Literal); ok && lit.Token == syntax.STRING && name != "default" {
		return lit.Value.(string), true
	}
	return "", false
}

// builtinAt returns the predeclared value that a name or dotted name stands for, or nil.
func (p *Program) builtinAt(x syntax.Expr) starlark.Value {
	switch x := x.(type) {
	case *syntax.Ident:
		if b, ok := x.Binding.(*resolve.Binding); ok && b.Scope == resolve.Predeclared {
			return p.predeclared.members[x.Name]
		}
	case *syntax.DotExpr:
		if ns, ok := p.builtinAt(x.X).(*namespace); ok {
			return ns.members[x.Name.Name]
		}
	}
	return nil
}

// An attribute is the call that takes the place of run in run.id. It evaluates
// the builtin, and gives an object whose every attribute is the result.
type attribute struct{ *function }

func (a attribute) CallInternal(thread *starlark.Thread, _ starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	v, err := a.function.CallInternal(thread, nil, nil)
	return evaluated{v}, err
}

type evaluated struct{ starlark.Value }

func (e evaluated) Attr(string) (starlark.Value, error) { return e.Value, nil }
func (e evaluated) AttrNames() []string                 { return nil }

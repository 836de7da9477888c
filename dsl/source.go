package dsl

import (
	"errors"
	"slices"
	"strings"

	"github.com/agrun/agrun/dsl/internal/habits"
	"github.com/agrun/agrun/dsl/internal/spell"
	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A source is one script of a program.
type source struct {
	name        string
	predeclared starlark.StringDict
	globals     starlark.StringDict
	hides       map[string]syntax.Position // the script's own names that are also builtins

	// The rest serves loading only.
	file      *syntax.File
	calls     map[place]*syntax.CallExpr // by opening parenthesis
	functions map[place]*resolve.Function
	bound     map[*syntax.Ident]int          // how often each variable is assigned, by its first binding
	imports   map[*syntax.Ident]imported     // what each load statement binds
	loaded    map[string]starlark.StringDict // by path as written
}

type place struct{ line, col int32 }

func placeOf(pos syntax.Position) place { return place{pos.Line, pos.Col} }

type imported struct{ path, name string }

func (s *source) forgetSyntax() {
	*s = source{name: s.name, globals: s.globals, hides: s.hides}
}

func (p *Program) callAt(lparen syntax.Position) *syntax.CallExpr {
	if p == nil || p.sources[lparen.Filename()] == nil {
		return nil
	}
	return p.sources[lparen.Filename()].calls[placeOf(lparen)]
}

func (p *Program) startOfCall(lparen syntax.Position) syntax.Position {
	if call := p.callAt(lparen); call != nil {
		return syntax.Start(call)
	}
	return lparen
}

func dialect() *syntax.FileOptions {
	return &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
}

// compile parses and resolves a file, reporting its problems. An undefined name
// does not stop it, so that the file can still run and show its other errors.
func (l *loader) compile(name, text string) (*source, *starlark.Program) {
	file, err := dialect().Parse(name, text, 0)
	if err != nil {
		failure := syntax.Error{Msg: err.Error()}
		errors.As(err, &failure)
		for _, h := range habits.Explain(name, text, failure) {
			l.report(h.Pos, "%s", h.Text)
		}
		return nil, nil
	}
	if pos, deep := tooDeepExpression(file); deep {
		l.report(pos, "the expression has more than %d parts in a row\nput the parts in a list, and join or sum that", maxExpressionDepth)
		return nil, nil
	}
	builtins := l.program.predeclared.members
	var failures resolve.ErrorList
	errors.As(resolve.File(file, builtins.Has, starlark.Universe.Has), &failures)
	s := &source{
		name: name, file: file, predeclared: starlark.StringDict{}, hides: map[string]syntax.Position{},
		calls: map[place]*syntax.CallExpr{}, functions: map[place]*resolve.Function{}, bound: map[*syntax.Ident]int{},
		imports: map[*syntax.Ident]imported{}, loaded: map[string]starlark.StringDict{},
	}
	undefined := map[string]bool{}
	for _, f := range failures {
		if rest, ok := strings.CutPrefix(f.Msg, "undefined: "); ok {
			id, _, _ := strings.Cut(rest, " ")
			undefined[id] = true
			l.reportUndefined(file, f.Pos, id, rest[len(id):])
		} else {
			l.report(f.Pos, "%s", f.Msg)
		}
	}
	l.survey(s)
	compiled, err := starlark.FileProgram(file, func(name string) bool {
		return s.predeclared.Has(name) || undefined[name]
	})
	if err != nil {
		return nil, nil // the same failures again
	}
	l.program.sources[name] = s
	return s, compiled
}

// maxExpressionDepth keeps a long chain of operators from exhausting the Go stack.
const maxExpressionDepth = 10000

func tooDeepExpression(file *syntax.File) (pos syntax.Position, deep bool) {
	depth := 0
	for _, stmt := range file.Stmts {
		syntax.Walk(stmt, func(n syntax.Node) bool {
			if n == nil {
				depth--
			} else if deep = deep || depth >= maxExpressionDepth; !deep {
				depth++
			}
			return !deep
		})
		if deep {
			return firstPosition(stmt), true
		}
	}
	return pos, false
}

// firstPosition finds a place in a statement without the recursion of syntax.Start.
func firstPosition(stmt syntax.Stmt) (pos syntax.Position) {
	syntax.Walk(stmt, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.BinaryExpr:
			pos = n.OpPos
		case *syntax.DotExpr:
			pos = n.Dot
		case *syntax.CallExpr:
			pos = n.Lparen
		case *syntax.IndexExpr:
			pos = n.Lbrack
		case *syntax.SliceExpr:
			pos = n.Lbrack
		case *syntax.IfStmt:
			pos = n.If
		}
		return !pos.IsValid()
	})
	return pos
}

func (l *loader) reportUndefined(file *syntax.File, pos syntax.Position, name, localHint string) {
	if len(l.problems) > 20*maxShown {
		return // hints take a search each
	}
	globals := file.Module.(*resolve.Module).Globals
	if i := slices.IndexFunc(globals, func(b *resolve.Binding) bool { return b.First.Name == name }); i >= 0 {
		l.report(pos, "%s is used before it is defined\nit is defined at %s\nmove the definition above this line", name, globals[i].First.NamePos)
		return
	}
	if advice := habits.ForName(name); advice != "" {
		l.report(pos, "%s is not defined\n%s", name, advice)
		return
	}
	names := mapped(globals, func(b *resolve.Binding) string { return b.First.Name })
	if local := strings.TrimSuffix(strings.TrimPrefix(localHint, " (did you mean "), "?)"); local != "" {
		names = slices.Insert(names, 0, local)
	}
	l.report(pos, "%s is not defined%s", name, spell.Hint(name, slices.Concat(names, l.program.predeclared.AttrNames(), starlark.Universe.Keys())))
}

// survey indexes a resolved file, and turns each mention of an attribute such
// as run.id into a call, which is the only way that Starlark hands over the thread.
func (l *loader) survey(s *source) {
	p := l.program
	var loose int // mentions of run or run.result, less those that show what they are for
	syntax.Walk(s.file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Ident:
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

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

	"github.com/agrun/agrun/internal/starfile"
)

// A source is one script of a program.
type source struct {
	name        string
	predeclared starlark.StringDict
	globals     starlark.StringDict
	hides       map[string]syntax.Position // the script's own names that are also builtins

	// The rest serves loading only.
	file      *syntax.File
	probes    bool                       // it mentions hasattr
	calls     map[place]*syntax.CallExpr // by opening parenthesis
	functions map[place]*resolve.Function
	bound     map[*syntax.Ident]int // how often each variable is assigned, by its first binding
	mutated   map[*syntax.Ident]bool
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

// compile parses and resolves a file, reporting its problems. An undefined name
// does not stop it, so that the file can still run and show its other errors.
func (l *loader) compile(name, text string) (*source, *starlark.Program) {
	file, err := starfile.Parse(name, text, 0)
	if err != nil {
		failure := syntax.Error{Msg: err.Error()}
		errors.As(err, &failure)
		for _, h := range habits.Explain(name, text, failure) {
			l.report(h.Pos, "%s", h.Text)
		}
		return nil, nil
	}
	builtins := l.program.predeclared.members
	var failures resolve.ErrorList
	errors.As(resolve.File(file, builtins.Has, starlark.Universe.Has), &failures)
	s := &source{
		name: name, file: file, predeclared: starlark.StringDict{}, hides: map[string]syntax.Position{},
		calls: map[place]*syntax.CallExpr{}, functions: map[place]*resolve.Function{}, bound: map[*syntax.Ident]int{},
		mutated: map[*syntax.Ident]bool{}, imports: map[*syntax.Ident]imported{}, loaded: map[string]starlark.StringDict{},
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
	s.predeclared["int"] = boundedInt()
	compiled, err := starlark.FileProgram(file, func(name string) bool {
		return s.predeclared.Has(name) || undefined[name]
	})
	if err != nil {
		return nil, nil // the same failures again
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		if id, ok := n.(*syntax.Ident); ok && id.Name == "int" {
			if b, ok := id.Binding.(*resolve.Binding); ok && b.Scope == resolve.Predeclared {
				b.Scope = resolve.Universal // to the checks it is still Starlark's own
			}
		}
		return true
	})
	l.program.sources[name] = s
	return s, compiled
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

package dsl

import (
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A typer works out the types of a script's expressions. It answers Any unless
// it is sure, so a variable has a type only if it is assigned once.
type typer struct {
	program   *Program
	source    *source
	variables map[*syntax.Ident]*Type
	answers   map[*syntax.Ident]bool // the variables that hold the result of a call
}

func (p *Program) newTyper(s *source) *typer {
	return &typer{program: p, source: s, variables: map[*syntax.Ident]*Type{}, answers: map[*syntax.Ident]bool{}}
}

// definition returns the source of a function, if a script of the program defines it.
func (p *Program) definition(callable starlark.Value) (*source, *resolve.Function) {
	if fn, ok := callable.(*starlark.Function); ok {
		if s := p.sources[fn.Position().Filename()]; s != nil {
			return s, s.functions[placeOf(fn.Position())]
		}
	}
	return nil, nil
}

// constant returns the value of a builtin's name, or of a global that is assigned once, or nil.
func (ty *typer) constant(x syntax.Expr) starlark.Value {
	id, ok := x.(*syntax.Ident)
	if !ok || variableOf(id) == nil {
		return ty.program.builtinAt(x)
	}
	s := ty.source
	if s.bound[variableOf(id)] != 1 {
		return nil
	}
	if from, ok := s.imports[variableOf(id)]; ok {
		return s.loaded[from.path][from.name]
	}
	if id.Binding.(*resolve.Binding).Scope == resolve.Global {
		return s.globals[id.Name]
	}
	return nil
}

// enter gives a function's parameter its type, unless the function inspects
// values and so may be written for others too.
func (ty *typer) enter(fn *resolve.Function, input *Type) {
	if input.kind == AnyKind || len(fn.Params) == 0 {
		return
	}
	param, ok := fn.Params[0].(*syntax.Ident)
	if withDefault, has := fn.Params[0].(*syntax.BinaryExpr); has {
		param, ok = withDefault.X.(*syntax.Ident)
	}
	if ok && ty.source.bound[param] == 0 && (len(input.alternatives()) > 1 || !mentions(fn.Body, "type")) {
		ty.set(param, input)
	}
}

func mentions(body []syntax.Stmt, name string) (found bool) {
	for _, stmt := range body {
		syntax.Walk(stmt, func(n syntax.Node) bool {
			id, ok := n.(*syntax.Ident)
			found = found || ok && id.Name == name && variableOf(id) == nil && id.Binding != nil
			return !found
		})
	}
	return found
}

func (ty *typer) set(variable *syntax.Ident, t *Type) {
	if t.kind != AnyKind && !ty.source.mutated[variable] {
		ty.variables[variable] = t
	}
}

// learn notes the variables that a node defines. Nodes must come in source order.
func (ty *typer) learn(n syntax.Node) {
	define := func(target syntax.Expr, typeOf func() *Type) {
		if id, ok := target.(*syntax.Ident); ok && variableOf(id) == id && ty.source.bound[id] == 1 {
			ty.set(id, typeOf())
		}
	}
	switch n := n.(type) {
	case *syntax.AssignStmt:
		if n.Op == syntax.EQ {
			define(n.LHS, func() *Type {
				_, ty.answers[n.LHS.(*syntax.Ident)] = n.RHS.(*syntax.CallExpr)
				return ty.typeOf(n.RHS)
			})
		}
	case *syntax.ForStmt:
		define(n.Vars, func() *Type { return ty.elemOf(n.X) })
	case *syntax.Comprehension:
		for _, clause := range n.Clauses {
			if loop, ok := clause.(*syntax.ForClause); ok {
				define(loop.Vars, func() *Type { return ty.elemOf(loop.X) })
			}
		}
	}
}

func (ty *typer) elemOf(x syntax.Expr) *Type {
	if t := ty.typeOf(x).required(); t.kind == ListKind {
		return t.elem
	}
	return Any
}

func (ty *typer) typeOf(x syntax.Expr) *Type {
	switch x := x.(type) {
	case *syntax.ParenExpr:
		return ty.typeOf(x.X)
	case *syntax.Ident:
		if t := ty.variables[variableOf(x)]; t != nil {
			return t
		}
		if r, ok := ty.constant(x).(*Record); ok {
			return r.typ
		}
	case *syntax.CondExpr:
		return OneOf(ty.typeOf(x.True), ty.typeOf(x.False))
	case *syntax.DotExpr:
		var types []*Type
		for _, t := range ty.typeOf(x.X).alternatives() {
			if i := t.fieldIndex(x.Name.Name); i >= 0 {
				types = append(types, t.fields[i].Type)
			}
		}
		if len(types) > 0 {
			return OneOf(types...)
		}
	case *syntax.IndexExpr:
		if t := ty.typeOf(x.X).required(); t.kind == ListKind || t.kind == DictKind {
			return t.elem
		}
	case *syntax.CallExpr:
		return ty.resultOf(x)
	}
	return Any
}

func (ty *typer) resultOf(call *syntax.CallExpr) *Type {
	switch callee := ty.constant(call.Fn).(type) {
	case *Type:
		if callee.kind == RecordKind {
			return callee
		}
	case componentValue:
		return callee.c.Output
	default:
		switch b := builtinOf(callee); {
		case b == nil:
		case b.Returns != nil:
			return b.Returns
		case b.Name == "pause":
			return ty.typeArgument(call, b, "decision", ty.program.predeclared.members["Approval"])
		case b.Name == "wait_for":
			return ty.typeArgument(call, b, "type", nil)
		case b.Name == "replace" && len(call.Args) > 0:
			if t := ty.typeOf(call.Args[0]); t.kind == RecordKind {
				return t
			}
		}
	}
	return Any
}

// typeArgument gives the record type that a call passes as a parameter, or else as its default.
func (ty *typer) typeArgument(call *syntax.CallExpr, b *Builtin, param string, given starlark.Value) *Type {
	if _, _, complete := arguments(call); !complete {
		return Any
	}
	for i, arg := range call.Args {
		if name, value := keyword(arg); name == param {
			given = ty.constant(value)
		} else if name == "" && i < len(b.Params) && b.Params[i].Name == param {
			given = ty.constant(arg)
		}
	}
	if t, ok := given.(*Type); ok && t.kind == RecordKind {
		return t
	}
	return Any
}

// returns gives the type of a function's result, where every path through it
// ends by returning a record, or where it is one expression of an enum or bool.
func (ty *typer) returns(fn *resolve.Function, input *Type) *Type {
	if !ty.ends(fn.Body) {
		return Any
	}
	ty.enter(fn, input)
	var results []*Type
	visit := func(n syntax.Node) bool {
		ty.learn(n)
		switch n := n.(type) {
		case *syntax.DefStmt, *syntax.LambdaExpr:
			return false
		case *syntax.ReturnStmt:
			results = append(results, ty.returned(n.Result, len(fn.Body) == 1 && fn.Body[0] == n))
		}
		return true
	}
	for _, stmt := range fn.Body {
		syntax.Walk(stmt, visit)
	}
	if len(results) == 0 {
		return Any
	}
	return OneOf(results...)
}

// returned gives the type of one result. A test earlier in the function may have
// ruled out some of a union's variants, so a union counts only when nothing could.
func (ty *typer) returned(x syntax.Expr, alone bool) *Type {
	switch x := x.(type) {
	case *syntax.ParenExpr:
		return ty.returned(x.X, alone)
	case *syntax.CondExpr:
		return OneOf(ty.returned(x.True, false), ty.returned(x.False, false))
	}
	t := ty.typeOf(x)
	_, isCall := x.(*syntax.CallExpr)
	records := !slices.ContainsFunc(t.alternatives(), func(t *Type) bool { return t.kind != RecordKind })
	if kind := t.required().kind; t.kind == RecordKind || records && (isCall || alone) || alone && (kind == EnumKind || kind == BoolKind) {
		return t
	}
	return Any
}

// ends reports whether control cannot run off the end of a block.
func (ty *typer) ends(block []syntax.Stmt) bool {
	if len(block) == 0 {
		return false
	}
	switch last := block[len(block)-1].(type) {
	case *syntax.ReturnStmt:
		return true
	case *syntax.IfStmt:
		return ty.ends(last.True) && ty.ends(last.False)
	case *syntax.ExprStmt:
		if call, ok := last.X.(*syntax.CallExpr); ok {
			b := builtinOf(ty.constant(call.Fn))
			return b != nil && b.Name == "fail"
		}
	}
	return false
}

// misfits lists, in words, the values of type from that cannot conform to type to.
func misfits(from, to *Type) (words []string) {
	if from == to || from.kind == AnyKind || to.required().kind == AnyKind {
		return nil
	}
	for _, f := range from.alternatives() {
		if f.kind == EnumKind {
			for _, value := range f.values {
				if _, err := to.Conform(starlark.String(value)); err != nil {
					words = append(words, starlark.String(value).String())
				}
			}
		} else if !slices.ContainsFunc(to.alternatives(), f.mayBecome) {
			words = append(words, f.String())
		}
	}
	if from.kind == OptionalKind && to.kind != OptionalKind {
		words = append(words, "None")
	}
	return words
}

// mayBecome reports whether a value of t can conform to other. Neither is a union.
func (t *Type) mayBecome(other *Type) bool {
	switch t.kind {
	case AnyKind:
		return true
	case RecordKind:
		return other.kind == RecordKind && other.name == t.name
	case ListKind, DictKind:
		return other.kind == t.kind && misfits(t.elem, other.elem) == nil || t.kind == DictKind && other.kind == RecordKind
	case IntKind, DollarsKind:
		return other.kind == IntKind || other.kind == FloatKind || other.kind == DollarsKind
	case FloatKind:
		return other.kind == FloatKind || other.kind == DollarsKind
	case StrKind, DurationKind, TextKind:
		return other.kind == StrKind || other.kind == EnumKind || other.kind == DurationKind || other.kind == TextKind
	}
	return other.kind == t.kind || t.kind == SecretKind && other.kind == TextKind
}

package dsl

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/agrun/agrun/dsl/internal/habits"
	"github.com/agrun/agrun/dsl/internal/spell"
	"github.com/agrun/agrun/internal/words"
	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A scriptChecker finds, in code that has not run yet, what would surely fail
// if it did. Where a run would say the same, it uses the same words.
type scriptChecker struct {
	*typer
	loader *loader
	inputs map[*resolve.Function]*Type

	inRun  bool // inside a function that a flow or tool calls
	probes bool // inside a function that asks hasattr, and so may name any attribute
}

func (l *loader) checkScripts(inputs map[*resolve.Function]*Type) {
	for _, s := range l.program.sources {
		scriptChecker{typer: l.program.newTyper(s), loader: l, inputs: inputs}.block(s.file.Stmts)
	}
}

func (c scriptChecker) block(stmts []syntax.Stmt) {
	visit := c.visit
	for _, stmt := range stmts {
		syntax.Walk(stmt, visit)
	}
}

func (c scriptChecker) visit(n syntax.Node) bool {
	c.learn(n)
	c.habit(n)
	switch n := n.(type) {
	case *syntax.DefStmt:
		c.function(c.source.functions[placeOf(n.Def)])
		return false
	case *syntax.LambdaExpr:
		c.function(c.source.functions[placeOf(n.Lambda)])
		return false
	case *syntax.DotExpr:
		c.attribute(n)
	case *syntax.IndexExpr:
		if t := c.typeOf(n.X); t.kind == RecordKind {
			c.loader.report(n.Lbrack, "%s is a record, not a dict\nread a field with a dot: value.%s", t.name, fieldOr(n.Y, "field"))
		}
	case *syntax.CallExpr:
		c.call(n)
	case *syntax.AssignStmt:
		c.assignment(n)
	}
	return true
}

func fieldOr(x syntax.Expr, otherwise string) string {
	if s, ok := literalValue(x).(starlark.String); ok && isIdentifier(string(s)) {
		return string(s)
	}
	return otherwise
}

func (c scriptChecker) function(fn *resolve.Function) {
	if fn == nil {
		return
	}
	if input := c.inputs[fn]; input != nil {
		c.inRun = true
		c.enter(fn, input)
	}
	c.probes = c.probes || c.source.probes && mentions(fn.Body, "hasattr")
	c.block(fn.Body)
}

func (c scriptChecker) attribute(dot *syntax.DotExpr) {
	name := dot.Name.Name
	if c.probes {
		return
	}
	switch v := c.constant(dot.X).(type) {
	case *namespace:
		if !v.members.Has(name) {
			c.loader.report(dot.Dot, "%s", v.noMember(name))
		}
		return
	case *Record:
	case starlark.HasAttrs:
		// An empty global may be a setting that is off, which a test guards.
		if attr, err := v.Attr(name); attr == nil && v.Truth() {
			if err == nil {
				err = fmt.Errorf("%s has no .%s field or method", v.Type(), name)
			}
			c.loader.report(dot.Dot, "%s", habits.Reword(err.Error()+spell.Hint(name, v.AttrNames())))
		} else if changesContainer(name) {
			c.change(dot.X, dot.Dot)
		}
		return
	}
	if call, ok := dot.X.(*syntax.CallExpr); ok {
		if b := builtinOf(c.constant(call.Fn)); b != nil && b.Returns == nil {
			if methods := mapped(b.Methods, (*Builtin).shortName); !slices.Contains(methods, name) && spell.Nearest(name, methods) != "" {
				c.loader.report(dot.Dot, "%s has no .%s field or method%s", b.shortName(), name, spell.Hint(name, methods))
			}
		}
	}
	t := c.typeOf(dot.X)
	var known []string
	for _, variant := range t.alternatives() {
		names, sure := variant.attributes()
		if !sure || slices.Contains(names, name) {
			return
		}
		known = append(known, names...)
	}
	switch t = t.required(); t.kind {
	case RecordKind:
		c.loader.report(dot.Dot, "%s", t.noField(name, known))
	case OneOfKind:
		c.loader.report(dot.Dot, "there is no field %s in %s%s", name, t.phrase(), spell.Hint(name, known))
	default:
		c.loader.report(dot.Dot, "%s", habits.Reword(fmt.Sprintf("%s has no .%s field or method%s", t.example().Type(), name, spell.Hint(name, known))))
	}
}

// example returns some value of a plain type, or nil.
func (t *Type) example() starlark.Value {
	switch t.kind {
	case StrKind, EnumKind:
		return starlark.String("")
	case IntKind:
		return starlark.MakeInt(0)
	case FloatKind:
		return starlark.Float(0)
	case BoolKind:
		return starlark.False
	case ListKind:
		return new(starlark.List)
	case DictKind:
		return new(starlark.Dict)
	}
	return nil
}

// attributes lists what may follow a dot after a value of t, if that is known.
func (t *Type) attributes() (names []string, sure bool) {
	if t.kind == RecordKind {
		return t.attrNames(), true
	}
	v := t.example()
	if has, ok := v.(starlark.HasAttrs); ok {
		return has.AttrNames(), true
	}
	return nil, v != nil
}

// change reports a change that a run makes to a global list, dict or set.
func (c scriptChecker) change(container syntax.Expr, pos syntax.Position) {
	switch c.constant(container).(type) {
	case *starlark.List, *starlark.Dict, *starlark.Set:
		if id, ok := container.(*syntax.Ident); ok && c.inRun {
			c.loader.report(pos, "%s is frozen once the app has loaded, so a run cannot change it\n%s", id.Name, habits.FrozenAdvice)
		}
	}
}

func (c scriptChecker) assignment(stmt *syntax.AssignStmt) {
	switch target := stmt.LHS.(type) {
	case *syntax.IndexExpr:
		c.change(target.X, target.Lbrack)
	case *syntax.DotExpr:
		if t := c.typeOf(target.X); t.kind == RecordKind {
			c.loader.report(target.Dot, "%v", new(Record).SetField(target.Name.Name, nil))
		}
	case *syntax.Ident:
		b, _ := target.Binding.(*resolve.Binding)
		if b == nil || b.Scope == resolve.Global || b.First != target || c.source.bound[target] != 1 || !c.source.globals.Has(target.Name) {
			return
		}
		// The only assignment to a local needs the local's own value.
		sum, _ := stmt.RHS.(*syntax.BinaryExpr)
		if stmt.Op != syntax.EQ || sum != nil && isVariable(sum.X, target) {
			c.loader.report(target.NamePos, "a function cannot assign to the global %s\n%s", target.Name, habits.FrozenAdvice)
		}
	}
}

func isVariable(x syntax.Expr, variable *syntax.Ident) bool {
	id, ok := x.(*syntax.Ident)
	return ok && variableOf(id) == variable
}

// literalValue returns the value of a literal, or unknown.
func literalValue(x syntax.Expr) starlark.Value {
	if lit, ok := x.(*syntax.Literal); ok {
		switch v := lit.Value.(type) {
		case string:
			if lit.Token == syntax.BYTES {
				return starlark.Bytes(v)
			}
			return starlark.String(v)
		case int64:
			return starlark.MakeInt64(v)
		case *big.Int:
			return starlark.MakeBigInt(v)
		case float64:
			return starlark.Float(v)
		}
	}
	return unknown{}
}

// arguments returns a call's arguments, with unknown for all but literals.
// The list is complete unless the call spreads *args or **kwargs.
func arguments(call *syntax.CallExpr) (args starlark.Tuple, kwargs []starlark.Tuple, complete bool) {
	complete = true
	for _, arg := range call.Args {
		name, value := keyword(arg)
		if spread, ok := arg.(*syntax.UnaryExpr); ok && (spread.Op == syntax.STAR || spread.Op == syntax.STARSTAR) {
			complete = false
		} else if name != "" {
			kwargs = append(kwargs, starlark.Tuple{starlark.String(name), literalValue(value)})
		} else {
			args = append(args, literalValue(value))
		}
	}
	return args, kwargs, complete
}

// callee is constant, with the methods of a module's object that a global holds.
func (c scriptChecker) callee(x syntax.Expr) starlark.Value {
	if v := c.constant(x); v != nil {
		return v
	}
	if dot, ok := x.(*syntax.DotExpr); ok {
		if object, ok := c.constant(dot.X).(starlark.HasAttrs); ok {
			if method, _ := object.Attr(dot.Name.Name); builtinOf(method) != nil {
				return method
			}
		}
	}
	return nil
}

func (c scriptChecker) call(call *syntax.CallExpr) {
	callee := c.callee(call.Fn)
	if callee == nil {
		return
	}
	args, kwargs, complete := arguments(call)
	var err error
	switch callee := callee.(type) {
	case *Type:
		if callee.kind != RecordKind || len(args) > 0 {
			_, err = callee.CallInternal(nil, args, nil)
		} else {
			err = checkFields(callee, kwargs, complete)
		}
	case componentValue:
		if _, custom := callee.c.Impl.(Invoker); custom {
			break
		}
		if _, err = callee.c.InputOf(args, kwargs); err == nil && len(args) == 0 && callee.c.Input.kind == RecordKind {
			err = checkFields(callee.c.Input, kwargs, complete)
		}
	case *starlark.Function:
		if complete {
			err = checkArity(callee, len(args), kwargs)
		}
	case *function, *namespace:
		err = c.builtinCall(callee, args, kwargs, complete)
		if b := builtinOf(callee); err == nil && b != nil && b.Name == "replace" {
			if t := c.resultOf(call); t.kind == RecordKind {
				err = checkFields(t, kwargs, false)
			}
		}
	}
	if err != nil {
		c.loader.report(syntax.Start(call), "%v", err)
	}
}

func (c scriptChecker) builtinCall(callee starlark.Value, args starlark.Tuple, kwargs []starlark.Tuple, complete bool) error {
	b := builtinOf(callee)
	switch {
	case b == nil:
		return fmt.Errorf("%s", callee.(*namespace).notCallable())
	case c.inRun && b.Kind == Declaration:
		return b.misplaced(false)
	case !complete:
		return nil
	}
	call := Call{builtin: b}
	if err := call.bind(args, kwargs); err != nil {
		return err
	}
	return call.checkTypes()
}

// checkFields checks the keywords that make a record.
func checkFields(t *Type, kwargs []starlark.Tuple, complete bool) error {
	values := make([]starlark.Value, len(t.fields))
	for _, kw := range kwargs {
		if err := t.setKeyword(values, kw); err != nil {
			return err
		}
	}
	if _, bad := t.finish(values, conforming{}); bad != nil && complete {
		return fmt.Errorf("%s: %w", t.name, bad)
	}
	return nil
}

// checkArity checks a call of a script's own function.
func checkArity(fn *starlark.Function, positional int, kwargs []starlark.Tuple) error {
	names := make([]string, namedParams(fn))
	for i := range names {
		names[i], _ = fn.Param(i)
	}
	if most := len(names) - fn.NumKwonlyParams(); positional > most && !fn.HasVarargs() {
		return fmt.Errorf("%s takes at most %s, got %d\n%[1]s is defined at %[4]s", fn.Name(), words.Count(most, "positional argument"), positional, fn.Position())
	}
	given := slices.Clone(names[:min(positional, len(names)-fn.NumKwonlyParams())])
	for _, kw := range kwargs {
		name, _ := starlark.AsString(kw[0])
		if given = append(given, name); !slices.Contains(names, name) && !fn.HasKwargs() {
			return fmt.Errorf("%s has no parameter %s%s\n%[1]s is defined at %[4]s", fn.Name(), name, spell.Hint(name, names), fn.Position())
		}
	}
	for i, name := range names {
		if fn.ParamDefault(i) == nil && !slices.Contains(given, name) {
			return fmt.Errorf("%s needs %s\n%[1]s is defined at %[3]s", fn.Name(), name, fn.Position())
		}
	}
	return nil
}

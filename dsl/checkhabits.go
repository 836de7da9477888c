package dsl

import (
	"slices"
	"strings"

	"github.com/agrun/agrun/dsl/internal/habits"
	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// habit reports Python that is valid Starlark, but means something else there or
// is sure to fail once the run has come that far.
func (c scriptChecker) habit(n syntax.Node) {
	switch n := n.(type) {
	case *syntax.IfStmt:
		c.condition(n.Cond)
	case *syntax.WhileStmt:
		c.condition(n.Cond)
	case *syntax.CondExpr:
		c.condition(n.Cond)
	case *syntax.BinaryExpr:
		c.operation(n)
	case *syntax.CallExpr:
		c.habitualCall(n)
	}
}

// condition reports the test of a whole answer, where one of its fields was meant.
func (c scriptChecker) condition(x syntax.Expr) {
	switch x := x.(type) {
	case *syntax.ParenExpr:
		c.condition(x.X)
		return
	case *syntax.UnaryExpr:
		if x.Op == syntax.NOT {
			c.condition(x.X)
		}
		return
	case *syntax.BinaryExpr:
		// An operand that is a variable may only be guarding the use of its field.
		for _, operand := range []syntax.Expr{x.X, x.Y} {
			if negated, ok := operand.(*syntax.UnaryExpr); ok {
				operand = negated.X
			}
			if _, variable := operand.(*syntax.Ident); !variable && (x.Op == syntax.AND || x.Op == syntax.OR) {
				c.condition(operand)
			}
		}
		return
	case *syntax.Ident:
		if !c.answers[variableOf(x)] {
			return
		}
	case *syntax.CallExpr:
	default:
		return
	}
	t := c.typeOf(x)
	if i := slices.IndexFunc(t.fields, func(f Field) bool { return f.Type.kind == BoolKind }); i >= 0 && t.truth == "" {
		c.loader.report(syntax.Start(x), "a %s is always true, whatever it holds\ntest a field of it, such as .%s", t.name, t.fields[i].Name)
	}
}

func (c scriptChecker) operation(op *syntax.BinaryExpr) {
	switch op.Op {
	case syntax.PERCENT:
		if format, ok := c.text(op.X); ok {
			if problem := habits.ForPercent(format); problem != "" {
				c.loader.report(op.OpPos, "%s", problem)
			}
		}
	case syntax.EQL, syntax.NEQ:
		c.typeTest(op.X, op.Y)
		c.typeTest(op.Y, op.X)
	case syntax.IN, syntax.NOT_IN:
		choices := op.Y
		if paren, ok := choices.(*syntax.ParenExpr); ok {
			choices = paren.X
		}
		switch choices := choices.(type) {
		case *syntax.TupleExpr:
			c.typeTest(op.X, choices.List...)
		case *syntax.ListExpr:
			c.typeTest(op.X, choices.List...)
		}
	}
}

// typeTest reports the comparison of type(x) with what it never gives.
func (c scriptChecker) typeTest(subject syntax.Expr, choices ...syntax.Expr) {
	if call, ok := subject.(*syntax.CallExpr); !ok || c.standard(call.Fn) != "type" {
		return
	}
	for _, choice := range choices {
		name := c.standard(choice)
		if t, ok := c.constant(choice).(*Type); ok {
			name = t.name
		} else if text, _ := c.text(choice); text == "str" && !c.spells(func(s string) bool { return s == "string" }) {
			name = text // beside "string", it is only a precaution
		}
		if name == "str" {
			name = "string"
		}
		if name != "" {
			c.loader.report(syntax.Start(choice), "type(x) never equals this, since it gives the name of a type as text\nwrite %q", name)
		}
	}
}

func (c scriptChecker) habitualCall(call *syntax.CallExpr) {
	if name := c.standard(call.Fn); name != "" {
		for _, arg := range call.Args {
			if word, _ := keyword(arg); word != "" {
				if problem := habits.ForKeyword(name, word); problem != "" {
					c.loader.report(syntax.Start(arg), "%s", problem)
				}
			}
		}
	}
	if b := builtinOf(c.constant(call.Fn)); b != nil && b.Name == "attempt" && len(call.Args) > 0 {
		if inner, ok := call.Args[0].(*syntax.CallExpr); ok {
			callee := c.constant(inner.Fn)
			_, isComponent := AsComponent(callee)
			if effect := builtinOf(callee); isComponent || effect != nil && (effect.Kind == Read || effect.Kind == Write) {
				c.loader.report(syntax.Start(inner), "this call is made before attempt can catch its error\ngive attempt the function and then its arguments, as in attempt(http.get, address)")
			}
		}
	}
	dot, ok := call.Fn.(*syntax.DotExpr)
	if !ok || c.probes {
		return
	}
	receiver, isText := c.text(dot.X)
	var problem string
	switch method := dot.Name.Name; {
	case isText && method == "format":
		problem = habits.ForBraces(receiver)
	case method == "strftime" && c.constant(dot.X) == nil && c.typeOf(dot.X).kind == AnyKind:
		problem = habits.Reword("time.time has no .strftime field or method")
	case method == "format" && len(call.Args) == 1 && c.typeOf(dot.X).kind == AnyKind:
		// A time's format takes Go's layouts, and would copy these codes out as they are.
		if layout, _ := c.text(call.Args[0]); slices.ContainsFunc([]string{"%Y", "%m", "%H", "%F", "%T", "%A", "%B", "YYYY", "yyyy"}, func(code string) bool {
			return strings.Contains(layout, code)
		}) && !c.mayBeTemplate(dot.X) {
			problem = "a time's .format would copy these codes out as they are\n" + habits.TimeAdvice
		}
	}
	if problem != "" {
		c.loader.report(dot.Dot, "%s", problem)
	}
}

// mayBeTemplate reports whether a value of unknown type could be text with one placeholder.
func (c scriptChecker) mayBeTemplate(x syntax.Expr) bool {
	if call, ok := x.(*syntax.CallExpr); ok {
		if b := builtinOf(c.constant(call.Fn)); b != nil && strings.HasPrefix(b.Name, "time.") {
			return false
		}
	}
	return len(c.loader.program.texts) > 1 || c.spells(func(s string) bool { return strings.Contains(s, "{}") || strings.Contains(s, "{0") })
}

// spells reports whether the file has a string literal that matches.
func (c scriptChecker) spells(matches func(string) bool) (found bool) {
	syntax.Walk(c.source.file, func(n syntax.Node) bool {
		if literal, ok := n.(*syntax.Literal); ok && literal.Token == syntax.STRING {
			found = found || matches(literal.Value.(string))
		}
		return !found
	})
	return found
}

// text gives the string that a literal or a constant global holds.
func (c scriptChecker) text(x syntax.Expr) (string, bool) {
	s, ok := literalValue(x).(starlark.String)
	if !ok {
		s, ok = c.constant(x).(starlark.String)
	}
	return string(s), ok
}

// standard gives the name of one of Starlark's own functions, or "".
func (c scriptChecker) standard(x syntax.Expr) string {
	if id, ok := x.(*syntax.Ident); ok {
		b, _ := id.Binding.(*resolve.Binding)
		if _, function := starlark.Universe[id.Name].(*starlark.Builtin); function && b != nil && b.Scope == resolve.Universal {
			return id.Name
		}
	}
	return ""
}

package dsl

import (
	"errors"
	"fmt"
	"math"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A Call is one call of a builtin, with its arguments bound and checked. The
// methods that read an argument give the parameter's default when it was not
// given, and the zero value when there is no default or no such parameter.
type Call struct {
	Thread   *starlark.Thread
	Receiver any // what was given to Builtin.Bind

	builtin  *Builtin
	program  *Program
	args     []starlark.Value // by parameter
	rest     starlark.Tuple
	keywords []starlark.Tuple
	few      [4]starlark.Value
}

// Name returns the name of the builtin.
func (c *Call) Name() string { return c.builtin.Name }

// Program returns the program that the builtin was predeclared for, which is
// incomplete while it loads. For a method called in a run it is nil.
func (c *Call) Program() *Program {
	if c.program == nil && c.Loading() {
		return loaderOf(c.Thread).program
	}
	return c.program
}

// Loading reports whether the call is made while the app loads.
func (c *Call) Loading() bool { return loaderOf(c.Thread) != nil }

// Value returns an argument or its default, or nil.
func (c *Call) Value(name string) starlark.Value {
	switch i := c.builtin.paramIndex(name); {
	case i < 0:
		return nil
	case c.has(i):
		return c.args[i]
	default:
		return c.builtin.Params[i].Default
	}
}

func (c *Call) has(i int) bool {
	return c.args[i] != nil && (c.args[i] != starlark.None || c.builtin.Params[i].isRequired())
}

// Has reports whether the caller gave the argument. None for an optional one does not count.
func (c *Call) Has(name string) bool {
	i := c.builtin.paramIndex(name)
	return i >= 0 && c.has(i)
}

// Given reports whether the caller wrote the argument, even as None.
func (c *Call) Given(name string) bool {
	i := c.builtin.paramIndex(name)
	return i >= 0 && c.args[i] != nil
}

// String returns a string or bytes argument.
func (c *Call) String(name string) string {
	switch v := c.Value(name).(type) {
	case starlark.String:
		return string(v)
	case starlark.Bytes:
		return string(v)
	}
	return ""
}

// Int returns an int argument. One too large for an int gives the nearest that fits.
func (c *Call) Int(name string) int {
	v, ok := c.Value(name).(starlark.Int)
	if !ok {
		return 0
	}
	if n, ok := v.Int64(); ok {
		return int(max(math.MinInt, min(n, math.MaxInt)))
	}
	return v.Sign() * math.MaxInt
}

// AtLeast returns an int argument, or an error if it was given and is below least.
func (c *Call) AtLeast(name string, least int) (int, error) {
	if c.Has(name) && c.Int(name) < least {
		return 0, c.Errorf(name, "want at least %d, got %s", least, describe(c.Value(name)))
	}
	return c.Int(name), nil
}

// Float returns a number argument.
func (c *Call) Float(name string) float64 {
	f, _ := starlark.AsFloat(c.Value(name))
	return f
}

// Bool returns the truth of an argument.
func (c *Call) Bool(name string) bool {
	v := c.Value(name)
	return v != nil && bool(v.Truth())
}

// Duration returns an argument of type [Duration].
func (c *Call) Duration(name string) time.Duration {
	if s := c.String(name); s != "" {
		d, _ := ParseDuration(s)
		return d
	}
	return 0
}

// Money returns an argument of type [Dollars].
func (c *Call) Money(name string) Money {
	if v := c.Value(name); v != nil {
		m, _ := ParseMoney(v)
		return m
	}
	return 0
}

// Strings returns an argument that is a list of strings, or one string as a list.
func (c *Call) Strings(name string) []string {
	var out []string
	switch v := c.Value(name).(type) {
	case starlark.String:
		return []string{string(v)}
	case starlark.Iterable:
		for elem := range starlark.Elements(v) {
			s, _ := starlark.AsString(elem)
			out = append(out, s)
		}
	}
	return out
}

// Rest returns the arguments of the Rest parameter.
func (c *Call) Rest() starlark.Tuple { return c.rest }

// Keywords returns the name and value of each argument of the Keywords parameter.
func (c *Call) Keywords() []starlark.Tuple { return c.keywords }

// Errorf returns an error about the named argument. Lines after the first become notes.
func (c *Call) Errorf(name, format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", c.builtin.Name, name, fmt.Errorf(format, args...))
}

// Type returns an argument that is a type, or nil if it is absent.
func (c *Call) Type(name string) (*Type, error) {
	v := c.Value(name)
	if v == nil {
		return nil, nil
	}
	t, err := asType(v)
	if err != nil {
		return nil, c.Errorf(name, "%w", err)
	}
	return t, nil
}

// Flow returns a new copy of an argument that is a flow, or nil if it is absent.
func (c *Call) Flow(name string) (*Node, error) {
	if c.Value(name) == nil {
		return nil, nil
	}
	b := flowBuilder{pos: c.Pos(), copies: true}
	return b.build(c.Value(name), c.argument(name))
}

// Func returns an argument that can be called, or nil if it is absent. While
// the app loads, it also holds the function.
func (c *Call) Func(name string) (starlark.Callable, error) {
	v := c.Value(name)
	if v == nil {
		return nil, nil
	}
	fn, ok := v.(starlark.Callable)
	if !ok {
		return nil, c.Errorf(name, "want a function, got %s", describe(v))
	}
	c.Hold(fn)
	return fn, nil
}

// Reveal returns the text of a secret, which only a run can do.
func (c *Call) Reveal(s *Secret) (string, error) {
	r := RuntimeOf(c.Thread)
	if r == nil {
		return "", fmt.Errorf("%s cannot use a secret while the app loads\nmove this into a function that a flow runs", c.builtin.Name)
	}
	return r.Secret(s)
}

// callSite returns the position of the opening parenthesis of the innermost call in a script.
func (c *Call) callSite() syntax.Position {
	for depth := 1; depth < c.Thread.CallStackDepth(); depth++ {
		if pos := c.Thread.CallFrame(depth).Pos; pos.Line > 0 {
			return pos
		}
	}
	return syntax.Position{}
}

// Pos returns where the script made the call.
func (c *Call) Pos() syntax.Position {
	if l := loaderOf(c.Thread); l != nil {
		return l.program.startOfCall(c.callSite())
	}
	return c.callSite()
}

// argument returns the source of the named argument, if it is written out in the call.
func (c *Call) argument(name string) syntax.Expr {
	call := c.Program().callAt(c.callSite())
	if call == nil {
		return nil
	}
	for i, arg := range call.Args {
		if key, value := keyword(arg); key == name || key == "" && i == c.builtin.paramIndex(name) {
			return value
		}
	}
	return nil
}

// keyword splits an argument into its name, if it has one, and its value.
func keyword(arg syntax.Expr) (string, syntax.Expr) {
	if b, ok := arg.(*syntax.BinaryExpr); ok && b.Op == syntax.EQ {
		return b.X.(*syntax.Ident).Name, b.Y
	}
	return "", arg
}

var errNotLoading = errors.New("a declaration can only be made while the app loads")

// Declare records v under a kind and a name, for [Program.Declared]. A second
// declaration of the pair is an error that shows both places.
func (c *Call) Declare(kind, name string, v any) error {
	l := loaderOf(c.Thread)
	if l == nil {
		return errNotLoading
	}
	p, key := l.program, declarationKey{kind, name}
	if first, ok := p.declared[key]; ok {
		if name == "" {
			return fmt.Errorf("%s is declared twice\nit was first declared at %s", kind, first.pos)
		}
		return fmt.Errorf("%s %q is declared twice\nit was first declared at %s\ngive one of them another name", kind, name, first.pos)
	}
	p.declared[key] = declaration{v, c.Pos()}
	p.declarations[kind] = append(p.declarations[kind], v)
	return nil
}

// Hold has v frozen when loading ends, so that runs can share it. Every
// function or mutable value that a declaration keeps must be held.
func (c *Call) Hold(v starlark.Value) {
	if l := loaderOf(c.Thread); l != nil && v != nil {
		l.held = append(l.held, v)
	}
}

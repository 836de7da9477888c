package dsl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agrun/agrun/dsl/internal/spell"
	"github.com/agrun/agrun/internal/words"
	"go.starlark.net/starlark"
)

// A Module is a family of builtins.
type Module struct {
	Name, Doc string
	Builtins  []*Builtin
	// Records are record types that the module's values have, beyond those that
	// are the Value of a builtin. The codec needs them to rebuild such values.
	Records []*Type
	// Check, if not nil, runs once every file has loaded without an error.
	Check func(*Program) Diagnostics
}

// A Kind says when a builtin may be called.
type Kind uint8

// The kinds of builtin.
const (
	Pure        Kind = iota // at any time
	Declaration             // only while the app loads
	Read                    // only in a run; looks at the world
	Write                   // only in a run; changes the world
)

// String gives the kind as the reference words it.
func (k Kind) String() string { return [...]string{"pure", "declaration", "read", "write"}[k] }

// A Builtin is the one description of a predeclared name. Argument binding,
// static checks and reference pages all derive from it.
type Builtin struct {
	// Name is "sleep" or "http.post". Dotted names form namespaces, which
	// several modules may add to, and which may be builtins themselves.
	Name         string
	Kind         Kind
	Params       []Param
	Doc, Example string
	// Attribute makes Fn run on access, with no call, as for run.id.
	Attribute bool
	// Value, if not nil, makes the name a constant. A record type or a component
	// given here is part of the program; such a component must have no Flows.
	Value starlark.Value
	// Returns, if not nil, is the type of every result. It serves static checks only.
	Returns *Type
	// Methods describes, for reference pages, the methods of the result.
	Methods []*Builtin
	Fn      func(*Call) (starlark.Value, error)
}

// A Param is one parameter of a builtin. It is required unless it has a
// Default or is Optional, and then None counts as not given.
type Param struct {
	Name, Doc string
	Type      *Type // nil for anything, unchecked
	Default   starlark.Value
	Optional  bool
	Rest      bool // takes the remaining positional arguments
	Keywords  bool // takes the keyword arguments that no other parameter does
}

func (p *Param) named() bool { return !p.Rest && !p.Keywords }

func (p *Param) isRequired() bool { return p.named() && p.Default == nil && !p.Optional }

// Signature spells the builtin with its parameters: `fail(message, code = "step.failed", details = None)`.
func (b *Builtin) Signature() string {
	if b.Attribute || b.Value != nil {
		return b.Name
	}
	return b.Name + "(" + strings.Join(mapped(b.Params, func(p Param) string {
		switch {
		case p.Rest:
			return "*" + p.Name
		case p.Keywords:
			return "**" + p.Name
		case p.Default != nil:
			return p.Name + " = " + p.Default.String()
		case p.Optional:
			return p.Name + " = None"
		}
		return p.Name
	}), ", ") + ")"
}

func (b *Builtin) shortName() string { return b.Name[strings.LastIndexByte(b.Name, '.')+1:] }

func (b *Builtin) paramIndex(name string) int {
	for i := range b.Params {
		if b.Params[i].Name == name && b.Params[i].named() {
			return i
		}
	}
	return -1
}

// Bind returns b as a method of receiver, which Fn gets back as [Call.Receiver].
func (b *Builtin) Bind(receiver any) starlark.Value {
	return &function{name: b.Name, builtin: b, receiver: receiver}
}

// bind assigns arguments to parameters, without looking at their values.
func (c *Call) bind(args starlark.Tuple, kwargs []starlark.Tuple) error {
	b := c.builtin
	if n := len(b.Params); n <= len(c.few) {
		c.args = c.few[:n]
	} else {
		c.args = make([]starlark.Value, n)
	}
	for i, arg := range args {
		if i < len(b.Params) && b.Params[i].Rest {
			c.rest = slices.Clone(args[i:])
			break
		}
		if i >= len(b.Params) || b.Params[i].Keywords {
			return fmt.Errorf("%s takes at most %s, got %d\nusage: %s", b.Name, words.Count(i, "positional argument"), len(args), b.Signature())
		}
		c.args[i] = arg
	}
	for _, kw := range kwargs {
		name, _ := starlark.AsString(kw[0])
		switch i := b.paramIndex(name); {
		case i >= 0 && c.args[i] == nil:
			c.args[i] = kw[1]
		case slices.ContainsFunc(b.Params, func(p Param) bool { return p.Keywords }):
			c.keywords = append(c.keywords, kw)
		case i >= 0:
			return fmt.Errorf("%s got %s twice\nusage: %s", b.Name, name, b.Signature())
		default:
			return b.noParam(name)
		}
	}
	for i := range b.Params {
		if c.args[i] == nil && b.Params[i].isRequired() {
			return fmt.Errorf("%s needs %s\nusage: %s", b.Name, b.Params[i].Name, b.Signature())
		}
	}
	return nil
}

func (b *Builtin) noParam(name string) error {
	if hint := spell.Hint(name, mapped(b.Params, func(p Param) string { return p.Name })); hint != "" {
		return fmt.Errorf("%s has no parameter %s%s", b.Name, name, hint)
	}
	return fmt.Errorf("%s has no parameter %s\nusage: %s", b.Name, name, b.Signature())
}

// checkTypes conforms each bound argument to its parameter's type.
func (c *Call) checkTypes() error {
	for i := range c.builtin.Params {
		p, given := &c.builtin.Params[i], c.args[i:i+1]
		if p.Rest {
			given = c.rest
		}
		for j, v := range given {
			if p.Type == nil || v == nil || v == (unknown{}) || v == starlark.None && p.named() && !p.isRequired() {
				continue
			}
			var bad *valueError
			if given[j], _, bad = p.Type.conform(v, conforming{}); bad != nil {
				return fmt.Errorf("%s: %w", c.builtin.Name, bad.in(p.Name))
			}
		}
	}
	return nil
}

// unknown stands for an argument whose value a static check cannot know.
type unknown struct{ starlark.NoneType }

// misplaced says why a builtin cannot be called now, or returns nil.
func (b *Builtin) misplaced(loading bool) error {
	switch {
	case b.Kind == Declaration && !loading:
		return fmt.Errorf("%s can only be called while the app loads\ncall it at top level, and use its result here", b.Name)
	case b.Kind > Declaration && loading:
		return fmt.Errorf("%s cannot be used while the app loads\nloading has no effects; move this into a function that a flow runs", b.Name)
	}
	return nil
}

// A function is a builtin as a Starlark value.
type function struct {
	name     string
	builtin  *Builtin // nil for a namespace that cannot be called
	program  *Program // nil for a method
	receiver any
}

func (f *function) Name() string          { return f.name }
func (f *function) String() string        { return "<built-in function " + f.name + ">" }
func (f *function) Type() string          { return "builtin_function_or_method" }
func (f *function) Freeze()               {}
func (f *function) Truth() starlark.Bool  { return true }
func (f *function) Hash() (uint32, error) { return starlark.String(f.name).Hash() }

func (f *function) CallInternal(thread *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	b := f.builtin
	c := &Call{Thread: thread, Receiver: f.receiver, builtin: b, program: f.program}
	if b.Kind != Pure {
		if err := b.misplaced(loaderOf(thread) != nil); err != nil {
			return nil, err
		}
	}
	if err := c.bind(args, kwargs); err != nil {
		return nil, err
	}
	if err := c.checkTypes(); err != nil {
		return nil, err
	}
	v, err := b.Fn(c)
	if err != nil {
		return nil, err
	}
	if v == nil {
		v = starlark.None
	}
	if b.Kind == Declaration {
		c.Program().noteMade(v, c)
	}
	return v, nil
}

package dsl

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agrun/agrun/dsl/internal/habits"
	"github.com/agrun/agrun/dsl/internal/spell"
	"go.starlark.net/starlark"
)

// A namespace holds the builtins that share a dotted prefix. The predeclared
// names are the members of a namespace without a name.
type namespace struct {
	function
	members starlark.StringDict
}

// newNamespace arranges builtins by name. Of two with one name, the later wins.
func newNamespace(p *Program, builtins []*Builtin) *namespace {
	root := &namespace{members: make(starlark.StringDict, len(builtins))}
	functions := make([]function, len(builtins))
	for i, b := range builtins {
		ns, name := root, b.Name
		for {
			head, tail, dotted := strings.Cut(name, ".")
			if !dotted {
				break
			}
			ns, name = ns.child(head, b.Name[:len(b.Name)-len(tail)-1]), tail
		}
		functions[i] = function{name: b.Name, builtin: b, program: p}
		if inner, ok := ns.members[name].(*namespace); ok {
			inner.function = functions[i]
		} else if b.Value != nil {
			ns.members[name] = b.Value
		} else {
			ns.members[name] = &functions[i]
		}
	}
	return root
}

func (ns *namespace) child(name, fullName string) *namespace {
	inner, ok := ns.members[name].(*namespace)
	if !ok {
		inner = &namespace{function: function{name: fullName}, members: starlark.StringDict{}}
		if f, ok := ns.members[name].(*function); ok {
			inner.function = *f
		}
		ns.members[name] = inner
	}
	return inner
}

func (ns *namespace) String() string { return "<module " + ns.name + ">" }
func (ns *namespace) Type() string   { return "module" }

func (ns *namespace) AttrNames() []string { return slices.Sorted(maps.Keys(ns.members)) }

func (ns *namespace) Attr(name string) (starlark.Value, error) {
	v := ns.members[name]
	if v == nil {
		return nil, fmt.Errorf("%s", ns.noMember(name))
	}
	if isAttribute(v) {
		// Attr has no thread. The loader turns each plain mention into a call.
		return nil, fmt.Errorf("%s.%s must be written out in full, not reached through another name", ns.name, name)
	}
	return v, nil
}

func (ns *namespace) noMember(name string) string {
	if advice := habits.ForMember(ns.name + "." + name); advice != "" {
		return fmt.Sprintf("%s has no .%s\n%s", ns.name, name, advice)
	}
	if hint := spell.Hint(name, ns.AttrNames()); hint != "" {
		return fmt.Sprintf("%s has no .%s%s", ns.name, name, hint)
	}
	return fmt.Sprintf("%s has no .%s\nit has %s", ns.name, name, series(ns.AttrNames(), "and"))
}

func (ns *namespace) CallInternal(thread *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	if ns.builtin == nil {
		return nil, fmt.Errorf("%s", ns.notCallable())
	}
	return ns.function.CallInternal(thread, args, kwargs)
}

func (ns *namespace) notCallable() string {
	return fmt.Sprintf("%s cannot be called itself\nit has %s", ns.name, series(ns.AttrNames(), "and"))
}

func isAttribute(v starlark.Value) bool {
	f, ok := v.(*function)
	return ok && f.builtin.Attribute
}

// builtinOf returns the description of a callable value, if it has one.
func builtinOf(v starlark.Value) *Builtin {
	switch v := v.(type) {
	case *function:
		return v.builtin
	case *namespace:
		return v.builtin
	}
	return nil
}

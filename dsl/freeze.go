package dsl

import (
	"maps"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// freeze makes all that runs will share immutable.
//
// Starlark's own Freeze marks lists, dicts and sets but not functions or tuples,
// so it never returns from a nested function that refers to itself. The walk
// here looks through functions and freezes only the containers that it finds,
// innermost first. What remains out of reach is such a function inside a
// container, which is reported.
func (l *loader) freeze() {
	f := freezer{seen: map[any]*starlark.Function{}}
	for _, name := range slices.Sorted(maps.Keys(l.program.sources)) {
		for _, v := range l.program.sources[name].globals {
			f.walk(v, 0)
		}
	}
	for _, v := range l.held {
		f.walk(v, 0)
	}
	for i := 0; i < len(f.containers) && !f.tooDeep; i++ {
		for part := range parts(f.containers[i]) {
			if fn := f.walk(part, 0); fn != nil {
				l.report(fn.Position(), "%s refers to itself from inside another function, and is kept in %s\nsuch a function cannot be shared between runs; define %[1]s at top level", fn.Name(), article(f.containers[i].Type()))
			}
		}
	}
	if f.tooDeep {
		l.report(syntax.Position{}, "%s builds tuples or functions nested more than %d deep", l.program.entry, maxFreezeDepth)
	}
	if len(l.problems) > 0 {
		return
	}
	for _, v := range slices.Backward(slices.Concat(f.containers, f.others)) {
		v.Freeze()
	}
}

const maxFreezeDepth = 10000

type freezer struct {
	// seen holds, for each function and tuple, the function on a cycle that it leads to, or nil.
	seen       map[any]*starlark.Function
	containers []starlark.Value
	others     []starlark.Value // values of modules, which freeze themselves
	tooDeep    bool
}

// walk collects the containers that v leads to through functions, tuples and
// records. It returns a function that leads back to itself that way, if it meets one.
func (f *freezer) walk(v starlark.Value, depth int) (cyclic *starlark.Function) {
	var key any = v
	var inside []starlark.Value
	switch v := v.(type) {
	case nil, starlark.NoneType, starlark.String, starlark.Int, starlark.Float, starlark.Bool, flowValue, componentValue, *Type:
		return nil
	case *starlark.List, *starlark.Dict, *starlark.Set:
		if _, ok := f.seen[key]; !ok {
			f.seen[key] = nil
			f.containers = append(f.containers, v)
		}
		return nil
	case *starlark.Builtin:
		return f.walk(v.Receiver(), depth)
	case *function:
		receiver, _ := v.receiver.(starlark.Value)
		f.walk(receiver, depth)
		return nil
	case *Record:
		if v.typ.sealed {
			return nil
		}
		inside = v.values
	case starlark.Tuple:
		if len(v) == 0 {
			return nil
		}
		key, inside = [2]*starlark.Value{&v[0], &v[len(v)-1]}, v
	case *starlark.Function:
		if fn, ok := f.seen[key]; ok {
			return fn
		}
		if inside = captured(v); inside == nil {
			return nil
		}
		f.seen[key] = v // meeting it again before it is done is a cycle
		return f.walkAll(key, inside, depth)
	default:
		f.others = append(f.others, v)
		return nil
	}
	if fn, ok := f.seen[key]; ok {
		return fn
	}
	return f.walkAll(key, inside, depth)
}

func (f *freezer) walkAll(key any, inside []starlark.Value, depth int) (cyclic *starlark.Function) {
	if f.tooDeep = f.tooDeep || depth > maxFreezeDepth; f.tooDeep {
		return nil
	}
	for _, v := range inside {
		if fn := f.walk(v, depth+1); fn != nil {
			cyclic = fn
		}
	}
	f.seen[key] = cyclic
	return cyclic
}

// captured returns a function's default arguments and free variables.
func captured(fn *starlark.Function) (values []starlark.Value) {
	for i := range fn.NumParams() {
		if v := fn.ParamDefault(i); v != nil {
			values = append(values, v)
		}
	}
	for i := range fn.NumFreeVars() {
		_, v := fn.FreeVar(i)
		values = append(values, v)
	}
	return values
}

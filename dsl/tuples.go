package dsl

import (
	"reflect"

	"go.starlark.net/starlark"
)

// Starlark hashes and prints a tuple by recursion, and has no hook where one is made or hashed.
// So the values of a thread that has run for long enough to build a dangerous one are searched.

const (
	// maxOpened bounds the lists, dicts, sets and closures that one search looks into, so that
	// a function with millions of rows is not slowed. Those nearest to a variable come first.
	maxOpened = 20_000
	// cheapTuple is how many values a tuple may lead to, and be counted again rather than remembered.
	cheapTuple = 32
)

// holdsDeepTuple finds what a loop such as `chain = (item, chain)` builds, where the thread's
// variables lead to it. It also says how many values it looked at.
func holdsDeepTuple(thread *starlark.Thread) (deep bool, values int) {
	s := tupleSearch{seen: map[starlark.Value]bool{}, heights: map[tupleID]int{}}
	for depth := range thread.CallStackDepth() {
		frame := thread.DebugFrame(depth)
		for i := range frame.NumLocals() {
			_, v := frame.Local(i)
			s.height(uncaptured(v), 0)
		}
		s.height(frame.Callable(), 0)
		if fn, ok := frame.Callable().(*starlark.Function); ok && fn.Name() == "<toplevel>" { // later, globals are frozen
			for _, v := range fn.Globals() {
				s.height(v, 0)
			}
		}
	}
	for i := 0; i < len(s.containers) && !s.deep; i++ {
		s.open(s.containers[i])
	}
	return s.deep, s.values
}

// uncaptured gives the value of a local. One that an inner function uses stands in a cell, which Starlark has no way to read.
func uncaptured(v starlark.Value) starlark.Value {
	if v == nil || reflect.TypeOf(v).String() != "*starlark.cell" {
		return v
	}
	field := reflect.ValueOf(v).Elem().Field(0)
	v, _ = reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Interface().(starlark.Value)
	return v
}

type tupleSearch struct {
	containers []starlark.Value // other than tuples and records; they may be nested to any depth
	seen       map[starlark.Value]bool
	heights    map[tupleID]int // tuples may be shared many times over
	values     int
	deep       bool
}

type tupleID struct {
	first *starlark.Value
	size  int
}

// height counts the tuples and records that stand one inside another from v down. above is how many hold v.
func (s *tupleSearch) height(v starlark.Value, above int) int {
	s.values++
	var items starlark.Tuple
	switch v := v.(type) {
	case starlark.Tuple:
		items = v
	case *Record:
		items = v.values
	case *starlark.List, *starlark.Dict, *starlark.Set, *starlark.Function:
		if len(s.containers) < maxOpened && !s.seen[v] {
			s.seen[v], s.containers = true, append(s.containers, v)
		}
	}
	if s.deep = s.deep || above > maxTupleNesting; s.deep || len(items) == 0 {
		return 0
	}
	id := tupleID{&items[0], len(items)}
	height, known := s.heights[id]
	if before := s.values; !known {
		for _, item := range items {
			height = max(height, s.height(item, above+1))
		}
		if height++; s.values-before > cheapTuple {
			s.heights[id] = height
		}
	}
	s.deep = s.deep || above+height > maxTupleNesting
	return height
}

func (s *tupleSearch) open(container starlark.Value) {
	switch c := container.(type) {
	case *starlark.List:
		for i := range c.Len() {
			s.height(c.Index(i), 0)
		}
	case *starlark.Dict:
		for key, v := range c.Entries() {
			s.height(key, 0)
			s.height(v, 0)
		}
	case *starlark.Set:
		for v := range c.Elements() {
			s.height(v, 0)
		}
	case *starlark.Function:
		for i := range c.NumFreeVars() {
			_, v := c.FreeVar(i)
			s.height(v, 0)
		}
	}
}

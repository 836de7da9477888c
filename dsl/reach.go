package dsl

import (
	"reflect"
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/agrun/agrun/internal/starfile"
)

// hasIdentity reports whether v can be told from an equal value.
func hasIdentity(v starlark.Value) bool {
	_, isComponent := v.(componentValue)
	return isComponent || v != nil && reflect.TypeOf(v).Kind() == reflect.Pointer
}

// noteMade remembers what a declaration was given. One that hands back an earlier value has made nothing.
func (p *Program) noteMade(v starlark.Value, c *Call) {
	if !hasIdentity(v) || p.madeOf[v] != nil {
		return
	}
	receiver, _ := c.Receiver.(starlark.Value)
	given := slices.Concat(c.args, c.rest, []starlark.Value{receiver})
	for _, kw := range c.keywords {
		given = append(given, kw[1])
	}
	if p.madeOf == nil {
		p.madeOf = map[starlark.Value][]starlark.Value{}
	}
	p.madeOf[v] = given
}

// MadeOf gives the arguments and the receiver of the declaration that made v. Those not given are nil.
func (p *Program) MadeOf(v starlark.Value) []starlark.Value {
	if !hasIdentity(v) {
		return nil
	}
	return p.madeOf[v]
}

// Reach returns a function that lists the components and other declared values which some values
// may use: those that they are, hold or were made of, and those that their functions name, through
// any other function. It does not look inside a component.
// It reads the scripts again, so keep it for all such questions; it belongs to one goroutine.
func (p *Program) Reach() func(values ...starlark.Value) []starlark.Value {
	mentions := map[string]map[place][]string{}
	return func(values ...starlark.Value) (found []starlark.Value) {
		values = slices.Clone(values)
		seen := map[any]bool{}
		first := func(key any) bool {
			was := seen[key]
			seen[key] = true
			return !was
		}
		for i := 0; i < len(values); i++ {
			if c, ok := AsComponent(values[i]); ok {
				if first(c) {
					found = append(found, values[i])
				}
				continue
			}
			if made := p.MadeOf(values[i]); made != nil && first(&made[0]) {
				found, values = append(found, values[i]), append(values, made...)
			}
			switch v := values[i].(type) {
			case *starlark.Function:
				file := v.Position().Filename()
				if !first(v) || p.sources[file] == nil {
					continue
				}
				if mentions[file] == nil {
					mentions[file] = globalsMentioned(file, p.texts[file])
				}
				values = append(values, captured(v)...)
				for _, name := range mentions[file][placeOf(v.Position())] {
					values = append(values, p.sources[file].globals[name])
				}
			case *function:
				receiver, _ := v.receiver.(starlark.Value)
				values = append(values, receiver)
			case starlark.Tuple:
				if len(v) > 0 && first([2]*starlark.Value{&v[0], &v[len(v)-1]}) {
					values = append(values, v...)
				}
			case *starlark.List, *starlark.Dict, *Record:
				if first(v) {
					for part := range parts(v) {
						values = append(values, part)
					}
				}
			}
		}
		return found
	}
}

// globalsMentioned gives the globals that each function of a file names.
func globalsMentioned(name, text string) map[place][]string {
	mentions := map[place][]string{}
	file, err := starfile.Parse(name, text, 0)
	if err != nil || resolve.File(file, func(string) bool { return true }, starlark.Universe.Has) != nil {
		return mentions
	}
	collect := func(at syntax.Position, fn syntax.Node) {
		syntax.Walk(fn, func(n syntax.Node) bool {
			if id, ok := n.(*syntax.Ident); ok {
				if b, ok := id.Binding.(*resolve.Binding); ok && b.Scope == resolve.Global {
					mentions[placeOf(at)] = append(mentions[placeOf(at)], id.Name)
				}
			}
			return true
		})
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.DefStmt:
			collect(n.Def, n)
		case *syntax.LambdaExpr:
			collect(n.Lambda, n)
		}
		return true
	})
	return mentions
}

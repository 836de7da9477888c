package dsl

import (
	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Reach returns a function that lists the components which some values may call: those
// that they are or hold, and those that their functions name, through any other function.
// It reads the scripts again, so keep it for all such questions; it belongs to one goroutine.
func (p *Program) Reach() func(values ...starlark.Value) []*Component {
	mentions := map[string]map[place][]string{}
	return func(values ...starlark.Value) (found []*Component) {
		seen := map[any]bool{}
		first := func(key any) bool {
			was := seen[key]
			seen[key] = true
			return !was
		}
		for i := 0; i < len(values); i++ {
			if c, ok := AsComponent(values[i]); ok {
				if first(c) {
					found = append(found, c)
				}
				continue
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
	file, err := dialect().Parse(name, text, 0)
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

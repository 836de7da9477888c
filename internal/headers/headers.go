// Package headers lets scripts look HTTP headers up by names in any letter case.
// Which dicts hold headers is left to the caller.
package headers

import (
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
)

// A View is a dict whose keys match in any letter case under [], in and get.
type View struct{ *starlark.Dict }

// Get implements starlark.Mapping. It prefers the name as it is written.
func (h View) Get(key starlark.Value) (starlark.Value, bool, error) {
	v, found, err := h.Dict.Get(key)
	if name, ok := key.(starlark.String); ok && !found {
		for other, value := range h.Entries() {
			if other, ok := other.(starlark.String); ok && strings.EqualFold(string(name), string(other)) {
				return value, true, nil
			}
		}
	}
	return v, found, err
}

// Has answers name in headers.
func (h View) Has(key starlark.Value) (bool, error) {
	_, found, err := h.Get(key)
	return found, err
}

// Attr implements starlark.HasAttrs.
func (h View) Attr(name string) (starlark.Value, error) {
	if name != "get" {
		return h.Dict.Attr(name)
	}
	return starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		var key, otherwise starlark.Value = nil, starlark.None
		if err := starlark.UnpackPositionalArgs(name, args, kwargs, 1, &key, &otherwise); err != nil {
			return nil, err
		}
		if v, found, err := h.Get(key); found || err != nil {
			return v, err
		}
		return otherwise, nil
	}), nil
}

// Frozen gives a request's headers as a read-only [View], with names in lower case.
func Frozen(h map[string][]string) starlark.Value {
	d := starlark.NewDict(len(h))
	for _, name := range slices.Sorted(maps.Keys(h)) {
		_ = d.SetKey(starlark.String(strings.ToLower(name)), starlark.String(strings.Join(h[name], ", "))) // a fresh dict takes any string
	}
	d.Freeze()
	return frozen{View{d}}
}

type frozen struct{ View }

func (frozen) Type() string { return "headers" }

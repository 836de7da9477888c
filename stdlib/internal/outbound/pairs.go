package outbound

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"
	"golang.org/x/net/http/httpguts"

	"github.com/agrun/agrun/dsl"
)

// Pairs reads a dict from names to strings and secrets. It leaves out those that are None.
func Pairs(v starlark.Value) (pairs []starlark.Tuple, _ error) {
	if v == nil || v == starlark.None {
		return nil, nil
	}
	d, ok := v.(starlark.IterableMapping)
	if !ok {
		return nil, fmt.Errorf("want a dict, got %s", v.Type())
	}
	for _, item := range d.Items() {
		name, _ := starlark.AsString(item[0])
		text, plain := item[1].(starlark.String)
		_, secret := item[1].(*dsl.Secret)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return nil, fmt.Errorf("%s cannot be a name here", item[0])
		case item[1] == starlark.None:
			continue
		case !plain && !secret:
			return nil, fmt.Errorf("%s is %s; want a string or a secret", name, item[1].Type())
		case strings.Contains(string(text), "<secret "):
			return nil, fmt.Errorf("%s holds a secret's name, not its value\njoin a secret to text with +, not with %% or format", name)
		}
		pairs = append(pairs, item)
	}
	return pairs, nil
}

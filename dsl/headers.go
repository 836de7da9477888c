package dsl

import (
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// The names of HTTP headers match in any letter case, but a value that passes between
// steps can only be a plain dict. So loading gives each lookup in x.headers a view
// of that dict, which lasts for the lookup alone.

const headersView = "$headers"

// viewHeaders rewrites n if it is x.headers[name], x.headers.get or name in x.headers.
func (s *source) viewHeaders(n syntax.Node) {
	var subject *syntax.Expr
	switch n := n.(type) {
	case *syntax.IndexExpr:
		subject = &n.X
	case *syntax.DotExpr:
		if n.Name.Name == "get" {
			subject = &n.X
		}
	case *syntax.BinaryExpr:
		if n.Op == syntax.IN || n.Op == syntax.NOT_IN {
			subject = &n.Y
		}
	}
	if subject == nil {
		return
	}
	if dot, ok := (*subject).(*syntax.DotExpr); ok && dot.Name.Name == "headers" {
		s.predeclared[headersView] = starlark.NewBuiltin("headers", newHeaders)
		*subject = &syntax.CallExpr{Fn: &syntax.Ident{NamePos: syntax.Start(dot), Name: headersView}, Lparen: dot.Dot, Args: []syntax.Expr{dot}, Rparen: dot.Dot}
	}
}

func newHeaders(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	if d, ok := args[0].(*starlark.Dict); ok {
		return headers{d}, nil
	}
	return args[0], nil
}

type headers struct{ *starlark.Dict }

// Get prefers the name as it is written.
func (h headers) Get(key starlark.Value) (starlark.Value, bool, error) {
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
func (h headers) Has(key starlark.Value) (bool, error) {
	_, found, err := h.Get(key)
	return found, err
}

// Attr is only ever asked for get.
func (h headers) Attr(name string) (starlark.Value, error) {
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

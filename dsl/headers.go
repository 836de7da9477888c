package dsl

import (
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/agrun/agrun/internal/headers"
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
		return headers.View{Dict: d}, nil
	}
	return args[0], nil
}

// Package mcp speaks the Model Context Protocol in both directions: mcp.server
// makes components of another program's tools, and mcp.expose makes tools of an
// app's components, over stdio, Streamable HTTP and the older SSE transport.
//
// Callers are left to package auth, the guards of a listener to package serve, and
// connections to other servers to internal/link.
package mcp

import "github.com/agrun/agrun/dsl"

// Module holds the mcp builtins.
func Module() dsl.Module {
	return dsl.Module{
		Name: "mcp", Doc: "Tools of other programs, and the app's components as tools, over the Model Context Protocol.",
		Builtins: []*dsl.Builtin{serverBuiltin(), exposeBuiltin()},
	}
}

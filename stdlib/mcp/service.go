package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/serve"
)

// A service is all that one program offers over MCP. It does not change once the program has loaded.
type service struct {
	program                     *dsl.Program
	name, version, instructions string
	offerings                   []*Offering
	tools                       map[string]*offered

	once    sync.Once
	library *server.MCPServer
	listing string // stands for what tools/list gives
}

// senders holds who a request is to each of a service's offerings, or nil where it is refused.
type senders []*auth.Identity

// protocol gives the library's server, which negotiates versions and answers all but tools/call.
func (s *service) protocol() *server.MCPServer {
	s.once.Do(func() {
		s.library = server.NewMCPServer(s.info()["name"], s.info()["version"],
			server.WithToolCapabilities(true), server.WithInstructions(s.instructions), server.WithToolFilter(s.visible))
		all := s.definitions()
		for _, t := range all {
			s.library.AddTool(t, nil)
		}
		text, _ := json.Marshal(all) // its schemas are our own
		s.listing = string(text)
	})
	return s.library
}

func (s *service) definitions() (all []mcp.Tool) {
	mayWait := false
	for _, o := range s.offerings {
		for _, t := range o.Tools {
			x := s.tools[t.Name]
			mayWait = mayWait || t.Component != nil && t.Component.Kind != "rag"
			all = append(all, mcp.Tool{
				Name: t.Name, Description: cmp.Or(t.Description, "Runs "+t.Name+"."), Annotations: annotations(t.ReadOnly, t.Idempotent),
				RawInputSchema: x.inputSchema(), RawOutputSchema: x.outputSchema(),
			})
		}
	}
	if mayWait {
		all = append(all, runTools()...)
	}
	return all
}

// annotations claims only what is known. Whether a write destroys anything is not.
func annotations(readOnly, idempotent bool) mcp.ToolAnnotation {
	a := mcp.ToolAnnotation{ReadOnlyHint: &readOnly, IdempotentHint: new(readOnly || idempotent)}
	if readOnly {
		a.DestructiveHint = new(false)
	}
	return a
}

type sendersKey struct{}

func (s *service) visible(ctx context.Context, tools []mcp.Tool) []mcp.Tool {
	who := ctx.Value(sendersKey{}).(senders)
	return slices.DeleteFunc(slices.Clone(tools), func(t mcp.Tool) bool {
		x := s.tools[t.Name]
		return x != nil && who[x.group] == nil
	})
}

// Routes implements serve.Service.
func (s *service) Routes(srv *serve.Server, _ *dsl.Program) []serve.Route {
	l := &listener{service: s, server: srv, hub: hubOf(srv)}
	routes := []serve.Route{
		{Pattern: "POST /mcp", Handler: l.post}, {Pattern: "GET /mcp", Handler: l.get}, {Pattern: "DELETE /mcp", Handler: l.delete},
		{Pattern: "GET /mcp/sse", Handler: l.sse}, {Pattern: "POST /mcp/messages", Handler: l.message},
	}
	var callers []auth.Caller
	owner := ""
	for _, o := range s.offerings {
		if callers = append(callers, o.Caller); o.Caller == nil {
			owner = o.place
		}
		issuers, scopes := auth.Issuers(o.Caller)
		l.issuers, l.scopes = append(l.issuers, issuers...), append(l.scopes, scopes...)
	}
	for i := range routes {
		routes[i].Callers, routes[i].Owner = callers, owner
	}
	if len(l.issuers) > 0 {
		for _, path := range []string{metadataPath, metadataPath + "/mcp", metadataPath + "/mcp/sse"} {
			routes = append(routes, serve.Route{Pattern: "GET " + path, Handler: l.metadata, Public: true})
		}
	}
	return routes
}

// Work implements serve.Worker. It runs anew at each reload, and tells clients if the tools have changed.
func (s *service) Work(_ context.Context, srv *serve.Server, _ *dsl.Program) { hubOf(srv).offer(s) }

// Package serve puts an app's listeners behind one http.Handler, with the guards
// that they share: checks of Host and Origin, limits on size and rate, callers,
// health and a log of requests.
//
// It speaks no protocol. A module's declaration adds a [Service] with [Declare],
// and a [Server] serves those of whichever program its engine has now.
package serve

import (
	"context"
	"net/http"
	"strings"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/auth"
)

// A Service is what a declaration adds to a Server. It may also be a [Worker] or a [Checker].
type Service interface {
	// Routes is called once for each program that a server serves, and perhaps for
	// one that it then refuses. What must outlast a reload belongs in [Shared].
	Routes(s *Server, prog *dsl.Program) []Route
}

// A Worker is a Service with work that no request starts.
type Worker interface {
	// Work begins when its program begins to be served. ctx ends at the next reload,
	// and the next program's work waits until this has returned.
	Work(ctx context.Context, s *Server, prog *dsl.Program)
}

// A Checker is a Service that has a part in /health/deep.
type Checker interface {
	Checks(s *Server) map[string]func(context.Context) error
}

// A Route is one pattern that a Service answers.
type Route struct {
	// Pattern is as for http.ServeMux, such as "POST /v1/request".
	Pattern string
	// Handler must call [Server.Admit] itself, as only it knows what a caller is to see.
	Handler http.HandlerFunc
	// Callers are those that Handler admits with. With none, or a nil among them,
	// the route is served on loopback alone.
	Callers []auth.Caller
	// Keyed says that Handler asks for a key of its own, so a proxy that passes for this machine gains nothing.
	Keyed bool
	// Public lets anyone reach it at any address, as for an agent card.
	Public bool
	// Owner names what lacks a caller, for messages, such as "mcp.expose (app.star:9:11)".
	Owner string
}

const declarationKind = "listener"

type declaration struct {
	kind    string
	service Service
}

// Declare adds a service to the program that is loading. No two may share a name.
// The name's first word is the service's kind, for [Options].Only.
func Declare(c *dsl.Call, name string, s Service) error {
	kind, _, _ := strings.Cut(name, " ")
	kind, _, _ = strings.Cut(kind, ".")
	return c.Declare(declarationKind, name, &declaration{kind, s})
}

// Declared gives the service that a program declared under a name, or nil.
func Declared(prog *dsl.Program, name string) Service {
	if d, ok := prog.Declared(declarationKind, name).(*declaration); ok {
		return d.service
	}
	return nil
}

// Shared gives the value that a service keeps under key for the life of the
// server, such as its open connections, and makes it on first use.
func Shared[T any](s *Server, key any, create func() T) T {
	s.sharing.Lock()
	defer s.sharing.Unlock()
	if s.shared[key] == nil {
		s.shared[key] = create()
	}
	return s.shared[key].(T)
}

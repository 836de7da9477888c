package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
)

// Options adjusts a Server. The zero value is right for most.
type Options struct {
	// MaxBody is the most bytes that a request's body may have. The default is 4 MiB.
	MaxBody int64
	// Rate is how many requests a second each tenant and owner may make, with bursts
	// of twice that. The default is 1,000 where there is a caller, and no limit for
	// this machine's own users where there is none. A negative rate is no limit.
	Rate float64
	// Hosts are the names that clients may use for the service. On loopback they add
	// to its own names; elsewhere, if there are any, they are the only ones.
	Hosts []string
	// Origins are the web pages of other origins that may call it, such as "https://app.example".
	Origins []string
	// URL is the address that clients use, such as "https://desk.example", where a
	// proxy stands between. By default it is taken from each request. With one that is
	// not of loopback, every route needs a caller.
	URL string
	// Services are served beside those that the program declares.
	Services []Service
	// Only, unless it is nil, names the kinds of the program's listeners to serve, so that
	// each can have an address or a mux of its own: "mcp", "a2a", "orchestrator", "webhook",
	// "cron" and "health".
	Only []string
	// Quiet leaves requests that succeed out of the log.
	Quiet bool
}

// A Server serves the listeners of an engine's current program. It is an http.Handler.
type Server struct {
	engine   *interp.Engine
	options  Options
	limiter  limiter
	stopping context.Context
	stop     context.CancelFunc
	exposed  atomic.Bool // it listens off loopback

	mounting sync.Mutex
	current  atomic.Pointer[mounted]

	sharing sync.Mutex
	shared  map[any]any
}

// mounted is one program's services.
type mounted struct {
	program  *dsl.Program
	services []Service
	routes   []Route
	mux      *http.ServeMux
	err      error
	replaced chan struct{}
}

// New gives a server for an engine. Call [Server.Serve], or else mount it in a
// server of your own and call [Server.Work].
func New(e *interp.Engine, o Options) *Server {
	o.MaxBody, o.URL = cmp.Or(o.MaxBody, 4<<20), strings.TrimRight(o.URL, "/")
	s := &Server{engine: e, options: o, shared: map[any]any{}}
	s.stopping, s.stop = context.WithCancel(context.Background())
	return s
}

// Engine is the engine that the server works for.
func (s *Server) Engine() *interp.Engine { return s.engine }

// Stopping ends when the server begins to stop. Streams that have no end of their own must end with it.
func (s *Server) Stopping() context.Context { return s.stopping }

func (s *Server) mount(prog *dsl.Program) *mounted {
	m := &mounted{program: prog, services: slices.Clone(s.options.Services), mux: http.NewServeMux(), replaced: make(chan struct{})}
	for _, declared := range prog.Declarations(declarationKind) {
		if d := declared.(*declaration); s.serves(d.kind) {
			m.services = append(m.services, d.service)
		}
	}
	if s.serves("health") {
		m.routes = s.healthRoutes(m)
	}
	for _, service := range m.services {
		m.routes = append(m.routes, service.Routes(s, prog)...)
	}
	for _, r := range m.routes {
		m.err = errors.Join(m.err, handle(m.mux, r.Pattern, s.guard(r)))
	}
	return m
}

func (s *Server) serves(kind string) bool {
	return s.options.Only == nil || slices.Contains(s.options.Only, kind)
}

func handle(mux *http.ServeMux, pattern string, h http.Handler) (err error) {
	defer func() {
		if recover() != nil { // how ServeMux refuses a pattern
			err = fmt.Errorf("cannot serve %s: its path is not valid, or another listener has it", pattern)
		}
	}()
	mux.Handle(pattern, h)
	return nil
}

// mounted gives the services of the engine's program, however that was changed.
func (s *Server) mounted() *mounted {
	if m := s.current.Load(); m != nil && m.program == s.engine.Program() {
		return m
	}
	s.mounting.Lock()
	defer s.mounting.Unlock()
	if m, prog := s.current.Load(), s.engine.Program(); m == nil || m.program != prog {
		s.use(s.mount(prog))
	}
	return s.current.Load()
}

func (s *Server) use(m *mounted) {
	if old := s.current.Swap(m); old != nil {
		close(old.replaced)
	}
	var said []string
	for _, r := range m.routes {
		for _, c := range r.Callers {
			for _, problem := range auth.Check(s.engine, c) {
				if !slices.Contains(said, problem.Error()) {
					said = append(said, problem.Error())
					s.engine.Log().Warn("a caller will be refused", "error", problem)
				}
			}
		}
	}
}

// check says why a program cannot be served.
func (s *Server) check(m *mounted) error {
	var open []string
	for _, r := range m.routes {
		reached := s.exposed.Load() || s.options.Proxied() && !r.Keyed
		if owner := cmp.Or(r.Owner, r.Pattern); reached && r.open() && !slices.Contains(open, owner) {
			open = append(open, owner)
		}
	}
	if len(open) > 0 {
		where := "off loopback"
		if !s.exposed.Load() {
			where = "behind a proxy at " + s.options.URL
		}
		return fmt.Errorf("refusing to listen %s: %s has no caller, so anyone could use it\n"+
			"    add caller = auth.api_keys({secret(\"API_KEY\"): \"tenant\"}), or auth.anyone() if that is meant", where, strings.Join(open, " and "))
	}
	return m.err
}

// Reload has the engine use prog, unless that cannot be served where this server
// listens. Connections stay up, and requests in flight finish on the old routes.
func (s *Server) Reload(prog *dsl.Program) error {
	s.mounting.Lock()
	defer s.mounting.Unlock()
	m := s.mount(prog)
	if err := s.check(m); err != nil {
		return err
	}
	if err := s.engine.Reload(prog); err != nil {
		return err
	}
	s.use(m)
	return nil
}

// Patterns lists the routes that are served now.
func (s *Server) Patterns() (patterns []string) {
	for _, r := range s.mounted().routes {
		patterns = append(patterns, r.Pattern)
	}
	return patterns
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Middleware(nil).ServeHTTP(w, r)
}

// Middleware answers the app's routes, and passes any other request to next, unguarded.
func (s *Server) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mux := s.mounted().mux
		if r.Method == http.MethodOptions && s.preflight(w, r, mux) {
			return
		}
		if next != nil {
			if _, pattern := mux.Handler(r); pattern == "" {
				next.ServeHTTP(w, r)
				return
			}
		}
		mux.ServeHTTP(w, r)
	})
}

// Work does the services' background work until ctx ends, and then ends their
// streams. It does not work on runs: see [interp.Engine.Work].
func (s *Server) Work(ctx context.Context) {
	defer context.AfterFunc(ctx, s.stop)()
	defer s.stop()
	look := time.NewTicker(250 * time.Millisecond) // for a reload that went straight to the engine
	defer look.Stop()
	for ctx.Err() == nil {
		m := s.mounted()
		own, cancel := context.WithCancel(ctx)
		var workers sync.WaitGroup
		for _, service := range m.services {
			if w, ok := service.(Worker); ok {
				workers.Go(func() { w.Work(own, s, m.program) })
			}
		}
		for ctx.Err() == nil && s.mounted() == m {
			select {
			case <-ctx.Done():
			case <-m.replaced:
			case <-look.C:
			}
		}
		cancel()
		workers.Wait()
	}
}

// Listen opens an address. Off loopback or behind a proxy, it refuses while any route lacks a caller.
func (s *Server) Listen(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w\n    write it as HOST:PORT, such as 127.0.0.1:8080", err)
	}
	s.exposed.Store(!resolved.IP.IsLoopback())
	if err := s.check(s.mounted()); err != nil {
		return nil, err
	}
	return net.ListenTCP("tcp", resolved)
}

// drainTime is a little more than an engine gives its effects in flight.
const drainTime = 28 * time.Second

// Serve answers on l and does [Server.Work] until ctx ends. It then returns once
// the requests in flight have been answered. Close the engine at that same moment,
// so that those that wait for a long run are told where it stands.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{
		Handler: s.Middleware(nil), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.engine.Log().Handler(), slog.LevelWarn),
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l); cancel(nil) }()
	s.Work(ctx)
	drain, done := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer done()
	if server.Shutdown(drain) != nil {
		_ = server.Close() // those that are left are cut off
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

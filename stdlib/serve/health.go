package serve

import (
	"context"
	"maps"
	"net/http"
	"time"

	"github.com/agrun/agrun/stores"
)

type health struct {
	Status    string           `json:"status"`
	Service   string           `json:"service"`
	Version   string           `json:"version"`
	Timestamp time.Time        `json:"timestamp"`
	Checks    map[string]check `json:"checks,omitempty"`
}

// A check says only whether it passed, since anyone may ask. The log says why not.
type check struct {
	Status string `json:"status"`
}

func (s *Server) healthRoutes(m *mounted) []Route {
	report := func() health {
		return health{Status: "healthy", Service: m.program.App.Name, Version: m.program.App.Version, Timestamp: s.engine.Now().UTC()}
	}
	shallow := func(w http.ResponseWriter, _ *http.Request) { JSON(w, http.StatusOK, report()) }
	deep := func(w http.ResponseWriter, r *http.Request) {
		if p := s.Refuse(r, nil); p != nil { // it costs a read of the store
			p.Write(w)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
		defer cancel()
		h, status := report(), http.StatusOK
		h.Checks = map[string]check{}
		for name, run := range s.checks(m) {
			h.Checks[name] = check{"pass"}
			if err := run(ctx); err != nil {
				s.engine.Log().Error("a health check failed", "check", name, "error", s.engine.Hide(err.Error()))
				h.Checks[name], h.Status, status = check{"fail"}, "unhealthy", http.StatusServiceUnavailable
			}
		}
		JSON(w, status, h)
	}
	return []Route{{Pattern: "GET /health", Handler: shallow, Public: true}, {Pattern: "GET /health/deep", Handler: deep, Public: true}}
}

func (s *Server) checks(m *mounted) map[string]func(context.Context) error {
	all := map[string]func(context.Context) error{
		"routes": func(context.Context) error { return m.err },
		"store": func(ctx context.Context) error {
			_, err := s.engine.List(ctx, stores.RunFilter{ID: "health"})
			return err
		},
	}
	for _, service := range m.services {
		if c, ok := service.(Checker); ok {
			maps.Copy(all, c.Checks(s))
		}
	}
	return all
}

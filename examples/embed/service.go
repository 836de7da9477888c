package main

import (
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/mcp"
	"github.com/agrun/agrun/stdlib/rag"
	"github.com/agrun/agrun/stdlib/serve"
)

//go:embed app
var builtIn embed.FS

type service struct {
	dir       string
	shop      *shop
	engine    *interp.Engine
	listeners *serve.Server
}

// load reads the app with just the modules that it needs, and two of our own.
func (s *service) load() (*dsl.Program, error) {
	files, err := fs.Sub(builtIn, "app")
	if err != nil {
		return nil, err
	}
	if s.dir != "" {
		files = os.DirFS(s.dir)
	}
	return interp.Load(files, "app.star", dsl.Options{Modules: []dsl.Module{
		mcp.Module(),
		rag.Module(),
		rag.Connect("help_articles", s.shop, 0),
		interp.Tool("issue_credit", s.shop.issueCredit, interp.ToolOptions{Description: "Credits an order.", Idempotent: true}),
	}})
}

// routes has no sign-in, so it is for this machine alone. Pages of other sites are kept out.
func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("PUT /returns/{id}", handler(s.takeReturn))
	mux.Handle("POST /returns/{id}/decision", handler(s.decide))
	mux.Handle("POST /reload", handler(s.reload))
	return http.NewCrossOriginProtection().Handler(mux)
}

// takeReturn starts a run under the caller's id, so that a repeat finds the same run.
func (s *service) takeReturn(r *http.Request, body json.RawMessage) (any, error) {
	return s.engine.Run(r.Context(), interp.Request{Start: "take_return", ID: r.PathValue("id"), Input: body})
}

// decide answers a run's pause, and waits for what follows.
func (s *service) decide(r *http.Request, body json.RawMessage) (any, error) {
	pause, err := s.engine.Resume(r.Context(), r.PathValue("id"), body)
	if err != nil {
		return nil, err
	}
	return s.engine.Wait(r.Context(), pause.RootID)
}

// reload gives new runs the app as it is now. If that fails to load, nothing changes.
func (s *service) reload(*http.Request, json.RawMessage) (any, error) {
	program, err := s.load()
	if err != nil {
		return nil, err
	}
	return map[string]string{"program": program.Hash()}, s.listeners.Reload(program)
}

// A handler takes and gives JSON.
type handler func(r *http.Request, body json.RawMessage) (any, error)

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body json.RawMessage
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&body); err != nil && r.ContentLength != 0 {
		serve.JSON(w, http.StatusBadRequest, map[string]string{"error": err.Error()})
		return
	}
	result, err := h(r, body)
	if err != nil {
		serve.JSON(w, statusOf(err), map[string]string{"error": err.Error()})
		return
	}
	serve.JSON(w, http.StatusOK, result)
}

func statusOf(err error) int {
	_, unloadable := errors.AsType[dsl.Diagnostics](err)
	switch {
	case errors.Is(err, interp.ErrInvalid) || unloadable:
		return http.StatusBadRequest
	case errors.Is(err, interp.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, interp.ErrConflict):
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

package mcp_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/mcp"
	"github.com/agrun/agrun/stdlib/serve"
	"github.com/agrun/agrun/stores/bolt"
)

// The test binary is also the server that the client's tests start.
func TestMain(m *testing.M) {
	if mode := os.Getenv("AWKWARD_SERVER"); mode != "" {
		awkwardServer(mode)
		return
	}
	os.Exit(m.Run())
}

func contains(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, w := range want {
		if !strings.Contains(got, w) {
			t.Fatalf("got %.2000s\nwant it to hold %s", got, w)
		}
	}
}

type app struct {
	*testing.T
	engine  *interp.Engine
	modules []dsl.Module
}

func (a *app) load(source string) *dsl.Program {
	a.Helper()
	self, err := os.Executable()
	expect.OK(a.T, err)
	prog, err := interp.Load(fstest.MapFS{"app.star": {Data: []byte(source)}}, "app.star", dsl.Options{
		Modules: append([]dsl.Module{auth.Module(), mcp.Module()}, a.modules...),
		LookupEnv: func(name string) (string, bool) {
			return map[string]string{"SELF": self, "TOKEN": "a-long-secret"}[name], true
		},
	})
	expect.OK(a.T, err)
	return prog
}

func open(t *testing.T, source string, modules ...dsl.Module) *app {
	t.Parallel()
	a := &app{T: t, modules: modules}
	store, err := bolt.Open(t.TempDir(), bolt.Options{})
	expect.OK(t, err)
	a.engine, err = interp.Open(t.Context(), store, a.load(source), interp.Options{Log: slog.New(slog.DiscardHandler), Limits: interp.Limits{ValueSize: 4 << 20}})
	expect.OK(t, err)
	t.Cleanup(func() {
		expect.OK(t, a.engine.Close(context.Background()))
		expect.OK(t, store.Close())
	})
	return a
}

func (a *app) run(start, input string) *interp.Run {
	a.Helper()
	run, err := a.engine.Run(a.Context(), interp.Request{Start: start, Input: json.RawMessage(input)})
	expect.OK(a.T, err)
	return run
}

func (a *app) resume(run *interp.Run, decision string) *interp.Run {
	a.Helper()
	_, err := a.engine.Resume(a.Context(), run.ID, json.RawMessage(decision))
	expect.OK(a.T, err)
	run, err = a.engine.Wait(a.Context(), run.ID)
	expect.OK(a.T, err)
	return run
}

func (a *app) serve() (*mcp.Handler, string) {
	h := mcp.NewHandler(serve.New(a.engine, serve.Options{}))
	listener := httptest.NewServer(h)
	go h.Work(a.Context())
	a.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	return h, listener.URL
}

func text(v any) string {
	encoded, _ := json.Marshal(v)
	return string(encoded)
}

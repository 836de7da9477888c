package ui_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/serve"
	"github.com/agrun/agrun/stdlib/trigger"
	"github.com/agrun/agrun/stdlib/ui"
	"github.com/agrun/agrun/stores/bolt"
)

func TestThePageInAnotherServer(t *testing.T) {
	files := fstest.MapFS{"app.star": {Data: []byte(`webhook(workflow("shout", lambda text: text.upper(), input = str))`)}}
	prog, err := interp.Load(files, "app.star", dsl.Options{Modules: []dsl.Module{trigger.Module()}})
	expect.OK(t, err)
	store, err := bolt.Open(t.TempDir(), bolt.Options{})
	expect.OK(t, err)
	e, err := interp.Open(t.Context(), store, prog, interp.Options{Log: slog.New(slog.DiscardHandler)})
	expect.OK(t, err)
	defer func() { _, _ = e.Close(context.Background()), store.Close() }()

	own := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	page := (&ui.Page{Path: "/admin/", Key: "sesame"}).Handler(e, serve.Options{}).Middleware(own)
	closed := new(ui.Page).Handler(e, serve.Options{})
	hooks := serve.New(e, serve.Options{Only: []string{"webhook"}}).Middleware(own)
	for _, c := range []struct {
		handler            http.Handler
		request, key, body string
		status             int
		want               string
	}{
		{page, "GET /admin/", "", "", http.StatusOK, "<!doctype html>"},
		{page, "GET /admin/ui/app", "wrong", "", http.StatusUnauthorized, "auth.unauthenticated"},
		{page, "POST /admin/ui/start", "sesame", `{"start": "shout", "text": "hi"}`, http.StatusOK, `"id":`},
		{page, "POST /admin/ui/search", "sesame", `{"name": "shout", "query": "hi"}`, http.StatusBadRequest, "shout is no knowledge base"},
		{page, "GET /", "", "", http.StatusTeapot, ""},
		{page, "GET /health", "", "", http.StatusTeapot, ""},
		{page, "POST /hooks/shout", "", "hi", http.StatusTeapot, ""},
		{closed, "GET /ui/app", "", "", http.StatusUnauthorized, "auth.unauthenticated"},
		{hooks, "POST /hooks/shout", "", "hi", http.StatusAccepted, `"id":`},
		{hooks, "GET /health", "", "", http.StatusTeapot, ""},
	} {
		server := httptest.NewServer(c.handler)
		method, path, _ := strings.Cut(c.request, " ")
		r, err := http.NewRequestWithContext(t.Context(), method, server.URL+path, strings.NewReader(c.body))
		expect.OK(t, err)
		r.Header = http.Header{"Authorization": {"Bearer " + c.key}, "Content-Type": {"application/json"}}
		reply, err := server.Client().Do(r)
		expect.OK(t, err)
		body, err := io.ReadAll(reply.Body)
		expect.OK(t, err)
		expect.OK(t, reply.Body.Close())
		server.Close()
		if reply.StatusCode != c.status || !strings.Contains(string(body), c.want) {
			t.Errorf("%s: got %d %.200s, want %d %s", c.request, reply.StatusCode, body, c.status, c.want)
		}
	}
}

func TestThePageLinksNoOtherModule(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	expect.OK(t, err)
	for _, unwanted := range []string{"bleve", "jackc", "bbolt", "openai", "anthropic", "mcp", "a2a"} {
		if strings.Contains(string(out), unwanted) {
			t.Errorf("a program with only the page links %s", unwanted)
		}
	}
}

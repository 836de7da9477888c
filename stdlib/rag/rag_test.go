package rag_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/rag"
	"github.com/agrun/agrun/stores/bolt"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func load(files map[string]string, modules ...dsl.Module) *dsl.Program {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return must(interp.Load(fsys, "app.star", dsl.Options{Modules: append(modules, rag.Module())}))
}

func open(t *testing.T, prog *dsl.Program, stateDir string) *interp.Engine {
	store := must(bolt.Open(t.TempDir(), bolt.Options{}))
	e := must(interp.Open(t.Context(), store, prog, interp.Options{StateDir: stateDir}))
	t.Cleanup(func() {
		if err := errors.Join(e.Close(context.Background()), store.Close()); err != nil {
			t.Error(err)
		}
	})
	return e
}

func TestAFolderInTheAppsOwnFileSystem(t *testing.T) {
	state := t.TempDir()
	// Two builds of one service: the files have the same size, and no times.
	for _, days := range []string{"five", "nine"} {
		prog := load(map[string]string{
			"app.star":        `rag("docs", top_k = 3, folder = "docs")`,
			"docs/a/b.md":     "# Refunds\nIn " + days + " days.",
			"docs/.gitignore": "c.md", "docs/c.md": "refund", "docs/.env": "refund",
		})
		run := must(open(t, prog, state).Run(t.Context(), interp.Request{Input: "refund"}))
		want := `[{"source":"a/b.md#refunds","text":"Refunds\n\nIn ` + days + ` days.","score":`
		if got := string(run.Output); !strings.HasPrefix(got, want) || strings.Count(got, "source") != 1 {
			t.Errorf("got %s, %v", got, run.Err())
		}
	}
}

func TestAMovedFolderIsNotIndexedAgain(t *testing.T) {
	state := t.TempDir()
	for i, want := range []string{"1 file, 1 chunk (1 added)", "1 file, 1 chunk (up to date)"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "a.md"), []byte("Refunds"), 0o600); err != nil {
			t.Fatal(err)
		}
		h := must(rag.Open(load(map[string]string{"app.star": `rag("docs", top_k = 3, folder = "` + filepath.ToSlash(dir) + `")`}), "docs", rag.Options{StateDir: state}))
		if got := must(h.Index(t.Context())).Report.String(); got != want {
			t.Errorf("copy %d: got %q, want %q", i, got, want)
		}
		h.Close()
	}
}

type service struct{ calls, indexed atomic.Int32 }

func (s *service) Retrieve(ctx context.Context, query string, _ int) (rag.Retrieval, error) {
	switch n := s.calls.Add(1); {
	case query == "hang":
		<-ctx.Done()
		return rag.Retrieval{}, ctx.Err()
	case query == "flaky" && n%2 == 1:
		return rag.Retrieval{}, errors.New("try later")
	}
	return rag.Retrieval{Hits: []rag.Hit{{Source: "a", Text: query, Score: 2}, {Source: "b"}}, Cost: dsl.Dollar / 100}, nil
}

func (s *service) Index(context.Context) error {
	s.indexed.Add(1)
	return nil
}

func TestAConnectorInGo(t *testing.T) {
	s := new(service)
	prog := load(map[string]string{"app.star": `
kb = rag("kb", top_k = 1, retrieve = vectors)
workflow("patient", step(kb, retry = 1))
workflow("hurried", step(kb, timeout = "2s"))
workflow("thrifty", kb, budget = budget(0.02))
`}, rag.Connect("vectors", s, dsl.Dollar/20))
	e := open(t, prog, "")
	for _, c := range []struct {
		start, query, code string
		calls              int32
	}{
		{"kb", "flaky", "rag.unavailable", 1},
		{"patient", "flaky", "", 2},
		{"hurried", "hang", "step.timeout", 1},
		{"thrifty", "anything", "limit.budget", 0},
	} {
		s.calls.Store(0)
		run := must(e.Run(t.Context(), interp.Request{Start: c.start, Input: c.query}))
		if failed := run.Error != nil; failed != (c.code != "") || failed && run.Error.Code != c.code || s.calls.Load() != c.calls {
			t.Errorf("%s: got %v after %d calls", c.start, run.Err(), s.calls.Load())
		}
	}

	h := must(rag.Open(prog, "kb", rag.Options{Engine: func() (*interp.Engine, error) { return e, nil }}))
	defer h.Close()
	result := must(h.Search(t.Context(), "refund", 0))
	if spent := result.Spend.By["rag:kb"]; len(result.Hits) != 1 || result.Hits[0] != (rag.Hit{Source: "a", Text: "refund", Score: 2}) || spent == nil || *spent != dsl.Dollar/100 {
		t.Errorf("got %+v", result)
	}
	if must(h.Index(t.Context())); s.indexed.Load() != 1 {
		t.Errorf("Index was called %d times", s.indexed.Load())
	}
}

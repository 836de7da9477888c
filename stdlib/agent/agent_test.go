package agent_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/internal/llmtest"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/agent"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/http"
	"github.com/agrun/agrun/stdlib/llm"
	"github.com/agrun/agrun/stdlib/mcp"
	"github.com/agrun/agrun/stdlib/rag"
	"github.com/agrun/agrun/stores/bolt"
)

// open opens an engine on an app whose only settings are the given ones.
func open(t *testing.T, dir, source string, settings map[string]string) *interp.Engine {
	t.Helper()
	expect.OK(t, os.WriteFile(filepath.Join(dir, "app.star"), []byte(source), 0o600))
	program, err := interp.Load(os.DirFS(dir), "app.star", dsl.Options{
		Dir: dir, Modules: []dsl.Module{http.Module(), rag.Module(), llm.Module(), agent.Module(), auth.Module(), mcp.Module()},
		LookupEnv: func(name string) (string, bool) { return settings[name], settings[name] != "" },
	})
	expect.OK(t, err)
	state := t.TempDir()
	store, err := bolt.Open(state, bolt.Options{})
	expect.OK(t, err)
	engine, err := interp.Open(t.Context(), store, program, interp.Options{StateDir: state})
	expect.OK(t, err)
	t.Cleanup(func() {
		expect.OK(t, engine.Close(context.Background()))
		expect.OK(t, store.Close())
	})
	return engine
}

func scripted(t *testing.T, source string, respond func(*llmtest.Request) llmtest.Turn) (*interp.Engine, *llmtest.Server) {
	server, err := llmtest.Start(llmtest.Options{Respond: func(r *llmtest.Request) (llmtest.Turn, bool) { return respond(r), true }})
	expect.OK(t, err)
	t.Cleanup(server.Close)
	return open(t, t.TempDir(), source, map[string]string{llm.RedirectSetting: server.URL}), server
}

func finish(t *testing.T, engine *interp.Engine, r interp.Request) *interp.Run {
	t.Helper()
	run, err := engine.Run(t.Context(), r)
	expect.OK(t, err)
	expect.OK(t, run.Err())
	return run
}

func last(r *llmtest.Request) string { return r.Messages[len(r.Messages)-1].Text }

func TestThreadsTakeOneTurnAtATimeAndBelongToTheirOwner(t *testing.T) {
	engine, server := scripted(t, `agent("a", model = "anthropic/claude-sonnet-4-6")`,
		func(r *llmtest.Request) llmtest.Turn { return llmtest.Turn{Text: "re " + last(r)} })
	const turns = 12
	var all sync.WaitGroup
	for i := range 2 * turns {
		all.Go(func() {
			owner := []string{"ann", "bob"}[i%2]
			run, err := engine.Run(t.Context(), interp.Request{Input: fmt.Sprint(owner, i), Owner: owner, Thread: "t"})
			if err != nil || run.Err() != nil {
				t.Errorf("%v, %+v", err, run)
			}
		})
	}
	all.Wait()

	sizes := map[string][]int{}
	for _, r := range server.Requests() {
		owner := last(r)[:3]
		sizes[owner] = append(sizes[owner], len(r.Messages)/2)
		for i, m := range r.Messages {
			if i%2 == 0 && !strings.HasPrefix(m.Text, owner) || i%2 == 1 && m.Text != "re "+r.Messages[i-1].Text {
				t.Fatalf("%s was shown %+v", owner, r.Messages)
			}
		}
	}
	for _, owner := range []string{"ann", "bob"} {
		if want := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}; !slices.Equal(sizes[owner], want) {
			t.Errorf("the turns of %s saw %v earlier ones, want %v", owner, sizes[owner], want)
		}
	}
}

func TestRetriedTurnOverwritesNoOther(t *testing.T) {
	engine, server := scripted(t, `agent("a", model = "openai/gpt-5.4")`,
		func(*llmtest.Request) llmtest.Turn { return llmtest.Turn{Text: "ok"} })
	server.Script(llmtest.Turn{Status: 400})
	failed, err := engine.Run(t.Context(), interp.Request{Input: "one", Thread: "t"})
	expect.OK(t, err)
	finish(t, engine, interp.Request{Input: "two", Thread: "t"})
	expect.OK(t, engine.Retry(t.Context(), failed.ID, interp.RetryOptions{}))
	finish(t, engine, interp.Request{ID: failed.ID, Thread: "t"})
	finish(t, engine, interp.Request{Input: "three", Thread: "t"})

	var got []string
	for _, m := range server.Requests()[3].Messages {
		got = append(got, m.Text)
	}
	if want := []string{"two", "ok", "one", "ok", "three"}; !slices.Equal(got, want) {
		t.Errorf("the thread is %q, want %q", got, want)
	}
}

func TestCompactionLeavesAValidTranscriptOnEachAPI(t *testing.T) {
	for _, api := range []llmtest.API{llmtest.Chat, llmtest.Responses, llmtest.Anthropic} {
		for _, compact := range []string{"None", "lambda all: all[-2:]"} {
			engine, server := scripted(t, fmt.Sprintf(`
provider("p", api = %q)
agent("a", model = "p/m", tools = [tool(lambda _: "x" * 100, name = "look")], memory = memory(max_tokens = 150, keep_last = 1, compact = %s))
`, api, compact), func(r *llmtest.Request) llmtest.Turn {
				if len(r.Tools) > 0 && r.Step() == 0 {
					return llmtest.Turn{Reasoning: "Hm.", Calls: []llmtest.Call{{Name: "look"}, {Name: "look"}}}
				}
				return llmtest.Turn{Reasoning: "So.", Text: "ok"}
			})
			for range 6 {
				finish(t, engine, interp.Request{Input: "go", Thread: "t"})
			}
			if all := server.Requests(); len(all[len(all)-1].Messages) > 11 {
				t.Errorf("%s, compact = %s: nothing was compacted", api, compact)
			}
			if rows, err := engine.Scan(t.Context(), "", interp.HeldName("memory", `"a" "" "t"`), "", "", 0); err != nil || len(rows) != 3 {
				t.Errorf("%s, compact = %s: %d rows are stored (%v), want the notes and two turns", api, compact, len(rows), err)
			}
		}
	}
}

func TestThreadTooLongToSummariseAtOnce(t *testing.T) {
	const window = 10_000
	engine, _ := scripted(t, `agent("a", model = "openai/gpt-5.4")`, func(r *llmtest.Request) llmtest.Turn {
		var all string
		for _, m := range r.Messages {
			all += m.Text
		}
		facts := strings.Join(regexp.MustCompile(`fact\d`).FindAllString(all, -1), " ")
		switch {
		case len(all) > window:
			return llmtest.Turn{Status: 400, Text: "prompt is too long"}
		case r.System != "", last(r) == "recall":
			return llmtest.Turn{Text: facts}
		}
		return llmtest.Turn{Text: strings.Repeat("x", map[bool]int{false: 3000, true: 3 * window}[last(r) == "fact6"])}
	})
	for i := range 8 {
		finish(t, engine, interp.Request{Input: fmt.Sprint("fact", i), Thread: "t"})
	}
	want := `"fact0 fact1 fact2 fact3 fact4 fact5 fact6 fact7"`
	if got := finish(t, engine, interp.Request{Input: "recall", Thread: "t"}).Output; string(got) != want {
		t.Errorf("the model recalls %s, want %s", got, want)
	}
}

func TestProviderBoundsConcurrency(t *testing.T) {
	var inFlight, most atomic.Int32
	pair := make(chan bool)
	engine, _ := scripted(t, `
provider("openai", rate_limit = {"concurrency": 2})
workflow("w", flow = each(agent("a", model = "openai/gpt-5.4")))`, func(*llmtest.Request) llmtest.Turn {
		if n := inFlight.Add(1); n > most.Load() {
			most.Store(n)
		}
		defer inFlight.Add(-1)
		select { // two must be here at once
		case pair <- true:
		case <-pair:
		}
		return llmtest.Turn{Text: "ok"}
	})
	finish(t, engine, interp.Request{Input: strings.Split("abcdefghijklmnop", "")})
	if most.Load() > 2 {
		t.Errorf("%d requests were in flight at once", most.Load())
	}
}

func TestTextIsStreamedUnlessItIsGuarded(t *testing.T) {
	engine, _ := scripted(t, `
agent("open", model = "openai/gpt-5.4")
agent("guarded", model = "openai/gpt-5.4", guards = guard(output = lambda _: "hidden"))`,
		func(*llmtest.Request) llmtest.Turn { return llmtest.Turn{Text: "The card is 4111 1111."} })
	for start, want := range map[string][]string{"open": {"The card is ", "4111 1111."}, "guarded": nil} {
		var got []string
		finish(t, engine, interp.Request{Start: start, Input: "hi", Observe: func(e interp.Event) {
			if e.Type == interp.TextDelta {
				got = append(got, e.Text)
			}
		}})
		if !slices.Equal(got, want) {
			t.Errorf("%s streamed %q, want %q", start, got, want)
		}
	}
}

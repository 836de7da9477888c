package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/agent"
	"github.com/agrun/agrun/stdlib/llm"
	"github.com/agrun/agrun/stores/bolt"
)

const (
	loopTurns  = 20
	loopPrompt = "You count. Call next with each number that you get, until you are told to stop."
	loopAnswer = "That is all."
)

const agentApp = `
provider("mock", base_url = %q, prices = {"*": {"input": 3, "output": 15}})
Number = record("Number", n = int)

def next(number):
    """Adds one."""
    return Number(n = number.n + 1)

agent("counter", model = "mock/m", prompt = %q, tools = [tool(next, input = Number)], max_turns = %d)
agent("talker", model = "mock/m", memory = memory(max_tokens = %d))
`

func agentSuite(b *bench) {
	server := httptest.NewServer(http.HandlerFunc(instantModel))
	defer server.Close()

	fmt.Printf("\nA loop of %d model turns and %d tool calls, on a mock that answers at once over loopback HTTP.\n", loopTurns, loopTurns-1)
	fmt.Println("agrun streams, and syncs to disk before each request. Eino's ReAct agent stores nothing. Times are per batch.")
	header("At once", "agrun", "Eino, streaming", "Eino / agrun", "Eino, not streaming", "Eino / agrun")
	for _, size := range []struct{ atOnce, batches int }{{1, 100}, {64, 5}} {
		measure := func(loop func() string) time.Duration {
			batch := func() {
				var all sync.WaitGroup
				for range size.atOnce {
					all.Go(func() {
						if got := loop(); got != loopAnswer {
							check(fmt.Errorf("the loop ended with %q", got))
						}
					})
				}
				all.Wait()
			}
			batch() // connections are open on every side before the clock starts
			return timed(func() {
				for range size.batches {
					batch()
				}
			}) / time.Duration(size.batches)
		}
		t := b.medians(
			func() time.Duration {
				engine, stop := openAgents(b.dir(), server.URL, 1)
				defer stop()
				return measure(func() string { return askAgent(engine, interp.Request{Start: "counter", Input: "Count."}) })
			},
			func() time.Duration { return measure(einoLoop(server.URL, true)) },
			func() time.Duration { return measure(einoLoop(server.URL, false)) },
		)
		row(fmt.Sprint(size.atOnce), millis(t[0]), millis(t[1]), ratio(t[1], t[0]), millis(t[2]), ratio(t[2], t[0]))
	}

	fmt.Println("\nThe state directory after one thread, with all its runs, less the size of an empty one.")
	header("History", "200 turns", "2,000 turns", "Ratio")
	empty := threadStorage(b, server.URL, 1, 0)
	for _, m := range []struct {
		name   string
		tokens int
	}{{"summarised past 4,000 tokens", 4000}, {"never compacted", 1 << 30}} {
		if m.tokens > 4000 && !b.large { // each of its requests holds the whole thread
			continue
		}
		short, long := threadStorage(b, server.URL, m.tokens, 200)-empty, threadStorage(b, server.URL, m.tokens, 2000)-empty
		row(m.name, fmt.Sprint(short>>10, " KiB"), fmt.Sprint(long>>10, " KiB"), fmt.Sprintf("%.1f×", float64(long)/float64(short)))
	}
}

func openAgents(dir, url string, memoryTokens int) (*interp.Engine, func()) {
	source := fmt.Appendf(nil, agentApp, url, loopPrompt, loopTurns, memoryTokens)
	program := must(interp.Load(fstest.MapFS{"app.star": {Data: source}}, "app.star", dsl.Options{
		Modules: []dsl.Module{llm.Module(), agent.Module()}, LookupEnv: func(string) (string, bool) { return "", false },
	}))
	store := must(bolt.Open(dir, bolt.Options{}))
	engine := must(interp.Open(context.Background(), store, program, interp.Options{}))
	return engine, func() {
		check(engine.Close(context.Background()))
		check(store.Close())
	}
}

func askAgent(engine *interp.Engine, r interp.Request) (answer string) {
	run := must(engine.Run(context.Background(), r))
	check(run.Err())
	check(run.Decode(&answer))
	return answer
}

func threadStorage(b *bench, url string, memoryTokens, turns int) (size int64) {
	dir := b.dir()
	engine, stop := openAgents(dir, url, memoryTokens)
	for i := range turns {
		askAgent(engine, interp.Request{Start: "talker", Thread: "t", Input: fmt.Sprint(i, strings.Repeat(" and so on", 20))})
	}
	stop()
	check(filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			// A file is extended ahead of need, in steps that would swamp the ratio.
			size += int64(len(bytes.TrimRight(must(os.ReadFile(path)), "\x00")))
		}
		return err
	}))
	return size
}

// instantModel is a Chat Completions server that does as little as it can. While it is
// offered a tool it calls it, once it has seen the right result of the call before.
func instantModel(w http.ResponseWriter, r *http.Request) {
	body := must(io.ReadAll(r.Body))
	n := bytes.Count(body, []byte(`"tool_call_id"`))
	message, finish := fmt.Sprintf(`{"role":"assistant","content":%q}`, loopAnswer), "stop"
	switch {
	case n > 0 && !bytes.Contains(body, fmt.Appendf(nil, `{\"n\":%d}`, 2*n-1)):
		message = `{"role":"assistant","content":"The tool did not run."}`
	case n < loopTurns-1 && bytes.Contains(body, []byte(`"tools"`)):
		finish = "tool_calls"
		message = fmt.Sprintf(`{"role":"assistant","tool_calls":[{"index":0,"id":"call_%d","type":"function","function":{"name":"next","arguments":"{\"n\":%d}"}}]}`, n, 2*n)
	}
	const (
		head  = `{"id":"c","created":1,"model":"m","choices":`
		usage = `"usage":{"prompt_tokens":100,"completion_tokens":10,"total_tokens":110}`
	)
	if !bytes.Contains(body, []byte(`"stream":true`)) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, head+`[{"index":0,"message":%s,"finish_reason":%q}],%s}`, message, finish, usage)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprintf(w, "data: "+head+`[{"index":0,"delta":%s}]}`+"\n\ndata: "+head+`[{"index":0,"delta":{},"finish_reason":%q}]}`+
		"\n\ndata: "+head+"[],%s}\n\ndata: [DONE]\n\n", message, finish, usage)
}

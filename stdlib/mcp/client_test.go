package mcp_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	library "github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/internal/llmtest"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/agent"
	"github.com/agrun/agrun/stdlib/llm"
	"github.com/agrun/agrun/stores"
)

var longName = strings.Repeat("long.", 18)

// awkwardServer does over stdio what users have reported of real servers.
func awkwardServer(mode string) {
	pages := []string{
		`{"nextCursor":"1","tools":[{"name":"pid","annotations":{"readOnlyHint":true}},{"name":"die"},{"name":"hang"},{"name":"cancelled"},{"name":"ask"}]}`,
		`{"nextCursor":"2","tools":[7,{"description":"no name"},{"name":"bad","inputSchema":"text"},{"name":"twice","inputSchema":{"type":"object","type":"object"}}]}`,
		`{"tools":[{"name":"` + longName + `","inputSchema":{"anyOf":[{"type":"object","properties":{"a":{"type":"string"}}},{"type":"object"}]}},` +
			`{"name":"huge","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object"}}]}`,
	}
	asking, cancelled := map[string]string{}, 0
	reply := func(id, result string) { fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", id, result) }
	say := func(id string, v any) {
		reply(id, fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, fmt.Sprint(v)))
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		m := gjson.Parse(lines.Text())
		switch id := m.Get("id").Raw; m.Get("method").Str + m.Get("params.name").Str {
		case "initialize":
			reply(id, `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"awkward","version":"1"}}`)
		case "tools/list":
			reply(id, pages[m.Get("params.cursor").Int()])
		case "tools/callpid":
			say(id, os.Getpid())
		case "tools/calldie":
			fmt.Fprintln(os.Stderr, "fatal: cannot use", os.Getenv("TOKEN"))
			os.Exit(3)
		case "tools/callhuge":
			say(id, strings.Repeat("x", int(m.Get("params.arguments.size").Int())))
		case "tools/call" + longName:
			say(id, "from "+mode)
		case "notifications/cancelled":
			cancelled++
		case "tools/callcancelled":
			say(id, cancelled)
		case "tools/callask":
			asking[`"q`+id+`"`] = id
			fmt.Printf(`{"jsonrpc":"2.0","id":"q%s","method":"elicitation/create","params":{"message":%s,"requestedSchema":{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}}}`+"\n", id, m.Get("params.arguments.message").Raw)
		case "":
			say(asking[id], m.Get("result.content.n").Raw)
		}
	}
}

const awkward = `
def start(name):
    return mcp.server(name, command = [env("SELF")], env = {"AWKWARD_SERVER": name, "TOKEN": secret("TOKEN"), "GORACE": "atexit_sleep_ms=0"})
one = start("one")
one.tool("pid", output = int)
one.tool("die")
one.tool("huge")
one.tool("ask")
one.tool("cancelled", output = int)
workflow("hang", flow = step(one.tool("hang", alias = "hanger", idempotent = True), timeout = "50ms"))
`

func TestServerIsSharedAndRestarted(t *testing.T) {
	a := open(t, awkward)
	pids := make([]string, 8)
	var runs sync.WaitGroup
	for i := range pids {
		runs.Go(func() { pids[i] = string(a.run("pid", "null").Output) })
	}
	runs.Wait()
	if strings.Join(pids, "") != strings.Repeat(pids[0], len(pids)) || pids[0] == "" {
		t.Fatalf("the runs used the processes %v", pids)
	}

	// The call that it died in may have had its effect.
	died := a.run("die", "null")
	contains(t, text(died.Pauses), "outcome-unknown", "exit status 3", `fatal: cannot use \u003csecret TOKEN\u003e`)
	second := a.run("pid", "null")
	if second.Err() != nil || string(second.Output) == pids[0] {
		t.Fatalf("after its death: %s", text(second))
	}

	// A reload ends a server that is gone. The same look at the connections keeps one that is unchanged.
	expect.OK(t, a.engine.Reload(a.load(awkward+`start("two").tool("pid", alias = "other", output = int)`)))
	process, err := os.FindProcess(int(gjson.ParseBytes(a.run("other", "null").Output).Int()))
	expect.OK(t, err)
	expect.OK(t, process.Signal(syscall.Signal(0)))
	expect.OK(t, a.engine.Reload(a.load(awkward+"x = 1")))
	expect.Eventually(t, "the server has ended", func() bool { return process.Signal(syscall.Signal(0)) != nil })
	if third := a.run("pid", "null"); string(third.Output) != string(second.Output) {
		t.Fatalf("the process was %s before the reloads; now: %s", second.Output, text(third))
	}
}

func TestTenantsDoNotShareAServer(t *testing.T) {
	a := open(t, awkward+`mcp.server("all", command = [env("SELF")], env = {"AWKWARD_SERVER": "all"}, shared = True).tool("pid", alias = "common", output = int)`)
	pid := func(start, tenant string) (n int) {
		run, err := a.engine.Run(t.Context(), interp.Request{Start: start, Tenant: tenant})
		expect.OK(t, err)
		expect.OK(t, run.Decode(&n))
		return n
	}
	first := pid("pid", "acme")
	if again, other := pid("pid", "acme"), pid("pid", "zenith"); again != first || other == first {
		t.Errorf("acme had the processes %d and %d, and zenith %d", first, again, other)
	}
	if one, other := pid("common", "acme"), pid("common", "zenith"); one != other {
		t.Errorf("a shared server had the processes %d and %d", one, other)
	}
	for i := range 31 {
		pid("pid", fmt.Sprint(i))
	}
	process, err := os.FindProcess(first)
	expect.OK(t, err)
	expect.Eventually(t, "the longest unused has ended", func() bool { return process.Signal(syscall.Signal(0)) != nil })
}

func TestTimeoutCancelsTheCall(t *testing.T) {
	a := open(t, awkward)
	a.run("pid", "null")
	expect.Eventually(t, "the server is told", func() bool { // the time may run out before the call is sent
		contains(t, text(a.run("hang", "null").Error), "step.timeout")
		return string(a.run("cancelled", "null").Output) != "0"
	})
}

func TestReplyPastTheLimit(t *testing.T) {
	a := open(t, awkward)
	contains(t, text(a.run("huge", `{"size": 5000000}`).Error), "limit.size")
	contains(t, string(a.run("huge", `{"size": 3}`).Output), `"xxx"`)
}

func TestQuestionsReachTheirOwnRuns(t *testing.T) {
	a := open(t, awkward)
	first, second := a.run("ask", `{"message": "first?"}`), a.run("ask", `{"message": "second?"}`)
	contains(t, text(first.Pauses), "first?", `"to":"caller"`)
	contains(t, text(second.Pauses), "second?")
	contains(t, string(a.resume(second, `{"n": 2}`).Output), `"2"`)
	contains(t, string(a.resume(first, `{"n": 1}`).Output), `"1"`)
}

// Nothing in a question over stdio says which call asked it.
func TestQuestionsAtOnceReachTheirOwnRuns(t *testing.T) {
	a := open(t, awkward)
	var all sync.WaitGroup
	for i := range 12 {
		all.Go(func() {
			run, err := a.engine.Run(t.Context(), interp.Request{Start: "ask", Input: map[string]string{"message": fmt.Sprintf("number %d?", i)}})
			if err != nil || !strings.Contains(text(run.Pauses), fmt.Sprintf("number %d?", i)) {
				t.Errorf("call %d: %v, %s", i, err, text(run))
				return
			}
			if _, err = a.engine.Resume(t.Context(), run.ID, map[string]int{"n": i}); err == nil {
				run, err = a.engine.Wait(t.Context(), run.ID)
			}
			if err != nil || string(run.Output) != fmt.Sprintf(`"%d"`, i) {
				t.Errorf("answer %d: %v, %s", i, err, text(run))
			}
		})
	}
	all.Wait()
}

func TestAgentOnAwkwardTools(t *testing.T) {
	model, err := llmtest.Start(llmtest.Options{})
	expect.OK(t, err)
	defer model.Close()
	a := open(t, awkward+`
provider("p", api = "openai", base_url = "`+model.URL+`")
agent("helper", model = "p/m", prompt = "Help.", tools = [one, start("two").tools(only = ["`+longName+`"])])`, llm.Module(), agent.Module())
	model.Script(llmtest.Turn{Text: "hello"})
	expect.OK(t, a.run("helper", `"hi"`).Err())
	names := gjson.Get(text(model.Requests()[0]), "body.tools.#.function.name").Array()
	if len(names) != 8 { // all three pages, less the four that cannot be used, and the second server's
		t.Fatalf("the model was offered %v", names)
	}
	model.Script(llmtest.Turn{Calls: []llmtest.Call{{Name: names[5].Str, Args: "{}"}, {Name: names[7].Str, Args: "{}"}, {Name: "huge", Args: `{"size": 2000000}`}}})
	model.Script(llmtest.Turn{Text: "done"})
	expect.OK(t, a.run("helper", `"hi"`).Err())
	last := gjson.Get(text(model.Requests()[2]), "body").Raw
	if contains(t, last, "from one", "from two"); len(last) > 500_000 {
		t.Fatalf("a huge result made a request of %d bytes", len(last))
	}
}

// A server of the protocol version that has no handshake ends the call with its
// question, so the answer may come at any time.
func TestServerWithoutHandshake(t *testing.T) {
	peer := server.NewMCPServer("peer", "1")
	peer.AddTool(library.NewTool("book"), func(_ context.Context, req library.CallToolRequest) (*library.CallToolResult, error) {
		if answer := server.ElicitationResponse(req.Params.InputResponses, "seat"); answer != nil {
			return library.NewToolResultText(req.Params.RequestState + " " + fmt.Sprint(answer.Content)), nil
		}
		schema := map[string]any{"type": "object", "properties": map[string]any{"seat": map[string]any{"type": "string"}}}
		return server.NewInputRequestBuilder("flight-7").Elicit("seat", library.ElicitationParams{Message: "Which seat?", RequestedSchema: schema}).ToolResult(), nil
	})
	inner := server.NewStreamableHTTPServer(peer)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !library.IsModernProtocol(r.Header.Get(library.HeaderProtocolVersion)) {
			http.Error(w, "no handshake here", http.StatusBadRequest)
			return
		}
		inner.ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)
	a := open(t, `mcp.server("peer", url = "`+listener.URL+`").tool("book")`)
	run := a.run("book", "{}")
	contains(t, text(run), "Which seat?")
	contains(t, text(a.resume(run, `{"seat": "4A"}`)), "flight-7 map[seat:4A]")
}

func TestHTTPFailures(t *testing.T) {
	var status, calls atomic.Int32
	var inner atomic.Pointer[server.StreamableHTTPServer]
	restart := func() {
		peer := server.NewMCPServer("peer", "1")
		peer.AddTool(library.NewTool("pay"), func(context.Context, library.CallToolRequest) (*library.CallToolResult, error) {
			return library.NewToolResultText(fmt.Sprint(calls.Add(1))), nil
		})
		inner.Store(server.NewStreamableHTTPServer(peer, server.WithStateful(true)))
	}
	restart()
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s := status.Load(); s != 0 {
			http.Error(w, "said the proxy", int(s))
			return
		}
		inner.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)
	a := open(t, `mcp.server("peer", url = "`+listener.URL+`").tool("pay")`)
	contains(t, string(a.run("pay", "{}").Output), `"1"`)
	restart() // which forgets the session
	contains(t, string(a.run("pay", "{}").Output), `"2"`)
	contains(t, string(a.run("pay", "{}").Output), `"3"`) // and now the new session knows the tool
	status.Store(http.StatusTooManyRequests)
	contains(t, text(a.run("pay", "{}").Error), "mcp.unavailable", "429 Too Many Requests: said the proxy")
	status.Store(http.StatusBadGateway)
	if run := a.run("pay", "{}"); run.Status != stores.Paused || run.Pauses[0].Name != "outcome-unknown" {
		t.Fatalf("a write that may have arrived: %s", text(run))
	}
}

func TestOlderTransportIsFound(t *testing.T) {
	peer := server.NewMCPServer("peer", "1")
	peer.AddTool(library.NewTool("hello"), func(context.Context, library.CallToolRequest) (*library.CallToolResult, error) {
		return library.NewToolResultText("over SSE"), nil
	})
	listener := httptest.NewServer(server.NewSSEServer(peer, server.WithSSEEndpoint("/events")))
	t.Cleanup(listener.Close)
	a := open(t, `mcp.server("peer", url = "`+listener.URL+`/events").tool("hello")`)
	contains(t, text(a.run("hello", "{}")), "over SSE")
	listener.CloseClientConnections()
	expect.Eventually(t, "it connects again", func() bool { return a.run("hello", "{}").Err() == nil })
}

func goTool(name string, fn func(context.Context) error) dsl.Module {
	return interp.Tool(name, func(ctx context.Context, _ struct{}) (string, error) { return "done", fn(ctx) }, interp.ToolOptions{ReadOnly: true})
}

package mcp_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	library "github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stdlib/mcp"
	"github.com/agrun/agrun/stores"
)

const tenants = `
def caller(request):
    return auth.allow(request.headers.get("x-tenant", ""))
Seats = record("Seats", rows = list_of(int), window = optional(bool))
def ask(_):
    return pause("seat", "Which seats?", decision = Seats, to = "caller").rows
mcp.expose([tool(lambda n: "x" * n, name = "fill", input = int), tool(ask)], caller = caller)
`

func (a *app) send(method, address, body string, headers ...string) *http.Response {
	a.Helper()
	req, err := http.NewRequestWithContext(a.Context(), method, address, strings.NewReader(body))
	expect.OK(a.T, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	expect.OK(a.T, err)
	a.Cleanup(func() { _ = resp.Body.Close() })
	return resp
}

func (a *app) status(want int, method, address, body string, headers ...string) *http.Response {
	a.Helper()
	resp := a.send(method, address, body, headers...) //nolint:bodyclose // at the end of the test
	if resp.StatusCode != want {
		a.Fatalf("%s %s: got %s, want %d", method, address, resp.Status, want)
	}
	return resp
}

// stream opens one, and gives a function that reads its next message.
func (a *app) stream(method, address, body string, headers ...string) func() string {
	lines := bufio.NewScanner(a.status(http.StatusOK, method, address, body, headers...).Body) //nolint:bodyclose // at the end of the test
	return func() string {
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				return data
			}
		}
		return "the end"
	}
}

func call(tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, rand.Int32(), tool, arguments)
}

const hello = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`

//nolint:bodyclose // at the end of the test
func TestStreamsBelongToTheirCallers(t *testing.T) {
	a := open(t, tenants)
	h, address := a.serve()
	next := a.stream("GET", address+"/mcp/sse?sessionId=mine", "", "X-Tenant", "acme")
	contains(t, next(), "/mcp/messages?sessionId=mine")
	a.status(http.StatusForbidden, "GET", address+"/mcp/sse?sessionId=mine", "", "X-Tenant", "zenith")
	a.status(http.StatusNotFound, "POST", address+"/mcp/messages?sessionId=mine", call("fill", `{"input":1}`), "X-Tenant", "zenith")
	a.status(http.StatusAccepted, "POST", address+"/mcp/messages?sessionId=mine", call("fill", `{"input":2}`), "X-Tenant", "acme")
	contains(t, next(), `"text":"xx"`)

	if h.ActiveConnections() != 1 || !h.SendToClient("mine", map[string]int{"n": 1}) || h.SendToClient("other", 1) {
		t.Fatal("the handler does not know its one stream")
	}
	contains(t, next(), `{"n":1}`)
	if !h.CloseConnection("mine") || h.CloseConnection("mine") || h.ActiveConnections() != 0 {
		t.Fatal("the stream was not closed once")
	}
	contains(t, next(), "the end")

	session := a.status(http.StatusOK, "POST", address+"/mcp", hello, "X-Tenant", "acme").Header.Get("Mcp-Session-Id")
	for _, method := range []string{"POST", "GET", "DELETE"} {
		a.status(http.StatusNotFound, method, address+"/mcp", call("fill", `{"input":1}`), "X-Tenant", "zenith", "Mcp-Session-Id", session)
	}
	_, restarted := a.serve()
	a.status(http.StatusOK, "POST", restarted+"/mcp", call("fill", `{"input":1}`), "X-Tenant", "acme", "Mcp-Session-Id", session)
	a.status(http.StatusOK, "DELETE", address+"/mcp", "", "X-Tenant", "acme", "Mcp-Session-Id", session)
	a.status(http.StatusNotFound, "POST", address+"/mcp", call("fill", `{"input":1}`), "X-Tenant", "acme", "Mcp-Session-Id", session)
}

//nolint:bodyclose // at the end of the test
func TestStalledReaderHoldsUpNobody(t *testing.T) {
	a := open(t, tenants)
	_, address := a.serve()
	a.stream("GET", address+"/mcp/sse?sessionId=stalled", "")
	expect.Eventually(t, "its requests are refused", func() bool {
		resp := a.send("POST", address+"/mcp/messages?sessionId=stalled", call("fill", `{"input":50000}`))
		return resp.StatusCode == http.StatusTooManyRequests
	})
	next := a.stream("GET", address+"/mcp/sse?sessionId=well", "")
	next()
	a.status(http.StatusAccepted, "POST", address+"/mcp/messages?sessionId=well", call("fill", `{"input":3}`))
	contains(t, next(), `"text":"xxx"`)
}

//nolint:bodyclose // at the end of the test
func TestClientsHearOfChangedTools(t *testing.T) {
	a := open(t, tenants)
	h, address := a.serve()
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	go mcp.ServeStdio(t.Context(), a.engine, in, out, mcp.StdioOptions{}) //nolint:errcheck // it ends with the test
	lines := bufio.NewScanner(fromServer)
	_, err := io.WriteString(toServer, hello+"\r\n")
	expect.OK(t, err)
	stdio := func() string { lines.Scan(); return lines.Text() }
	legacy := a.stream("GET", address+"/mcp/sse", "")
	modern := a.stream("POST", address+"/mcp", `{"jsonrpc":"2.0","id":9,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},`+
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`,
		"Accept", "text/event-stream", "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "subscriptions/listen")
	contains(t, stdio()+legacy()+modern(), "serverInfo", "sessionId", "acknowledged")
	session := a.stream("GET", address+"/mcp", "", "Mcp-Session-Id", a.send("POST", address+"/mcp", hello).Header.Get("Mcp-Session-Id"))

	expect.OK(t, h.Reload(a.load(tenants+`mcp.expose(tool(lambda x: x, name = "added"))`)))
	for _, next := range []func() string{stdio, legacy, modern, session} {
		contains(t, next(), "notifications/tools/list_changed")
	}
	a.status(http.StatusOK, "POST", address+"/mcp", call("added", "{}"))
}

type answerer struct{ asked *string }

func (f answerer) Elicit(_ context.Context, req library.ElicitationRequest) (*library.ElicitationResult, error) {
	*f.asked = text(req.Params)
	return &library.ElicitationResult{ElicitationResponse: library.ElicitationResponse{Action: "accept", Content: map[string]any{"rows": "[4, 5]"}}}, nil
}

// A client of the newest version answers by calling again. That must not begin a second run.
func TestQuestionsInBothEras(t *testing.T) {
	a := open(t, tenants)
	_, address := a.serve()
	for i, version := range []string{library.LATEST_PROTOCOL_VERSION, library.LATEST_LEGACY_PROTOCOL_VERSION} {
		var asked string
		web, err := client.NewStreamableHttpClient(address + "/mcp")
		expect.OK(t, err)
		c := client.NewClient(web.GetTransport(), client.WithProtocolVersion(version), client.WithElicitationHandler(answerer{&asked}))
		expect.OK(t, c.Start(t.Context()))
		welcome, err := c.Initialize(t.Context(), library.InitializeRequest{})
		expect.OK(t, err)
		tools, err := c.ListTools(t.Context(), library.ListToolsRequest{})
		expect.OK(t, err)
		result, err := c.CallTool(t.Context(), library.CallToolRequest{Params: library.CallToolParams{Name: "ask"}})
		expect.OK(t, err)
		contains(t, welcome.ProtocolVersion+text(tools)+text(result), version, `"fill"`, `"text":"[4,5]"`)
		contains(t, asked, "Which seats?", `"window":{"type":"boolean"}`, `"required":["rows"]`)
		if runs, _ := a.engine.List(t.Context(), stores.RunFilter{}); len(runs) != i+1 {
			t.Fatalf("%d calls made %d runs", i+1, len(runs))
		}
	}
}

func TestLostConnectionDoesNotCancel(t *testing.T) {
	began, finish := make(chan struct{}), make(chan struct{})
	a := open(t, `mcp.expose([tool(lambda _: slow(), name = "outer"), tool(lambda _: panics(), name = "bad")])`,
		goTool("slow", func(ctx context.Context) error { close(began); <-finish; return ctx.Err() }),
		goTool("panics", func(context.Context) error { panic("in Go") }))
	h, _ := a.serve()
	ctx, hangUp := context.WithCancel(t.Context())
	go func() { <-began; hangUp() }()
	h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, "POST", "http://localhost/mcp", strings.NewReader(call("outer", "{}"))))
	close(finish)
	expect.Eventually(t, "the run has finished", func() bool {
		runs, _ := a.engine.List(t.Context(), stores.RunFilter{})
		return len(runs) == 1 && runs[0].Status == stores.Finished
	})

	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest("POST", "http://localhost/mcp", strings.NewReader(call("bad", "{}"))))
	contains(t, w.Body.String(), `"isError":true`, "panicked")
}

// Whatever is sent, the answer is JSON-RPC and never our own fault.
func TestDamagedRequests(t *testing.T) {
	a := open(t, tenants)
	h, _ := a.serve()
	random := rand.New(rand.NewPCG(7, 7))
	pieces := []string{"null", "[]", "{}", "1", `""`, `"`, "\xff", `"id":1,`, `"_meta":3,`, `"requestState":"x",`, "1e999", ""}
	for range 2000 {
		body := []string{hello, call("get_run", `{"run_id":"a"}`), call("answer_pause", `{"pause_id":"a","decision":1}`), call("fill", `{"input":2}`)}[random.IntN(4)]
		at := random.IntN(len(body))
		body = body[:at] + pieces[random.IntN(len(pieces))] + body[min(len(body), at+random.IntN(8)):]
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest("POST", "http://localhost/mcp", strings.NewReader(body)))
		reply := w.Body.String()
		if w.Code != http.StatusAccepted && (!gjson.Valid(reply) || gjson.Get(reply, "jsonrpc").Str != "2.0" || gjson.Get(reply, "error.code").Int() == -32603) {
			t.Fatalf("%s\ngave %d %s", body, w.Code, reply)
		}
	}
}

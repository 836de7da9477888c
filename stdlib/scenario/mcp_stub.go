package scenario

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

// mcpPeer is a scenario's MCP server, at $MCP_URL from the first stub on.
type mcpPeer struct {
	server   *server.MCPServer
	mu       sync.Mutex
	replies  map[string][]*mcpReply
	calls    map[string][]mcpCall
	problems []string
}

type mcpReply struct {
	text   string
	failed bool
	times  int // left; negative for any number
}

type mcpCall struct {
	Arguments json.RawMessage   `json:"arguments"`
	Meta      *mcp.Meta         `json:"meta"`
	Headers   map[string]string `json:"headers"`
}

func setUpMCP(env *testscript.Env) {
	env.Values[(*mcpPeer)(nil)] = &mcpPeer{replies: map[string][]*mcpReply{}, calls: map[string][]mcpCall{}}
}

// mcpStub answers a tool. A result that is a JSON object is structured. Replies with
// -times are used first, in order; of the others, the last one.
func mcpStub(ts *testscript.TestScript, args []string) {
	r, hints := new(mcpReply), mcp.ToolAnnotation{ReadOnlyHint: new(false), IdempotentHint: new(false)}
	args = parse(ts, args, func(f *flag.FlagSet) {
		f.BoolVar(&r.failed, "error", false, "")
		f.IntVar(&r.times, "times", -1, "")
		f.BoolVar(hints.ReadOnlyHint, "read-only", false, "")
		f.BoolVar(hints.IdempotentHint, "idempotent", false, "")
	})
	if len(args) < 1 || len(args) > 2 {
		ts.Fatalf(mcpUsage)
	}
	r.text = textArg(ts, append(args, "")[1])
	p := ts.Value((*mcpPeer)(nil)).(*mcpPeer)
	if p.server == nil {
		p.start(ts)
	}
	p.server.AddTool(mcp.Tool{Name: args[0], RawInputSchema: json.RawMessage(`{"type":"object","additionalProperties":true}`), Annotations: hints}, p.answer)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replies[args[0]] = append(p.replies[args[0]], r)
}

func (p *mcpPeer) start(ts *testscript.TestScript) {
	p.server = server.NewMCPServer("stub", "0")
	l, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	listener := &http.Server{Handler: server.NewStreamableHTTPServer(p.server, server.WithStateLess(true)), ReadHeaderTimeout: patience}
	go listener.Serve(l) //nolint:errcheck // it ends when it is closed
	ts.Setenv("MCP_URL", "http://"+l.Addr().String()+"/mcp")
	ts.Defer(func() {
		_ = listener.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		for tool, replies := range p.replies {
			if slices.ContainsFunc(replies, func(r *mcpReply) bool { return r.times > 0 }) {
				p.problems = append(p.problems, "the stub of the MCP tool "+tool+" has unused replies")
			}
		}
		failAtEnd(ts, p.problems)
	})
}

func (p *mcpPeer) answer(_ context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	tool, c := req.Params.Name, mcpCall{req.Params.RawArguments, req.Params.Meta, map[string]string{}}
	for name := range req.Header {
		c.Headers[name] = req.Header.Get(name)
	}
	p.calls[tool] = append(p.calls[tool], c)
	var reply *mcpReply
	for _, r := range p.replies[tool] {
		if r.times > 0 {
			r.times, reply = r.times-1, r
			break
		} else if r.times < 0 {
			reply = r
		}
	}
	if reply == nil {
		p.problems = append(p.problems, "the MCP tool "+tool+" was called more often than it is stubbed")
		return mcp.NewToolResultError("no reply is left"), nil
	}
	result := mcp.NewToolResultText(reply.text)
	if result.IsError = reply.failed; gjson.Valid(reply.text) && gjson.Parse(reply.text).IsObject() {
		result.RawStructuredContent = json.RawMessage(reply.text)
	}
	return result, nil
}

// mcpCalls prints the calls of a stubbed tool as a JSON array, and checks how many there were.
func mcpCalls(ts *testscript.TestScript, args []string) {
	if len(args) < 1 || len(args) > 2 {
		ts.Fatalf(mcpUsage)
	}
	p := ts.Value((*mcpPeer)(nil)).(*mcpPeer)
	p.mu.Lock()
	defer p.mu.Unlock()
	got := append([]mcpCall{}, p.calls[args[0]]...)
	text, err := json.Marshal(got)
	ts.Check(err)
	_, _ = fmt.Fprintf(ts.Stdout(), "%s\n", text)
	if len(args) == 2 && strconv.Itoa(len(got)) != args[1] {
		ts.Fatalf("%s was called %d times, want %s", args[0], len(got), args[1])
	}
}

package scenario

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

const mcpUsage = `usage: mcp list|call [-at URL] [-header 'NAME: VALUE'] [TOOL [JSON|@FILE]]
       mcp stub [-error] [-read-only] [-idempotent] [-times N] TOOL [RESULT|@FILE]
       mcp calls TOOL [COUNT]`

// mcpCommand uses the tools of a served app, or stands in for another MCP server.
func mcpCommand(ts *testscript.TestScript, neg bool, args []string) {
	switch verb := append(args, "")[0]; {
	case verb == "list" && !neg || verb == "call":
		mcpRequest(ts, neg, verb, args[1:])
	case verb == "stub" && !neg:
		mcpStub(ts, args[1:])
	case verb == "calls" && !neg:
		mcpCalls(ts, args[1:])
	default:
		ts.Fatalf(mcpUsage)
	}
}

// mcpRequest prints the result of tools/list or tools/call. Negated, it wants an error result.
func mcpRequest(ts *testscript.TestScript, neg bool, verb string, args []string) {
	header, at := http.Header{"Content-Type": {"application/json"}}, ts.Getenv("URL")
	args = parse(ts, args, func(f *flag.FlagSet) {
		headerFlag(f, header)
		f.StringVar(&at, "at", at, "")
	})
	params := "{}"
	if verb == "call" && (len(args) == 1 || len(args) == 2) {
		name, _ := json.Marshal(args[0])
		params = fmt.Sprintf(`{"name":%s,"arguments":%s}`, name, textArg(ts, append(args, "{}")[1]))
	} else if verb == "call" || len(args) > 0 {
		ts.Fatalf(mcpUsage)
	}
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/%s","params":%s}`, verb, params)
	req, err := http.NewRequest(http.MethodPost, at+"/mcp", strings.NewReader(body))
	ts.Check(err)
	req.Header, req.Close = header, true
	resp, err := (&http.Client{Timeout: patience}).Do(req)
	ts.Check(err)
	defer resp.Body.Close() //nolint:errcheck // only read
	reply, err := io.ReadAll(resp.Body)
	ts.Check(err)
	result := gjson.GetBytes(reply, "result")
	if !result.Exists() {
		ts.Fatalf("%s: %s", resp.Status, reply)
	}
	_, _ = fmt.Fprintln(ts.Stdout(), result.Raw)
	if failed := result.Get("isError").Bool(); failed != neg {
		ts.Fatalf("isError is %t, want %t", failed, neg)
	}
}

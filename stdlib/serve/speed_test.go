package serve_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/a2a"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/mcp"
	"github.com/agrun/agrun/stdlib/serve"
	"github.com/agrun/agrun/stores/bolt"
)

const echoApp = `
Echo = record("Echo", text = str)
echo = tool(lambda value: value, name = "echo", input = Echo, output = Echo)
mcp.expose(echo)
a2a.expose([echo], caller = auth.anyone())
`

// BenchmarkEcho is for profiles of a stored call through each protocol, without the network.
func BenchmarkEcho(b *testing.B) {
	for _, p := range []struct{ name, path, body string }{
		{"mcp", "/mcp", `{"jsonrpc":"2.0","id":%[1]d,"method":"tools/call","params":{"name":"echo","arguments":{"text":%[2]s}}}`},
		{"simple", "/a2a/execute", `{"threadId":"t%[1]d","input":{"text":%[2]s}}`},
		{"standard", "/a2a", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"m%[1]d","role":"ROLE_USER","parts":[{"data":{"text":%[2]s}}]}}}`},
	} {
		for _, input := range []struct{ name, text string }{
			{"short", "twenty letters of it"},
			{"plain", strings.Repeat("x", 20_000)},
			{"prose", strings.Repeat("The customer wrote that the parcel never came, and asked for a \"full refund\" by Friday, at the café.\n", 200)},
		} {
			b.Run(p.name+"/"+input.name, func(b *testing.B) {
				text, _ := json.Marshal(input.text)
				echo(b, p.path, p.body, text)
			})
		}
	}
}

func echo(b *testing.B, path, format string, text []byte) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	prog, err := interp.Load(fstest.MapFS{"app.star": {Data: []byte(echoApp)}}, "app.star", dsl.Options{Modules: []dsl.Module{auth.Module(), mcp.Module(), a2a.Module()}})
	must(err)
	store, err := bolt.Open(b.TempDir(), bolt.Options{})
	must(err)
	e, err := interp.Open(b.Context(), store, prog, interp.Options{Log: slog.New(slog.DiscardHandler)})
	must(err)
	defer func() { _, _ = e.Close(context.Background()), store.Close() }()
	server, calls := serve.New(e, serve.Options{Rate: -1}), make(chan int, b.N)
	for i := range b.N {
		calls <- i
	}
	b.ReportAllocs()
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		var body []byte
		var reply bytes.Buffer
		for pb.Next() {
			body = fmt.Appendf(body[:0], format, <-calls, text)
			r, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, "http://localhost"+path, bytes.NewReader(body))
			r.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}}
			reply.Reset()
			server.ServeHTTP(&httptest.ResponseRecorder{Body: &reply}, r)
			if reply.Len() < len(text) || !bytes.Contains(reply.Bytes(), text[:20]) {
				b.Errorf("got %.300s", &reply)
				return
			}
		}
	})
}

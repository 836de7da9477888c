package agent_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/internal/peers"
	"github.com/agrun/agrun/interp"
)

// The mock answers by what it is sent, so each reply also checks the request before it.
const aimockScript = `
const { LLMock } = require("@copilotkit/aimock");
const mock = new LLMock({ host: "127.0.0.1", port: 0 });
const call = (name, args) => ({ toolCalls: [{ name, arguments: JSON.stringify(args) }], reasoning: "Think first." });
const results = (request) => request.messages.filter((m) => m.role === "tool").map((m) => m.content).join();
const source = (request) => results(request).match(/\[([^\]]+)\]/)?.[1];

mock.on({ toolName: "lookup_order", predicate: (r) => results(r).includes("2500") },
  call("final_answer", { answer: { _type: "Refund", order_id: "A1", cents: 2500, clause: "R2" } }));
mock.on({ toolName: "lookup_order", userMessage: "r2-damaged" }, call("lookup_order", { order_id: "A1" }));
mock.on({ toolName: "handbook", predicate: (r) => !!source(r) }, (r) => call("final_answer", { text: "See there.", sources: [source(r)] }));
mock.on({ toolName: "handbook" }, call("handbook", { query: "vacation days" }));
mock.start().then(() => console.log(mock.url));
process.stdin.on("end", () => process.exit()).resume();
`

// startAimock starts an independent mock of the three APIs, and gives its address.
func startAimock(t *testing.T) string {
	node := exec.CommandContext(t.Context(), "node", "--input-type=commonjs", "-e", aimockScript)
	node.Dir, node.Stderr = peers.Dir(t), os.Stderr
	_, err := node.StdinPipe() // it ends with this process
	expect.OK(t, err)
	stdout, err := node.StdoutPipe()
	expect.OK(t, err)
	expect.OK(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() })
	address, err := bufio.NewReader(stdout).ReadString('\n')
	expect.OK(t, err)
	return strings.TrimSpace(address) + "/v1"
}

func TestExamplesAgainstAimock(t *testing.T) {
	address := startAimock(t)
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"id": "pay_1", "paid_cents": 2500}`)
	}))
	defer shop.Close()

	for _, c := range []struct{ api, model string }{
		{"openai", "openai/gpt-5.4"}, {"openai-responses", "openai/gpt-5.4"}, {"anthropic", "anthropic/claude-sonnet-4-6"},
	} {
		for example, want := range map[string]struct{ input, output string }{
			"refund-desk": {`{"order_id": "A1", "message": "The mug arrived cracked."}`, `"payment_id":"pay_1"`},
			"handbook":    {`"how long may I be away"`, `See there.\n\nSources:\n- `},
		} {
			t.Run(c.api+"/"+example, func(t *testing.T) {
				dir := t.TempDir()
				expect.OK(t, os.CopyFS(dir, os.DirFS("../../examples/"+example)))
				vendor, _, _ := strings.Cut(c.model, "/")
				app, err := os.ReadFile(filepath.Join(dir, "app.star"))
				expect.OK(t, err)
				app = append(app, "\nprovider('"+vendor+"', api = '"+c.api+"', base_url = '"+address+"')\n"...)
				engine := open(t, dir, string(app), map[string]string{
					"MODEL": c.model, "SHOP_URL": shop.URL, "SHOP_TOKEN": "shop-token", strings.ToUpper(vendor) + "_API_KEY": "mock-key",
				})
				run := finish(t, engine, interp.Request{Input: json.RawMessage(want.input)})
				if spent := run.Spend.By["model:"+c.model]; !strings.Contains(string(run.Output), want.output) || spent == nil || *spent == 0 {
					t.Errorf("got %s, having spent %v", run.Output, run.Spend.By)
				}
			})
		}
	}
}

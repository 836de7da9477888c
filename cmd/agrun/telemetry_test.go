package main

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/internal/llmtest"
)

type collector struct {
	*httptest.Server
	mu     sync.Mutex
	spans  map[string]*tracepb.Span // by id
	bodies string
}

func newCollector(t *testing.T) *collector {
	c := &collector{spans: map[string]*tracepb.Span{}}
	c.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var data tracepb.TracesData
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("X-Team") != "a b" {
			t.Errorf("the collector got %s with %v: %v", r.URL, r.Header, err)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.bodies += string(body)
		for _, s := range data.ResourceSpans[0].ScopeSpans[0].Spans {
			c.spans[hex.EncodeToString(s.SpanId)] = s
		}
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *collector) env() []string {
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.URL, "OTEL_EXPORTER_OTLP_HEADERS=X-Team=a%20b"}
}

// lines gives each span as its ancestors' names and its attributes, and counts the traces.
func (c *collector) lines() (lines []string, traces int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids := map[string]bool{}
	for _, s := range c.spans {
		ids[string(s.TraceId)] = true
		line := s.Name + " |"
		for p := c.spans[hex.EncodeToString(s.ParentSpanId)]; p != nil; p = c.spans[hex.EncodeToString(p.ParentSpanId)] {
			line = p.Name + " > " + line
		}
		for _, a := range s.Attributes {
			value := a.Value.GetStringValue()
			if value == "" {
				value = fmt.Sprint(a.Value.GetIntValue())
			}
			line += " " + a.Key + "=" + value
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines, len(ids)
}

// has checks that all is one trace, and that each of the wanted lists is found in one span.
func (c *collector) has(t *testing.T, wanted ...[]string) {
	t.Helper()
	lines, traces := c.lines()
	for _, parts := range wanted {
		found := slices.ContainsFunc(lines, func(line string) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
		})
		if !found || traces != 1 {
			t.Fatalf("want one trace with a span that has %q; got %d:\n%s", parts, traces, strings.Join(lines, "\n"))
		}
	}
}

func TestOneTraceAcrossProcessesAndPauses(t *testing.T) {
	s := newSite(t, `url = env("URL")
assistant = agent("assistant", model = "openai/gpt-4o-mini", prompt = "A private prompt.")
def notify(_):
    http.post(url + "/notify?who=private")
def approve(_):
    pause("manager")
    attempt(broken, None)
broken = tool(lambda _: fail("a private reason", code = "shop.closed"), name = "broken", description = "Fails.")
workflow("main", [assistant, step(workflow("child", notify), placement = "any"), approve])`)
	models, err := llmtest.Start(llmtest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer models.Close()
	models.Script(llmtest.Turn{Text: "A private reply.", Usage: &llmtest.Usage{Input: 12, Output: 3}})
	c := newCollector(t)
	s.env = slices.Concat(s.env, c.env(), []string{"AGRUN_MODEL_URL=" + models.URL})
	if p := s.start("", "app.star", "a private question", "--id", "r"); p.status() != exitPaused {
		t.Fatal(&p.stderr)
	}
	if p := s.start("", "runs", "resume", "r", "--decision", `{"approved": true}`); p.status() != 0 {
		t.Fatal(&p.stderr)
	}
	c.has(t,
		[]string{"invoke_workflow main > invoke_agent assistant > chat gpt-4o-mini |", "gen_ai.provider.name=openai", "gen_ai.usage.input_tokens=12", "gen_ai.usage.output_tokens=3"},
		[]string{"invoke_workflow main > ", "notify > POST |", "url.full=" + s.world.URL + "/notify "},
		[]string{"invoke_workflow main > approve |", "agrun.parked"},
		[]string{"approve > execute_tool broken |", "error.type=shop.closed"},
	)
	if strings.Contains(c.bodies, "private") {
		t.Errorf("the traces hold the run's text:\n%q", c.bodies)
	}
}

func TestOneTraceAcrossServices(t *testing.T) {
	c := newCollector(t)
	peer := newSite(t, `app("peer")
a2a.expose([workflow("quote", lambda text: text + "!", input = str, output = str)], caller = auth.anyone())`)
	peer.env = append(peer.env, c.env()...)
	server := peer.start("", "serve", "--listen", "127.0.0.1:0")
	expect.Eventually(t, "the peer listens", func() bool { return strings.Contains(server.stderr.String(), "listening on ") })
	_, address, _ := strings.Cut(server.stderr.String(), "listening on ")
	s := newSite(t, `app("caller")
workflow("main", a2a.remote("far", url = env("PEER") + "/a2a", start = "quote", input = str, output = str))`)
	s.env = append(s.env, c.env()...)
	if p := s.start("PEER="+strings.Fields(address)[0], "app.star", "hi"); p.status() != 0 {
		t.Fatal(&p.stderr)
	}
	_ = server.Process.Signal(syscall.SIGTERM)
	server.status()
	c.has(t, []string{"invoke_workflow main > ", " > invoke_workflow quote |"})
}

func TestALostCollectorFailsNoRun(t *testing.T) {
	s := newSite(t, `workflow("main", lambda _: "done")`)
	refusing := httptest.NewServer(http.NotFoundHandler())
	defer refusing.Close()
	p := s.start("OTEL_EXPORTER_OTLP_ENDPOINT="+refusing.URL, "app.star")
	if p.status() != 0 || p.stdout.String() != "done\n" || !strings.Contains(p.stderr.String(), "cannot send traces") {
		t.Errorf("got %s%s", &p.stdout, &p.stderr)
	}
}

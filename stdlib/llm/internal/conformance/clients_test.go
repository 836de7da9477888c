// Package conformance_test holds the tests that every API client must pass alike,
// against the strict server.
package conformance_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/agrun/agrun/internal/llmtest"
	"github.com/agrun/agrun/stdlib/llm/internal/anthropic"
	"github.com/agrun/agrun/stdlib/llm/internal/openai"
	"github.com/agrun/agrun/stdlib/llm/model"
)

var apis = []llmtest.API{llmtest.Chat, llmtest.Responses, llmtest.Anthropic}

// A peer is a client and its server.
type peer struct {
	*llmtest.Server
	t       *testing.T
	api     llmtest.API
	silence time.Duration
}

func start(t *testing.T, api llmtest.API) *peer {
	s, err := llmtest.Start(llmtest.Options{Key: "key-1", Models: []string{"m", "anthropic/m", "gpt-5.4"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return &peer{Server: s, t: t, api: api}
}

func eachAPI(t *testing.T, test func(*testing.T, *peer)) {
	for _, api := range apis {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			test(t, start(t, api))
		})
	}
}

func (p *peer) client() model.Client {
	switch p.api {
	case llmtest.Chat:
		return openai.NewChat(openai.Options{BaseURL: p.URL, Silence: p.silence})
	case llmtest.Responses:
		return openai.NewResponses(openai.Options{BaseURL: p.URL, Silence: p.silence})
	default:
		return anthropic.New(anthropic.Options{BaseURL: p.URL, Silence: p.silence})
	}
}

func (p *peer) request(later ...model.Message) *model.Request {
	return &model.Request{
		Model: "m", Origin: p.URL, APIKey: "key-1", System: "Be brief.",
		Messages: append([]model.Message{{Role: model.User, Text: "Where is A1?"}}, later...),
		Tools:    []model.Tool{{Name: "lookup", Schema: `{"type":"object","properties":{}}`}},
	}
}

func (p *peer) ok(req *model.Request, turn llmtest.Turn) *model.Reply {
	p.t.Helper()
	p.Script(turn)
	reply, err := p.client().Complete(p.t.Context(), req)
	if err != nil {
		p.t.Fatal(err)
	}
	return reply
}

func (p *peer) fails(req *model.Request, turns ...llmtest.Turn) *model.Error {
	p.t.Helper()
	p.Script(turns...)
	reply, err := p.client().Complete(p.t.Context(), req)
	failure, ok := errors.AsType[*model.Error](err)
	if !ok {
		p.t.Fatalf("got %+v and the error %v, want a *model.Error", reply, err)
	}
	return failure
}

func (p *peer) last() *llmtest.Request {
	all := p.Requests()
	return all[len(all)-1]
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// restarted returns m as it comes out of a store.
func restarted(m model.Message) (out model.Message) {
	data, _ := json.Marshal(m)
	_ = json.Unmarshal(data, &out)
	return out
}

func TestTextThenCallThenStop(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		var shown []string
		req := p.request()
		req.OnText = func(s string) { shown = append(shown, s) }
		const text = "Let me look that up for you."
		got := p.ok(req, llmtest.Turn{Text: text, End: llmtest.Stop, Calls: []llmtest.Call{{ID: "c", Name: "lookup", Args: `{"id":"A1"}`}}})
		equal(t, "calls", got.Message.Calls, []model.Call{{ID: "c", Name: "lookup", Args: `{"id":"A1"}`}})
		equal(t, "text", got.Message.Text, text)
		equal(t, "streamed text", strings.Join(shown, "|"), "Let me look |that up for |you.")
		equal(t, "system prompt", p.last().System, "Be brief.")
	})
}

func TestReusedIDsAndIdenticalCalls(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		same := llmtest.Call{ID: "c", Name: "lookup", Args: `{"id":"A1"}`}
		var history []model.Message
		for range 3 { // the server rejects a transcript in which an id recurs
			m := p.ok(p.request(history...), llmtest.Turn{Calls: []llmtest.Call{same, same}}).Message
			equal(t, "calls", len(m.Calls), 2)
			history = append(history, m)
		}
	})
}

func TestArguments(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		for args, want := range map[string]string{"": "{}", "null": "{}", ` {"a":1} `: `{"a":1}`, `{"a":`: "", `[1]`: "", `{}{}`: ""} {
			m := p.ok(p.request(), llmtest.Turn{Calls: []llmtest.Call{{Name: "no such.tool", Args: args}}}).Message
			c := m.Calls[0]
			if c.Broken() != (want == "") || want != "" && c.Args != want {
				t.Errorf("%q became %q, broken: %v", args, c.Args, c.Broken())
			}
			m.Calls[0].Result, m.Calls[0].Failed = "why", true
			p.ok(p.request(m), llmtest.Turn{Text: "Sorry."})
			if told := p.last().Messages[2].Text; !strings.Contains(told, "why") {
				t.Errorf("the model was told %q", told)
			}
		}
	})
}

func TestReasoningGoesBackToItsProviderAlone(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		const thought = "First <find> the order,\nthen \"decide\". ünï"
		m := restarted(p.ok(p.request(), llmtest.Turn{
			Reasoning: thought, Text: "One moment.", Calls: []llmtest.Call{{Name: "lookup", Args: "{}"}, {Name: "lookup", Args: "{}"}},
		}).Message)
		p.ok(p.request(m), llmtest.Turn{Text: "Done."})
		equal(t, "reasoning", p.last().Messages[1].Reasoning, thought)
		equal(t, "text", p.last().Messages[1].Text, "One moment.")

		m.Calls[0].ID, m.Calls[1].ID = "functions.lookup:0", "functions_lookup_0"
		for _, api := range apis {
			other := start(t, api)
			other.ok(other.request(m), llmtest.Turn{Text: "Done."})
			if body := string(other.last().Body); strings.Contains(body, "find") || strings.Contains(body, "sign") {
				t.Errorf("%s was sent %s", api, body)
			}
			equal(t, "calls", len(other.last().Messages[1].Calls), 2)
		}
	})
}

func TestFailuresUnderHTTP200(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		for _, c := range []struct {
			end        llmtest.End
			code, says string
		}{
			{llmtest.ErrorEvent, model.CodeUnavailable, "Overloaded"},
			{llmtest.Cut, model.CodeUnavailable, "ended before"},
			{llmtest.Drop, model.CodeUnavailable, "ended before"},
			{llmtest.Length, model.CodeTruncated, "token limit"},
			{llmtest.Refusal, model.CodeRefused, "I will not"},
			{llmtest.Hang, model.CodeUnavailable, "sent nothing for 2s"},
		} {
			if c.end == llmtest.Hang {
				p.silence = 2 * time.Second
			}
			e := p.fails(p.request(), llmtest.Turn{Text: "I will not", End: c.end, Calls: []llmtest.Call{{Name: "lookup", Args: "{}"}}})
			whole := c.code != model.CodeUnavailable
			if e.Code != c.code || !strings.Contains(e.Message, c.says) || e.Temporary == whole ||
				e.Delivery != model.Accepted || e.Usage.Estimated == whole || e.Usage.Input == 0 || e.Usage.Output == 0 {
				t.Errorf("%s: %+v", c.end, *e)
			}
		}
		p.silence = 0
		for _, raw := range []string{"\n", "data: [DONE]\n\n", `data: {"choi`} {
			equal(t, raw, p.fails(p.request(), llmtest.Turn{Raw: raw}).Code, model.CodeUnavailable)
		}
	})
}

func TestHTTPFailures(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		for _, c := range []struct {
			turn      llmtest.Turn
			code      string
			temporary bool
		}{
			{llmtest.Turn{Status: 429, Text: "slow down", RetryAfter: 7 * time.Second}, model.CodeRateLimit, true},
			{llmtest.Turn{Status: 429, Text: "no credit", ErrorCode: "insufficient_quota"}, model.CodeRateLimit, false},
			{llmtest.Turn{Status: 529, Text: "busy"}, model.CodeUnavailable, true},
			{llmtest.Turn{Status: 400, Text: "prompt is too long: 9 tokens > 8 maximum"}, model.CodeContextLength, false},
			{llmtest.Turn{Status: 400, Text: "big", ErrorCode: "context_length_exceeded"}, model.CodeContextLength, false},
			{llmtest.Turn{Status: 400, Text: "bad field"}, model.CodeRefused, false},
			{llmtest.Turn{Status: 307, Text: "moved"}, model.CodeUnavailable, false},
		} {
			e := p.fails(p.request(), c.turn)
			if e.Code != c.code || e.Temporary != c.temporary || e.RetryAfter != c.turn.RetryAfter ||
				e.Delivery != model.Rejected || !strings.HasSuffix(e.Message, ": "+c.turn.Text) {
				t.Errorf("%+v: %+v", c.turn, *e)
			}
		}
		equal(t, "requests, with no retry by the SDK", len(p.Requests()), 7)

		req := p.request()
		req.Model = "m2"
		equal(t, "wrong model", p.fails(req).Message, "404 Not Found: The model `m2` does not exist")
		req.APIKey = "wrong"
		equal(t, "wrong key", p.fails(req).Code, model.CodeAuth)

		p.Close()
		if e := p.fails(p.request()); e.Delivery != model.NotSent || !e.Temporary {
			t.Errorf("refused connection: %+v", *e)
		}
	})
}

func TestCancellingEndsAStream(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		req := p.request()
		req.OnText = func(string) { cancel() }
		p.Script(llmtest.Turn{Text: "Hm", End: llmtest.Hang})
		_, err := p.client().Complete(ctx, req)
		if e, _ := errors.AsType[*model.Error](err); !errors.Is(err, context.Canceled) || e.Temporary || e.Delivery != model.Accepted {
			t.Errorf("got %#v", err)
		}
	})
}

func TestUsage(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		got := p.ok(p.request(), llmtest.Turn{Text: "a", Usage: &llmtest.Usage{Input: 11, Cached: 200, CacheWrite: 30, Output: 50, Reasoning: 40}})
		equal(t, "usage", got.Usage, model.Usage{Input: 11, Cached: 200, CacheWrite: 30, Output: 50, Reasoning: 40})

		got = p.ok(p.request(), llmtest.Turn{Text: "a", Usage: &llmtest.Usage{}})
		if u := got.Usage; !u.Estimated || u.Input == 0 || u.Output == 0 {
			t.Errorf("zero usage became %+v", u)
		}
	})
}

func TestFiles(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		req := p.request()
		req.Messages[0].Files = []model.File{
			{Name: "a.png", MediaType: "image/png", Data: []byte("\x89PNG\r\n\x1a\n")},
			{MediaType: "application/pdf", Data: []byte("%PDF-1.7")},
		}
		p.ok(req, llmtest.Turn{Text: "A receipt."})
		equal(t, "files", p.last().Messages[0].Files, []string{"image/png", "application/pdf"})

		req.Messages[0].Files[0].MediaType = "audio/wav"
		if e := p.fails(req); e.Delivery != model.NotSent || !strings.Contains(e.Message, "a.png is audio/wav") {
			t.Errorf("got %+v", *e)
		}
	})
}

func TestCacheMarksAndTokenLimit(t *testing.T) {
	for _, c := range []struct {
		api   llmtest.API
		model string
		marks int
	}{{llmtest.Anthropic, "m", 2}, {llmtest.Chat, "anthropic/m", 2}, {llmtest.Chat, "gpt-5.4", 0}, {llmtest.Responses, "m", 0}} {
		p := start(t, c.api)
		req := p.request(model.Message{Role: model.Assistant, Calls: []model.Call{{ID: "c", Name: "lookup", Args: "{}"}}})
		req.Model, req.MaxTokens = c.model, 99
		p.ok(req, llmtest.Turn{Text: "a"})
		equal(t, "marks for "+c.model, strings.Count(string(p.last().Body), "cache_control"), c.marks)
		equal(t, "token limit", p.last().MaxTokens, 99)
	}
}

// Whatever the text, and wherever compaction cuts, a transcript is accepted and arrives as it was.
func TestAnyTranscriptIsValid(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		r := rand.New(rand.NewPCG(5, 8))
		words := []string{"", " ", "a", `"`, `\`, "\n", "\x00", "</x>", "日本", "😀", "\u2028", "data: [DONE]", `"},{`}
		text := func() string { return words[r.IntN(len(words))] + words[r.IntN(len(words))] }
		var history []model.Message
		for range 40 {
			asked := text() + "?"
			history = append(history, model.Message{Role: model.User, Text: text()}, model.Message{Role: model.User, Text: asked})
			req := p.request()
			req.Messages = history[r.IntN(len(history)):]
			turn := llmtest.Turn{Text: text(), Reasoning: text()}
			for range r.IntN(3) {
				turn.Calls = append(turn.Calls, llmtest.Call{Name: "lookup", Args: text()})
			}
			m := p.ok(req, turn).Message
			equal(t, "reply", m.Text, turn.Text)
			sent := p.last().Messages
			equal(t, "question", sent[len(sent)-1].Text, asked)
			for i := range m.Calls {
				m.Calls[i].Result = text()
			}
			history = append(history, restarted(m))
		}
	})
}

func TestAnySchemaIsMadeAcceptable(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		for schema, wantWrapped := range map[string]bool{
			`{"type":"object"}`: false,
			`{"$schema":"x","type":"object","properties":{"a":{"type":"array"}}}`:                          false,
			`{"$ref":"#/$defs/N","$defs":{"N":{"type":"object","properties":{"n":{"$ref":"#/$defs/N"}}}}}`: false,
			`{"anyOf":[{"$ref":"#/$defs/A"}],"$defs":{"A":{"type":"object"}}}`:                             true,
			`{"type":"object","oneOf":[{"required":["a"]}]}`:                                               true,
			`{"type":"array","items":{"$ref":"#"}}`:                                                        true,
			`{"type":"string"}`:                                                                            true, `{}`: true, `true`: true,
		} {
			req := p.request()
			fixed, wrapped := model.ToolSchema(schema, "value")
			req.Tools = []model.Tool{{Name: model.ToolName("a.b" + strings.Repeat("c", 90)), Schema: fixed}}
			p.ok(req, llmtest.Turn{Text: "a"})
			equal(t, schema, wrapped, wantWrapped)
		}
	})
}

package conformance_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agrun/agrun/internal/llmtest"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// replying gives a peer whose server sends the text last stored, and counts the requests that are not JSON.
func replying(tb testing.TB, api llmtest.API) (p *peer, reply *atomic.Pointer[string], broken *atomic.Int32) {
	reply, broken = new(atomic.Pointer[string]), new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !json.Valid(body) {
			broken.Add(1)
		}
		_, _ = io.WriteString(w, *reply.Load())
	}))
	tb.Cleanup(server.Close)
	return &peer{Server: &llmtest.Server{URL: server.URL}, api: api}, reply, broken
}

// fuzzStream holds any reply to this: it is a coded failure, or a message with usable calls
// and a cost, which can be sent back in the next request.
func fuzzStream(f *testing.F, api llmtest.API, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	p, reply, broken := replying(f, api)
	client := p.client()
	f.Fuzz(func(t *testing.T, text string) {
		reply.Store(&text)
		got, err := client.Complete(t.Context(), p.request())
		if failure, ok := errors.AsType[*model.Error](err); ok && failure.Code != "" {
			return
		} else if err != nil {
			t.Fatalf("the error has no code: %v", err)
		}
		describe(t, got.Message.Calls)
		if u := got.Usage; u.Prompt() <= 0 || min(u.Input, u.Output, u.Cached, u.CacheWrite) < 0 {
			t.Fatalf("the usage is %+v", u)
		}
		if _, _ = client.Complete(t.Context(), p.request(got.Message)); broken.Swap(0) > 0 {
			t.Fatalf("%+v makes the next request invalid JSON", got.Message)
		}
	})
}

func FuzzChatStream(f *testing.F) {
	fuzzStream(f, llmtest.Chat,
		stream(delta(`"content":"Hi","reasoning":"r","extra_content":{"a":1}`), delta(`"tool_calls":[{"index":0,"id":"x","function":{"name":"f","arguments":"{\"a\""}}]`),
			delta(`"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]`), finish, `{"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4}}}`, "[DONE]"),
		stream(delta(`"reasoning_details":[{"type":"reasoning.text","text":"a","index":0},{"type":"reasoning.text","signature":"s","index":0}]`), finish),
		`{"choices":[{"message":{"content":[{"type":"text","text":"Hi"}],"refusal":null}}]}`, stream(`{"error":{"code":429,"message":"slow"}}`))
}

func FuzzResponsesStream(f *testing.F) {
	done := func(item string) string { return `{"type":"response.output_item.done","item":{` + item + `}}` }
	fuzzStream(f, llmtest.Responses,
		stream(`{"type":"response.output_text.delta","delta":"Hi"}`, done(`"type":"reasoning","encrypted_content":"e"`),
			done(`"type":"message","phase":"final_answer","content":[{"text":"Hi"}]`), done(`"type":"function_call","call_id":"x","name":"f","arguments":"{}"`),
			`{"type":"response.completed","response":{"status":"completed","usage":{"input_tokens":9,"output_tokens":2}}}`),
		`{"status":"incomplete","output":[]}`, stream(`{"type":"error","code":"server_error"}`))
}

func FuzzAnthropicStream(f *testing.F) {
	block := func(index, start, delta string) string {
		return stream(`{"type":"content_block_start","index":`+index+`,"content_block":{`+start+`}}`, `{"type":"content_block_delta","index":`+index+`,"delta":{`+delta+`}}`)
	}
	fuzzStream(f, llmtest.Anthropic,
		stream(`{"type":"message_start","message":{"usage":{"input_tokens":9,"cache_read_input_tokens":4}}}`)+
			block("0", `"type":"thinking","thinking":"t"`, `"type":"signature_delta","signature":"s"`)+block("1", `"type":"text"`, `"type":"text_delta","text":"Hi"`)+
			block("2", `"type":"tool_use","id":"x","name":"f"`, `"type":"input_json_delta","partial_json":"{\"a\":1}"`)+
			stream(`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":2}}`, `{"type":"message_stop"}`),
		`{"content":[{"type":"redacted_thinking","data":"d"},{"type":"tool_use","input":{}}]}`, stream(`{"type":"error","error":{"type":"overloaded_error"}}`))
}

func TestRepliesOfOddShapes(t *testing.T) {
	p, reply, _ := replying(t, llmtest.Chat)
	var calls []string
	for range 1001 {
		calls = append(calls, `{"function":{"name":"f"}}`)
	}
	for text, want := range map[string]string{
		"\ufeff" + strings.ReplaceAll(stream(delta(`"content":"one"`), delta(`"content":" two"`), finish), "\n", "\r"): "one two",
		`{"a":` + strings.Repeat("[", 16<<20):                                "not JSON",
		stream(delta(`"tool_calls":[`+strings.Join(calls, ",")+`]`), finish): "more than 1000 tool calls",
	} {
		reply.Store(&text)
		got, err := p.client().Complete(t.Context(), p.request())
		if err == nil && got.Message.Text != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %+v, %v; want %q", text, got, err, want)
		}
	}
}

package conformance_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/internal/llmtest"
	"github.com/agrun/agrun/stdlib/llm/model"
)

func stream(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func delta(members string) string { return `{"choices":[{"delta":{` + members + `}}]}` }

const finish = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`

func describe(t *testing.T, calls []model.Call) string {
	var out []string
	ids := map[string]bool{"": true}
	for _, c := range calls {
		if ids[c.ID] {
			t.Errorf("the id %q is empty or repeated", c.ID)
		}
		ids[c.ID] = true
		out = append(out, c.Name+c.Args)
	}
	return strings.Join(out, " ")
}

func TestChatCallFragments(t *testing.T) {
	const (
		open  = `"function":{"name":"f","arguments":""}`
		whole = `"function":{"name":"f","arguments":"{\"a\":1}"}`
		head  = `"function":{"name":"f","arguments":"{\"a\""}`
		rest  = `"function":{"arguments":":1}"}`
		args  = `"function":{"arguments":"{\"a\":1}"}`
		two   = `f{"a":1} f{"a":1}`
	)
	for _, c := range []struct {
		name, want string
		fragments  []string
	}{
		{"no index", two, []string{`"id":"x",` + head, rest, `"id":"y",` + head, rest}},
		{"no index, interleaved", two, []string{`"id":"x",` + head, `"id":"y",` + head, `"id":"x",` + rest, `"id":"y",` + rest}},
		{"no index and no id", two, []string{whole, whole}},
		{"index 0 for all", two, []string{`"index":0,"id":"x",` + head, `"index":0,` + rest, `"index":0,"id":"y",` + head, `"index":0,` + rest}},
		{"empty ids, interleaved", two, []string{`"index":0,"id":"",` + head, `"index":1,"id":"",` + head, `"index":0,"id":"",` + rest, `"index":1,` + rest}},
		{"one id and one index", two, []string{`"index":0,"id":"x",` + open, `"index":0,` + args, `"index":0,"id":"x",` + open, `"index":0,` + args}},
		{"a new id on each fragment", `f{"a":1}`, []string{`"index":0,"id":"x",` + head, `"index":0,"id":"y",` + rest}},
		{"the name on each fragment", `f{"a":1}`, []string{`"id":"x",` + open, `"id":"x",` + head, `"id":"x","function":{"name":"f","arguments":":1}"}`, `"id":"x",` + open}},
		{"an index that starts at 1", `f{"a":1}`, []string{`"index":1,"id":"x",` + whole, `"index":2`}},
		{"arguments absent", "f{} f{}", []string{`"function":{"name":"f"}`, `"function":{"name":"f"}`}},
		{"arguments null", "f{}", []string{`"id":null,"function":{"name":"f","arguments":null}`}},
		{"arguments as an object", `f{"a":1}`, []string{`"function":{"name":"f","arguments":{"a":1}}`}},
	} {
		var events []string
		for _, f := range c.fragments {
			events = append(events, delta(`"tool_calls":[{`+f+`}]`))
		}
		p := start(t, llmtest.Chat)
		got := p.ok(p.request(), llmtest.Turn{Raw: stream(append(events, finish)...)})
		equal(t, c.name, describe(t, got.Message.Calls), c.want)
	}
}

func TestOddCallsOnTheOtherAPIs(t *testing.T) {
	p := start(t, llmtest.Responses)
	item := func(members string) string {
		return `{"type":"response.output_item.done","output_index":0,"item":{"type":"function_call","name":"f"` + members + `}}`
	}
	got := p.ok(p.request(), llmtest.Turn{Raw: stream(item(""), item(`,"call_id":"","arguments":null`), item(`,"arguments":{"a":1}`),
		`{"type":"response.completed","response":{"status":"completed","output":[]}}`)})
	equal(t, "responses", describe(t, got.Message.Calls), `f{} f{} f{"a":1}`)

	p = start(t, llmtest.Anthropic)
	block := func(members string) string {
		return `{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","name":"f"` + members + `}}`
	}
	got = p.ok(p.request(), llmtest.Turn{Raw: stream(block(""), block(`,"id":"","input":null`), block(`,"input":{"a":1}`), block(`,"input":{}`),
		`{"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":"{\"b\":2}"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`)})
	equal(t, "anthropic", describe(t, got.Message.Calls), `f{} f{} f{"a":1} f{"b":2}`)
}

func TestCommentsAndAMissingTerminatorAreFine(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		raw := map[llmtest.API]string{
			llmtest.Chat: stream(`{"choices":[],"error":null}`, delta(`"content":"hi"`), finish, `{"usage":{"prompt_tokens":3,"completion_tokens":2}}`),
			llmtest.Responses: stream(`{"type":"keepalive"}`, `{"type":"response.completed","response":{"status":"completed",`+
				`"output":[{"type":"message","content":[{"type":"output_text","text":"hi"}]}],"usage":{"input_tokens":3,"output_tokens":2}}}`),
			llmtest.Anthropic: stream(`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"hi"}}`,
				`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":3,"output_tokens":2}}`),
		}[p.api]
		raw = strings.ReplaceAll(": processing\n\n"+strings.TrimSpace(raw), "\n\n", "\r\n\r\n: still here\r\n")
		got := p.ok(p.request(), llmtest.Turn{Raw: raw})
		equal(t, "text", got.Message.Text, "hi")
		equal(t, "usage", got.Usage, model.Usage{Input: 3, Output: 2})
	})
}

func TestChatReasoningFields(t *testing.T) {
	p := start(t, llmtest.Chat)
	m := restarted(p.ok(p.request(), llmtest.Turn{Raw: stream(
		delta(`"reasoning":"a ","reasoning_details":[{"type":"reasoning.summary","summary":"a ","index":0}]`),
		delta(`"reasoning":"b","reasoning_details":[{"type":"reasoning.summary","summary":"b","index":0},{"type":"reasoning.encrypted","data":"Zg=="}]`),
		delta(`"extra_content":{"k":1},"tool_calls":[{"id":"functions.f:0","extra_content":{"google":{"thought_signature":"s"}},"function":{"name":"f"}}]`),
		finish)}).Message)

	req := p.request(m)
	p.ok(req, llmtest.Turn{Text: "a"})
	sent := gjson.GetBytes(p.last().Body, "messages.2.[reasoning,reasoning_details,extra_content,tool_calls.0.extra_content,tool_calls.0.id]").Raw
	equal(t, "sent back", sent, `["a b",[{"type":"reasoning.summary","summary":"a b","index":0},{"type":"reasoning.encrypted","data":"Zg=="}],`+
		`{"k":1},{"google":{"thought_signature":"s"}},"functions.f:0"]`)

	req.Origin = "another"
	p.ok(req, llmtest.Turn{Text: "a"})
	if body := string(p.last().Body); strings.Contains(body, "reasoning") || strings.Contains(body, "extra_content") {
		t.Errorf("another provider was sent %s", body)
	}
}

func TestChatUsageDialects(t *testing.T) {
	p := start(t, llmtest.Chat)
	for usage, want := range map[string]model.Usage{
		`"prompt_tokens":10,"completion_tokens":2,"prompt_cache_hit_tokens":6,"prompt_tokens_details":{"cached_tokens":6}`: {Input: 4, Cached: 6, Output: 2},
		`"prompt_tokens":10,"completion_tokens":2,"cached_tokens":6`:                                                       {Input: 4, Cached: 6, Output: 2},
		`"prompt_tokens":10,"completion_tokens":2,"total_tokens":52`:                                                       {Input: 10, Output: 42},
	} {
		got := p.ok(p.request(), llmtest.Turn{Raw: stream(delta(`"content":"a"`), finish, `{"usage":{`+usage+`}}`, `{"usage":{"prompt_tokens":0}}`)})
		equal(t, usage, got.Usage, want)
	}
}

// The test server labels each of these as a stream.
func TestServerThatDoesNotStream(t *testing.T) {
	eachAPI(t, func(t *testing.T, p *peer) {
		raw := map[llmtest.API]string{
			llmtest.Chat: `{"choices":[{"message":{"content":"hi","tool_calls":[{"function":{"name":"f","arguments":"{}"}},{"function":{"name":"f"}}]}}]}`,
			llmtest.Responses: `{"output":[{"type":"message","content":[{"text":"hi"}]},` +
				`{"type":"function_call","name":"f","arguments":"{}"},{"type":"function_call","name":"f"}]}`,
			llmtest.Anthropic: `{"content":[{"type":"text","text":"hi"},{"type":"tool_use","name":"f","input":{}},{"type":"tool_use","name":"f"}]}`,
		}[p.api]
		got := p.ok(p.request(), llmtest.Turn{Raw: "\n " + strings.Replace(raw, ":", ":\n\n", 1)})
		equal(t, "reply", got.Message.Text+" "+describe(t, got.Message.Calls), "hi f{} f{}")
		if u := got.Usage; !u.Estimated || u.Input == 0 || u.Output == 0 {
			t.Errorf("a reply without usage was counted as %+v", u)
		}
	})
}

package llmtest

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	sdkresponses "github.com/openai/openai-go/v3/responses"
)

func start(t *testing.T) *Server {
	s, err := Start(Options{Respond: func(*Request) (Turn, bool) {
		return Turn{
			Text: "Let me look that up.", Reasoning: "The order comes first.",
			Calls: []Call{{ID: "c1", Name: "lookup", Args: `{"order_id":"A-1000000"}`}},
			Usage: &Usage{Input: 10, Cached: 20, Output: 7},
		}, true
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestRejectsWhatTheRealAPIsReject(t *testing.T) {
	const (
		user      = `{"role":"user","content":"hi"}`
		chatCall  = `{"role":"assistant","tool_calls":[{"id":"x","type":"function","function":{"name":"f","arguments":"{}"}}]}`
		chatReply = `{"role":"tool","tool_call_id":"x","content":"ok"}`
		use       = `{"type":"tool_use","id":"x","name":"f","input":{}}`
		result    = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"x","content":"ok"}]}`
		call      = `{"type":"function_call","call_id":"x","name":"f","arguments":"{}"}`
		output    = `{"type":"function_call_output","call_id":"x","output":"ok"}`
		object    = `{"type":"object","properties":{}}`
	)
	chatTool := func(name, schema string) string {
		return `"messages":[` + user + `],"tools":[{"type":"function","function":{"name":"` + name + `","parameters":` + schema + `}}]`
	}
	responsesTool := func(name, schema string) string {
		return `"input":[` + user + `],"tools":[{"type":"function","strict":false,"name":"` + name + `","parameters":` + schema + `}]`
	}
	claude := func(messages ...string) string {
		return `"max_tokens":9,"messages":[` + strings.Join(messages, ",") + `]`
	}
	claudeTool := func(name, schema string) string {
		return claude(user) + `,"tools":[{"name":"` + name + `","input_schema":` + schema + `}]`
	}
	assistant := func(blocks string) string { return `{"role":"assistant","content":[` + blocks + `]}` }

	s := start(t)
	for _, c := range []struct{ path, body, want string }{
		{"chat/completions", `"messages":[` + user + `,` + chatCall + `,` + chatReply + `]`, ""},
		{"chat/completions", `"messages":[` + user + `,` + chatCall + `,` + user + `]`, "no result"},
		{"chat/completions", `"messages":[` + user + `,` + chatReply + `]`, "answers no call"},
		{"chat/completions", `"messages":[` + user + `,` + chatCall + `,` + chatReply + `,` + chatCall + `,` + chatReply + `]`, "unique"},
		{"chat/completions", `"messages":[` + user + `,{"role":"assistant","content":"a","reasoning_content":"made up"}]`, "signature"},
		{"chat/completions", strings.ReplaceAll(`"messages":[`+user+`,`+chatCall+`,`+chatReply+`]`, `"x"`, `"c1"`), "passed back"},
		{"chat/completions", `"messages":[` + user + `],"thinking":{}`, "unknown parameter"},
		{"chat/completions", chatTool("ok-1", object), ""},
		{"chat/completions", chatTool("a.b", object), "does not match"},
		{"chat/completions", chatTool(strings.Repeat("a", 65), object), "does not match"},
		{"chat/completions", chatTool("f", `{"type":"string"}`), "root"},
		{"chat/completions", chatTool("f", `{"type":"object","properties":{"a":{"type":"array"}}}`), "missing items"},
		{"chat/completions", chatTool("f", `{"type":"object","properties":{"a":{"$ref":"#/$defs/A"}}}`), "nowhere"},

		{"responses", `"input":[` + user + `,` + call + `,` + output + `]`, ""},
		{"responses", `"input":[` + user + `,` + call + `]`, "no result"},
		{"responses", `"input":[` + user + `,{"type":"reasoning","encrypted_content":"made up"},{"id":"m","role":"assistant","content":"a"}]`, "verified"},
		{"responses", `"input":[` + user + `,` + assistant(`{"type":"input_text","text":"a"}`) + `]`, "invalid for the role"},
		{"responses", responsesTool("a b", object), "does not match"},
		{"responses", responsesTool("f", `{"type":"object"}`), "missing properties"},

		{"messages", claude(user, assistant(use), result), ""},
		{"messages", `"messages":[` + user + `]`, "max_tokens is required"},
		{"messages", claude(user) + `,"temperature":1`, "unknown parameter"},
		{"messages", claude(user, assistant(use), user), "no result"},
		{"messages", claude(user, assistant(`{"type":"text","text":" "}`), user), "blank"},
		{"messages", claude(user, assistant(`{"type":"thinking","thinking":"altered","signature":"`+s.sign("original")+`"},`+use), result), "signature"},
		{"messages", claude(`{"role":"user","content":[{"type":"image","source":{"media_type":"image/png","data":"aGk="}}]}`), "is said to be"},
		{"messages", claudeTool("a/b", object), "does not match"},
		{"messages", claudeTool("f", `{"type":"object","anyOf":[]}`), "top level"},
	} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/"+c.path, strings.NewReader(`{"model":"m","stream":true,`+c.body+`}`))
		req.Header.Set("Anthropic-Version", "2026-10-21")
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(res.Body)
		_ = res.Body.Close()
		if (res.StatusCode == http.StatusOK) != (c.want == "") || !strings.Contains(string(got), c.want) {
			t.Errorf("%s %s:\ngot %d %s\nwant %q", c.path, c.body, res.StatusCode, got, c.want)
		}
	}
}

// The SDKs' own typed requests and accumulators vouch for the server's wire formats.
func TestOfficialSDKsUnderstandIt(t *testing.T) {
	s := start(t)
	check := func(api API, err error, text, args string, cached int64) {
		t.Helper()
		if err != nil || text != "Let me look that up." || args != `{"order_id":"A-1000000"}` || cached != 20 {
			t.Errorf("%s: %q, %q, %d cached, error %v", api, text, args, cached, err)
		}
	}

	chats := openai.NewChatCompletionService(option.WithBaseURL(s.URL))
	chunks := chats.NewStreaming(t.Context(), openai.ChatCompletionNewParams{
		Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")},
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	})
	var completion openai.ChatCompletionAccumulator
	for chunks.Next() {
		completion.AddChunk(chunks.Current())
	}
	said := completion.Choices[0].Message
	check(Chat, chunks.Err(), said.Content, said.ToolCalls[0].Function.Arguments, completion.Usage.PromptTokensDetails.CachedTokens)

	service := sdkresponses.NewResponseService(option.WithBaseURL(s.URL))
	events := service.NewStreaming(t.Context(), sdkresponses.ResponseNewParams{
		Model: "m", Input: sdkresponses.ResponseNewParamsInputUnion{OfInputItemList: sdkresponses.ResponseInputParam{
			sdkresponses.ResponseInputItemParamOfMessage("hi", sdkresponses.EasyInputMessageRoleUser),
		}},
	})
	var response sdkresponses.Response
	for events.Next() {
		response = events.Current().Response
	}
	check(Responses, events.Err(), response.OutputText(), response.Output[2].AsFunctionCall().Arguments, response.Usage.InputTokensDetails.CachedTokens)

	claude := anthropic.NewMessageService(anthropicoption.WithBaseURL(strings.TrimSuffix(s.URL, "/v1")))
	stream := claude.NewStreaming(t.Context(), anthropic.MessageNewParams{
		Model: "m", MaxTokens: 9, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))},
	})
	var message anthropic.Message
	for stream.Next() {
		if err := message.Accumulate(stream.Current()); err != nil {
			t.Fatal(err)
		}
	}
	check(Anthropic, stream.Err(), message.Content[1].Text, string(message.Content[2].Input), message.Usage.CacheReadInputTokens)
}

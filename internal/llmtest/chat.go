package llmtest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// chat is the Chat Completions API, with the reasoning fields of its imitators.
type chat struct{}

const chatMembers = `messages model stream stream_options frequency_penalty logprobs max_completion_tokens max_tokens n
	presence_penalty prompt_cache_key prompt_cache_retention prompt_cache_options safety_identifier seed store temperature
	top_logprobs top_p parallel_tool_calls user audio logit_bias metadata modalities moderation reasoning_effort
	service_tier stop verbosity prediction response_format tool_choice tools web_search_options`

func (c chat) parse(s *Server, r *Request, _ http.Header) error {
	body, err := checkBody(r, chatMembers)
	if err != nil {
		return err
	}
	r.MaxTokens = max(body.Get("max_tokens").Int(), body.Get("max_completion_tokens").Int())
	if body.Get("max_tokens").Exists() && (strings.HasPrefix(r.Model, "gpt-5") || strings.HasPrefix(r.Model, "o3")) {
		return errors.New("max_tokens is not supported with this model; use max_completion_tokens")
	}
	if tools := body.Get("tools"); tools.Exists() && len(tools.Array()) == 0 {
		return errors.New("tools must not be empty")
	}
	for _, t := range body.Get("tools.#.function").Array() {
		r.Tools = append(r.Tools, Tool{t.Get("name").Str, t.Get("description").Str, []byte(t.Get("parameters").Raw)})
	}
	for i, v := range body.Get("messages").Array() {
		m, err := c.message(s, v)
		if err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
		if m.Role == "system" || m.Role == "developer" {
			r.System += m.Text
		} else {
			r.Messages = append(r.Messages, m)
		}
	}
	return nil
}

func (chat) message(s *Server, v gjson.Result) (Message, error) {
	m := Message{Role: v.Get("role").Str, CallID: v.Get("tool_call_id").Str, Reasoning: v.Get("reasoning_content").Str}
	err := onlyMembers(v, "a message", "role content name refusal tool_calls tool_call_id reasoning_content reasoning reasoning_details extra_content")
	if !strings.Contains(" system developer user assistant tool ", " "+m.Role+" ") {
		err = fmt.Errorf("unknown role %q", m.Role)
	}
	for _, c := range v.Get("tool_calls").Array() {
		m.Calls = append(m.Calls, Call{c.Get("id").Str, c.Get("function.name").Str, c.Get("function.arguments").Str})
		if len(c.Get("id").Str) > 40 {
			err = errors.New("a tool call's id is longer than 40 characters")
		}
	}
	if v.Get("reasoning_content").Exists() && v.Get("reasoning_details.0.signature").Str != s.sign(m.Reasoning) {
		err = errors.New("the reasoning's signature is invalid")
	}

	content := v.Get("content")
	if m.Text = content.Str; content.Type == gjson.Null && len(m.Calls) == 0 {
		err = errors.New("content must be a string or a list of parts")
	}
	if !content.IsArray() {
		return m, err
	}
	for _, part := range content.Array() {
		switch kind := part.Get("type").Str; {
		case kind == "text":
			m.Text += part.Get("text").Str
		case kind == "image_url" && m.Role == "user":
			err = errors.Join(err, m.addDataURL("image", part.Get("image_url.url").Str))
		case kind == "file" && m.Role == "user" && part.Get("file.filename").Str != "":
			err = errors.Join(err, m.addDataURL("application", part.Get("file.file_data").Str))
		default:
			err = fmt.Errorf("an invalid part of the type %q", kind)
		}
	}
	return m, err
}

func (c chat) stream(s *Server, w *events, r *Request, t Turn) {
	chunk := func(choices []object, usage any) {
		w.send(object{"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": r.Model, "choices": choices, "usage": usage})
	}
	delta := func(d object) { chunk([]object{{"index": 0, "delta": d, "finish_reason": nil}}, nil) }
	detail := func(key, value string) []object { return []object{{"type": "reasoning.text", "index": 0, key: value}} }

	delta(object{"role": "assistant", "content": ""})
	for _, p := range pieces(t.Reasoning) {
		delta(object{"reasoning_content": p, "reasoning_details": detail("text", p)})
	}
	if t.Reasoning != "" {
		delta(object{"reasoning_details": detail("signature", s.sign(t.Reasoning))})
	}
	for _, p := range pieces(t.Text) {
		if t.End == Refusal {
			delta(object{"refusal": p})
		} else {
			delta(object{"content": p})
		}
	}
	for i, call := range t.Calls {
		delta(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}}})
		for _, p := range pieces(call.Args) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": p}}}})
		}
	}

	finish := "stop"
	switch {
	case w.interrupt(t.End):
		return
	case t.End == ErrorEvent:
		w.send(c.errorBody(http.StatusInternalServerError, "", "Overloaded"))
		return
	case t.End == Length:
		finish = "length"
	case t.End == Complete && len(t.Calls) > 0:
		finish = "tool_calls"
	}
	chunk([]object{{"index": 0, "delta": object{}, "finish_reason": finish}}, nil)
	if gjson.GetBytes(r.Body, "stream_options.include_usage").Bool() {
		chunk([]object{}, openAIUsage(r.Usage, "prompt_tokens", "completion_tokens"))
	}
	_, _ = io.WriteString(w.w, "data: [DONE]\n\n")
}

func openAIUsage(u Usage, in, out string) object {
	return object{
		in: u.prompt(), out: u.Output, "total_tokens": u.prompt() + u.Output,
		in + "_details":  object{"cached_tokens": u.Cached, "cache_write_tokens": u.CacheWrite},
		out + "_details": object{"reasoning_tokens": u.Reasoning},
	}
}

func (chat) errorBody(status int, code, message string) object {
	kind := "invalid_request_error"
	if status >= 500 {
		kind = "server_error"
	}
	return object{"error": object{"message": message, "type": kind, "param": nil, "code": code}}
}

package llmtest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// messages is Anthropic's Messages API.
type messages struct{}

const messagesMembers = `model messages stream max_tokens inference_geo container speed cache_control diagnostics metadata
	output_config service_tier stop_sequences system thinking tool_choice tools`

func (d messages) parse(s *Server, r *Request, h http.Header) error {
	known := messagesMembers
	switch version := h.Get("Anthropic-Version"); {
	case version == "":
		return errors.New("the anthropic-version header is required")
	case version < "2026-10-21":
		known += " temperature top_p top_k"
	}
	body, err := checkBody(r, known)
	if err != nil {
		return err
	}
	if r.MaxTokens = body.Get("max_tokens").Int(); r.MaxTokens < 1 {
		return errors.New("max_tokens is required")
	}
	if budget := body.Get("thinking.budget_tokens"); budget.Exists() && (budget.Int() < 1024 || budget.Int() >= r.MaxTokens) {
		return errors.New("thinking.budget_tokens must be at least 1024, and less than max_tokens")
	}
	if bytes.Count(r.Body, []byte(`"cache_control":`)) > 4 {
		return errors.New("at most 4 blocks may have cache_control")
	}
	r.System = cmp.Or(body.Get("system").Str, body.Get("system.0.text").Str)
	for _, t := range body.Get("tools").Array() {
		r.Tools = append(r.Tools, Tool{t.Get("name").Str, t.Get("description").Str, []byte(t.Get("input_schema").Raw)})
	}
	for i, v := range body.Get("messages").Array() {
		if err := d.message(s, r, v); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	if n := len(r.Messages); n > 0 && (r.Messages[0].Role != "user" || r.Messages[n-1].Role == "assistant") {
		return errors.New("the conversation must begin and end with a user message")
	}
	return nil
}

func (messages) message(s *Server, r *Request, v gjson.Result) error {
	m := Message{Role: v.Get("role").Str, Text: v.Get("content").Str}
	if m.Role != "user" && m.Role != "assistant" {
		return fmt.Errorf("unknown role %q", m.Role)
	}
	var blocks []gjson.Result
	if m.Text == "" {
		if blocks = v.Get("content").Array(); len(blocks) == 0 {
			return errors.New("content must not be empty")
		}
	}
	results := 0
	for i, b := range blocks {
		var err error
		switch kind := b.Get("type").Str; m.Role + " " + kind {
		case "user text", "assistant text":
			if m.Text += b.Get("text").Str; strings.TrimSpace(b.Get("text").Str) == "" {
				err = errors.New("text blocks must not be blank")
			}
		case "user image":
			err = m.addFile("image", b.Get("source.media_type").Str, b.Get("source.data").Str)
		case "user document":
			err = m.addFile("application", b.Get("source.media_type").Str, b.Get("source.data").Str)
		case "user tool_result":
			text := cmp.Or(b.Get("content").Str, b.Get("content.0.text").Str)
			r.Messages = append(r.Messages, Message{Role: "tool", CallID: b.Get("tool_use_id").Str, Text: text})
			if results++; results != i+1 {
				err = errors.New("tool_result blocks must come first")
			}
		case "assistant tool_use":
			m.Calls = append(m.Calls, Call{b.Get("id").Str, b.Get("name").Str, b.Get("input").Raw})
			if !isIdentifier(b.Get("id").Str, 256) {
				err = errors.New("tool_use.id does not match ^[a-zA-Z0-9_-]+$")
			}
		case "assistant thinking":
			if m.Reasoning == "" && i > 0 {
				err = errors.New("a message with thinking must begin with it")
			}
			m.Reasoning += b.Get("thinking").Str
			if b.Get("signature").Str != s.sign(b.Get("thinking").Str) {
				err = errors.New("invalid signature in a thinking block")
			}
			err = errors.Join(err, onlyMembers(b, "a thinking block", "type thinking signature"))
		case "assistant redacted_thinking":
		default:
			err = fmt.Errorf("a block of the type %q is invalid for the role %s", kind, m.Role)
		}
		if err != nil {
			return err
		}
	}
	if results == 0 || results < len(blocks) {
		r.Messages = append(r.Messages, m)
	}
	return nil
}

func (d messages) stream(s *Server, w *events, r *Request, t Turn) {
	index := 0
	block := func(start object, kind, key, text string, more ...object) {
		w.send(object{"type": "content_block_start", "index": index, "content_block": start})
		var deltas []object
		for _, p := range pieces(text) {
			deltas = append(deltas, object{"type": kind, key: p})
		}
		for _, delta := range append(deltas, more...) {
			w.send(object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		w.send(object{"type": "content_block_stop", "index": index})
		index++
	}

	u := r.Usage
	w.send(object{"type": "message_start", "message": object{
		"id": "msg_1", "type": "message", "role": "assistant", "model": r.Model, "content": []object{}, "stop_reason": nil,
		"usage": object{
			"input_tokens": u.Input, "cache_read_input_tokens": u.Cached, "cache_creation_input_tokens": u.CacheWrite,
			"output_tokens": min(u.Output, 1),
		},
	}})
	w.send(object{"type": "ping"})
	if t.Reasoning != "" {
		block(object{"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", t.Reasoning,
			object{"type": "signature_delta", "signature": s.sign(t.Reasoning)})
	}
	if t.Text != "" && t.End != Refusal {
		block(object{"type": "text", "text": ""}, "text_delta", "text", t.Text)
	}
	for _, c := range t.Calls {
		block(object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": object{}}, "input_json_delta", "partial_json", c.Args)
	}

	end := object{"stop_reason": "end_turn"}
	switch {
	case w.interrupt(t.End):
		return
	case t.End == ErrorEvent:
		w.send(d.errorBody(529, "", "Overloaded"))
		return
	case t.End == Length:
		end["stop_reason"] = "max_tokens"
	case t.End == Refusal:
		end["stop_reason"], end["stop_details"] = "refusal", object{"type": "refusal", "explanation": t.Text}
	case t.End == Complete && len(t.Calls) > 0:
		end["stop_reason"] = "tool_use"
	}
	w.send(object{"type": "message_delta", "delta": end, "usage": object{
		"input_tokens": u.Input, "cache_read_input_tokens": u.Cached, "output_tokens": u.Output,
		"output_tokens_details": object{"thinking_tokens": u.Reasoning},
	}})
	w.send(object{"type": "message_stop"})
}

func (messages) errorBody(status int, code, message string) object {
	kind := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 403: "permission_error", 404: "not_found_error",
		413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}[status]
	e := object{"type": cmp.Or(kind, "api_error"), "message": message}
	if code != "" {
		e["details"] = object{"error_code": code}
	}
	return object{"type": "error", "error": e}
}

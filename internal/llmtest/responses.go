package llmtest

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// responses is the Responses API, without stored state.
type responses struct{ chat }

const responsesMembers = `model input stream stream_options background instructions max_output_tokens max_tool_calls
	parallel_tool_calls prompt_cache_key prompt_cache_retention prompt_cache_options safety_identifier store temperature
	top_logprobs top_p user context_management include metadata moderation service_tier truncation reasoning text
	tool_choice tools`

func (d responses) parse(s *Server, r *Request, _ http.Header) error {
	body, err := checkBody(r, responsesMembers)
	if err != nil {
		return err
	}
	r.System, r.MaxTokens = body.Get("instructions").Str, body.Get("max_output_tokens").Int()
	if body.Get("max_output_tokens").Exists() && r.MaxTokens < 16 {
		return errors.New("max_output_tokens must be at least 16")
	}
	for _, t := range body.Get("tools").Array() {
		if t.Get("strict").Type != gjson.False && t.Get("parameters.additionalProperties").Type != gjson.False {
			return errors.New("a strict tool needs additionalProperties to be false")
		}
		r.Tools = append(r.Tools, Tool{t.Get("name").Str, t.Get("description").Str, []byte(t.Get("parameters").Raw)})
	}
	items := body.Get("input").Array()
	for i, item := range items {
		err := d.item(s, r, item)
		if item.Get("type").Str == "reasoning" && (i+1 == len(items) || items[i+1].Get("id").Str == "") {
			err = errors.New("an item of the type reasoning was provided without its required following item")
		}
		if err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	return nil
}

func (responses) item(s *Server, r *Request, item gjson.Result) (err error) {
	turn := func(role string) *Message { // an assistant's items make up one message
		if n := len(r.Messages); n == 0 || role != "assistant" || r.Messages[n-1].Role != role {
			r.Messages = append(r.Messages, Message{Role: role})
		}
		return &r.Messages[len(r.Messages)-1]
	}
	switch kind := item.Get("type").Str; kind {
	case "reasoning":
		m := turn("assistant")
		m.Reasoning = item.Get("summary.0.text").Str
		if item.Get("encrypted_content").Str != s.sign(m.Reasoning) {
			return errors.New("the encrypted content could not be verified")
		}
	case "function_call":
		m := turn("assistant")
		m.Calls = append(m.Calls, Call{item.Get("call_id").Str, item.Get("name").Str, item.Get("arguments").Str})
		if len(item.Get("call_id").Str) > 64 {
			return errors.New("call_id is longer than 64 characters")
		}
	case "function_call_output":
		m := turn("tool")
		m.CallID, m.Text = item.Get("call_id").Str, item.Get("output").Str
	case "message", "":
		m := turn(item.Get("role").Str)
		if m.Text += item.Get("content").Str; !item.Get("content").IsArray() {
			return nil
		}
		for _, part := range item.Get("content").Array() {
			switch kind := part.Get("type").Str; {
			case strings.HasPrefix(kind, "input_") == (m.Role == "assistant"):
				return fmt.Errorf("a part of the type %q is invalid for the role %s", kind, m.Role)
			case kind == "input_image":
				err = errors.Join(err, m.addDataURL("image", part.Get("image_url").Str))
			case kind == "input_file":
				err = errors.Join(err, m.addDataURL("application", part.Get("file_data").Str))
			default:
				m.Text += part.Get("text").Str
			}
		}
	default:
		return fmt.Errorf("unknown item type %q", kind)
	}
	return err
}

func (responses) stream(s *Server, w *events, r *Request, t Turn) {
	sequence, output := 0, []object{}
	send := func(kind string, e object) {
		e["type"], e["sequence_number"] = kind, sequence
		sequence++
		w.send(e)
	}
	response := func(status string) object {
		return object{"id": "resp_1", "object": "response", "created_at": 1, "model": r.Model, "status": status, "output": output}
	}
	item := func(prefix, deltaKind, streamed string, done object) {
		id := fmt.Sprintf("%s_%d_%d", prefix, len(r.Messages), len(output))
		done["id"] = id
		send("response.output_item.added", object{"output_index": len(output), "item": object{"id": id, "type": done["type"]}})
		for _, p := range pieces(streamed) {
			send("response."+deltaKind+".delta", object{"item_id": id, "output_index": len(output), "delta": p})
		}
		send("response.output_item.done", object{"output_index": len(output), "item": done})
		output = append(output, done)
	}
	message := func(part object) object {
		return object{"type": "message", "role": "assistant", "status": "completed", "content": []object{part}}
	}

	send("response.created", object{"response": response("in_progress")})
	if t.Reasoning != "" {
		item("rs", "reasoning_summary_text", t.Reasoning, object{
			"type": "reasoning", "encrypted_content": s.sign(t.Reasoning), "summary": []object{{"type": "summary_text", "text": t.Reasoning}},
		})
	}
	if t.End == Refusal {
		item("msg", "refusal", t.Text, message(object{"type": "refusal", "refusal": t.Text}))
	} else if t.Text != "" {
		item("msg", "output_text", t.Text, message(object{"type": "output_text", "text": t.Text, "annotations": []object{}}))
	}
	for _, c := range t.Calls {
		item("fc", "function_call_arguments", c.Args, object{
			"type": "function_call", "status": "completed", "call_id": c.ID, "name": c.Name, "arguments": c.Args,
		})
	}

	last := response("completed")
	switch {
	case w.interrupt(t.End):
		return
	case t.End == ErrorEvent:
		send("error", object{"code": "server_error", "message": "Overloaded", "param": nil})
		return
	case t.End == Length:
		last["status"], last["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	last["usage"] = openAIUsage(r.Usage, "input_tokens", "output_tokens")
	send(fmt.Sprint("response.", last["status"]), object{"response": last})
}

package openai

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/stdlib/llm/internal/wire"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// responsesReply assembles the events of a response. Deltas are only shown: the
// reply is read from finished items, as only those hold whole reasoning data.
type responsesReply struct {
	streamed wire.Text
	items    []gjson.Result
	response gjson.Result // from the last event
}

// Whole implements wire.Assembler.
func (r *responsesReply) Whole(body gjson.Result) *model.Error {
	if body.Get("output").IsArray() {
		r.response = body
		return nil
	}
	_, err := r.Event(body)
	return err
}

func (r *responsesReply) Event(e gjson.Result) (last bool, err *model.Error) {
	switch e.Get("type").Str {
	case "response.output_text.delta":
		r.streamed.Add(e.Get("delta").Str)
	case "response.output_item.done":
		r.items = append(r.items, e.Get("item"))
	case "response.completed", "response.incomplete", "response.failed":
		r.response = e.Get("response")
		return true, nil
	case "error", "":
		if inner := e.Get("error"); inner.Type != gjson.Null {
			return true, wire.StreamError(inner)
		}
		if e.Get("type").Exists() {
			return true, wire.StreamError(e)
		}
	}
	return false, nil
}

func (r *responsesReply) Reply() (model.Reply, *model.Error) {
	if !r.response.Exists() {
		return model.Reply{Message: model.Message{Text: r.streamed.String()}}, wire.EndedEarly()
	}
	if all := r.response.Get("output").Array(); len(all) > len(r.items) {
		r.items = all
	}
	reply := model.Reply{Usage: readUsage(r.response.Get("usage"), "input_tokens", "output_tokens")}
	var refusal string
	reply.Message, refusal = readItems(r.items)

	switch status := r.response.Get("status").Str; {
	case status == "failed":
		return reply, wire.StreamError(r.response.Get("error"))
	case refusal != "":
		return reply, wire.Refused(refusal)
	case r.response.Get("incomplete_details.reason").Str == "content_filter":
		return reply, wire.Refused("a content filter stopped the reply")
	case status == "incomplete":
		return reply, wire.Truncated()
	case status != "completed" && status != "":
		return reply, wire.EndedEarly()
	}
	return reply, nil
}

// readItems turns output items into a message. If they hold reasoning or phases,
// Opaque lists them in order, with each call reduced to a placeholder.
func readItems(items []gjson.Result) (m model.Message, refusal string) {
	var texts, finals []string
	opaque, needed, dangling := wire.Body{Bytes: []byte("[")}, false, ""
	keep := func(raw string) { // the API rejects reasoning that no item follows
		if dangling != "" {
			opaque.Item(dangling)
			dangling, needed = "", true
		}
		opaque.Item(raw)
	}
	for _, item := range items {
		switch item.Get("type").Str {
		case "reasoning":
			// A bare id refers to stored state, of which there is none.
			if item.Get("encrypted_content").Str != "" || item.Get("content.0").Exists() {
				dangling = strings.TrimPrefix(dangling+","+item.Raw, ",")
			}
		case "function_call":
			m.Calls = append(m.Calls, model.Call{
				ID: item.Get("call_id").Str, Name: item.Get("name").Str, Args: argumentText(item.Get("arguments")),
			})
			keep(`{"type":"function_call","id":` + string(gjson.AppendJSONString(nil, item.Get("id").Str)) + `}`)
		case "message":
			var text string
			for _, part := range item.Get("content").Array() {
				text += part.Get("text").Str
				refusal += part.Get("refusal").Str
			}
			texts = append(texts, text)
			phase := item.Get("phase").Str
			if phase == "final_answer" {
				finals = append(finals, text)
			}
			needed = needed || phase != ""
			keep(item.Raw)
		}
	}
	if len(finals) > 0 {
		texts = finals
	}
	m.Text = strings.Join(texts, "\n\n")
	if needed {
		m.Opaque = string(opaque.Raw("]").Bytes)
	}
	return m, refusal
}

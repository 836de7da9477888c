package anthropic

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/stdlib/llm/internal/wire"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// callPlaceholder stands for the next of a message's calls in its opaque data, which
// lists the blocks of a turn with thinking in the order that they must go back in.
const callPlaceholder = `{"type":"tool_use"}`

// reply assembles the events of a message.
type reply struct {
	text        wire.Text
	blocks      []*block
	usage       model.Usage
	stop        string
	explanation string
}

type block struct {
	index     int64
	kind      string
	start     gjson.Result
	body      strings.Builder // the text, the thinking or the arguments
	signature string
}

// Whole implements wire.Assembler.
func (r *reply) Whole(body gjson.Result) *model.Error {
	content := body.Get("content")
	if !content.IsArray() {
		_, err := r.Event(body)
		return err
	}
	for i, b := range content.Array() {
		r.open(int64(i), b)
	}
	r.stop = "end_turn"
	r.end(body, body.Get("usage"))
	return nil
}

func (r *reply) Event(e gjson.Result) (last bool, err *model.Error) {
	switch e.Get("type").Str {
	case "content_block_delta":
		r.delta(e.Get("index").Int(), e.Get("delta"))
	case "content_block_start":
		r.open(e.Get("index").Int(), e.Get("content_block"))
	case "message_start":
		r.count(e.Get("message.usage"))
	case "message_delta":
		r.end(e.Get("delta"), e.Get("usage"))
	case "message_stop":
		return true, nil
	case "error", "":
		if failure := e.Get("error"); failure.Exists() {
			return true, wire.StreamError(failure)
		}
	}
	return false, nil
}

func (r *reply) open(index int64, start gjson.Result) {
	b := &block{index: index, kind: start.Get("type").Str, start: start, signature: start.Get("signature").Str}
	r.blocks = append(r.blocks, b)
	switch b.kind {
	case "text":
		r.say(b, start.Get("text").Str)
	case "thinking":
		b.body.WriteString(start.Get("thinking").Str)
	}
}

func (r *reply) say(b *block, piece string) {
	b.body.WriteString(piece)
	r.text.Add(piece)
}

func (r *reply) delta(index int64, d gjson.Result) {
	i := len(r.blocks) - 1
	for i >= 0 && r.blocks[i].index != index {
		i--
	}
	if i < 0 {
		return
	}
	switch b := r.blocks[i]; d.Get("type").Str {
	case "text_delta":
		r.say(b, d.Get("text").Str)
	case "input_json_delta":
		b.body.WriteString(d.Get("partial_json").Str)
	case "thinking_delta":
		b.body.WriteString(d.Get("thinking").Str)
	case "signature_delta":
		b.signature += d.Get("signature").Str
	}
}

func (r *reply) end(delta, usage gjson.Result) {
	r.stop = cmp.Or(delta.Get("stop_reason").Str, r.stop)
	r.explanation = delta.Get("stop_details.explanation").Str
	r.count(usage)
}

// count takes a usage object. Its figures are running totals, and its three kinds of
// input token are disjoint.
func (r *reply) count(v gjson.Result) {
	u := &r.usage
	u.Input = max(cmp.Or(v.Get("input_tokens").Int(), u.Input), 0)
	u.Cached = max(u.Cached, v.Get("cache_read_input_tokens").Int())
	u.CacheWrite = max(u.CacheWrite, v.Get("cache_creation_input_tokens").Int())
	u.Output = max(u.Output, v.Get("output_tokens").Int())
	u.Reasoning = max(u.Reasoning, v.Get("output_tokens_details.thinking_tokens").Int())
}

func (r *reply) Reply() (model.Reply, *model.Error) {
	out := model.Reply{Message: r.message(), Usage: r.usage}
	switch r.stop {
	case "":
		out.Usage.Output, out.Usage.Estimated = max(out.Usage.Output, out.Message.Tokens()), true
		return out, wire.EndedEarly()
	case "max_tokens", "pause_turn":
		return out, wire.Truncated()
	case "model_context_window_exceeded":
		return out, &model.Error{Code: model.CodeContextLength, Message: "the reply was cut off at the end of the context window"}
	case "refusal":
		return out, wire.Refused(r.explanation)
	}
	return out, nil
}

func (r *reply) message() model.Message {
	m := model.Message{Text: r.text.String()}
	opaque, thought := wire.Body{Bytes: []byte("[")}, false
	for _, b := range r.blocks {
		switch b.kind {
		case "text":
			if !model.Blank(b.body.String()) {
				text(&opaque, b.body.String())
			}
		case "tool_use":
			m.Calls = append(m.Calls, model.Call{
				ID: b.start.Get("id").Str, Name: b.start.Get("name").Str,
				Args: cmp.Or(b.body.String(), b.start.Get("input").String()),
			})
			opaque.Item(callPlaceholder)
		case "thinking":
			opaque.Item(`{"type":"thinking","thinking":`).String(b.body.String()).Item(`"signature":`).String(b.signature).Raw("}")
			thought = true
		case "redacted_thinking":
			opaque.Item(b.start.Raw)
			thought = true
		}
	}
	if thought {
		m.Opaque = string(opaque.Raw("]").Bytes)
	}
	return m
}

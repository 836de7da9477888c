package openai

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agrun/agrun/internal/jsoncheck"
	"github.com/agrun/agrun/stdlib/llm/internal/wire"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// chatReply assembles the chunks of a chat completion.
type chatReply struct {
	text    wire.Text
	refusal strings.Builder
	calls   []*chatCall
	finish  string
	usage   model.Usage

	thoughts [2]*strings.Builder // reasoning_content and reasoning, once seen
	details  []*reasoningDetail
	extra    string
}

// maxCalls bounds the calls of a reply, among which each fragment has to find its own.
const maxCalls = 1000

var thoughtKeys = [2]string{"reasoning_content", "reasoning"}

// Whole implements wire.Assembler.
func (r *chatReply) Whole(body gjson.Result) *model.Error {
	if body.Get("choices.0.message").IsObject() {
		r.finish = "stop"
	}
	_, err := r.Event(body)
	return err
}

func (r *chatReply) Event(chunk gjson.Result) (last bool, err *model.Error) {
	chunk.ForEach(func(key, v gjson.Result) bool {
		switch key.Str {
		case "choices":
			v.Get("0").ForEach(func(key, v gjson.Result) bool {
				err = cmp.Or(err, r.member(key.Str, v))
				return true
			})
		case "usage", "error":
			err = cmp.Or(err, r.member(key.Str, v))
		}
		return true
	})
	return false, err // the usage follows the finish reason
}

// member reads one member of a chunk or of its choice.
func (r *chatReply) member(key string, v gjson.Result) *model.Error {
	if v.Type == gjson.Null {
		return nil
	}
	switch key {
	case "delta", "message":
		if v.ForEach(r.delta); len(r.calls) > maxCalls {
			return wire.Unavailable(fmt.Sprintf("the reply has more than %d tool calls", maxCalls))
		}
	case "finish_reason":
		r.finish = cmp.Or(v.Str, r.finish)
	case "usage":
		if u := readUsage(v, "prompt_tokens", "completion_tokens"); u != (model.Usage{}) {
			r.usage = u
		}
	case "error":
		return wire.StreamError(v)
	}
	return nil
}

func (r *chatReply) delta(key, v gjson.Result) bool {
	if v.Type == gjson.Null {
		return true
	}
	switch key.Str {
	case "content":
		r.text.Add(v.Str)
		if v.IsArray() {
			for _, part := range v.Get(`#(type=="text")#.text`).Array() {
				r.text.Add(part.Str)
			}
		}
	case "refusal":
		r.refusal.WriteString(v.Str)
	case "tool_calls":
		for _, d := range v.Array() {
			if len(r.calls) <= maxCalls {
				r.callDelta(d)
			}
		}
	case thoughtKeys[0]:
		r.think(0, v.Str)
	case thoughtKeys[1]:
		r.think(1, v.Str)
	case "reasoning_details":
		for _, d := range v.Array() {
			r.detail(d)
		}
	case "extra_content":
		r.extra = v.Raw
	}
	return true
}

func (r *chatReply) think(i int, piece string) {
	if r.thoughts[i] == nil {
		r.thoughts[i] = new(strings.Builder)
	}
	r.thoughts[i].WriteString(piece)
}

type chatCall struct {
	index           string // as sent; empty if it was not
	id, name, extra string
	args            strings.Builder
	// echo is set if the call began by repeating the name of one that had arguments,
	// with no id of its own. Unless arguments follow, it was that call's last fragment.
	echo bool
}

// callDelta adds a fragment to its call. Servers send no index, index 0 for every
// call, empty ids and reused ids, so neither alone tells where a call begins.
func (r *chatReply) callDelta(d gjson.Result) {
	var index, id, name, args, extra string
	d.ForEach(func(key, v gjson.Result) bool {
		switch {
		case v.Type == gjson.Null:
		case key.Str == "index":
			index = v.Raw
		case key.Str == "id":
			id = v.String()
		case key.Str == "extra_content":
			extra = v.Raw
		case key.Str == "function":
			name, args = v.Get("name").Str, argumentText(v.Get("arguments"))
		}
		return true
	})

	var c *chatCall
	for _, open := range r.calls { // the latest with this index; among those, one with this id
		if (index == "" || open.index == index) && (c == nil || id == "" || open.id == id || c.id != id) {
			c = open
		}
	}
	if c == nil || c.endsAt(id, name, args) {
		if id == "" && name == "" && args == "" {
			return
		}
		echo := c != nil && c.name == name && (id == "" || id == c.id) && c.args.Len() > len("{}")
		c = &chatCall{index: index, echo: echo}
		r.calls = append(r.calls, c)
	}
	c.id, c.name, c.extra = cmp.Or(c.id, id), cmp.Or(c.name, name), cmp.Or(extra, c.extra)
	c.args.WriteString(args)
}

// endsAt reports whether a fragment that could continue c begins another call.
// Only a fragment with a name can, but some servers repeat the name in every one.
func (c *chatCall) endsAt(id, name, args string) bool {
	switch {
	case name == "" || c.name == "":
		return false
	case name != c.name, id != "" && c.id != "" && id != c.id:
		return true
	case c.args.Len() == 0:
		return args == "" // a second opening, after a call without arguments
	}
	return strings.HasSuffix(strings.TrimSpace(c.args.String()), "}") && jsoncheck.Valid(c.args.String()) || c.args.String() == "null"
}

// A reasoningDetail is an element of reasoning_details, whose text may come in pieces.
type reasoningDetail struct {
	raw  string
	key  string // the member that holds the text; empty if it is not one that is streamed
	text strings.Builder
}

func (r *chatReply) detail(d gjson.Result) {
	var key string
	switch d.Get("type").Str {
	case "reasoning.text":
		key = "text"
	case "reasoning.summary":
		key = "summary"
	}
	var open *reasoningDetail
	if n := len(r.details); n > 0 {
		open = r.details[n-1]
	}
	if open == nil || key == "" || open.key != key || gjson.Get(open.raw, "index").Raw != d.Get("index").Raw ||
		gjson.Get(open.raw, "signature").Str != "" && d.Get(key).Str != "" {
		open = &reasoningDetail{raw: d.Raw, key: key}
		r.details = append(r.details, open)
	} else if signature := d.Get("signature"); signature.Str != "" {
		open.raw, _ = sjson.SetRaw(open.raw, "signature", signature.Raw)
	}
	if key != "" {
		open.text.WriteString(d.Get(key).Str)
	}
}

// opaque returns the members that go back with the assistant's message, as an object.
func (r *chatReply) opaque() string {
	b := wire.Body{Bytes: []byte("{")}
	for i, thought := range r.thoughts {
		if thought != nil {
			b.Item("").String(thoughtKeys[i]).Raw(":").String(thought.String())
		}
	}
	if len(r.details) > 0 {
		b.Item(`"reasoning_details":[`)
		for _, d := range r.details {
			if d.text.Len() > 0 {
				d.raw, _ = sjson.Set(d.raw, d.key, d.text.String())
			}
			b.Item(d.raw)
		}
		b.Raw("]")
	}
	if r.extra != "" {
		b.Item(`"extra_content":`).Raw(r.extra)
	}
	if len(b.Bytes) == 1 {
		return ""
	}
	return string(b.Raw("}").Bytes)
}

func (r *chatReply) Reply() (model.Reply, *model.Error) {
	reply := model.Reply{Message: model.Message{Text: r.text.String(), Opaque: r.opaque()}, Usage: r.usage}
	for _, c := range r.calls {
		if c.echo && c.args.Len() == 0 {
			continue
		}
		reply.Message.Calls = append(reply.Message.Calls, model.Call{ID: c.id, Name: c.name, Args: c.args.String(), Opaque: c.extra})
	}
	switch {
	case r.refusal.Len() > 0:
		return reply, wire.Refused(r.refusal.String())
	case r.finish == "":
		return reply, wire.EndedEarly()
	case r.finish == "length", r.finish == "model_length":
		return reply, wire.Truncated()
	case strings.HasPrefix(r.finish, "content_filter"):
		return reply, wire.Refused("a content filter stopped the reply")
	case r.finish == "error", r.finish == "insufficient_system_resource":
		return reply, wire.Unavailable("the reply broke off: " + r.finish)
	}
	return reply, nil
}

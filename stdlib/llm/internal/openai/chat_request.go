package openai

import (
	"cmp"
	"strings"

	"github.com/agrun/agrun/stdlib/llm/internal/wire"
	"github.com/agrun/agrun/stdlib/llm/model"
)

func chatBody(req *model.Request) []byte {
	b := wire.NewBody(req)
	if !wire.HasParam(req, "stream_options") {
		b.Item(`"stream_options":{"include_usage":true}`)
	}
	if req.MaxTokens > 0 {
		b.Item(maxTokensKey(req.Model)).Int(req.MaxTokens)
	}
	if len(req.Tools) > 0 {
		b.Item(`"tools":[`)
		for _, t := range req.Tools {
			b.Item(`{"type":"function","function":{"name":`).String(t.Name)
			b.Item(`"description":`).String(t.Description).Item(`"parameters":`).Raw(t.Schema).Raw("}}")
		}
		b.Raw("]")
	}

	// Most servers cache a prompt unasked. Claude behind a gateway needs marks.
	marks := strings.HasPrefix(req.Model, "anthropic/")
	b.Item(`"messages":[`)
	if req.System != "" {
		b.Item(`{"role":"system","content":`)
		chatText(b, req.System, marks).Raw("}")
	}
	for i := range req.Messages {
		m := &req.Messages[i]
		mark := marks && i == len(req.Messages)-1 && (i > 0 || len(req.Tools) > 0)
		if m.Role == model.User {
			chatUser(b, m, mark)
		} else {
			chatAssistant(b, req, m, mark)
		}
	}
	return b.Raw("]").End(req.Params)
}

// maxTokensKey names the reply's bound. OpenAI's newer models reject the old name,
// and several other servers ignore the new one.
func maxTokensKey(name string) string {
	numbered := len(name) > 1 && name[0] == 'o' && '0' <= name[1] && name[1] <= '9'
	if numbered || strings.HasPrefix(name, "gpt-") && !strings.HasPrefix(name, "gpt-oss") {
		return `"max_completion_tokens":`
	}
	return `"max_tokens":`
}

func chatText(b *wire.Body, text string, mark bool) *wire.Body {
	if mark {
		return b.Raw(`[{"type":"text","cache_control":{"type":"ephemeral"},"text":`).String(text).Raw("}]")
	}
	return b.String(text)
}

func chatUser(b *wire.Body, m *model.Message, mark bool) {
	b.Item(`{"role":"user","content":`)
	if len(m.Files) == 0 {
		chatText(b, wire.Filled(m.Text), mark).Raw("}")
		return
	}
	b.Raw("[")
	for _, f := range m.Files {
		if f.IsImage() {
			b.Item(`{"type":"image_url","image_url":{"url":`)
		} else {
			b.Item(`{"type":"file","file":{"filename":`).String(cmp.Or(f.Name, "document.pdf")).Item(`"file_data":`)
		}
		b.DataURL(f).Raw("}}")
	}
	if !model.Blank(m.Text) {
		b.Item(`{"type":"text","text":`).String(m.Text).Raw("}")
	}
	b.Raw("]}")
}

func chatAssistant(b *wire.Body, req *model.Request, m *model.Message, mark bool) {
	b.Item(`{"role":"assistant","content":`)
	if len(m.Calls) > 0 && model.Blank(m.Text) {
		b.Raw("null")
	} else {
		b.String(wire.Filled(m.Text))
	}
	if members := wire.Own(req, m, m.Opaque); members != "" {
		b.Item(members[1 : len(members)-1])
	}
	if len(m.Calls) == 0 {
		b.Raw("}")
		return
	}
	b.Item(`"tool_calls":[`)
	for i := range m.Calls {
		c := &m.Calls[i]
		b.Item(`{"type":"function","id":`).String(wire.CallID(req, m, c))
		if extra := wire.Own(req, m, c.Opaque); extra != "" {
			b.Item(`"extra_content":`).Raw(extra)
		}
		b.Item(`"function":{"name":`).String(model.ToolName(c.Name)).Item(`"arguments":`).String(wire.Arguments(c)).Raw("}}")
	}
	b.Raw("]}")
	for i := range m.Calls {
		c := &m.Calls[i]
		b.Item(`{"role":"tool","tool_call_id":`).String(wire.CallID(req, m, c)).Item(`"content":`)
		chatText(b, resultText(c), mark && i == len(m.Calls)-1).Raw("}")
	}
}

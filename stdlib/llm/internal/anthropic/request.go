package anthropic

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/stdlib/llm/internal/wire"
	"github.com/agrun/agrun/stdlib/llm/model"
)

const cacheMark = `"cache_control":{"type":"ephemeral"}`

// body writes a request with two cache marks: one after the tools and the system
// prompt, which all of an agent's runs share, and one at the end, for its next turn.
func body(req *model.Request) []byte {
	b := wire.NewBody(req)
	b.Item(`"max_tokens":`).Int(cmp.Or(req.MaxTokens, model.DefaultMaxTokens))
	if len(req.Tools) > 0 {
		b.Item(`"tools":[`)
		for _, t := range req.Tools {
			b.Item(`{"name":`).String(t.Name).Item(`"description":`).String(t.Description)
			b.Item(`"input_schema":`).Raw(t.Schema).Raw("}")
		}
		b.Raw("]")
	}
	if !model.Blank(req.System) {
		b.Item(`"system":[{"type":"text","text":`).String(req.System).Item(cacheMark).Raw("}]")
	}

	b.Item(`"messages":[`)
	if len(req.Messages) > 0 && req.Messages[0].Role != model.User { // compaction may leave it so
		b.Item(`{"role":"user","content":"(earlier messages omitted)"}`)
	}
	for i := range req.Messages {
		m := &req.Messages[i]
		if m.Role == model.User {
			user(b, m)
		} else {
			assistant(b, req, m)
		}
		// Writing to the cache costs extra, so a lone question gets no mark.
		if i == len(req.Messages)-1 && (i > 0 || len(req.Tools) > 0) && !wire.HasParam(req, "cache_control") {
			b.Bytes = b.Bytes[:len(b.Bytes)-1] // reopen the last block
			b.Item(cacheMark).Raw("}")
		}
		b.Raw("]}")
	}
	return b.Raw("]").End(req.Params)
}

// user writes a user's turn, and leaves its list of blocks open.
func user(b *wire.Body, m *model.Message) {
	b.Item(`{"role":"user","content":[`)
	for _, f := range m.Files {
		if f.IsImage() {
			b.Item(`{"type":"image"`)
		} else {
			b.Item(`{"type":"document","title":`).String(cmp.Or(f.Name, "document.pdf"))
		}
		b.Item(`"source":{"type":"base64","media_type":`).String(f.MediaType).Item(`"data":`).Base64("", f.Data).Raw("}}")
	}
	if len(m.Files) == 0 || !model.Blank(m.Text) {
		text(b, m.Text)
	}
}

// assistant writes an assistant's turn and the results of its calls, and leaves the
// last list of blocks open.
func assistant(b *wire.Body, req *model.Request, m *model.Message) {
	sent := 0
	call := func() {
		c := &m.Calls[sent]
		sent++
		b.Item(`{"type":"tool_use","id":`).String(wire.CallID(req, m, c))
		b.Item(`"name":`).String(model.ToolName(c.Name)).Item(`"input":`).Raw(wire.Arguments(c)).Raw("}")
	}

	b.Item(`{"role":"assistant","content":[`)
	if blocks := wire.Own(req, m, m.Opaque); blocks != "" {
		for _, block := range gjson.Parse(blocks).Array() {
			if block.Raw != callPlaceholder {
				b.Item(block.Raw)
			} else if sent < len(m.Calls) {
				call()
			}
		}
	} else if !model.Blank(m.Text) {
		text(b, m.Text)
	}
	for sent < len(m.Calls) {
		call()
	}
	if len(m.Calls) == 0 {
		if model.Blank(m.Text) {
			text(b, "")
		}
		return
	}

	b.Raw(`]},{"role":"user","content":[`)
	for i := range m.Calls {
		c := &m.Calls[i]
		b.Item(`{"type":"tool_result","tool_use_id":`).String(wire.CallID(req, m, c))
		if c.Failed {
			b.Item(`"is_error":true`)
		}
		b.Item(`"content":`).String(wire.Filled(c.Result)).Raw("}")
	}
}

func text(b *wire.Body, s string) {
	b.Item(`{"type":"text","text":`).String(wire.Filled(s)).Raw("}")
}

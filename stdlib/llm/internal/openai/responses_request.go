package openai

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/stdlib/llm/internal/wire"
	"github.com/agrun/agrun/stdlib/llm/model"
)

func responsesBody(req *model.Request) []byte {
	b := wire.NewBody(req)
	if !wire.HasParam(req, "store") {
		b.Item(`"store":false`)
	}
	if req.MaxTokens > 0 {
		b.Item(`"max_output_tokens":`).Int(req.MaxTokens)
	}
	if req.System != "" {
		b.Item(`"instructions":`).String(req.System)
	}
	if len(req.Tools) > 0 {
		b.Item(`"tools":[`)
		for _, t := range req.Tools {
			// Strict mode, the default here, cannot express optional fields.
			b.Item(`{"type":"function","strict":false,"name":`).String(t.Name)
			b.Item(`"description":`).String(t.Description).Item(`"parameters":`).Raw(t.Schema).Raw("}")
		}
		b.Raw("]")
	}
	b.Item(`"input":[`)
	for i := range req.Messages {
		if m := &req.Messages[i]; m.Role == model.User {
			responsesUser(b, m)
		} else {
			responsesAssistant(b, req, m)
		}
	}
	return b.Raw("]").End(req.Params)
}

func responsesUser(b *wire.Body, m *model.Message) {
	b.Item(`{"role":"user","content":[`)
	for _, f := range m.Files {
		if f.IsImage() {
			b.Item(`{"type":"input_image","detail":"auto","image_url":`)
		} else {
			b.Item(`{"type":"input_file","filename":`).String(cmp.Or(f.Name, "document.pdf")).Item(`"file_data":`)
		}
		b.DataURL(f).Raw("}")
	}
	if len(m.Files) == 0 || !model.Blank(m.Text) {
		b.Item(`{"type":"input_text","text":`).String(wire.Filled(m.Text)).Raw("}")
	}
	b.Raw("]}")
}

func responsesAssistant(b *wire.Body, req *model.Request, m *model.Message) {
	sent := 0
	call := func(itemID string) {
		c := &m.Calls[sent]
		sent++
		b.Item(`{"type":"function_call","call_id":`).String(wire.CallID(req, m, c))
		if itemID != "" {
			b.Item(`"id":`).String(itemID)
		}
		b.Item(`"name":`).String(model.ToolName(c.Name)).Item(`"arguments":`).String(wire.Arguments(c)).Raw("}")
	}

	if items := wire.Own(req, m, m.Opaque); items != "" {
		for _, item := range gjson.Parse(items).Array() {
			if item.Get("type").Str != "function_call" {
				b.Item(item.Raw)
			} else if sent < len(m.Calls) {
				call(item.Get("id").Str)
			}
		}
	} else if len(m.Calls) == 0 || !model.Blank(m.Text) {
		b.Item(`{"role":"assistant","content":`).String(wire.Filled(m.Text)).Raw("}")
	}
	for sent < len(m.Calls) {
		call("")
	}
	for i := range m.Calls {
		c := &m.Calls[i]
		b.Item(`{"type":"function_call_output","call_id":`).String(wire.CallID(req, m, c))
		b.Item(`"output":`).String(resultText(c)).Raw("}")
	}
}

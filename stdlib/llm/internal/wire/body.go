// Package wire holds what the API clients share: writing a request body without
// reflection, reading a stream under a watchdog, classifying failures, and
// tidying a reply. It knows no API's own shapes.
package wire

import (
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agrun/agrun/stdlib/llm/model"
)

// A Body is JSON under construction. A transcript is sent whole on every turn,
// so it is appended by hand: the SDKs' encoders take many times as long.
type Body struct{ Bytes []byte }

// NewBody starts a streaming request's object, leaving it open.
func NewBody(req *model.Request) *Body {
	size := 512 + len(req.System)
	for i := range req.Messages {
		size += 6*int(req.Messages[i].Tokens()) + 128
	}
	for _, t := range req.Tools {
		size += 128 + len(t.Description) + len(t.Schema)
	}
	b := &Body{make([]byte, 0, size)}
	return b.Raw(`{"stream":true,"model":`).String(req.Model)
}

// Raw appends s as it is.
func (b *Body) Raw(s string) *Body {
	b.Bytes = append(b.Bytes, s...)
	return b
}

// String appends s as a JSON string. Invalid UTF-8 becomes U+FFFD.
func (b *Body) String(s string) *Body {
	b.Bytes, _ = jsontext.AppendQuote(b.Bytes, s)
	return b
}

// Int appends n.
func (b *Body) Int(n int64) *Body {
	b.Bytes = strconv.AppendInt(b.Bytes, n, 10)
	return b
}

// Item appends s, after a comma unless an array or object has just begun.
func (b *Body) Item(s string) *Body {
	if last := b.Bytes[len(b.Bytes)-1]; last != '[' && last != '{' {
		b.Bytes = append(b.Bytes, ',')
	}
	return b.Raw(s)
}

// Base64 appends a JSON string of prefix, which needs no escaping, and then data.
func (b *Body) Base64(prefix string, data []byte) *Body {
	b.Raw(`"`).Raw(prefix)
	b.Bytes = base64.StdEncoding.AppendEncode(b.Bytes, data)
	return b.Raw(`"`)
}

// DataURL appends f, which checkFiles has passed, as a data URL in a string.
func (b *Body) DataURL(f model.File) *Body {
	return b.Base64("data:"+f.MediaType+";base64,", f.Data)
}

// End appends the request's parameters and closes its object.
func (b *Body) End(params []model.Param) []byte {
	for _, p := range params {
		b.Item("").String(p.Name).Raw(":").Raw(p.JSON)
	}
	return b.Raw("}").Bytes
}

// HasParam reports whether the request sets the named parameter itself.
func HasParam(req *model.Request, name string) bool {
	for _, p := range req.Params {
		if p.Name == name {
			return true
		}
	}
	return false
}

// checkFiles refuses a request with a file that models cannot read.
func checkFiles(req *model.Request) *model.Error {
	for i := range req.Messages {
		for _, f := range req.Messages[i].Files {
			if !f.IsImage() && !f.IsPDF() {
				return &model.Error{Code: model.CodeRefused, Message: fmt.Sprintf(
					"%s is %s; a model reads PNG, JPEG, GIF and WebP images and PDFs", f.Name, f.MediaType)}
			}
		}
	}
	return nil
}

// Arguments returns a call's arguments as they go back to a model. Servers reject
// a transcript with broken ones, and the call's result quotes those anyway.
func Arguments(c *model.Call) string {
	if c.Broken() {
		return "{}"
	}
	return c.Args
}

// CallID returns the id that the call c of m goes by in req. A provider gets its own
// ids back unchanged; those of another are put in a form that every API accepts.
func CallID(req *model.Request, m *model.Message, c *model.Call) string {
	const limit = 40
	if m.Origin == req.Origin || model.Identifier(c.ID, limit) == c.ID {
		return c.ID
	}
	return model.Identifier(fmt.Sprintf("%-*s", limit+1, c.ID), limit) // too long, so it ends in a digest
}

// Own returns opaque if m came from the provider that req goes to, and otherwise "".
func Own(req *model.Request, m *model.Message, opaque string) string {
	if m.Origin != req.Origin {
		return ""
	}
	return opaque
}

// Filled returns text, or a placeholder for blank text, which some APIs reject.
func Filled(text string) string {
	if model.Blank(text) {
		return "(empty)"
	}
	return text
}

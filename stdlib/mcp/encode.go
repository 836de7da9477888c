package mcp

import (
	"bytes"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

type outgoing struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  any            `json:"params,omitzero"`
	Result  any            `json:"result,omitzero"`
	Error   *rpcError      `json:"error,omitzero"`
}

// encode gives one line of JSON.
func (o outgoing) encode() []byte {
	if o.JSONRPC = mcp.JSONRPC_VERSION; o.ID == nil && o.Method == "" {
		o.ID = jsontext.Value("null")
	}
	r, _ := o.Result.(*result)
	if r != nil && r.output != nil {
		rest := *r
		rest.Structured, o.Result = nil, &rest
	}
	text, err := jsonv2.Marshal(&o, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return outgoing{ID: o.ID, Error: internalError()}.encode()
	}
	if r != nil && r.output != nil {
		return r.splice(text)
	}
	return text
}

// splice puts a result's output into a response that was encoded without it. The output
// is JSON of our own, and may be large, so the encoder is not made to read it twice more.
func (r *result) splice(response []byte) []byte {
	const mark = `,"result":{` // the id before it is a number, or a string whose quotes are escaped
	at := bytes.Index(response, []byte(mark)) + len(mark)
	escapes := bytes.Count(r.output, []byte(`"`)) + bytes.Count(r.output, []byte(`\`))
	out := make([]byte, 0, len(response)+len(r.output)+escapes+len(r.Structured)+64)
	out = append(append(out, response[:at]...), `"content":[{"type":"text","text":`...)
	if r.output[0] == '"' {
		out = append(out, r.output...)
	} else {
		out = appendQuoted(out, r.output)
	}
	out = append(append(out, `}],"structuredContent":`...), r.Structured...)
	if response[at] != '}' {
		out = append(out, ',')
	}
	return append(out, response[at:]...)
}

// appendQuoted writes compact JSON as a string. It has no control characters to escape.
func appendQuoted(out, text []byte) []byte {
	out = append(out, '"')
	for piece := range bytes.SplitAfterSeq(text, []byte(`\`)) {
		for i := bytes.IndexByte(piece, '"'); i >= 0; i = bytes.IndexByte(piece, '"') {
			out, piece = append(append(out, piece[:i]...), `\"`...), piece[i+1:]
		}
		if out = append(out, piece...); bytes.HasSuffix(piece, []byte(`\`)) {
			out = append(out, '\\')
		}
	}
	return append(out, '"')
}

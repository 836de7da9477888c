package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/stdlib/mesh"
)

// A message is a client's request, notification or response.
type message struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  mcp.MCPMethod  `json:"method"`
	Result  jsontext.Value `json:"result"`
	Error   jsontext.Value `json:"error"`

	raw         []byte
	params      params
	envelope    *mesh.Incoming
	overHTTP    bool
	traceparent string // of its HTTP request
	bad         error  // why the params could not be read
}

// params holds those of every method that we read ourselves. Arguments stay as they were sent.
type params struct {
	Name           string                    `json:"name"`
	Arguments      jsontext.Value            `json:"arguments"`
	Meta           map[string]jsontext.Value `json:"_meta"`
	InputResponses map[string]elicited       `json:"inputResponses"`
	RequestState   string                    `json:"requestState"`
	RequestID      jsontext.Value            `json:"requestId"`
	Capabilities   jsontext.Value            `json:"capabilities"`
}

// An rpcError is a JSON-RPC error.
type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data,omitempty"`
}

func (e *rpcError) Error() string { return e.Message }

func rpcErrorf(code int, format string, args ...any) *rpcError {
	return &rpcError{Code: code, Message: fmt.Sprintf(format, args...)}
}

func internalError() *rpcError { return rpcErrorf(mcp.INTERNAL_ERROR, "Internal error") }

// parse always gives a message, which has an id if one could be read.
func parse(raw []byte) (*message, *rpcError) {
	m := &message{raw: bytes.TrimPrefix(raw, []byte("\ufeff"))}
	err := m.read()
	if err != nil && !json.Valid(m.raw) {
		return &message{}, rpcErrorf(mcp.PARSE_ERROR, "Parse error: the message is not JSON")
	}
	reason, kind := "", m.ID.Kind()
	switch {
	case jsontext.Value(m.raw).Kind() == '[':
		reason = "batches are not supported; send one request at a time"
	case err != nil:
		reason = "want an object with jsonrpc, id, method and params, in UTF-8, and no key twice"
	case m.JSONRPC != mcp.JSONRPC_VERSION:
		reason = `jsonrpc must be "2.0"`
	case m.ID != nil && kind != '"' && kind != '0' && kind != 'n' && m.Error == nil:
		reason = "id must be a string, a number or null"
	case m.Method == "" && (m.ID == nil || m.Result == nil && m.Error == nil):
		reason = "it has no method"
	}
	if reason != "" {
		if kind != '"' && kind != '0' {
			m.ID = nil
		}
		return m, rpcErrorf(mcp.INVALID_REQUEST, "Invalid Request: %s", reason)
	}
	return m, nil
}

// read decodes the message in one pass. Only if that fails does it find out whether the params alone are wrong.
func (m *message) read() error {
	whole := struct {
		*message
		Params *params `json:"params"`
	}{m, &m.params}
	fault := jsonv2.Unmarshal(m.raw, &whole)
	if fault == nil {
		return nil
	}
	m.bad = fault
	return jsonv2.Unmarshal(m.raw, m)
}

// rawParams gives the params as they were sent.
func (m *message) rawParams() gjson.Result { return gjson.GetBytes(m.raw, "params") }

func (m *message) isRequest() bool { return m.Method != "" && m.ID != nil }

// metaText gives a string of the request's _meta.
func (m *message) metaText(key string) (text string) {
	if v := m.params.Meta[key]; v != nil {
		_ = jsonv2.Unmarshal(v, &text) // any other value is none
	}
	return text
}

// modern reports whether the request is of a protocol version that has no handshake.
func (m *message) modern() bool { return mcp.IsModernProtocol(m.metaText(mcp.MetaKeyProtocolVersion)) }

package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/agrun/agrun/interp"
)

// An exchange is one request and its answer, on any transport.
type exchange struct {
	*service
	engine  *interp.Engine
	message *message
	who     senders
	session *session
	hub     *hub
	// send passes a message to the client ahead of the answer, and reports whether
	// it could. It is nil where the transport has room for the answer alone.
	send func([]byte) bool
	// stopping ends when the server begins to stop.
	stopping context.Context

	runID string // of the run that it started or found, for the log
}

// answer gives the response, and its error code if it is an error. A request that
// was cancelled has no response.
func (x *exchange) answer(ctx context.Context) (response []byte, code int) {
	result, err := x.dispatch(ctx)
	if errors.Is(context.Cause(ctx), errCancelled) {
		return nil, 0
	}
	if err == nil {
		return outgoing{ID: x.message.ID, Result: result}.encode(), 0
	}
	known, ok := errors.AsType[*rpcError](err)
	if known = cmp.Or(known, internalError()); !ok && ctx.Err() == nil {
		x.engine.Log().Error("an MCP request failed", "method", x.message.Method, "tool", x.message.params.Name, "error", x.engine.Hide(err.Error()))
	}
	return outgoing{ID: x.message.ID, Error: known}.encode(), known.Code
}

func (x *exchange) dispatch(ctx context.Context) (result any, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("panic: %v\n%s", fault, debug.Stack())
		}
	}()
	m := x.message
	own := m.Method == mcp.MethodToolsCall || m.Method == mcp.MethodSubscriptionsListen && m.modern()
	switch version := m.metaText(mcp.MetaKeyProtocolVersion); {
	case !own:
		return x.delegate(ctx)
	case m.bad != nil:
		return nil, rpcErrorf(mcp.INVALID_PARAMS, "Invalid params: want an object with the tool's name and its arguments")
	case m.modern() && !mcp.IsValidProtocolVersion(version):
		e := mcp.UnsupportedProtocolVersionError{Version: version, Supported: mcp.ValidProtocolVersions}.JSONRPCError().Error
		return nil, &rpcError{e.Code, e.Message, e.Data}
	case m.modern() && m.params.Meta[mcp.MetaKeyClientCapabilities].Kind() != '{':
		return nil, rpcErrorf(mcp.INVALID_PARAMS, "Invalid params: _meta lacks %s", mcp.MetaKeyClientCapabilities)
	case m.Method == mcp.MethodSubscriptionsListen:
		return x.listen(ctx)
	}
	r, err := x.call(ctx)
	if err == nil && m.modern() {
		r.ResultType = cmp.Or(r.ResultType, string(mcp.ResultTypeComplete))
		r.setMeta(mcp.MetaKeyServerInfo, x.info())
	}
	return r, err
}

func (s *service) info() map[string]string {
	return map[string]string{"name": cmp.Or(s.name, s.program.App.Name), "version": cmp.Or(s.version, s.program.App.Version, "0.0.0")}
}

// delegate has the library answer.
func (x *exchange) delegate(ctx context.Context) (any, error) {
	if x.message.Method == mcp.MethodInitialize {
		x.session.setElicits(showsForms(x.message.params.Capabilities))
	}
	raw := x.message.raw
	if x.message.ID.Kind() == 'n' { // which the library takes for a notification's
		raw = set(raw, "id", []byte("0"))
	}
	switch r := x.protocol().HandleMessage(context.WithValue(ctx, sendersKey{}, x.who), raw).(type) {
	case mcp.JSONRPCResponse:
		text, err := json.Marshal(r.Result)
		return jsontext.Value(text), err
	case mcp.JSONRPCError:
		switch r.Error.Code {
		case mcp.INTERNAL_ERROR:
			return nil, errors.New(r.Error.Message)
		case mcp.INVALID_REQUEST: // all but its params has been checked
			return nil, rpcErrorf(mcp.INVALID_PARAMS, "Invalid params for %s", x.message.Method)
		}
		return nil, &rpcError{r.Error.Code, r.Error.Message, r.Error.Data}
	}
	return nil, rpcErrorf(mcp.INVALID_REQUEST, "Invalid Request: it is both a request and a response")
}

// listen is how a client without a session hears that the tools have changed.
func (x *exchange) listen(ctx context.Context) (any, error) {
	if x.send == nil {
		return nil, rpcErrorf(mcp.INVALID_REQUEST, "Invalid Request: %s needs Accept: text/event-stream", x.message.Method)
	}
	meta, granted := map[string]any{mcp.MetaKeySubscriptionID: x.message.ID}, map[string]bool{}
	if x.message.rawParams().Get("notifications.toolsListChanged").Bool() {
		granted["toolsListChanged"] = true
	}
	s := newStream(ctx, toolsChanged(map[string]any{"_meta": meta}))
	defer s.close()
	defer context.AfterFunc(x.stopping, s.close)()
	if !x.hub.attach(s, x.who.key()) {
		return nil, rpcErrorf(mcp.INVALID_REQUEST, "Invalid Request: this caller has too many streams")
	}
	defer x.hub.detach(s)
	ack := outgoing{Method: mcp.MethodNotificationSubscriptionsAcknowledged, Params: map[string]any{"_meta": meta, "notifications": granted}}
	if x.send(ack.encode()) && len(granted) > 0 {
		s.drain(x.send)
	}
	return map[string]any{"resultType": mcp.ResultTypeComplete, "_meta": meta}, nil
}

func toolsChanged(params any) []byte {
	return outgoing{Method: mcp.MethodNotificationToolsListChanged, Params: params}.encode()
}

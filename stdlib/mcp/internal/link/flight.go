package link

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/agrun/agrun/interp"
)

// A Request is one for a server.
type Request struct {
	Method       string
	Params, Meta map[string]any
	// Progress, if set, is told what the server reports.
	Progress func(string)
}

// A Reply has a Result, or else a Question that the server asks before it gives one.
type Reply struct {
	Result, Question json.RawMessage
	// Held names the request, which stays open, for [Pool.Answer].
	Held string
}

// ErrLost means that a request which was held for an answer is no longer open.
var ErrLost = errors.New("the server no longer waits for the answer")

// holdTime bounds how long a request is kept open for an answer.
const holdTime = time.Hour

// A flight is a request that has been sent. It can outlast the call that sent it.
type flight struct {
	conn      *conn
	id        int64
	tool      string // that it calls, if it does
	ctx       context.Context
	cancel    context.CancelFunc
	trace     trace
	progress  atomic.Pointer[func(string)]
	questions chan transport.JSONRPCRequest
	asking    atomic.Bool // it has a question open
	abandoned atomic.Bool
	question  mcp.RequestId
	expiry    *time.Timer

	done     chan struct{}
	response *transport.JSONRPCResponse
	err      error
}

type flightKey struct{}

func (f *flight) tell(text string) {
	if progress := f.progress.Load(); progress != nil && *progress != nil {
		(*progress)(text)
	}
}

func (c *conn) send(ctx context.Context, r *Request) (*Reply, error) {
	var tool string
	if r.Method == string(mcp.MethodToolsCall) && !c.modern() {
		tool, _ = r.Params["name"].(string)
	}
	done, err := c.turns.take(ctx, tool)
	if err != nil {
		return nil, &Error{Message: "it was still waiting for its turn: " + context.Cause(ctx).Error(), Transient: true}
	}
	defer done()
	if c.life.Err() != nil {
		return nil, &Error{Message: context.Cause(c.life).Error(), Transient: true, stale: true}
	}
	f := &flight{conn: c, id: c.lastID.Add(1), tool: tool, done: make(chan struct{}), questions: make(chan transport.JSONRPCRequest, 8)}
	f.ctx, f.cancel = context.WithCancel(context.WithValue(context.WithValue(c.life, traceKey{}, &f.trace), flightKey{}, f))
	f.progress.Store(&r.Progress)
	request := c.request(f.id, r)
	c.mu.Lock()
	c.flights[f.id] = f
	c.mu.Unlock()
	go func() { // a write to a server that does not read must not hold up the caller
		defer close(f.done)
		f.response, f.err = c.transport.SendRequest(f.ctx, request)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.flights, f.id)
	}()
	return f.await(ctx)
}

func (c *conn) request(id int64, r *Request) transport.JSONRPCRequest {
	params, meta := map[string]any{}, map[string]any{}
	maps.Copy(params, r.Params)
	maps.Copy(meta, r.Meta)
	if r.Progress != nil {
		meta["progressToken"] = id
	}
	if c.modern() {
		meta[mcp.MetaKeyProtocolVersion], meta[mcp.MetaKeyClientInfo] = c.version, c.pool.self()
		meta[mcp.MetaKeyClientCapabilities] = json.RawMessage(`{"elicitation":{"form":{}}}`)
	}
	if len(meta) > 0 {
		params["_meta"] = meta
	}
	request := transport.JSONRPCRequest{JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(id), Method: r.Method, Params: params}
	if c.modern() && c.child == nil {
		text, _ := json.Marshal(params) // SendRequest reports what cannot be encoded
		request.Header = http.Header{}
		name, _ := params["name"].(string)
		for _, headers := range []map[string]string{mcp.StandardHeaders(c.version, mcp.MCPMethod(r.Method), text), c.argumentHeaders(name, text)} {
			for name, value := range headers {
				request.Header.Set(name, value)
			}
		}
	}
	return request
}

func (f *flight) await(ctx context.Context) (*Reply, error) {
	c := f.conn
	defer f.progress.Store(nil)
	select {
	case <-f.done:
	case q := <-f.questions:
		return f.hold(q), nil
	case <-ctx.Done():
		f.abandon(context.Cause(ctx))
		return nil, c.explain(ctx, &f.trace, ctx.Err())
	}
	defer f.cancel()
	if f.err != nil {
		return nil, c.explain(ctx, &f.trace, f.err)
	}
	failed := f.response.Error
	if failed == nil {
		return &Reply{Result: f.response.Result}, nil
	}
	status := int(f.trace.status.Load())
	refused := status >= http.StatusBadRequest && status < http.StatusInternalServerError ||
		failed.Code == mcp.PARSE_ERROR || failed.Code <= mcp.INVALID_REQUEST && failed.Code >= mcp.INVALID_PARAMS
	return nil, &Error{
		Message: failed.Message, Code: failed.Code, Status: status, Sent: !refused, Transient: failed.Code == mcp.INTERNAL_ERROR,
		stale: status == http.StatusBadRequest && !c.modern(),
	}
}

// abandon gives a request up, and tells the server so, unless it is only this process that is stopping.
func (f *flight) abandon(why error) {
	defer f.cancel()
	f.abandoned.Store(true)
	if errors.Is(why, interp.ErrClosed) {
		return
	}
	ctx, cancel := context.WithTimeout(f.conn.life, 2*time.Second)
	defer cancel()
	go func() {
		defer cancel()
		_ = f.conn.transport.SendNotification(ctx, mcp.JSONRPCNotification{JSONRPC: mcp.JSONRPC_VERSION, Notification: mcp.Notification{
			Method: "notifications/cancelled", Params: mcp.NotificationParams{AdditionalFields: map[string]any{"requestId": f.id}},
		}}) // a server that cannot be told has lost the request anyway
	}()
	<-ctx.Done()
}

// hold keeps the request open, and its connection in use, while its question waits for a person.
func (f *flight) hold(q transport.JSONRPCRequest) *Reply {
	p, name := f.conn.pool, rand.Text()
	p.mu.Lock()
	defer p.mu.Unlock()
	f.conn.users++
	p.held[name], f.question = f, q.ID
	f.expiry = time.AfterFunc(holdTime, func() {
		if p.unhold(name) != nil {
			defer p.release(f.conn)
			f.abandon(nil)
		}
	})
	question, _ := json.Marshal(q.Params) // it was read from JSON
	return &Reply{Question: question, Held: name}
}

func (p *Pool) unhold(name string) *flight {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.held[name]
	if delete(p.held, name); f != nil {
		f.expiry.Stop()
	}
	return f
}

// Answer gives a held request the answer to its question, and waits for what follows.
// The error is ErrLost if the request is not open in this process.
func (p *Pool) Answer(ctx context.Context, held string, answer json.RawMessage, progress func(string)) (*Reply, error) {
	f := p.unhold(held)
	if f == nil {
		return nil, ErrLost
	}
	defer p.release(f.conn)
	done, err := f.conn.turns.take(ctx, f.tool) // it may ask again
	if err != nil {
		f.abandon(context.Cause(ctx))
		return nil, ErrLost
	}
	defer done()
	select {
	case <-f.done: // the server gave up on the question, so its result is not for this answer
		f.cancel()
		return nil, ErrLost
	default:
	}
	f.progress.Store(&progress)
	f.asking.Store(false)
	response, _ := json.Marshal(transport.JSONRPCResponse{JSONRPC: mcp.JSONRPC_VERSION, ID: f.question, Result: answer}) // all of it is JSON
	if err := f.conn.respond(ctx, response); err != nil {
		f.abandon(err)
		return nil, ErrLost
	}
	return f.await(ctx)
}

// asked takes a request of the server's. A question is answered later, through respond.
func (c *conn) asked(ctx context.Context, q transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	if q.Method == string(mcp.MethodPing) {
		return transport.NewJSONRPCResultResponse(q.ID, json.RawMessage("{}")), nil
	}
	if q.Method != string(mcp.MethodElicitationCreate) {
		return transport.NewJSONRPCErrorResponse(q.ID, mcp.METHOD_NOT_FOUND, "this client has no "+q.Method, nil), nil
	}
	f, _ := ctx.Value(flightKey{}).(*flight)
	if f == nil {
		f = c.asker()
	}
	if f != nil && len(f.questions) < cap(f.questions) {
		f.asking.Store(true)
		f.questions <- q
		return nil, nil
	}
	return nil, errors.New("several calls are in flight, and the question does not say which of them it is for")
}

// asker finds the call that a question belongs to where the question does
// not say, as on stdio. That call cannot end before it has its answer, so it is the one that is
// left. A question must never reach another run, so any doubt gives nil.
func (c *conn) asker() *flight {
	var open, left []*flight
	c.mu.Lock()
	for _, f := range c.flights {
		if !f.asking.Load() {
			open = append(open, f)
		}
	}
	c.mu.Unlock()
	for end := time.Now().Add(15 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		left = nil
		for _, f := range open {
			select {
			case <-f.done:
				if f.abandoned.Load() {
					return nil
				}
			default:
				left = append(left, f)
			}
		}
		switch len(left) {
		case 0:
			return nil
		case 1:
			c.turns.asked(left[0].tool)
			return left[0]
		}
	}
	for _, f := range left {
		c.turns.asked(f.tool)
	}
	return nil
}

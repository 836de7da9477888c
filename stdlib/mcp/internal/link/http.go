package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/agrun/agrun/internal/oserr"
	"github.com/agrun/agrun/stdlib/internal/outbound"
)

// A trace is what became of a request's POST, which the library's errors do not say.
type trace struct {
	sent       atomic.Bool
	status     atomic.Int32
	retryAfter atomic.Int64
}

type traceKey struct{}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// httpClient adds the address's headers to every request, so it stays within the server's origin.
func (c *conn) httpClient() *http.Client {
	c.listening = make(chan struct{}, 1)
	shared := outbound.Transport(c.pool.engine)
	return &http.Client{
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if first := via[0]; len(via) > 5 || next.URL.Host != first.URL.Host || next.URL.Scheme != first.URL.Scheme || next.Method != first.Method {
				return http.ErrUseLastResponse
			}
			return nil
		},
		Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
			ctx := req.Context()
			t, _ := ctx.Value(traceKey{}).(*trace)
			if t == nil || req.Method != http.MethodPost {
				t = new(trace)
			}
			req = req.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { t.sent.Store(true) }}))
			req.Header.Set("User-Agent", "agrun")
			for name, values := range c.address.Header {
				req.Header[name] = values
			}
			if c.address.Stamp != nil {
				c.address.Stamp(req.Header)
			}
			resp, err := shared.RoundTrip(req)
			if req.Method == http.MethodGet {
				select {
				case c.listening <- struct{}{}:
				default:
				}
			}
			if err == nil {
				t.status.Store(int32(resp.StatusCode))
				t.retryAfter.Store(int64(outbound.RetryAfter(resp.Header, c.pool.engine.Now())))
			}
			return resp, err
		}),
	}
}

// post sends the answer to a server's question. The library would give a person 30 seconds.
func (c *conn) post(ctx context.Context, web *http.Client, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.address.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	req.Header.Set(mcp.HeaderProtocolVersion, c.version)
	if id := c.transport.GetSessionId(); id != "" {
		req.Header.Set(transport.HeaderKeySessionID, id)
	}
	resp, err := web.Do(req)
	if err != nil {
		return err
	}
	if _ = resp.Body.Close(); resp.StatusCode >= http.StatusMultipleChoices {
		return errors.New(resp.Status)
	}
	return nil
}

// explain words the failure of a request, and says what became of it.
func (c *conn) explain(ctx context.Context, t *trace, err error) *Error {
	status := int(t.status.Load())
	e := &Error{Sent: t.sent.Load(), Transient: true, Status: status, RetryAfter: time.Duration(t.retryAfter.Load())}
	if c.address.Transport == Stdio {
		e.Transient = c.child != nil // a command that cannot be run stays so
		e.Sent = c.child != nil && !oserr.Is(err, syscall.EPIPE)
		e.stale = c.child != nil && !e.Sent
		if c.child != nil && ctx.Err() == nil && (e.stale || errors.Is(err, transport.ErrTransportClosed)) {
			c.child.awaitEnd(c.life)
			c.end(errors.New("it closed its output"))
		}
	}
	if c.life.Err() != nil {
		ctx, err = context.Background(), context.Cause(c.life)
	}
	for wrapped, ok := errors.AsType[*transport.Error](err); ok; wrapped, ok = errors.AsType[*transport.Error](err) {
		err = wrapped.Err
	}
	e.Message, e.TooLarge = c.pool.engine.Hide(outbound.Reason(ctx, err)), errors.Is(err, transport.ErrMessageTooLarge)
	switch {
	case e.TooLarge:
		e.Message, e.Transient = fmt.Sprintf("its reply is larger than %d bytes", c.pool.engine.Limits().ValueSize), false
	case status >= http.StatusMultipleChoices:
		_, body, _ := strings.Cut(e.Message, fmt.Sprintf("status %d", status))
		e.Message = strings.TrimSuffix(fmt.Sprintf("%d %s%.300s", status, http.StatusText(status), strings.Join(strings.Fields(body), " ")), ":")
		e.Sent, e.Transient = status >= http.StatusInternalServerError || status < http.StatusBadRequest, outbound.Transient(status)
		// A server that has restarted answers an old session with 404, or often with 400.
		e.stale = status == http.StatusNotFound || status == http.StatusBadRequest
	case status == 0 && errors.Is(err, transport.ErrSessionTerminated):
		e.stale = true
	}
	return e
}

package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

// startTime allows for a launcher, such as npx, that first downloads the server.
const startTime = 2 * time.Minute

// A conn is one session with one server. The library negotiates it and frames its
// messages; requests go as raw JSON, so that numbers and key order stay as they are.
type conn struct {
	pool    *Pool
	address *Address
	life    context.Context
	end     context.CancelCauseFunc
	users   int // under the pool's lock, as is used
	used    time.Time

	ready     chan struct{} // closed once the fields below it are set
	failed    *Error
	transport transport.Interface
	child     *child
	version   string
	// respond answers a request of the server's. It is nil where the transport has none.
	respond func(context.Context, []byte) error

	listening chan struct{} // takes a token when a GET has been answered

	turns   *turns
	lastID  atomic.Int64
	mu      sync.Mutex
	flights map[int64]*flight
	listing *listing
}

func (c *conn) modern() bool { return mcp.IsModernProtocol(c.version) }

func (c *conn) run() {
	ctx, cancel := context.WithTimeoutCause(c.life, startTime, errors.New("it did not answer the handshake within "+startTime.String()))
	t := new(trace)
	if err := c.dial(context.WithValue(ctx, traceKey{}, t)); err != nil {
		c.failed = c.explain(ctx, t, err)
		c.failed.Sent, c.failed.stale = false, false
		c.end(c.failed)
	}
	cancel()
	c.lastID.Store(100) // above those of the handshake
	close(c.ready)
	<-c.life.Done()
	if c.transport != nil {
		_ = c.transport.Close() // it may be gone already
	}
	if c.child != nil {
		c.child.stop()
	}
}

func (c *conn) dial(ctx context.Context) (err error) {
	kind, quiet, limit := c.address.Transport, slog.New(slog.DiscardHandler), c.pool.engine.Limits().ValueSize
	if kind == Stdio {
		if c.child, err = startChild(c.address, limit, c.end); err != nil {
			return err
		}
		stdio := transport.NewIO(c.child.stdout, c.child, nil)
		transport.WithCommandLogger(quiet)(stdio)
		c.transport, c.respond = stdio, func(_ context.Context, line []byte) error {
			_, err := c.child.Write(append(line, '\n'))
			return err
		}
		if err = c.greet(ctx, mcp.LATEST_LEGACY_PROTOCOL_VERSION); refused(ctx, err) && c.greet(ctx, mcp.LATEST_PROTOCOL_VERSION) == nil {
			return nil
		}
		return err
	}
	web := c.httpClient()
	if kind != SSE {
		err = c.dialHTTP(ctx, web, transport.WithHTTPBasicClient(web), transport.WithHTTPLogger(quiet), transport.WithHTTPMaxMessageBytes(int64(limit)))
		if err == nil || kind == HTTP || !slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, statusOf(ctx)) {
			return err
		}
	}
	sse, err := transport.NewSSE(c.address.URL, transport.WithHTTPClient(web), transport.WithSSELogger(quiet),
		transport.WithMaxMessageBytes(int64(limit)), transport.WithResponseTimeout(24*time.Hour))
	if err != nil {
		return err
	}
	sse.SetConnectionLostHandler(func(err error) { c.end(fmt.Errorf("its stream ended: %w", err)) })
	c.transport, c.respond = sse, nil
	return c.greet(ctx, mcp.LATEST_LEGACY_PROTOCOL_VERSION)
}

// dialHTTP tries the handshake first, which nearly every server has, and then discovery.
func (c *conn) dialHTTP(ctx context.Context, web *http.Client, options ...transport.StreamableHTTPCOption) error {
	c.respond = func(ctx context.Context, body []byte) error { return c.post(ctx, web, body) }
	try := func(version string, more ...transport.StreamableHTTPCOption) error {
		t, err := transport.NewStreamableHTTP(c.address.URL, append(more, options...)...)
		if err != nil {
			return err
		}
		c.transport = t
		if err = c.greet(ctx, version); err != nil {
			_ = t.Close() // it has no session
		}
		return err
	}
	err := try(mcp.LATEST_LEGACY_PROTOCOL_VERSION, transport.WithContinuousListening(), transport.WithContinuousListeningBackoff(time.Second, time.Minute)) //nolint:staticcheck // it is for the older versions
	if err == nil && c.transport.GetSessionId() != "" {
		// Many servers ask their questions on the session's own stream, and drop them while that is not open.
		select {
		case <-c.listening:
		case <-time.After(time.Second):
		}
	}
	if refused(ctx, err) && try(mcp.LATEST_PROTOCOL_VERSION) == nil {
		return nil
	}
	return err
}

func statusOf(ctx context.Context) int { return int(ctx.Value(traceKey{}).(*trace).status.Load()) }

// refused reports whether a server that is there has turned the handshake down.
func refused(ctx context.Context, err error) bool {
	_, broken := errors.AsType[*transport.Error](err)
	return err != nil && (!broken || statusOf(ctx) == http.StatusBadRequest)
}

func (c *conn) greet(ctx context.Context, version string) error {
	hello := mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: version, ClientInfo: c.pool.self()}}
	if c.respond != nil {
		hello.Params.Capabilities.Elicitation = &mcp.ElicitationCapability{}
	}
	defer context.AfterFunc(ctx, func() { c.end(context.Cause(ctx)) })()
	library := client.NewClient(c.transport)
	if err := library.Start(c.life); err != nil {
		return err
	}
	c.transport.SetNotificationHandler(c.notified)
	if both, ok := c.transport.(transport.BidirectionalInterface); ok {
		both.SetRequestHandler(c.asked)
	}
	welcome, err := library.Initialize(ctx, hello)
	if err == nil {
		c.version = welcome.ProtocolVersion
	}
	return err
}

func (p *Pool) self() mcp.Implementation {
	app := p.engine.Program().App
	return mcp.Implementation{Name: app.Name, Version: strings.TrimSpace(app.Version + " agrun")}
}

func (c *conn) notified(n mcp.JSONRPCNotification) {
	fields := n.Params.AdditionalFields
	token, _ := fields["progressToken"].(float64)
	c.mu.Lock()
	f := c.flights[int64(token)]
	if n.Method == mcp.MethodNotificationToolsListChanged {
		c.listing = nil
	}
	c.mu.Unlock()
	if n.Method != "notifications/progress" || f == nil {
		return
	}
	text, _ := fields["message"].(string)
	if text == "" {
		if text = fmt.Sprint(fields["progress"]); fields["total"] != nil {
			text += fmt.Sprint(" of ", fields["total"])
		}
	}
	f.tell(text)
}

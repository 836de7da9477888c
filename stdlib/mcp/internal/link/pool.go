// Package link keeps an engine's connections to MCP servers: it starts them on first
// use, shares them among runs, replaces those that die, and says of each failure
// whether the request may have arrived. What a request means is left to package mcp.
package link

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/agrun/agrun/interp"
)

// The transports. A URL with none is tried as Streamable HTTP, and then as SSE.
const (
	Stdio = "stdio"
	HTTP  = "http"
	SSE   = "sse"
)

// An Address says how to reach a server, with its secrets revealed. Equal addresses share a connection.
type Address struct {
	Name, Transport string
	Command, Env    []string
	Dir, URL        string
	Header          http.Header
	// Tenant is sent nowhere. It keeps what a server remembers of one tenant from the others.
	Tenant string
	// Stamp, if set, adds headers that differ from one request to the next. Peer stands for it.
	Stamp func(http.Header) `json:"-"`
	Peer  string
	// Wanted reports whether a connection that has been idle for some time is to be kept.
	Wanted func(idle time.Duration) bool `json:"-"`
}

// An Error is a request that had no result.
type Error struct {
	Message string
	// Sent says that the server may have acted on it.
	Sent       bool
	Transient  bool
	RetryAfter time.Duration
	// Code is that of a JSON-RPC error, and Status that of an HTTP one.
	Code, Status int
	TooLarge     bool

	stale bool // the connection was gone, and nothing was done
}

func (e *Error) Error() string { return e.Message }

// A Pool holds one engine's connections.
type Pool struct {
	engine *interp.Engine
	life   context.Context
	end    context.CancelFunc
	work   sync.WaitGroup

	mu    sync.Mutex
	conns map[[sha256.Size]byte]*conn
	held  map[string]*flight
}

// PoolOf gives an engine's pool, which is closed with it.
func PoolOf(e *interp.Engine) *Pool {
	p, _ := interp.Shared(e, (*Pool)(nil), func() (*Pool, error) {
		p := &Pool{engine: e, conns: map[[sha256.Size]byte]*conn{}, held: map[string]*flight{}}
		p.life, p.end = context.WithCancel(context.Background())
		p.work.Go(p.sweep)
		return p, nil
	})
	return p
}

// Close ends every connection, and returns once the servers that it started are gone.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.work.Wait()
	return nil
}

// sweep closes the idle connections that are no longer wanted, as after a reload.
func (p *Pool) sweep() {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-p.life.Done():
			return
		}
		p.mu.Lock()
		for key, c := range p.conns {
			if c.users == 0 && (c.life.Err() != nil || !c.address.Wanted(time.Since(c.used))) {
				c.end(errUnneeded)
				delete(p.conns, key)
			}
		}
		p.mu.Unlock()
	}
}

// maxIdle is how many unused connections one server keeps.
const maxIdle = 32

// trim ends a server's longest unused connection, if it has too many. The caller holds p.mu.
func (p *Pool) trim(name string) {
	var idle []*conn
	for _, c := range p.conns {
		if c.address.Name == name && c.users == 0 && c.life.Err() == nil {
			idle = append(idle, c)
		}
	}
	if len(idle) > maxIdle {
		slices.MinFunc(idle, func(a, b *conn) int { return a.used.Compare(b.used) }).end(errUnneeded)
	}
}

var errUnneeded = errors.New("it was no longer needed")

// take gives a connection that is ready. Give it back with release.
func (p *Pool) take(ctx context.Context, a *Address) (*conn, error) {
	text, _ := json.Marshal(a) // strings alone
	key := sha256.Sum256(text)
	p.mu.Lock()
	if p.life.Err() != nil {
		p.mu.Unlock()
		return nil, &Error{Message: interp.ErrClosed.Error()}
	}
	c := p.conns[key]
	if c == nil || c.life.Err() != nil {
		c = &conn{pool: p, address: a, ready: make(chan struct{}), flights: map[int64]*flight{}, turns: newTurns(a.Transport)}
		c.life, c.end = context.WithCancelCause(p.life)
		p.conns[key] = c
		p.work.Go(c.run)
	}
	c.users++
	p.mu.Unlock()
	select {
	case <-c.ready:
		if c.failed == nil {
			return c, nil
		}
		p.release(c)
		return nil, c.failed
	case <-ctx.Done():
		p.release(c)
		return nil, &Error{Message: "it had not started: " + context.Cause(ctx).Error(), Transient: true}
	}
}

func (p *Pool) release(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.users, c.used = c.users-1, time.Now()
	if c.users == 0 && len(p.conns) > maxIdle {
		p.trim(c.address.Name)
	}
}

// with calls use on a connection, and once more on a new one if that turns out to be gone.
func with[T any](ctx context.Context, p *Pool, a *Address, use func(*conn) (T, error)) (result T, err error) {
	for range 2 {
		var c *conn
		if c, err = p.take(ctx, a); err != nil {
			break
		}
		result, err = use(c)
		p.release(c)
		if failed, ok := errors.AsType[*Error](err); !ok || !failed.stale {
			break
		}
		c.end(err)
	}
	return result, err
}

// Connect makes sure that the server is up, having sent it nothing but the handshake.
func (p *Pool) Connect(ctx context.Context, a *Address) error {
	_, err := with(ctx, p, a, func(*conn) (any, error) { return nil, nil })
	return err
}

// Send makes a request. Any error is an *[Error].
func (p *Pool) Send(ctx context.Context, a *Address, r *Request) (*Reply, error) {
	return with(ctx, p, a, func(c *conn) (*Reply, error) { return c.send(ctx, r) })
}

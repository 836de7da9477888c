package mcp

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/stdlib/serve"
)

const (
	// keepAlive is under the idle time of common proxies.
	keepAlive  = 25 * time.Second
	maxStreams = 20_000 // of one caller
	maxEnded   = 4096
)

// A stream is a connection that stays open for messages to a client. Only its own
// goroutine writes to it, so a client that stops reading holds up nobody else.
type stream struct {
	ctx     context.Context
	close   context.CancelFunc
	queue   chan []byte
	changed []byte // what tells its client that the tools have changed

	// Of a stream of the SSE transport:
	id       string
	session  session
	inFlight atomic.Int32
}

func newStream(ctx context.Context, changed []byte) *stream {
	s := &stream{queue: make(chan []byte, 16), changed: changed}
	s.ctx, s.close = context.WithCancel(ctx)
	return s
}

// send waits for room, which is made or the stream closed within paced.Stall.
func (s *stream) send(message []byte) bool {
	select {
	case s.queue <- message:
		return s.ctx.Err() == nil
	case <-s.ctx.Done():
		return false
	}
}

// try sends a message only if there is room.
func (s *stream) try(message []byte) bool {
	select {
	case s.queue <- message:
		return s.ctx.Err() == nil
	default:
		return false
	}
}

// drain writes messages until the stream is closed, and an empty one now and then.
func (s *stream) drain(write func([]byte) bool) {
	defer s.close()
	idle := time.NewTicker(keepAlive)
	defer idle.Stop()
	for ok := true; ok; {
		select {
		case message := <-s.queue:
			ok = write(message)
		case <-idle.C:
			ok = write(nil)
		case <-s.ctx.Done():
			for ok = true; ok && len(s.queue) > 0; {
				ok = write(<-s.queue)
			}
			return
		}
	}
}

// key stands for who a request is to all of the offerings.
func (who senders) key() string {
	var key []byte
	for _, id := range who {
		if id != nil {
			key = strconv.AppendQuote(strconv.AppendQuote(key, id.Tenant), id.Owner)
		}
		key = append(key, ';')
	}
	return string(key)
}

// A hub holds a server's streams and sessions, across reloads.
type hub struct {
	mu       sync.Mutex
	offered  *service
	streams  map[*stream]string // to the key of its sender
	counts   map[string]int
	named    map[string]*stream // those of the SSE transport
	sessions map[string]*heldSession
	ended    [2]map[string]bool // the latest sessions that clients ended, newer first
}

// A heldSession is one of Streamable HTTP. It exists only while it has requests in flight.
type heldSession struct {
	session
	users  int
	stream *stream
}

func newHub() *hub {
	return &hub{streams: map[*stream]string{}, counts: map[string]int{}, named: map[string]*stream{}, sessions: map[string]*heldSession{}}
}

func hubOf(s *serve.Server) *hub { return serve.Shared(s, (*hub)(nil), newHub) }

// offer notes what is served now, and tells every stream if its tools differ from those before.
func (h *hub) offer(s *service) {
	h.mu.Lock()
	defer h.mu.Unlock()
	old := h.offered
	if h.offered = s; old == nil || old == s || len(h.streams) == 0 {
		return
	}
	if _, _ = old.protocol(), s.protocol(); old.listing != s.listing {
		for st := range h.streams {
			st.try(st.changed)
		}
	}
}

// attach adds a stream, unless its sender has too many or another sender has its
// id. An earlier stream of the same sender and id gives way.
func (h *hub) attach(s *stream, sender string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	old := h.named[s.id]
	if old != nil && h.streams[old] != sender || h.counts[sender] >= maxStreams {
		return false
	}
	if old != nil {
		old.close()
	}
	if s.id != "" {
		h.named[s.id] = s
	}
	h.streams[s] = sender
	h.counts[sender]++
	return true
}

func (h *hub) detach(s *stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	sender := h.streams[s]
	if h.counts[sender]--; h.counts[sender] == 0 {
		delete(h.counts, sender)
	}
	if delete(h.streams, s); h.named[s.id] == s {
		delete(h.named, s.id)
	}
}

// find gives the SSE stream of an id, and the key of its sender.
func (h *hub) find(id string) (*stream, string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.named[id], h.streams[h.named[id]]
}

// hold gives the session of an id until release is called, or nil if it was ended.
func (h *hub) hold(id string, elicits bool) (s *heldSession, release func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended[0][id] || h.ended[1][id] {
		return nil, nil
	}
	if s = h.sessions[id]; s == nil {
		s = &heldSession{session: session{elicits: elicits}}
		h.sessions[id] = s
	}
	s.users++
	return s, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if s.users--; s.users == 0 {
			delete(h.sessions, id)
		}
	}
}

// replace makes st, which may be nil, a session's one stream.
func (h *hub) replace(s *heldSession, st *stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.stream != nil {
		s.stream.close()
	}
	s.stream = st
}

func (h *hub) end(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended[0] == nil || len(h.ended[0]) >= maxEnded {
		h.ended = [2]map[string]bool{{}, h.ended[0]}
	}
	h.ended[0][id] = true
}

package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/agrun/agrun/stdlib/serve"
)

// maxInFlight bounds what one stream's client can make us hold by not reading.
const maxInFlight = 128

// sse opens a stream of the older transport, on which all of a session's answers travel.
func (l *listener) sse(w http.ResponseWriter, r *http.Request) {
	who := l.admit(w, r, nil)
	if who == nil {
		return
	}
	s := newStream(r.Context(), toolsChanged(nil))
	defer s.close()
	if s.id = cmp.Or(r.URL.Query().Get("sessionId"), rand.Text()); len(s.id) > 200 {
		(&serve.Problem{Status: http.StatusBadRequest, Code: "limit.size", Message: "a sessionId has at most 200 bytes"}).Write(w)
		return
	}
	if !l.attach(w, s, who) {
		return
	}
	defer l.hub.detach(s)
	defer context.AfterFunc(l.server.Stopping(), func() {
		for s.inFlight.Load() > 0 && s.ctx.Err() == nil { // they are told where their runs stand
			time.Sleep(10 * time.Millisecond)
		}
		s.close()
	})()
	// The path that the client used, which a proxy's or an embedder's prefix is part of.
	endpoint := &url.URL{Path: "/mcp/messages", RawQuery: "sessionId=" + url.QueryEscape(s.id)}
	base, _ := url.Parse(l.server.URL(r))
	if asked, err := url.ParseRequestURI(r.RequestURI); err == nil && base != nil {
		endpoint.Path = base.JoinPath("/", asked.Path, "../messages").Path
	}
	if endpoint.Path[0] != '/' {
		endpoint.Path = "/" + endpoint.Path
	}
	if out := (&events{w: w}); out.write("endpoint", []byte(endpoint.String())) {
		s.drain(out.send)
	}
}

// message takes a message for a stream. Another's stream is no different from one that is not there.
func (l *listener) message(w http.ResponseWriter, r *http.Request) {
	m, who := l.receive(w, r)
	if who == nil {
		return
	}
	s, sender := l.hub.find(r.URL.Query().Get("sessionId"))
	switch {
	case s == nil || sender != who.key():
		noSession(w)
		return
	case !m.isRequest():
		s.session.hear(m)
	case s.inFlight.Add(1) > maxInFlight:
		s.inFlight.Add(-1)
		(&serve.Problem{Status: http.StatusTooManyRequests, Code: "limit.rate", Message: "too many requests of this session are unanswered or unread", RetryAfter: time.Second}).Write(w)
		return
	default:
		x := l.exchange(m, who, &s.session)
		x.send = s.send
		ctx, end := s.session.begin(s.ctx, m.ID)
		go func() {
			defer s.inFlight.Add(-1)
			defer end()
			if response, _ := x.answer(ctx); response != nil {
				s.send(response)
			}
		}()
	}
	w.WriteHeader(http.StatusAccepted)
}

// A Handler is a server, with control over the streams of the older SSE transport.
type Handler struct {
	*serve.Server
	hub *hub
}

// NewHandler gives s with that control. s serves the app's MCP routes either way.
func NewHandler(s *serve.Server) *Handler { return &Handler{s, hubOf(s)} }

// SendToClient sends a value, as JSON, on the stream of a session. It reports false
// if there is no such stream, or its client has stopped reading. It never waits.
func (h *Handler) SendToClient(sessionID string, message any) bool {
	s, _ := h.hub.find(sessionID)
	text, err := json.Marshal(message)
	return s != nil && err == nil && s.try(text)
}

// CloseConnection ends the stream of a session, and reports whether there was one. Its runs go on.
func (h *Handler) CloseConnection(sessionID string) bool {
	h.hub.mu.Lock()
	defer h.hub.mu.Unlock()
	s := h.hub.named[sessionID]
	if s != nil {
		s.close()
		delete(h.hub.named, sessionID)
	}
	return s != nil
}

// ActiveConnections counts the open streams of the SSE transport.
func (h *Handler) ActiveConnections() int {
	h.hub.mu.Lock()
	defer h.hub.mu.Unlock()
	return len(h.hub.named)
}

package mcp

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/agrun/agrun/stdlib/serve"
)

const sessionHeader = "Mcp-Session-Id"

// A session's id holds all that must be remembered of it: whether its client shows
// forms, and whose it is. So an idle session takes no memory, and survives a restart.
// It is no credential: each request is admitted by itself, and can name only
// sessions that were made for the same sender.
func sessionID(random string, who senders) string {
	sum := sha256.Sum256([]byte(random + who.key()))
	return random + "." + hex.EncodeToString(sum[:16])
}

const formsMark = "f-"

// hold gives the session that a request names. It has answered the request if it gives nil.
func (l *listener) hold(w http.ResponseWriter, r *http.Request, who senders) (s *heldSession, release func()) {
	id := r.Header.Get(sessionHeader)
	if random, _, _ := strings.Cut(id, "."); len(id) < 100 && id == sessionID(random, who) {
		s, release = l.hub.hold(id, strings.HasPrefix(id, formsMark))
	}
	if s == nil {
		noSession(w)
	}
	return s, release
}

func noSession(w http.ResponseWriter) {
	(&serve.Problem{Status: http.StatusNotFound, Code: "mcp.no-session", Message: "you have no such session; begin a new one"}).Write(w)
}

// post answers one message of Streamable HTTP. It needs no handshake.
func (l *listener) post(w http.ResponseWriter, r *http.Request) {
	m, who := l.receive(w, r)
	if who == nil {
		return
	}
	if bad := checkHeaders(r.Header, m); bad != nil {
		reply(w, http.StatusBadRequest, outgoing{ID: m.ID, Error: bad}.encode())
		return
	}
	x, ctx := l.exchange(m, who, new(session)), r.Context()
	if r.Header.Get(sessionHeader) != "" && m.Method != mcp.MethodInitialize && !m.modern() {
		held, release := l.hold(w, r, who)
		if held == nil {
			return
		}
		defer release()
		if x.session = &held.session; m.isRequest() {
			var end func()
			ctx, end = held.begin(ctx, m.ID)
			defer end()
		}
	}
	if !m.isRequest() {
		x.session.hear(m)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	stream := &events{w: w}
	if strings.Contains(strings.Join(r.Header["Accept"], ","), "text/event-stream") {
		x.send = stream.send
	}
	response, code := x.answer(ctx)
	serve.Note(w, "rpc", string(m.Method[:min(len(m.Method), 64)]))
	serve.Note(w, "tool", m.params.Name[:min(len(m.params.Name), 128)])
	serve.Note(w, "run", x.runID)
	if m.Method == mcp.MethodInitialize && code == 0 {
		random := rand.Text()
		if x.session.canElicit() {
			random = formsMark + random
		}
		w.Header().Set(sessionHeader, sessionID(random, who))
	}
	switch {
	case stream.opened || response == nil:
		stream.send(response)
	case code == mcp.METHOD_NOT_FOUND && m.modern():
		reply(w, http.StatusNotFound, response)
	case code != 0 && code != mcp.INTERNAL_ERROR && m.modern():
		reply(w, http.StatusBadRequest, response)
	default:
		reply(w, http.StatusOK, response)
	}
}

// checkHeaders holds a request to what its protocol version asks of them.
func checkHeaders(h http.Header, m *message) *rpcError {
	version := h.Get(mcp.HeaderProtocolVersion)
	switch {
	case m.Method == mcp.MethodInitialize && !m.modern():
	case version != "" && !mcp.IsValidProtocolVersion(version):
		e := mcp.UnsupportedProtocolVersionError{Version: version, Supported: mcp.ValidProtocolVersions}.JSONRPCError().Error
		return &rpcError{e.Code, e.Message, e.Data}
	case !m.isRequest() || !m.modern() && !mcp.IsModernProtocol(version):
	case version != m.metaText(mcp.MetaKeyProtocolVersion):
		return rpcErrorf(mcp.HEADER_MISMATCH, "the header %s and _meta must name the same version", mcp.HeaderProtocolVersion)
	default:
		named, _ := json.Marshal(map[string]string{"name": m.params.Name}) // it would read a call's arguments to find this
		if m.Method != mcp.MethodToolsCall {
			named = []byte(m.rawParams().Raw)
		}
		if err := mcp.ValidateStandardHeaders(h.Get, version, m.Method, named); err != nil {
			return rpcErrorf(mcp.HEADER_MISMATCH, "%v", err)
		}
	}
	return nil
}

// get opens a session's stream of notifications.
func (l *listener) get(w http.ResponseWriter, r *http.Request) {
	l.withSession(w, r, func(held *heldSession, who senders) {
		s := newStream(r.Context(), toolsChanged(nil))
		defer context.AfterFunc(l.server.Stopping(), s.close)()
		if !l.attach(w, s, who) {
			return
		}
		defer l.hub.detach(s)
		l.hub.replace(held, s)
		if out := (&events{w: w}); out.send(nil) {
			s.drain(out.send)
		}
	})
}

// delete ends a session. Its runs go on.
func (l *listener) delete(w http.ResponseWriter, r *http.Request) {
	l.withSession(w, r, func(held *heldSession, _ senders) {
		l.hub.end(r.Header.Get(sessionHeader))
		l.hub.replace(held, nil)
		held.hangUp()
	})
}

func (l *listener) withSession(w http.ResponseWriter, r *http.Request, then func(*heldSession, senders)) {
	who := l.admit(w, r, nil)
	if who == nil {
		return
	}
	if r.Header.Get(sessionHeader) == "" {
		w.Header().Set("Allow", http.MethodPost)
		(&serve.Problem{Status: http.StatusMethodNotAllowed, Code: "mcp.no-session", Message: "POST a JSON-RPC request here; clients of the older SSE transport use /mcp/sse"}).Write(w)
		return
	}
	if held, release := l.hold(w, r, who); held != nil {
		defer release()
		then(held, who)
	}
}

func (l *listener) attach(w http.ResponseWriter, s *stream, who senders) bool {
	if l.hub.attach(s, who.key()) {
		return true
	}
	s.close()
	if holder, _ := l.hub.find(s.id); holder != nil {
		(&serve.Problem{Status: http.StatusForbidden, Code: "mcp.session-taken", Message: "another caller holds this sessionId; choose another, or leave it out"}).Write(w)
	} else {
		(&serve.Problem{Status: http.StatusTooManyRequests, Code: "limit.rate", Message: "this caller has too many open streams"}).Write(w)
	}
	return false
}

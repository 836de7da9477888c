package mcp

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/internal/paced"
	"github.com/agrun/agrun/stdlib/serve"
)

// A listener answers one program's MCP requests over HTTP.
type listener struct {
	*service
	server          *serve.Server
	hub             *hub
	issuers, scopes []string
}

// admit asks each offering's caller who sent a request, and answers it if none
// knows, or the one that guards the tool that it calls. m is nil if there is no body.
func (l *listener) admit(w http.ResponseWriter, r *http.Request, m *message) senders {
	ask, ok := l.ask(w, r, m)
	if !ok {
		return nil
	}
	who := make(senders, len(l.offerings))
	var called *offered
	if m != nil && m.Method == mcp.MethodToolsCall {
		called = l.tools[m.params.Name]
	}
	var refusal, decisive *serve.Problem
	var sender *auth.Identity
	local := true
	for i, o := range l.offerings {
		id, p := l.server.Identify(r, o.Caller, ask)
		if who[i], refusal = id, cmp.Or(refusal, p); called != nil && called.group == i {
			decisive = p
		}
		if id != nil && (sender == nil || sender.Tenant == "") { // one with a tenant has a rate of its own
			sender, local = id, local && o.Caller == nil
		}
	}
	if sender == nil {
		decisive = cmp.Or(decisive, refusal)
	}
	if decisive != nil {
		l.refuse(w, r, m, l.server.Refuse(r, decisive))
		return nil
	}
	if p := l.server.Count(w, sender, local); p != nil {
		p.Write(w)
		return nil
	}
	return who
}

func (l *listener) refuse(w http.ResponseWriter, r *http.Request, m *message, p *serve.Problem) {
	if p.Status == http.StatusInternalServerError && m != nil {
		reply(w, p.Status, outgoing{ID: m.ID, Error: internalError()}.encode())
		return
	}
	if len(l.issuers) > 0 && strings.HasPrefix(p.Challenge, "Bearer") {
		if p.Challenge != "Bearer" {
			p.Challenge += ","
		}
		p.Challenge += ` resource_metadata="` + l.server.URL(r) + metadataPath + `/mcp"`
	}
	p.Write(w)
}

// receive reads and admits a POST. It has answered the request if it gives nil.
func (l *listener) receive(w http.ResponseWriter, r *http.Request) (*message, senders) {
	body, p := l.server.Body(w, r)
	if p != nil {
		p.Write(w)
		return nil, nil
	}
	m, bad := parse(body)
	who := l.admit(w, r, m)
	if who != nil && bad != nil {
		reply(w, http.StatusBadRequest, outgoing{ID: m.ID, Error: bad}.encode())
		return nil, nil
	}
	return m, who
}

func (l *listener) exchange(m *message, who senders, s *session) *exchange {
	return &exchange{service: l.service, engine: l.server.Engine(), message: m, who: who, session: s, hub: l.hub, stopping: l.server.Stopping()}
}

const metadataPath = "/.well-known/oauth-protected-resource"

// metadata tells a client where to get a token (RFC 9728).
func (l *listener) metadata(w http.ResponseWriter, r *http.Request) {
	document := map[string]any{
		"resource":              l.server.URL(r) + cmp.Or(strings.TrimPrefix(r.URL.Path, metadataPath), "/mcp"),
		"resource_name":         l.info()["name"],
		"authorization_servers": slices.Compact(slices.Sorted(slices.Values(l.issuers))), "bearer_methods_supported": []string{"header"},
	}
	if len(l.scopes) > 0 {
		document["scopes_supported"] = slices.Compact(slices.Sorted(slices.Values(l.scopes)))
	}
	serve.JSON(w, http.StatusOK, document)
}

func reply(w http.ResponseWriter, status int, response []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(response))) // chunks would cost another write
	w.WriteHeader(status)
	if len(response) > 16<<10 { // less is taken by the buffers, whether or not the client reads
		_ = paced.Write(w, response)
	} else {
		_, _ = w.Write(response) // the client may be gone
	}
}

// events writes server-sent events, from any goroutine, while its handler runs.
type events struct {
	w      http.ResponseWriter
	mu     sync.Mutex
	opened bool
}

func (e *events) send(message []byte) bool { return e.write("message", message) }

// write sends an event, or with no data a comment.
func (e *events) write(event string, data []byte) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.opened {
		e.opened = true
		paced.BeginEvents(e.w)
	}
	frame := []byte(":\n\n")
	if data != nil {
		frame = slices.Concat([]byte("event: "+event+"\ndata: "), data, []byte("\n\n"))
	}
	return paced.Send(e.w, frame) == nil
}

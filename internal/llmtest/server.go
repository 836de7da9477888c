// Package llmtest is a scripted stand-in for model servers, for tests and scenarios.
// It speaks OpenAI Chat Completions, OpenAI Responses and Anthropic Messages, and
// rejects the requests that their documentation and SDKs say they reject.
//
// It shares no code with the clients that it checks, and it only streams.
package llmtest

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Options configure a Server. With none, it takes any key and any model.
type Options struct {
	Key    string
	Models []string
	// Respond answers the requests for which no turn is scripted. It may be called
	// concurrently, and may block. If it is nil or returns false they are rejected.
	Respond func(*Request) (Turn, bool)
}

// A Server listens on a loopback port. Its methods are safe for concurrent use.
type Server struct {
	// URL is the base URL for all three APIs.
	URL string

	options Options
	http    *http.Server
	salt    string // so that no server accepts another's signatures

	mu       sync.Mutex
	script   []Turn
	requests []*Request
	ids      int
	thoughts map[string]string // by model and the id of a call, the reasoning that came with it
}

// dialect is one API's side of the server.
type dialect interface {
	// parse fills in r from its body, or says what the real API would object to.
	parse(s *Server, r *Request, h http.Header) error
	stream(s *Server, w *events, r *Request, t Turn)
	errorBody(status int, code, message string) object
}

// Start starts a server.
func Start(o Options) (*Server, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://" + l.Addr().String() + "/v1", options: o, salt: rand.Text(), thoughts: map[string]string{}}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", s.handler(Chat, chat{}))
	mux.Handle("POST /v1/responses", s.handler(Responses, responses{}))
	mux.Handle("POST /v1/messages", s.handler(Anthropic, messages{}))
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(l) }()
	return s, nil
}

// Close stops the server and breaks its connections.
func (s *Server) Close() { _ = s.http.Close() }

// Script queues turns. Each answers one valid request, in order.
func (s *Server) Script(turns ...Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, turns...)
}

// Unused returns how many scripted turns nobody has asked for.
func (s *Server) Unused() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.script)
}

// Requests returns the requests so far, rejected ones included.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) handler(api API, d dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, hr *http.Request) {
		body, err := io.ReadAll(hr.Body)
		if err != nil {
			return
		}
		key := strings.TrimPrefix(hr.Header.Get("Authorization"), "Bearer ")
		r := &Request{API: api, Body: body, Key: cmp.Or(key, hr.Header.Get("X-Api-Key"))}
		t := s.answer(d, r, hr.Header)
		s.record(r, &t)

		if t.Status != 0 {
			if t.RetryAfter > 0 {
				w.Header().Set("Retry-After", strconv.FormatFloat(t.RetryAfter.Seconds(), 'f', -1, 64))
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(t.Status)
			_ = json.NewEncoder(w).Encode(d.errorBody(t.Status, t.ErrorCode, cmp.Or(t.Text, http.StatusText(t.Status))))
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		out := &events{w: w, gone: hr.Context().Done()}
		if t.Raw != "" {
			_, _ = io.WriteString(w, t.Raw)
			out.interrupt(t.End)
			return
		}
		d.stream(s, out, r, t)
	}
}

func (s *Server) answer(d dialect, r *Request, h http.Header) Turn {
	err := errors.Join(d.parse(s, r, h), checkTools(r))
	if err == nil {
		err = s.checkTranscript(r)
	}
	switch {
	case s.options.Key != "" && r.Key != s.options.Key:
		return Turn{Status: http.StatusUnauthorized, ErrorCode: "invalid_api_key", Text: "Incorrect API key provided: " + r.Key}
	case err != nil:
		r.Rejected = err.Error()
		return Turn{Status: http.StatusBadRequest, Text: r.Rejected}
	case s.options.Models != nil && !slices.Contains(s.options.Models, r.Model):
		return Turn{Status: http.StatusNotFound, ErrorCode: "model_not_found", Text: fmt.Sprintf("The model `%s` does not exist", r.Model)}
	}
	if t, ok := s.next(r); ok {
		return t
	}
	if s.options.Respond != nil {
		if t, ok := s.options.Respond(r); ok {
			return t
		}
	}
	r.Rejected = fmt.Sprintf("no turn is scripted for this request, whose last message is %.200q", r.Messages[len(r.Messages)-1].Text)
	return Turn{Status: http.StatusBadRequest, Text: r.Rejected}
}

func (s *Server) next(r *Request) (Turn, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, t := range s.script {
		if strings.Contains(r.System, t.When) || strings.Contains(r.Messages[len(r.Messages)-1].Text, t.When) {
			s.script = slices.Delete(s.script, i, i+1)
			return t, true
		}
	}
	return Turn{}, false
}

// record logs r, and gives t its ids and usage.
func (s *Server) record(r *Request, t *Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	if t.Status != 0 {
		return
	}
	said := len(t.Text) + len(t.Reasoning)
	t.Calls = slices.Clone(t.Calls)
	for i := range t.Calls {
		c := &t.Calls[i]
		s.ids++
		c.ID = cmp.Or(c.ID, fmt.Sprintf("call_%s%d", s.salt[:4], s.ids))
		said += len(c.Name) + len(c.Args)
		if t.Reasoning != "" {
			s.thoughts[r.Model+" "+c.ID] = t.Reasoning
		}
	}
	r.Usage = Usage{Input: int64(len(r.Body)/4 + 1), Output: int64(said/4 + 1), Reasoning: int64(len(t.Reasoning) / 4)}
	if t.Usage != nil {
		r.Usage = *t.Usage
	}
}

func (s *Server) sign(reasoning string) string {
	sum := sha256.Sum256([]byte(s.salt + reasoning))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// object is a JSON object that is sent.
type object = map[string]any

// events writes a stream.
type events struct {
	w    http.ResponseWriter
	gone <-chan struct{}
}

// send writes one event, named after its type if it has one.
func (e *events) send(data object) {
	if kind, ok := data["type"]; ok {
		_, _ = fmt.Fprintf(e.w, "event: %s\n", kind)
	}
	text, _ := json.Marshal(data)
	_, _ = fmt.Fprintf(e.w, "data: %s\n\n", text)
}

// interrupt carries out an ending that stops the stream short, and reports whether it was one.
func (e *events) interrupt(end End) bool {
	if end != Cut && end != Drop && end != Hang {
		return false
	}
	_ = http.NewResponseController(e.w).Flush()
	switch end {
	case Drop:
		panic(http.ErrAbortHandler)
	case Hang:
		<-e.gone
	}
	return true
}

// pieces cuts s up as a stream would.
func pieces(s string) []string {
	var out []string
	for piece := range slices.Chunk([]rune(s), max(12, len(s)/64)) {
		out = append(out, string(piece))
	}
	return out
}

package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// errCancelled ends a request that its client has withdrawn. A lost connection is not that.
var errCancelled = errors.New("the client cancelled the request")

// A session is what one client's messages have in common, on any transport.
type session struct {
	mu       sync.Mutex
	elicits  bool
	inFlight map[string]context.CancelCauseFunc
	asked    map[string]chan *message
}

// showsForms reports whether a client's capabilities include elicitation by a form.
func showsForms(capabilities []byte) bool {
	e := gjson.GetBytes(capabilities, "elicitation")
	return e.IsObject() && (e.Get("form").Exists() || !e.Get("url").Exists())
}

func (s *session) setElicits(elicits bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.elicits = elicits
}

func (s *session) canElicit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.elicits
}

// begin lets a request be cancelled until end is called. Call it in the order that messages arrive.
func (s *session) begin(ctx context.Context, id jsontext.Value) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inFlight == nil {
		s.inFlight = map[string]context.CancelCauseFunc{}
	}
	s.inFlight[string(id)] = cancel
	return ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.inFlight, string(id))
		cancel(nil)
	}
}

// hear takes a notification or a response.
func (s *session) hear(m *message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.inFlight[string(m.params.RequestID)]; m.Method == "notifications/cancelled" && cancel != nil {
		cancel(errCancelled)
	}
	if answer := s.asked[string(m.ID)]; m.Method == "" && answer != nil {
		delete(s.asked, string(m.ID))
		answer <- m
	}
}

// hangUp says that the client can answer no more questions.
func (s *session) hangUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, answer := range s.asked {
		answer <- &message{}
	}
	s.asked, s.elicits = nil, false
}

// elicit asks the client a question. With no answer, the action is empty.
func (s *session) elicit(ctx context.Context, send func([]byte) bool, form any) (answer elicited) {
	id, reply := strconv.Quote(rand.Text()), make(chan *message, 1)
	s.mu.Lock()
	if s.asked == nil {
		s.asked = map[string]chan *message{}
	}
	s.asked[id] = reply
	elicits := s.elicits
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.asked, id)
	}()
	if !elicits || !send(outgoing{ID: jsontext.Value(id), Method: "elicitation/create", Params: form}.encode()) {
		return answer
	}
	select {
	case m := <-reply:
		if jsonv2.Unmarshal(m.Result, &answer) != nil {
			return elicited{}
		}
	case <-ctx.Done():
	}
	return answer
}

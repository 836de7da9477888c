package a2a

import (
	"bytes"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/internal/paced"
	"github.com/agrun/agrun/stdlib/serve"
)

const (
	eventStream = "text/event-stream"
	// keepAlive is how often a quiet stream says that it is still there.
	keepAlive = 15 * time.Second
)

// A stream answers one of the simple routes: with events if they were asked for, and else
// with one JSON value. It begins with its first frame, so a refusal still has its status.
type stream struct {
	w     http.ResponseWriter
	timer *time.Timer // nil unless events were asked for

	mu           sync.Mutex
	opened, done bool
}

func newStream(w http.ResponseWriter, r *http.Request) *stream {
	s := &stream{w: w}
	if strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")), eventStream) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timer = time.AfterFunc(keepAlive, func() { s.write([]byte(":\n\n"), false) })
	}
	return s
}

func frame(typ string, payload any) []byte {
	b := bytes.NewBufferString("data: ")
	_ = serve.WriteJSON(b, map[string]any{"type": typ, "payload": payload}) // its raw parts came from the engine
	return append(b.Bytes(), '\n')
}

func (s *stream) observer() func(interp.Event) {
	if s.timer == nil {
		return nil
	}
	return func(ev interp.Event) {
		if step, content := progress(ev); step != "" {
			s.write(frame("progress", map[string]string{"step": step, "content": content}), false)
		}
	}
}

func (s *stream) write(frame []byte, last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done {
		return
	}
	if !s.opened {
		s.opened = true
		paced.BeginEvents(s.w)
	}
	err := paced.Send(s.w, frame)
	if s.done = last || err != nil; s.done {
		s.timer.Stop()
	} else {
		s.timer.Reset(keepAlive)
	}
}

func (s *stream) finish(r *result) {
	if s.timer == nil {
		serve.JSON(s.w, http.StatusOK, r)
	} else {
		s.write(frame("finish", map[string]any{"result": r}), true)
	}
	serve.Note(s.w, "run", r.ExecutionID)
}

// refuse ends a stream that has begun with no result, which a client takes for a broken one.
func (s *stream) refuse(p *serve.Problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done = true; s.timer != nil {
		s.timer.Stop()
	}
	if !s.opened {
		p.Write(s.w)
	}
}

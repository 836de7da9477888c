package ui

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/agrun/agrun/stdlib/internal/paced"
	"github.com/agrun/agrun/stdlib/serve"
)

const (
	lively = 100 * time.Millisecond // between looks at work in progress
	calm   = 500 * time.Millisecond
	// streamLife is how long a stream lasts before the browser must show its credential again.
	streamLife = 5 * time.Minute
)

// parts are the members of a view's JSON. A stream sends only those that have changed.
type parts map[string]any

// A view reads what one part of the page shows, and says how soon to look again.
// It is given what it returned the last time, or nil, and may keep what cannot have changed.
//
// Views read the store, so they show the work of every process, and a browser that
// connects again has missed nothing.
type view func(r *request, last parts) (parts, time.Duration, error)

// watched serves a view once, or to a client that accepts events, whenever it changes.
func watched(look view) func(http.ResponseWriter, *request) {
	return func(w http.ResponseWriter, r *request) {
		began := time.Now()
		now, pause, err := look(r, nil)
		if err != nil {
			r.problem(err).Write(w)
			return
		}
		if r.Header.Get("Accept") != "text/event-stream" {
			serve.JSON(w, http.StatusOK, now)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no")
		sent, end := map[string][]byte{}, time.After(streamLife)
		for err == nil && sendChanges(w, now, sent) == nil {
			select {
			case <-time.After(max(pause, 4*time.Since(began))): // a costly view takes a fifth of a core at most
			case <-end:
				return
			case <-r.Context().Done():
				return
			case <-r.server.Stopping().Done():
				return
			}
			began = time.Now()
			now, pause, err = look(r, now) // after an error the browser asks again, and is told it
		}
	}
}

func sendChanges(w http.ResponseWriter, now parts, sent map[string][]byte) error {
	var frame []byte
	for name, value := range now {
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if !bytes.Equal(text, sent[name]) {
			sent[name], frame = text, fmt.Appendf(frame, ",%q:%s", name, text)
		}
	}
	if frame == nil {
		return nil
	}
	return paced.Send(w, fmt.Appendf(nil, "data: {%s}\n\n", frame[1:]))
}

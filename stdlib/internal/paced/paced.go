// Package paced writes replies and server-sent events under a deadline, so that a client
// which stops reading holds no goroutine. What is sent, and when, is left to the caller.
package paced

import (
	"net/http"
	"time"
)

// Stall is how long a client may leave a message unread.
const Stall = 30 * time.Second

// Write sends data. Beyond [Stall] it allows for a slow line, of 100 kB a second.
// The deadline stays, to cover the flush that follows.
func Write(w http.ResponseWriter, data []byte) error {
	deadline := time.Now().Add(Stall + time.Duration(len(data))*10*time.Microsecond)
	_ = http.NewResponseController(w).SetWriteDeadline(deadline) // not every writer has a connection
	_, err := w.Write(data)
	return err
}

// BeginEvents sets the headers of a stream of events, which no proxy is to hold back.
func BeginEvents(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
}

// Send writes and flushes one frame of a stream, which may then be quiet for any time.
func Send(w http.ResponseWriter, frame []byte) error {
	if err := Write(w, frame); err != nil {
		return err
	}
	conn := http.NewResponseController(w)
	if err := conn.Flush(); err != nil {
		return err
	}
	_ = conn.SetWriteDeadline(time.Time{})
	return nil
}

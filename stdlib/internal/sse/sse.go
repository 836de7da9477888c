// Package sse reads a stream of server-sent events. It gives their data alone, and
// leaves names, ids and reconnecting out, since model APIs and A2A need none.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"

	"github.com/agrun/agrun/internal/textfile"
)

// ErrTooLarge is the error for an event past the limit.
var ErrTooLarge = errors.New("an event is too large")

// Events yields the data of each event as soon as it is whole, and then any error. The
// data is valid until the next. An event that a clean end leaves unterminated counts.
func Events(src io.Reader, limit int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		const field = "data:"
		lines := textfile.Lines(textfile.LineFeeds(src), len(field+" ")+limit)
		var data []byte
		for lines.Scan() {
			if rest, ok := bytes.CutPrefix(lines.Bytes(), []byte(field)); ok {
				if data = append(append(data, bytes.TrimPrefix(rest, []byte(" "))...), '\n'); len(data) > limit+1 {
					yield(nil, ErrTooLarge)
					return
				}
			} else if len(lines.Bytes()) == 0 && len(data) > 0 {
				if !yield(data[:len(data)-1], nil) {
					return
				}
				data = data[:0]
			}
		}
		switch err := lines.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			yield(nil, ErrTooLarge)
		case err != nil:
			yield(nil, err)
		case len(data) > 0:
			yield(data[:len(data)-1], nil)
		}
	}
}

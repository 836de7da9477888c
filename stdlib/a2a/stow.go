package a2a

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"
)

// The library reads a part's content about six times on its way in, and as often on its
// way out, though it needs none of it. So large content goes round the library.

// bulky is the size from which that is worth doing.
const bulky = 512

// lighten gives a request's body with a stand-in for each bulky text or data of its parts.
func lighten(body string, parts []gjson.Result) string {
	var light []byte
	at := 0
	for _, part := range parts {
		for key, value := range part.ForEach {
			if len(value.Raw) >= bulky && (key.Str == "data" || key.Str == "text" && value.Type == gjson.String) {
				light, at = append(append(light, body[at:value.Index]...), `"-"`...), value.Index+len(value.Raw)
			}
		}
	}
	if light == nil {
		return body
	}
	return string(append(light, body[at:]...))
}

// A stowage holds the bulky values of a response, which the library knows by their tickets.
type stowage struct {
	mu     sync.Mutex
	prefix string // of its tickets, which nobody can guess
	values [][]byte
}

const ticketDigits = 6

// stow gives the string that stands for some compact JSON.
func (s *stowage) stow(value []byte) (ticket string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.prefix == "" {
		s.prefix = rand.Text()
	}
	s.values = append(s.values, value)
	return fmt.Sprintf("%s%0*d", s.prefix, ticketDigits, len(s.values)-1)
}

// redeem puts its value in the place of each ticket in a whole JSON text or event.
func (s *stowage) redeem(text []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.prefix == "" {
		return text
	}
	var pieces [][]byte
	for {
		before, after, found := bytes.Cut(text, []byte(`"`+s.prefix))
		if !found {
			return slices.Concat(append(pieces, text)...)
		}
		n, _ := strconv.Atoi(string(after[:ticketDigits])) // stow wrote it
		pieces, text = append(pieces, before, s.values[n]), after[ticketDigits+1:]
	}
}

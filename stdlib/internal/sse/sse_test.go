package sse

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func read(src io.Reader, limit int) (all []string, _ error) {
	for data, err := range Events(src, limit) {
		if err != nil {
			return all, err
		}
		all = append(all, string(data))
	}
	return all, nil
}

func TestLimitAndBrokenStream(t *testing.T) {
	for text, want := range map[string]error{"data: 1234\n\n": nil, "data: 12345\n\n": ErrTooLarge, "data:12\ndata:34\n\n": ErrTooLarge, ": a long comment\n": ErrTooLarge} {
		if _, err := read(strings.NewReader(text), 4); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", text, err, want)
		}
	}
	got, err := read(io.MultiReader(strings.NewReader("data: a\n\ndata: cu"), iotest.ErrReader(io.ErrUnexpectedEOF)), 10)
	if !slices.Equal(got, []string{"a"}) || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}

// Any data comes back as it was sent, however the stream is framed and cut into reads.
// Taken as a stream itself, it gives no event past the limit.
func FuzzEvents(f *testing.F) {
	for _, seed := range []string{`{"a": 1}`, "", " two\n\nlines\n", "data: a\r\n\r\n:ping\rdata:b", "\xff\xfed\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		events, _ := read(strings.NewReader(data), 8)
		if slices.ContainsFunc(events, func(e string) bool { return len(e) > 8 }) {
			t.Fatalf("got %q", events)
		}
		data = strings.ReplaceAll(data, "\r", "")
		event := "data: " + strings.ReplaceAll(data, "\n", "\ndata: ") + "\n"
		for _, end := range []string{"\n", "\r\n", "\r"} {
			stream := strings.ReplaceAll("\ufeff"+event+"\n: ping\n\nevent: x\nid: 1\n"+event, "\n", end)
			if got, err := read(iotest.OneByteReader(strings.NewReader(stream)), len(data)+10); err != nil || !slices.Equal(got, []string{data, data}) {
				t.Fatalf("%q: got %q, %v", stream, got, err)
			}
		}
	})
}

package textfile

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

func TestEachWayOfSaving(t *testing.T) {
	const want = "é\n\nb"
	for _, saved := range []string{
		want, "é\r\n\r\nb", "é\r\rb", "\ufeffé\r\n\r\nb",
		"\xff\xfe\xe9\x00\r\x00\n\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00\n\x00\n\x00b",
	} {
		if got, err := Read(iotest.OneByteReader(strings.NewReader(saved)), len(want)); got != want || err != nil {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
		if again, err := SaveLike([]byte(saved), want); string(again) != saved || err != nil {
			t.Errorf("%q was saved as %q, %v", saved, again, err)
		}
		if _, err := Read(strings.NewReader(saved), len(want)-1); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%q past the limit: %v", saved, err)
		}
	}
}

func TestWhatIsNotTextNamesItsLine(t *testing.T) {
	for saved, line := range map[string]int{"a\r\ncaf\xe9\r\n": 2, "\ufeffa\rb\r\xe9": 3, "a\x00\n\x00": 1, "\n\x1b$B": 2} {
		_, err := Read(strings.NewReader(saved), 100)
		if bad, ok := errors.AsType[*NotText](err); !ok || bad.Line != line {
			t.Errorf("%q: got %v, want line %d", saved, err, line)
		}
	}
}

// Text is clean, whatever the size of the reads, and outlasts being saved again.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{"a\r\nb\rc\n", "\ufeffé", "\xff\xfea\x00\r\x00\n\x00", "\xfe\xff\xd8\x3d\xde\x00", "caf\xe9"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, saved []byte) {
		text, err := Read(bytes.NewReader(saved), 1<<30)
		if err != nil {
			return
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00") {
			t.Fatalf("got %q", text)
		}
		if slow, err := io.ReadAll(Lenient(iotest.OneByteReader(bytes.NewReader(saved)))); err != nil || string(slow) != text {
			t.Fatalf("a byte at a time: %q, %v; want %q", slow, err, text)
		}
		again, _ := SaveLike(saved, text)
		if got, err := Read(bytes.NewReader(again), 1<<30); err != nil || got != text {
			t.Fatalf("saved again: %q, %v; want %q", got, err, text)
		}
	})
}

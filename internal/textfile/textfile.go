// Package textfile turns the bytes that editors and shells save into text: UTF-8,
// or UTF-16 with a byte-order mark, with any line ends. It guesses no encoding, and
// leaves what the text means to its callers.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Lenient gives src as UTF-8 with no byte-order mark and "\n" ending each line.
// It passes on bytes that are not text, for formats in which a bad line spoils no other.
func Lenient(src io.Reader) io.Reader {
	return LineFeeds(transform.NewReader(src, unicode.BOMOverride(transform.Nop)))
}

// LineFeeds gives src with "\n" ending each line, for formats that are always UTF-8.
func LineFeeds(src io.Reader) io.Reader { return &lineEnds{src: src} }

// NewReader is [Lenient], but fails with a *[NotText] at the first byte that is not text.
func NewReader(src io.Reader) io.Reader {
	return &checked{src: transform.NewReader(Lenient(src), encoding.UTF8Validator)}
}

// NotText is the error for a file in another encoding, or in none.
type NotText struct {
	Line  int
	Cause string
}

func (e *NotText) Error() string { return fmt.Sprintf("line %d %s; save it as UTF-8", e.Line, e.Cause) }

// ErrTooLarge is the error for a text past the limit given to [Read].
var ErrTooLarge = errors.New("the text is too large")

// Read gives all the text of src, as [NewReader] does, if it has at most limit bytes.
func Read(src io.Reader, limit int) (string, error) {
	text, err := io.ReadAll(io.LimitReader(NewReader(src), int64(limit)+1))
	if len(text) > limit {
		return "", ErrTooLarge
	}
	return string(text), err
}

// SaveLike encodes text as original is: with its encoding, its byte-order mark
// and the end of its first line. Rewriting a file then changes only its content.
func SaveLike(original []byte, text string) ([]byte, error) {
	was, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), original)
	if err != nil {
		return nil, err
	}
	if i := bytes.IndexAny(was, "\r\n"); i >= 0 && bytes.HasPrefix(was[i:], []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	} else if i >= 0 {
		text = strings.ReplaceAll(text, "\n", string(was[i]))
	}
	for _, e := range []encoding.Encoding{unicode.UTF8, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)} {
		if mark, _ := e.NewEncoder().Bytes([]byte("\ufeff")); bytes.HasPrefix(original, mark) { // each can write it
			return e.NewEncoder().Bytes([]byte("\ufeff" + text))
		}
	}
	return []byte(text), nil
}

// lineEnds turns CRLF and CR into LF. It holds nothing back, so it suits a live stream.
type lineEnds struct {
	src     io.Reader
	afterCR bool
}

func (l *lineEnds) Read(p []byte) (int, error) {
	n, err := l.src.Read(p)
	if !l.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := p[:0]
	for _, c := range p[:n] {
		switch {
		case c == '\r':
			kept = append(kept, '\n')
		case c != '\n' || !l.afterCR:
			kept = append(kept, c)
		}
		l.afterCR = c == '\r'
	}
	return len(kept), err
}

// checked refuses what is valid UTF-8 only by accident, and counts lines for the sake of errors.
type checked struct {
	src   io.Reader
	lines int
	err   error
}

func (c *checked) Read(p []byte) (int, error) {
	if c.err != nil {
		return 0, c.err
	}
	n, err := c.src.Read(p)
	cause := ""
	if i := bytes.IndexByte(p[:n], 0); i >= 0 {
		n, cause = i, "has a NUL byte, so it is binary, UTF-32, or UTF-16 without a byte-order mark"
	} else if i := bytes.Index(p[:n], []byte("\x1b$")); i >= 0 {
		n, cause = i, "has the escapes of ISO-2022, an encoding that is not read"
	} else if errors.Is(err, encoding.ErrInvalidUTF8) {
		cause = "is not valid UTF-8, so it is in another encoding, such as Windows-1252"
	}
	if c.lines += bytes.Count(p[:n], []byte("\n")); cause != "" {
		err = &NotText{c.lines + 1, cause}
	}
	c.err = err
	return n, err
}

// Lines scans the lines of a reader of this package, each of at most limit bytes. A plain
// bufio.Scanner would search a long line from its start again after every short read.
func Lines(text io.Reader, limit int) *bufio.Scanner {
	lines, searched := bufio.NewScanner(text), 0
	lines.Buffer(nil, limit+1)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		n, line, err := bufio.ScanLines(data, atEOF)
		return n, TrimMark(line), err
	})
	return lines
}

// TrimMark drops the byte-order mark that begins a line where two files were joined.
func TrimMark(line []byte) []byte { return bytes.TrimPrefix(line, []byte("\ufeff")) }

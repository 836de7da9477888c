package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// Decode returns the text of src, which is UTF-8, or UTF-16 with a byte-order
// mark. Lines end in "\n" and accents are composed. Reading anything else fails
// with an error that names the line.
func Decode(src io.Reader) io.Reader {
	return &lineEnds{src: transform.NewReader(src, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator, norm.NFC))}
}

// lineEnds turns CRLF and CR into LF, and counts lines for the sake of errors.
type lineEnds struct {
	src     io.Reader
	lines   int
	afterCR bool
	err     error
}

func (l *lineEnds) Read(p []byte) (int, error) {
	if l.err != nil {
		return 0, l.err
	}
	n, err := l.src.Read(p)
	if l.afterCR || bytes.IndexByte(p[:n], '\r') >= 0 {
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
		n = len(kept)
	}
	nul := bytes.IndexByte(p[:n], 0)
	if nul >= 0 {
		n = nul
	}
	l.lines += bytes.Count(p[:n], []byte("\n"))
	switch {
	case nul >= 0:
		err = fmt.Errorf("line %d has a NUL byte, so it is binary, UTF-32, or UTF-16 without a byte-order mark; save it as UTF-8", l.lines+1)
	case bytes.Contains(p[:n], []byte("\x1b$")):
		err = errors.New("it has the escapes of ISO-2022, an encoding that is not read; save it as UTF-8")
	case errors.Is(err, encoding.ErrInvalidUTF8):
		err = fmt.Errorf("line %d is not valid UTF-8, so it is in another encoding, such as Windows-1252; save it as UTF-8", l.lines+1)
	}
	l.err = err
	return n, err
}

var colourCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]") })

// tidy removes what a reader of the text would not see, so that it cannot change
// the chunks: spaces that end a line or do not break, and a terminal's colours.
func tidy(text string) string {
	if strings.Contains(text, "\x1b[") {
		text = colourCode().ReplaceAllString(text, "")
	}
	text = strings.ReplaceAll(text, "\u00a0", " ")
	if !strings.Contains(text, " \n") && !strings.Contains(text, "\t\n") {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t")
	}
	return strings.Join(lines, "\n")
}

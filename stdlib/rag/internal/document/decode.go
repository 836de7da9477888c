package document

import (
	"io"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/agrun/agrun/internal/textfile"
)

// Decode returns the text of src, as [textfile.NewReader] does, with its accents composed.
func Decode(src io.Reader) io.Reader { return transform.NewReader(textfile.NewReader(src), norm.NFC) }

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

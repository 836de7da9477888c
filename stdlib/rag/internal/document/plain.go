package document

import (
	"fmt"
	"strings"
)

// readPlain chunks text or source code. A file that fits one chunk is cited by
// its name, and the chunks of a longer one by their lines.
func (r *Reader) readPlain(text string, code bool, emit func(Chunk)) {
	if whole := trimBlankLines(text); length(whole) <= r.size {
		if whole != "" {
			emit(Chunk{Body: whole})
		}
		return
	}
	breaks := proseBreaks()
	if code {
		// The end of a top-level block keeps a function in one piece.
		breaks = append([][]string{{"\n}\n", "\n};\n", "\nend\n", "\n\n\n"}}, lineBreaks()...)
	}
	line := 1
	for piece := range pieces(strings.TrimRight(text, " \t\n"), r.size, breaks) {
		if body := trimBlankLines(piece); body != "" {
			first := line + strings.Count(piece[:strings.Index(piece, body)], "\n")
			anchor := fmt.Sprintf("L%d", first)
			if more := strings.Count(body, "\n"); more > 0 {
				anchor += fmt.Sprintf("-L%d", first+more)
			}
			emit(Chunk{Anchor: anchor, Body: body})
		}
		line += strings.Count(piece, "\n")
	}
}

package document

import (
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/agrun/agrun/internal/words"
)

func length(text string) int { return utf8.RuneCountInString(text) }

// proseBreaks lists where prose may be cut, best first. The cut falls after the
// separator.
func proseBreaks() [][]string {
	return [][]string{{"\n\n"}, {".\n", ". ", "? ", "! ", "。", "？", "！"}, {"\n"}, {"; ", ", ", "，", "、"}, {" ", "\t"}}
}

func lineBreaks() [][]string { return [][]string{{"\n\n"}, {"\n"}, {" ", "\t", ",", ";"}} }

// cut yields text in trimmed pieces of at most size characters.
func cut(text string, size int) iter.Seq[string] {
	return func(yield func(string) bool) {
		if len(text) <= size {
			yield(text)
			return
		}
		for piece := range pieces(text, size, proseBreaks()) {
			if piece = strings.TrimSpace(piece); piece != "" && !yield(piece) {
				return
			}
		}
	}
}

// pieces yields consecutive parts of text, of at most size characters each, cut
// at the best break at hand. The last two are about even, so that no scrap of a
// few words is left to stand alone.
func pieces(text string, size int, breaks [][]string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for left := length(text); left > size; {
			want := size
			if left < size*3/2 {
				want = left * 2 / 3
			}
			end := lastBreak(words.Head(text, want), breaks)
			if !yield(text[:end]) {
				return
			}
			left -= length(text[:end])
			text = text[end:]
		}
		yield(text)
	}
}

// lastBreak returns the end of the best break in the later part of window, or
// the window's length if there is none.
func lastBreak(window string, breaks [][]string) int {
	for _, separators := range breaks {
		end := 0
		for _, separator := range separators {
			if i := strings.LastIndex(window, separator); i >= 0 {
				end = max(end, i+len(separator))
			}
		}
		if end > len(window)/3 {
			return end
		}
	}
	return len(window)
}

// trimBlankLines trims text but for the indentation of its first line.
func trimBlankLines(text string) string {
	lead := len(text) - len(strings.TrimLeft(text, " \t\n"))
	return strings.TrimRight(text[strings.LastIndexByte(text[:lead], '\n')+1:], " \t\n")
}

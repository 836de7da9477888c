package document

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// An outline receives a document's headings and blocks in order, and packs the
// blocks of each section into chunks.
type outline struct {
	size  int
	title string
	emit  func(Chunk)
	slugs map[string]int

	open    []section
	anchor  string
	body    []string
	filled  int  // characters in body
	emitted bool // whether the innermost section has a chunk yet
}

type section struct {
	level int
	words string
}

// heading begins a section. Level 0 ends the document.
func (o *outline) heading(level int, words, id string) {
	o.flush()
	if n := len(o.open); !o.emitted && n > 0 && o.open[n-1].level >= level && o.path() != "" {
		// No chunk below will carry this heading, so it needs its own.
		o.emit(Chunk{Anchor: o.anchor, Heading: o.path()})
	}
	o.open = slices.DeleteFunc(o.open, func(s section) bool { return s.level >= level })
	o.open = append(o.open, section{level, words})
	if id == "" {
		id = slug(words)
	}
	o.anchor, o.emitted = o.unique(id), false
}

// unique numbers repeated slugs as GitHub does: usage, usage-1, usage-2.
func (o *outline) unique(base string) string {
	id := base
	for o.slugs[id] > 0 {
		id = base + "-" + strconv.Itoa(o.slugs[base])
		o.slugs[base]++
	}
	o.slugs[id] = 1
	return id
}

func (o *outline) path() string {
	var names []string
	for _, s := range append([]section{{words: o.title}}, o.open...) {
		if s.words != "" && (len(names) == 0 || !strings.EqualFold(names[len(names)-1], s.words)) {
			names = append(names, s.words)
		}
	}
	return strings.Join(names, " > ")
}

// block adds a paragraph, list, table or code block, whole if it fits a chunk.
func (o *outline) block(text string) {
	n := length(text)
	if n <= o.size {
		o.add(text, n)
		return
	}
	head, rows, tail := frame(text)
	room, breaks := o.size-length(head)-length(tail), lineBreaks()
	if head == "" || room < o.size/2 {
		head, rows, tail, room, breaks = "", text, "", o.size, proseBreaks()
		if strings.Count(text, "\n")*200 > len(text) && startsList(text) {
			breaks = lineBreaks()
		}
	}
	for piece := range pieces(rows, room, breaks) {
		if piece = trimBlankLines(piece); piece != "" {
			piece = head + piece + tail
			o.add(piece, length(piece))
		}
	}
}

func startsList(text string) bool { return strings.ContainsAny(text[:1], "-*+0123456789") }

func (o *outline) add(text string, n int) {
	if n == 0 {
		return
	}
	if o.filled+n > o.size {
		o.flush()
	}
	o.body = append(o.body, text)
	o.filled += n + len("\n\n")
}

func (o *outline) flush() {
	if len(o.body) > 0 {
		o.emit(Chunk{Anchor: o.anchor, Heading: o.path(), Body: strings.Join(o.body, "\n\n")})
		o.body, o.filled, o.emitted = o.body[:0], 0, true
	}
}

// frame returns what each piece of a block that must be cut has to repeat: a
// table's header, or a code block's fences.
func frame(block string) (head, rows, tail string) {
	first, rest, _ := strings.Cut(block, "\n")
	if opener := strings.TrimLeft(first, " "); strings.HasPrefix(opener, "```") || strings.HasPrefix(opener, "~~~") {
		fence := opener[:len(opener)-len(strings.TrimLeft(opener, opener[:1]))]
		return first + "\n", strings.TrimSuffix(rest, fence), "\n" + fence
	}
	second, rest, _ := strings.Cut(rest, "\n")
	if strings.Contains(second, "|") && strings.Contains(second, "-") && strings.Trim(second, "|-: \t") == "" {
		return first + "\n" + second + "\n", rest, ""
	}
	return "", block, ""
}

// slug gives the anchor that GitHub gives a heading.
func slug(words string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-', r == '_', unicode.IsLetter(r), unicode.IsNumber(r), unicode.IsMark(r):
			return unicode.ToLower(r)
		}
		return -1
	}, words)
}

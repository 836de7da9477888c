package dsl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/syntax"
)

// A Diagnostic is one problem in an author's files: a place, a cause, and
// notes that give the background and a way out.
type Diagnostic struct {
	Pos     syntax.Position
	Message string
	Notes   []string
}

// Error gives the diagnostic as an author reads it, with its place first.
func (d Diagnostic) Error() string {
	var b strings.Builder
	if d.Pos.IsValid() {
		b.WriteString(d.Pos.String() + ": ")
	}
	b.WriteString(d.Message)
	for _, note := range d.Notes {
		b.WriteString("\n    " + note)
	}
	return b.String()
}

// Diagnostics are all the problems that one load found, in source order.
type Diagnostics []Diagnostic

// maxShown bounds the text of Diagnostics; a generated flow can repeat one mistake many times.
const maxShown = 50

// Error gives the diagnostics one after another, up to a limit.
func (ds Diagnostics) Error() string {
	var texts []string
	for _, d := range ds[:min(len(ds), maxShown)] {
		texts = append(texts, d.Error())
	}
	if len(ds) > maxShown {
		texts = append(texts, fmt.Sprintf("and %d more", len(ds)-maxShown))
	}
	return strings.Join(texts, "\n")
}

// sorted orders the diagnostics by place and drops repeats.
func (ds Diagnostics) sorted() Diagnostics {
	order := func(a, b Diagnostic) int {
		return cmp.Or(
			cmp.Compare(a.Pos.Filename(), b.Pos.Filename()),
			cmp.Compare(a.Pos.Line, b.Pos.Line),
			cmp.Compare(a.Pos.Col, b.Pos.Col),
			cmp.Compare(a.Message, b.Message))
	}
	slices.SortStableFunc(ds, order)
	return slices.CompactFunc(ds, func(a, b Diagnostic) bool { return order(a, b) == 0 })
}

// diagnose makes a diagnostic of a text whose lines after the first are notes.
func diagnose(pos syntax.Position, text string) Diagnostic {
	lines := strings.Split(text, "\n")
	d := Diagnostic{Pos: pos, Message: lines[0]}
	for _, line := range lines[1:] {
		if line = strings.TrimSpace(line); line != "" {
			d.Notes = append(d.Notes, line)
		}
	}
	return d
}

// series joins words as a sentence does: "a, b or c". A long list is cut short.
func series(words []string, conjunction string) string {
	const most = 24
	switch n := len(words); {
	case n < 2:
		return strings.Join(words, "")
	case n > most:
		return fmt.Sprintf("%s %s %d more", strings.Join(words[:most], ", "), conjunction, n-most)
	default:
		return strings.Join(words[:n-1], ", ") + " " + conjunction + " " + words[n-1]
	}
}

package main

import (
	"strings"
	"testing"

	"github.com/agrun/agrun/stdlib/rag"
)

func TestHitsOnATerminal(t *testing.T) {
	got := formatHits([]rag.Hit{{Source: "a.md", Text: "One\n\nrefund \x1b[2J", Score: 1}}, func(text string) []rag.Span {
		at := strings.Index(text, "refund")
		return []rag.Span{{Start: at, End: at + len("refund")}}
	})
	// The match is in colour, and the document's own escape is disarmed.
	want := "\x1b[1ma.md\x1b[0m\x1b[2m  (score 1.00)\x1b[0m\n    One\n\n    \x1b[1;33mrefund\x1b[0m \ufffd[2J\n"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

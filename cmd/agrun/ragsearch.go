package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/agrun/agrun/stdlib/rag"
)

func ragSearch(ctx context.Context, a *app, name, query string, topK int) error {
	if strings.TrimSpace(query) == "" {
		return usagef("the query is empty; give a question or a few words")
	}
	c := a.cli
	var result rag.Result
	var matches func(text string) []rag.Span
	err := a.withBase(ctx, name, func(h *rag.Handle) (err error) {
		if os.Getenv("NO_COLOR") == "" && steerable(c.stdout) {
			matches = func(text string) []rag.Span { return h.Matches(query, text) }
		}
		result, err = h.Search(ctx, query, topK)
		return err
	})
	if err != nil {
		return err
	}
	c.noteReport(name, result.Report)
	c.noteSpend(result.Spend)
	if c.json {
		return c.printJSON(result)
	}
	if len(result.Hits) == 0 {
		c.note("no passage matches")
	}
	_, err = io.WriteString(c.stdout, formatHits(result.Hits, matches))
	return err
}

// formatHits lists passages under their sources. With matches, it uses colour.
func formatHits(hits []rag.Hit, matches func(text string) []rag.Span) string {
	const bold, faint, found, plain = "\x1b[1m", "\x1b[2m", "\x1b[1;33m", "\x1b[0m"
	var out strings.Builder
	paint := func(style, text string) {
		if matches != nil {
			text = style + text + plain
		}
		out.WriteString(text)
	}
	for i, hit := range hits {
		if i > 0 {
			out.WriteString("\n")
		}
		paint(bold, printable(hit.Source))
		paint(faint, fmt.Sprintf("  (score %.2f)", hit.Score))
		out.WriteString("\n")
		var indented strings.Builder
		for line := range strings.Lines(printable(strings.TrimRight(hit.Text, "\n"))) {
			if line != "\n" {
				indented.WriteString("    ")
			}
			indented.WriteString(line)
		}
		text, at := indented.String(), 0
		if matches != nil {
			for _, span := range matches(text) {
				out.WriteString(text[at:span.Start])
				paint(found, text[span.Start:span.End])
				at = span.End
			}
		}
		out.WriteString(text[at:] + "\n")
	}
	return out.String()
}

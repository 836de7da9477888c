package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/agrun/agrun/internal/words"
)

// note writes a line to stderr.
func (c *cli) note(format string, args ...any) {
	_, _ = fmt.Fprintln(c.stderr, printable(fmt.Sprintf(format, args...)))
}

// printJSON writes a value to stdout: indented on a terminal, and elsewhere on one line.
func (c *cli) printJSON(v any) error {
	e := json.NewEncoder(c.stdout)
	e.SetEscapeHTML(false)
	if isTerminal(c.stdout) {
		e.SetIndent("", "  ")
	}
	return e.Encode(v)
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// steerable reports whether a stream is a terminal that obeys escape sequences.
func steerable(stream any) bool {
	return isTerminal(stream) && os.Getenv("TERM") != "dumb" && enableEscapes(stream.(*os.File))
}

// printable keeps text from outside from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\r' {
			return -1
		}
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// brief shortens text to one line of at most size characters.
func brief(text string, size int) string {
	return words.Fit(printable(strings.Join(strings.Fields(text[:min(len(text), 8*size)]), " ")), size)
}

// plainLog shows what is logged during a one-shot command as notes.
type plainLog struct{ cli *cli }

func (plainLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (l plainLog) WithAttrs([]slog.Attr) slog.Handler             { return l }
func (l plainLog) WithGroup(string) slog.Handler                  { return l }

func (l plainLog) Handle(_ context.Context, r slog.Record) error {
	line := r.Message
	r.Attrs(func(a slog.Attr) bool {
		line += "; " + a.Key + ": " + a.Value.String()
		return true
	})
	l.cli.note("%s", line)
	return nil
}

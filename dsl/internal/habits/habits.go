// Package habits recognises Python that is not Starlark, and words the errors
// that it causes with the spelling that works.
package habits

import "go.starlark.net/syntax"

// A Hint is a problem at a place. Lines of Text after the first give a way out.
type Hint struct {
	Pos  syntax.Position
	Text string
}

// Explain words the failure to parse a file.
func Explain(name, text string, failure syntax.Error) []Hint {
	return []Hint{{failure.Pos, failure.Msg}}
}

// ForName gives advice on an undefined name.
func ForName(name string) string { return "" }

// Reword words a run-time error.
func Reword(message string) string { return message }

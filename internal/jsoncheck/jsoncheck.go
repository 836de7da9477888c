// Package jsoncheck makes JSON from outside safe for gjson, which recurses once for
// each level of nesting: a few megabytes of "[" would exhaust the stack and end the
// process. Reading the JSON is left to the caller.
package jsoncheck

import (
	"strings"

	"github.com/tidwall/gjson"
)

// maxNesting is well above that of a value, which a message wraps in levels of its own.
const maxNesting = 1000

// Valid is gjson.Valid, but false for a text that is nested more than 1,000 deep.
func Valid(text string) bool { return !Deeper(text, maxNesting) && gjson.Valid(text) }

// Deeper reports whether text nests more than limit arrays and objects.
func Deeper(text string, limit int) bool {
	if len(text) <= limit || strings.Count(text, "[")+strings.Count(text, "{") <= limit {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == ']' || c == '}':
			depth--
		case c == '[' || c == '{':
			if depth++; depth > limit {
				return true
			}
		}
	}
	return false
}

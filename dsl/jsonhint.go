package dsl

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// jsonHint names the habit behind a syntax error that lies between two parts of a text, or is "".
func jsonHint(before, after []byte) string {
	here := string(after[:min(len(after), 16)])
	begins := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(here, p) })
	}
	first, _ := utf8.DecodeRuneInString(here)
	previous, _ := utf8.DecodeLastRune(bytes.TrimRight(before, " \t\r\n"))
	next, _ := utf8.DecodeRune(bytes.TrimLeft(after[min(len(after), 1):], " \t\r\n"))
	switch {
	case first == ',' && (next == '}' || next == ']'), previous == ',' && (first == '}' || first == ']'):
		return "remove the comma after the last item"
	case begins("“", "”", "„", "‘", "’"):
		return `type straight double quotes in place of curly ones`
	case begins("'"):
		return "strings take double quotes"
	case begins("//", "/*", "#"):
		return "JSON has no comments"
	case begins("```"):
		return "remove the Markdown fence around it"
	case begins("\u00a0"):
		return "type a plain space in place of this no-break space"
	case begins("True", "False", "None", "TRUE", "FALSE", "NULL"):
		return "write true, false and null"
	case begins(`\"`):
		return "remove the backslashes before its quotes"
	case begins(`\`):
		return `write a backslash as \\`
	case begins("\n", "\r", "\t"):
		return `close the string, or write a line break inside it as \n and a tab as \t`
	case unicode.IsLetter(first) && !begins("NaN", "Infinity") && strings.ContainsRune("{[,:", previous), unicode.IsLetter(first) && bytes.HasPrefix(before, []byte("{")) && !bytes.Contains(before, []byte(`"`)):
		return "keys and strings take double quotes, which a shell may have removed"
	}
	return ""
}

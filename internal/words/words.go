// Package words counts things and shortens text, for messages and views.
// Hiding secrets is left to the caller, and must come before a cut.
package words

import (
	"strconv"
	"strings"
)

// Count gives a number with its noun, whose plural must be regular: "1 file", "2 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Clip gives the whole characters in the first size bytes of text, and then "…" if that is not all.
func Clip(text string, size int) string { return ClipWith(text, size, "…") }

// ClipWith is [Clip] with another mark for a cut.
func ClipWith(text string, size int, mark string) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + mark
}

// Head gives the first n characters of text.
func Head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for at := range text {
		if n--; n < 0 {
			return text[:at]
		}
	}
	return text
}

// Fit gives text in at most n characters, the last of which is "…" if there is a cut.
func Fit(text string, n int) string {
	if len(Head(text, n)) == len(text) {
		return text
	}
	return Head(text, n-1) + "…"
}

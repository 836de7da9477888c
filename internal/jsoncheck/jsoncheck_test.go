package jsoncheck

import (
	"strings"
	"testing"
)

func TestValid(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for text, want := range map[string]bool{
		nested(1000): true, nested(1001): false, strings.Repeat("[", 16<<20): false, "{": false,
		`"\"` + nested(2000) + `"`: true, "[" + strings.Repeat("{},", 2000) + "1]": true,
	} {
		if got := Valid(text); got != want {
			t.Errorf("%.20s of %d bytes: got %v", text, len(text), got)
		}
	}
}

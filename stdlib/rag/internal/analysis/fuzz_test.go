package analysis

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// A question that has a term finds itself, at places that are in order and whole.
func FuzzQuery(f *testing.F) {
	for _, seed := range []string{`amount > "limit`, "parseHTTPResponse atomic_write_json C++ e-mail", "Straße café l'été İstanbul", "申请退款 ｶﾞ ภาษา", "to be or not", "\xff\u0301a"} {
		f.Add(seed)
	}
	var analyzers []*Analyzer
	for _, name := range []string{"english", "french", "turkish", "arabic", "none"} {
		language, err := Lookup(name)
		if err != nil {
			f.Fatal(err)
		}
		analyzers = append(analyzers, New(language))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, a := range analyzers {
			a.Trim()
			q, end := a.Query(text), 0
			spans := a.Matches(q, text)
			for _, s := range spans {
				if s.Start < end || s.End <= s.Start || s.End > len(text) || utf8.ValidString(text) && !utf8.ValidString(text[s.Start:s.End]) {
					t.Fatalf("got %v", spans)
				}
				end = s.End
			}
			if len(q) > 0 && len(spans) == 0 && strings.Count(text, " ") <= 2 { // a longer one in capitals is read in lower case
				t.Fatalf("%v does not find its own text", q)
			}
		}
	})
}

func TestALongMessageAsksAtItsStartOrItsEnd(t *testing.T) {
	message := "refund\n" + strings.Repeat("a line of a pasted log\n", 10_000) + "timeout?"
	if got := matched(t, "", message, "Refunds and timeouts"); got != "Refunds|timeouts" {
		t.Errorf("got %q", got)
	}
}

package document

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// fuzzFormat holds a reader to this: it never panics, its chunks fit and are text, their
// number is in proportion to the file, and line ends change nothing.
func fuzzFormat(f *testing.F, format Format, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	const size = 50
	f.Fuzz(func(t *testing.T, text string) {
		chunks, err := read(format, size, strings.NewReader(text))
		if _, partly := errors.AsType[*Skipped](err); err != nil && !partly {
			if strings.Contains(err.Error(), "could not be parsed") {
				t.Fatal(err)
			}
			return
		}
		for _, c := range chunks {
			if length(c.Body) > size || !utf8.ValidString(c.Text()+c.Anchor) || len(chunks) > 25_000+20*len(text) {
				t.Fatalf("one of %d chunks is %q", len(chunks), c)
			}
		}
		if !utf8.ValidString(text) || strings.Contains(text, "\r") {
			return
		}
		if windows, _ := read(format, size, strings.NewReader(strings.ReplaceAll(text, "\n", "\r\n"))); !slices.Equal(windows, chunks) {
			t.Fatalf("got %q, but with CRLF %q", chunks, windows)
		}
		if format == Text || format == Code {
			kept := 0
			for _, c := range chunks {
				kept += digits(c.Body)
			}
			if kept != digits(text) && !strings.Contains(text, "\x1b") {
				t.Fatalf("text was lost or repeated: %q", chunks)
			}
		}
	})
}

func digits(text string) (n int) {
	for _, r := range text {
		if unicode.IsDigit(r) {
			n++
		}
	}
	return n
}

func FuzzMarkdown(f *testing.F) {
	fuzzFormat(f, Markdown, "---\ntitle: T\n---\n# A *b* {#c}\n\n> - one\n>   two\n\n```go\n"+strings.Repeat("x := 1\n", 9)+"```\n<!-- c -->\nB\n===\n",
		"|a|b|\n|-|-|\n"+strings.Repeat("|one|two|\n", 9), "+++\ntitle = 'T'\n+++\n\tcode\n***\n1. é")
}

func FuzzText(f *testing.F) {
	fuzzFormat(f, Text, strings.Repeat("It takes 7 days. 退款7天。\n\n", 5), "\x1b[1m1\x1b[0m \u00a0\n"+strings.Repeat("9", 120))
}

func FuzzCode(f *testing.F) {
	fuzzFormat(f, Code, strings.Repeat("\nfunc f1() {\n\treturn 12;\n}\n", 5))
}

func FuzzHTML(f *testing.F) {
	fuzzFormat(f, HTML, `<title>T</title><main><h1>A<a href=#a>¶</a></h1><ul><li><b>b</b><img alt=c><blockquote><pre>d &lt;</pre></ul><p hidden>e`,
		`<table><caption>c<tr><th colspan=2>a<tr><td rowspan=3>1<td>2<br>3<table><td>4</table></table>`)
}

func FuzzCSV(f *testing.F) {
	fuzzFormat(f, CSV, "sep=;\nTitle\n\na;b\n\"1\n2\";3\n", "A,B,,\nw,x,y,z\n,kg,,\np,1,2,3\nq,4,5,6\n", "a\tb\n5\" nail\t\"open\n")
}

func FuzzJSONLines(f *testing.F) {
	fuzzFormat(f, JSONLines, `{"_id":1,"title":"T","text":"caf\u00e9","tags":["a"],"metadata":{}}`+"\n\n"+`{"a":{"b":[1,null,"\ud800"]}}`+"\n{")
}

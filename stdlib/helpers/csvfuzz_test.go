package helpers_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"go.starlark.net/syntax"
)

// No text makes csv.decode panic. Line ends and a byte-order mark change nothing, and
// rows that were read are written so that they read the same.
func FuzzCSVDecode(f *testing.F) {
	for _, seed := range []string{"a,b\n1,\"x, \"\"y\"\"\nz\"\n", "sku;cents\n'=1;7.0\n;\n", "sep=:\na:b:\n1:2", "a\tb\n 1\t[2]\n", "a|b\n1,5|\"", "\xff\xfea\x00,\x00b\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		decode := func(text, options string) string {
			got := eval("csv.decode(" + syntax.Quote(text, true) + options + ")")
			if strings.Contains(got, "runtime error") {
				t.Fatal(got)
			}
			return got
		}
		decode(text, `, type = record("R", a = optional(one_of(int, float, bool, list_of(int))), b = optional(str)), decimal = ","`)
		decode(text, ", type = Line, header = False, skip = 1")
		dicts, lists := decode(text, ""), decode(text, ", header = False")
		if utf8.ValidString(text) && !strings.ContainsAny(text, "\r\x00\ufeff") {
			if saved := decode("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"), ""); saved != dicts {
				t.Fatalf("got %s, but as Windows saves it %s", dicts, saved)
			}
		}
		// At the start of a file, these two are marks and not data.
		if lists[0] != '!' && !strings.HasPrefix(lists, `[["\ufeff`) && !strings.HasPrefix(lists, `[["sep=`) {
			if again := eval(`csv.decode(csv.encode(` + lists + `), header = False, delimiter = ",")`); again != lists {
				t.Fatalf("%s was written, and read as %s", lists, again)
			}
		}
	})
}

func TestCSVRecordsSurviveARoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", "😀", " ", "\u00a0", "\t", "\n", ",", ";", "|", `"`, "'", "=", "+", "-", "@", "1", ".", "e", `\`, "sep="}
	text := func() string {
		var s string
		for range r.IntN(6) {
			s += pieces[r.IntN(len(pieces))]
		}
		return syntax.Quote(s, false)
	}
	const row = `record("R", s = str, n = int, x = float, ok = bool, tags = list_of(str), gap = optional(int), last = str)`
	for range 300 {
		var rows []string
		for range r.IntN(5) {
			rows = append(rows, fmt.Sprintf("R(s = %s, n = %d << %d, x = %d / %d, ok = %s, tags = [%s], gap = %s, last = %s)", text(), r.Int64()-1<<62, r.IntN(40),
				r.IntN(20000)-10000, []int{1, 7, 1000, 1e12}[r.IntN(4)], []string{"True", "False"}[r.IntN(2)], text(), []string{"None", "0", "-3"}[r.IntN(3)], text()))
		}
		with := func(expr string) string {
			return eval(fmt.Sprintf("(lambda R: (lambda rows: %s)([%s]))(%s)", expr, strings.Join(rows, ", "), row))
		}
		delimiter := []string{",", ";", "\t", "|"}[r.IntN(4)]
		want, got := with("rows"), with(fmt.Sprintf(`csv.decode(csv.encode(rows, delimiter = %q), type = R, decimal = ".")`, delimiter))
		if got != want || want[0] != '[' {
			t.Fatalf("with %q\n got: %s\nwant: %s", delimiter, got, want)
		}
	}
}

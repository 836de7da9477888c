package dsl_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/agrun/agrun/dsl"
)

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestFilesFromWindowsTools(t *testing.T) {
	utf16 := func(text string) string {
		return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")))
	}
	load(t, utf16("load('lib.star', 'X')\nif [X, env('A'), read('p.md')] != ['é', 'ü', 'a\\nb\\n']:\n  1 // 0\n"),
		"lib.star", utf16("X = 'é'\n"), ".env", utf16("A=ü\n"), "p.md", utf16("a\nb\n"))
	_, err := tryLoad("x = 1\n# caf\xe9\n")
	failsWith(t, err, "app.star cannot be read: line 2 is not valid UTF-8")
	_, err = tryLoad("read('.ENV')", ".ENV", "A=1")
	failsWith(t, err, ".env cannot be read as a file")
}

func TestDotenvValues(t *testing.T) {
	for line, want := range map[string]string{
		"A= # to do": "", "A=1 # one # two": "1", "A=#fff": "#fff", "A=pa#ss": "pa#ss", "A\t=\tx\t": "x", "A: x": "x", "A=a=b==": "a=b==",
		`A=C:\new\temp`: `C:\new\temp`, `A="C:\new\temp\"`: `C:\new\temp\`, `A="C:\\new"`: `C:\new`, `A='a\'`: `a\`, `A="\d+\n"`: "\\d+\n",
		`A="say \"hi\""`: `say "hi"`, `A=it's`: "it's", `A={"a": 1}`: `{"a": 1}`, `A='${B}'`: "${B}", `A="\${B}"`: "${B}",
		"low=1\nA=${low}": "1", "A=${NOT:-d}": "d", "SET=own\nA=${SET}": "from the process", "A=1\n\ufeffA=2": "2", "my-name=1\nA=2": "2",
		strings.Repeat("#\n", 1<<20) + "A=1": "1",
	} {
		if got, _ := load(t, "", ".env", line).LookupSecret("A"); got != want {
			t.Errorf("%.40q: got %q, want %q", line, got, want)
		}
	}
	for line, want := range map[string]string{
		"A=“x”": "curly quote", "A=${NOT}": "names no variable", "A=pa${ss": "single quotes", `A="x";`: "follows", "A=\"x\nB=\"y\"": "follows",
		"A='x": "never closed", "set A=1": "not a setting", `$env:A="1"`: "not a setting", "[section]": "not a setting", "=1": "not a setting",
	} {
		_, err := tryLoad("", ".env", "\n"+line)
		failsWith(t, err, want)
		failsWith(t, err, ".env:2:1: ")
	}
	_, err := tryLoad("", ".env", "A=xx\n"+strings.Repeat("A=${A}${A}\n", 60))
	failsWith(t, err, "larger than 32 MiB")
	_, err = tryLoad("env('SHOP_URL', default = 'x')", ".env", "shop_url=y")
	failsWith(t, err, "SHOP_URL is not set, but .env has shop_url")
}

func TestJSONAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": 1,}`: "remove the comma", "[1,\n]": "remove the comma", `{“a”: 1}`: "curly", `{'a': 1}`: "strings take double quotes",
		"// note\n1": "no comments", "{\"a\": 1 # note\n}": "no comments", "```json\n1\n```": "fence", "[\u00a01]": "no-break space",
		`{"a": True}`: "write true", `{a: 1}`: "a shell", `{name:tea}`: "a shell", `{"a": x}`: "double quotes", `{\"a\": 1}`: "remove the backslashes",
		`"C:\dir"`: `as \\`, "\"a\nb\"": `as \n`, `["éé" 1]`: "line 1, column 7",
	} {
		_, err := dsl.Any.FromJSON([]byte(text))
		failsWith(t, err, want)
	}
}

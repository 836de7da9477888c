package dsl_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"go.starlark.net/starlark"
)

// sound holds code that a careless checker would refuse.
const sound = shop + `
load("lib.star", "LIMIT")
MODE = env("MODE", default = "a")
SEEN = []

def register(name):
    SEEN.append(name)
    return tool(lambda x: x, name = name)

def shows_anything(x):
    return x.strip() if type(x) == "string" else x.lines

def probes(x):
    return x.reason if hasattr(x, "reason") else None

def reassigns(x):
    x = x.lines[0]
    return x.cents

def shadows(order):
    url = Refusal(reason = "late")
    run = [order for order in order.lines if order.cents < LIMIT]
    mixed = list(order.lines)
    mixed.append(url)
    return [url.reason, run.index, [m.reason for m in mixed], http.post(*["u"], **{})]

def narrows(outcome):
    if type(outcome) == "Refusal":
        fail(outcome.reason)
    return outcome

def decide(order):
    if order.parts:
        return Refund(**{"cents": 1})
    elif order.scan != None and order.scan.name:
        fail("no")
    else:
        return Refusal(reason = "used")

def either(x):
    return x.cents if x else x.reason

echo = register("echo")
workflow("a", parallel({"a": shows_anything, "b": probes, "c": reassigns, "d": shadows}), input = Order)
workflow("b", [decide, narrows, step(echo, input = Refund)], input = Order, output = Refund)
workflow("c", [decide, switch({Refusal: [either, finish]}, default = step(either, input = Refund))], input = Order)
workflow("d", [decide, switch({"Refund": step([], input = Refund), "Refusal": []}, by = type)], input = Order)
workflow("e", loop(lambda x: x.lines[0] if x else x.cents, until = bool, max = 3), input = Order)
workflow("f", [parallel({"cents": []}), step([], input = Refund)], input = int, output = one_of(Refund, str))
workflow("g", switch({"a": [], "b": []}), input = str, output = enum("a", "b"))
workflow("h", switch({None: lambda _: 0, int: []}), input = optional(int), output = float, budget = budget(1))
`

func TestNoFalseAlarms(t *testing.T) { load(t, sound, "lib.star", "LIMIT = 3") }

// Load turns a panic into a diagnostic, which must never be needed.
func TestMangledScriptsFailCleanly(t *testing.T) {
	tokens := regexp.MustCompile(`\w+|"[^"\n]*"|\s+|.`).FindAllString(sound, -1)
	odd := strings.Fields(`None 0 -1 1e400 "" [] {} () run.id finish this_workflow lambda:0 * ** is f"x" """ \ : = def return load str Order é 99999999999999999999`)
	random, loaded := rand.New(rand.NewPCG(5, 5)), 0
	for range 2000 {
		mangled := append([]string(nil), tokens...)
		for range 1 + random.IntN(2) {
			from := [][]string{tokens, odd, {""}}[random.IntN(3)]
			mangled[random.IntN(len(mangled))] = from[random.IntN(len(from))]
		}
		text := strings.Join(mangled, "")
		if _, err := tryLoad(text, "lib.star", "LIMIT = 3"); err == nil {
			loaded++
		} else if message := err.Error(); message == "" || strings.Contains(message, "fault in agrun") || strings.Contains(message, "internal error") || !strings.Contains(message, ".star:") {
			t.Fatalf("%s\n%s", text, message)
		}
	}
	if loaded == 0 {
		t.Error("no mangled script got as far as the checks")
	}
}

func TestLimitsOfLoading(t *testing.T) {
	for app, want := range map[string]string{
		"x = " + strings.Repeat("1+", 200_000) + "1":                  "more than 10000 parts",
		"x = str" + strings.Repeat("()", 200_000):                     "more than 10000 parts",
		"x = " + strings.Repeat("[", 200_000):                         "nested too deeply",
		"x = " + strings.Repeat("-", 200_000) + "1":                   "nested too deeply",
		"x = ()\nfor _ in range(20000):\n  x = (x,)":                  "nested more than 10000 deep",
		"t = int\nfor _ in range(200):\n  t = list_of(t)":             "nested more than 128 deep",
		"f = []\nfor _ in range(99):\n  f = [f, f]\nworkflow('w', f)": "more than 2000000 nodes",
		"x = []\nx.append(x)\nrecord('R', a = any)(a = x)":            "contains itself",
		"x\x00": "save it as UTF-8",
	} {
		if _, err := tryLoad(app); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40q: got %.200v, want %q", app, err, want)
		}
	}
	load(t, "x = []\nfor _ in range(200000):\n  x = [x]")
}

func TestDotenvErrorShowsNoValue(t *testing.T) {
	for _, line := range []string{`TOKEN="hunter2`, "TOKEN: hunter2\nhunter2!", "hunter2"} {
		_, err := tryLoad("", ".env", "A=1\n"+line)
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.HasPrefix(err.Error(), ".env:") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestDotenvAsPeopleWriteIt(t *testing.T) {
	p := load(t, "", ".env", "\ufeff# keys\r\n\r\nexport A = pa$$W0RD \r\nB='x # y' # note\r\nC=\"one\r\ntwo\"\r\nE=\r\nD=${B}!")
	for name, want := range map[string]string{"A": "pa$$W0RD", "B": "x # y", "C": "one\ntwo", "D": "x # y!", "E": ""} {
		got, _ := p.LookupSecret(name)
		equal(t, got, want)
	}
	random, pieces := rand.New(rand.NewPCG(6, 6)), []string{"A", "=", "\n", " ", "#", `"`, "'", `\`, "${", "}", "export ", "é"}
	for range 3000 {
		var text strings.Builder
		for range random.IntN(8) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if _, err := tryLoad("", ".env", text.String()); err != nil && !strings.HasPrefix(err.Error(), ".env:") {
			t.Fatalf("%q: %v", text.String(), err)
		}
	}
}

func TestExplain(t *testing.T) {
	p := load(t, `
CACHE = {}
def remember(x):
    CACHE[x] = 1
def frozen(x):
    remember(x)
def hidden(url):
    return url.quote(url)
def endless(x):
    return endless(x)
[tool(f) for f in (frozen, hidden, endless)]
`)
	for tool, want := range map[string]string{
		"frozen": `this dict or set is frozen: it is a global or part of a record, and a run cannot change it
    change a copy, made with list(x) or dict(x); pass the value from step to step, or keep it with kv.set
[app.star:4:10 in remember app.star:6:13 in frozen]`,
		"hidden": `string has no .quote field or method
    your own url (app.star:7:12) hides the built-in url; give yours another name
[app.star:8:15 in hidden]`,
		"endless": `functions call each other too deeply
    look for recursion without an end, or use a while loop
[app.star:10:12 in endless app.star:10:19 in endless, 10099 times]`,
	} {
		_, err := call(p, tool, starlark.String("a"))
		message, trace := p.Explain(err)
		equal(t, fmt.Sprint(message, "\n", trace), want)
	}
}

func BenchmarkLoad(b *testing.B) {
	var written strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&written, "def f%d(x): return x + 1\n", i)
	}
	written.WriteString("workflow('w', [\n")
	for i := range 100_000 {
		fmt.Fprintf(&written, "step(f%d, retry = 1),\n", i)
	}
	for name, app := range map[string]string{
		"small":            "def f(x): return x\nworkflow('w', [f])",
		"10000 nodes":      "def f(x): return x\nworkflow('w', [f] * 10000)",
		"100000 nodes":     "def f(x): return x\nworkflow('w', [f] * 100000)",
		"100000 steps":     "workflow('w', [step(lambda x: x, name = 's%d' % i) for i in range(100000)])",
		"100000 functions": written.String() + "])",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				load(b, app)
			}
		})
	}
}

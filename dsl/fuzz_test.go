package dsl_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/agrun/agrun/dsl"
)

// Whatever decodes is a value that can be stored again, and then stays the same.
func FuzzDecode(f *testing.F) {
	p := load(f, shop)
	g := generator{rand.New(rand.NewPCG(2, 2)), p}
	for range 60 {
		f.Add(must(dsl.Encode(g.any(0))))
	}
	f.Add("d\x01x\x01\x81") // a damaged secret as a key
	f.Fuzz(func(t *testing.T, enc string) {
		for _, p := range []*dsl.Program{p, nil} {
			v, err := dsl.Decode(enc, p)
			if err != nil {
				continue
			}
			once := must(dsl.Encode(v))
			again := must(dsl.Decode(once, p))
			equal(t, must(dsl.Encode(again)), once)
			equal(t, again.String(), v.String())
			_, _ = dsl.Any.ToJSON(v) // it may have no JSON form, but must not panic
		}
	})
}

// Only JSON is accepted, and what is accepted outlasts being written and read again.
func FuzzFromJSON(f *testing.F) {
	p := load(f, shop)
	order := p.RecordType("Order")
	g := generator{rand.New(rand.NewPCG(3, 3)), p}
	for range 15 {
		f.Add(must(dsl.Any.ToJSON(g.plain(0))))
		f.Add(must(order.ToJSON(g.order(0))))
	}
	for _, seed := range []string{"{name: x}", "[1,]", `"\ud800"`, "1e400", `{"a":1,"a":2}`, "\ufeff[“a”]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		valid := json.Valid([]byte(strings.TrimPrefix(string(text), "\ufeff")))
		for _, typ := range []*dsl.Type{dsl.Any, order, dsl.DictOf(dsl.OneOf(dsl.Float, dsl.ListOf(dsl.Int)))} {
			v, err := typ.FromJSON(text)
			if err != nil {
				if valid && strings.HasPrefix(err.Error(), "not valid JSON") {
					t.Fatalf("valid JSON was refused: %v", err)
				}
				continue
			}
			equal(t, valid, true)
			once := must(typ.ToJSON(v))
			equal(t, string(must(typ.ToJSON(must(typ.FromJSON(once))))), string(once))
			must(typ.Conform(v))
		}
	})
}

// Any value, once quoted, is read back exactly. Any file is read or has its line named.
func FuzzDotenv(f *testing.F) {
	for _, seed := range []string{"pa$$ #w", `C:\new\`, "A=1\nexport B = \"${A}\\n\" # c\nC='x\ny'", "A=${B:-c}", `say "hi"`, "A: “x”", "a:$"} {
		f.Add(seed)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\r", `\r`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := tryLoad("", ".env", text); err != nil && !strings.HasPrefix(err.Error(), ".env") {
			t.Fatal(err)
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\x1b") || strings.Index(text, ":\r") == 1 { // escaped, that is a Windows path
			return
		}
		p := load(t, "", ".env", `A="`+escape.Replace(text)+"\" # note\nB=${A}")
		for _, name := range []string{"A", "B"} {
			got, _ := p.LookupSecret(name)
			equal(t, got, text)
		}
	})
}

// Any script loads or has problems of its own; none is a fault in the loader.
func FuzzLoad(f *testing.F) {
	for _, seed := range []string{shop, sound, "try:\n  x = f'{a}'\nexcept E as e: pass", "def f(a: int) -> str:\n\treturn (b for b in a) is None"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, "*<") || strings.Contains(text, "while") || strings.Contains(text, "range") {
			text = strings.NewReplacer("*", "+", "<", ">", "while", "if", "range", "str").Replace(text) // scripts have no memory limit
		}
		_, err := tryLoad(text, "lib.star", "LIMIT = 3")
		if _, ok := errors.AsType[dsl.Diagnostics](err); err != nil && (!ok || strings.Contains(err.Error(), "because of a fault in agrun")) {
			t.Fatal(err)
		}
	})
}

func FuzzUnits(f *testing.F) {
	for _, seed := range []string{"1d12h", "0.5d", "250ms", "106751d23h", "0.0042", "9e9", "1e-12", "-3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := dsl.ParseDuration(text); err == nil {
			equal(t, must(dsl.ParseDuration(d.String())), max(d, 0))
		}
		var m, again dsl.Money
		if m.UnmarshalJSON([]byte(text)) == nil {
			equal(t, again.UnmarshalJSON(must(m.MarshalJSON())), nil)
			equal(t, again, m)
		}
	})
}

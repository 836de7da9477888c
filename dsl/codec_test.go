package dsl_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

const shop = `
Line = record("Line", sku = field(str, json = "SKU", min = 1, pattern = "^[a-z]"), cents = field(int, min = 1, max = 999), weight = field(float, default = 1))
Refund = record("Refund", cents = int)
Credit = record("Credit", cents = int)
Refusal = record("Refusal", reason = enum("late", "used"))
Order = record("Order",
    lines = list_of(Line),
    outcome = optional(one_of(Refund, Credit, Refusal, str)),
    history = field(list_of(one_of(Refund, Refusal)), default = [Refund(cents = 1)]),
    notes = field(dict_of(bool), default = {}),
    scan = optional(file),
    parts = field(list_of("Order"), default = []),
)
Box = record("Box", content = any)
`

// A generator makes values from a seed.
type generator struct {
	*rand.Rand
	program *dsl.Program
}

func (g generator) text() string {
	pieces := []string{"a", "é", "\"", "\\", "\n", "\x00", "😀", "<", "\u2028", " ", "_type"}
	var b strings.Builder
	for range g.IntN(5) {
		b.WriteString(pieces[g.IntN(len(pieces))])
	}
	return b.String()
}

func (g generator) several(depth int, one func(int) starlark.Value) []starlark.Value {
	values := make([]starlark.Value, g.IntN(5-min(depth, 4)))
	for i := range values {
		values[i] = one(depth + 1)
	}
	return values
}

func (g generator) dict(depth int, key func() starlark.Value, value func(int) starlark.Value) starlark.Value {
	dict := new(starlark.Dict)
	for _, v := range g.several(depth, value) {
		_ = dict.SetKey(key(), v)
	}
	return dict
}

// plain makes a value that JSON holds exactly.
func (g generator) plain(depth int) starlark.Value {
	switch g.IntN(9) {
	case 0:
		return starlark.None
	case 1:
		return starlark.Bool(g.IntN(2) == 0)
	case 2:
		return starlark.MakeInt64(int64(g.Uint64()) >> g.IntN(64))
	case 3:
		return starlark.MakeBigInt(new(big.Int).Lsh(big.NewInt(g.Int64N(5)-2), 80))
	case 4:
		return starlark.Float([]float64{0, math.Copysign(0, -1), 3, 1e21, 5e-324, g.NormFloat64()}[g.IntN(6)])
	case 5:
		return starlark.NewList(g.several(depth, g.plain))
	case 6:
		return g.dict(depth, func() starlark.Value { return starlark.String(g.text()) }, g.plain)
	}
	return starlark.String(g.text())
}

func (g generator) key() starlark.Value {
	return []starlark.Value{starlark.String(g.text()), starlark.MakeInt(g.IntN(9)), starlark.Tuple{starlark.None, starlark.Bytes(g.text())}}[g.IntN(3)]
}

// any makes any value that can be stored.
func (g generator) any(depth int) starlark.Value {
	switch g.IntN(13) {
	case 0:
		return starlark.Tuple(g.several(depth, g.any))
	case 1:
		return starlark.NewList(g.several(depth, g.any))
	case 2:
		return g.dict(depth, g.key, g.any)
	case 3:
		set := new(starlark.Set)
		for range g.IntN(4) {
			_ = set.Insert(g.key())
		}
		return set
	case 4:
		return starlark.Bytes("\xff" + g.text())
	case 5:
		return starlark.Float([]float64{math.NaN(), math.Inf(-1)}[g.IntN(2)])
	case 6:
		return g.program.RecordType("Box").New(g.any(depth + 1))
	case 7:
		return g.order(depth + 2)
	case 8:
		return startime.Time(time.Unix(g.Int64N(1e10)-5e9, g.Int64N(1e9)).In([]*time.Location{time.UTC, time.FixedZone("", 19800)}[g.IntN(2)]))
	case 9:
		secret, _ := dsl.NewSecret("KEY").Derive(dsl.Base64Form)
		return []starlark.Value{secret, startime.Duration(g.Int64())}[g.IntN(2)]
	case 10:
		v, _ := starlark.Call(new(starlark.Thread), starlark.Universe["range"], starlark.Tuple{starlark.MakeInt(-g.IntN(3)), starlark.MakeInt(g.IntN(9)), starlark.MakeInt(1 + g.IntN(2))}, nil)
		return v
	}
	return g.plain(depth)
}

func (g generator) order(depth int) starlark.Value {
	record := func(name string, fields ...starlark.Value) starlark.Value {
		return g.program.RecordType(name).New(fields...)
	}
	line := func(int) starlark.Value {
		return record("Line", starlark.String("a"+g.text()), starlark.MakeInt(1+g.IntN(999)), starlark.Float(g.IntN(4))/2)
	}
	outcomes := []starlark.Value{record("Refund", starlark.MakeInt(2)), record("Refusal", starlark.String("late")), record("Credit", starlark.MakeInt(2)), starlark.None, starlark.String(g.text())}
	scans := []starlark.Value{starlark.None, dsl.File.New(starlark.String("a.png"), nil, starlark.Bytes("\xff"+g.text()))}
	return record("Order", starlark.NewList(g.several(depth, line)), outcomes[g.IntN(5)],
		starlark.NewList(outcomes[:g.IntN(3)]), nil, scans[g.IntN(2)], starlark.NewList(g.several(depth+1, g.order)))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestValuesSurviveARestart(t *testing.T) {
	before := load(t, shop)
	after := must(before.Restore(before.Snapshot()))
	g := generator{rand.New(rand.NewPCG(1, 1)), before}
	for range 3000 {
		v := g.any(0)
		enc := must(dsl.Encode(v))
		for _, p := range []*dsl.Program{after, nil} {
			got, err := dsl.Decode(enc, p)
			if err != nil {
				t.Fatalf("%s: %v", v, err)
			}
			equal(t, got.String(), v.String())
			equal(t, must(dsl.Encode(got)), enc)
			if want, err := dsl.Any.ToJSON(v); err == nil {
				equal(t, string(must(dsl.Any.ToJSON(got))), string(want))
			}
			if r, ok := got.(*dsl.Record); ok && p != nil {
				equal(t, r.RecordType(), p.RecordType(r.Type()))
			}
		}
		equal(t, must(dsl.Encode(dsl.MapStrings(v, strings.Clone))), enc)
		if _, err := dsl.Decode(enc[:g.IntN(len(enc))], after); err == nil {
			t.Fatalf("a cut encoding of %s was accepted", v)
		}
		damaged := []byte(enc)
		damaged[g.IntN(len(enc))] = byte(g.Uint32())
		if got, err := dsl.Decode(string(damaged), after); err == nil {
			must(dsl.Encode(got))
		}
	}
}

func TestJSONKeepsPlainValues(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(2, 2))}
	for range 3000 {
		v := g.plain(0)
		text := must(dsl.Any.ToJSON(v))
		equal(t, must(dsl.Any.FromJSON(text)).String(), v.String())
		text[g.IntN(len(text))] = `{}[]",:0e\ x`[g.IntN(12)]
		_, err := dsl.Any.FromJSON(text)
		if valid := json.Valid(text); valid != (err == nil) && (!valid || strings.Contains(err.Error(), "not valid JSON")) {
			t.Fatalf("%s: encoding/json says valid = %v, but FromJSON says %v", text, valid, err)
		}
	}
}

// The schema, read by an independent validator, must accept just what FromJSON does.
func TestTypedJSONAgreesWithItsSchema(t *testing.T) {
	p := load(t, shop)
	order := p.RecordType("Order")
	stored := must(dsl.UnmarshalType(must(order.MarshalBinary())))
	equal(t, string(stored.Schema()), string(order.Schema()))
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("mem:order", must(jsonschema.UnmarshalJSON(bytes.NewReader(order.Schema())))); err != nil {
		t.Fatal(err)
	}
	schema := must(compiler.Compile("mem:order"))
	edits := [][2]string{
		{`"SKU":"a`, `"SKU":"A`}, {`"cents":2`, `"cents":2.0`}, {`"cents":2`, `"cents":2.5`}, {`"_type":"Credit",`, ``}, {`"_type":"Refusal",`, ``},
		{`"_type":"Refund"`, `"_type":"Line"`}, {`"late"`, `"lost"`}, {`"notes":{},`, ``}, {`"notes":{}`, `"notes":{"a":1}`}, {`"lines"`, `"rows"`},
		{`"scan":null`, `"scan":3`}, {`,"weight"`, `000,"weight"`}, {`"parts":[]`, `"parts":null`},
	}
	g, refused := generator{rand.New(rand.NewPCG(3, 3)), p}, 0
	for range 1000 {
		v := g.order(0)
		text := must(order.ToJSON(v))
		for _, typ := range []*dsl.Type{order, stored} {
			equal(t, must(dsl.Encode(must(typ.FromJSON(text)))), must(dsl.Encode(v)))
		}
		edit := edits[g.IntN(len(edits))]
		text = bytes.Replace(text, []byte(edit[0]), []byte(edit[1]), 1)
		_, err := order.FromJSON(text)
		if verdict := schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(text)))); (verdict == nil) != (err == nil) {
			t.Fatalf("%s\nFromJSON: %v\nschema: %v", text, err, verdict)
		} else if err != nil {
			refused++
		}
	}
	if refused < 200 {
		t.Errorf("only %d edits were refused", refused)
	}
}

func TestJSONErrors(t *testing.T) {
	order := load(t, shop).RecordType("Order")
	for text, want := range map[string]string{
		`{"lines": [{"SKU": "a", "cents": 1}, {"SKU": "a", "cents": "2"}]}`: `lines[1].cents: want int, got "2"`,
		`{"lines": [{"cents": 1}]}`:                                         `lines[0].SKU: missing, want str`,
		`{"lines": [{"SKU": "a", "cents": 0}]}`:                             `lines[0].cents: want at least 1, got 0`,
		`{"line": []}`:                                                      `Order has no field line (did you mean lines?)`,
		`{"lines": [], "lines": []}`:                                        `lines: the key is given twice`,
		`{"lines": [], "outcome": {"cents": 1}}`:                            `outcome: the object could be Refund or Credit; say which with "_type": "Refund"`,
		`{"lines": [], "outcome": {"reason": "usd"}}`:                       `outcome.reason: want "late" or "used", got "usd" (did you mean "used"?)`,
		`{"lines": [], "outcome": {"why": 1}}`:                              `outcome: want Refund(cents), Credit(cents) or Refusal(reason), got an object with "why"`,
		`{"lines": [], "scan": {"name": "a", "data": "%"}}`:                 `scan.data: want bytes in base64, got "%"`,
		`{"lines": [], "notes": {"a b": 1}}`:                                `notes["a b"]: want bool, got 1`,
		"\ufeff[]":                                                          `want Order, got a list`,
		"{\"lines\": 3,\r\n}":                                               `not valid JSON at line 1, column 12: invalid character ',' at start of value; remove the comma after the last item`,
		`{"lines": [`:                                                       `not valid JSON at line 1, column 12: it ends too early`,
		`{"lines": []} x`:                                                   `not valid JSON at line 1, column 15: more text follows the value`,
		` `:                                                                 `not valid JSON: it is empty`,
		strings.Repeat("[", 1e6):                                            `[0][0][0][0][0][0]…[0][0][0]: the value is nested more than 128 deep`,
		strings.Repeat("9", 1e6):                                            `the number 999999… is too large`,
	} {
		_, err := order.FromJSON([]byte(text))
		equal(t, fmt.Sprint(err), want)
	}
}

func TestNestedUnionsAreQuick(t *testing.T) {
	p := load(t, `
A = record("A", next = optional(one_of("A", dict_of("A"), list_of("A"))), end = optional(int))
`)
	text := strings.Repeat(`{"next":`, 100) + `{"end":"x"}` + strings.Repeat("}", 100)
	if _, err := p.RecordType("A").FromJSON([]byte(text)); err == nil {
		t.Error("a wrong value was accepted")
	}
}

func TestWhatCannotBeStored(t *testing.T) {
	cyclic := starlark.NewList(nil)
	_ = cyclic.Append(cyclic)
	var doubled starlark.Value = starlark.None
	for range 100 {
		doubled = starlark.Tuple{doubled, doubled}
	}
	_, err := dsl.Encode(starlark.Tuple{dsl.NewRecordType("R", dsl.Field{Name: "f"}).New(starlark.Universe["len"])})
	equal(t, fmt.Sprint(err), "[0].f: the function len cannot be stored; only data can pass between steps")
	_, err = dsl.Encode(cyclic)
	equal(t, fmt.Sprint(err), "[0][0][0][0][0][0]…[0][0][0]: the value contains itself, or is nested more than 128 deep")
	_, err = dsl.EncodeLimit(doubled, 1000)
	equal(t, errors.Is(err, dsl.ErrTooLarge), true)
}

func TestChangedRecordGetsAStandIn(t *testing.T) {
	old := load(t, `R = record("R", a = int)`).RecordType("R")
	p := load(t, `R = record("R", a = float, b = optional(str))`)
	v := must(dsl.Decode(must(dsl.Encode(old.New(starlark.MakeInt(1)))), p))
	equal(t, v.String(), "R(a = 1)")
	equal(t, must(p.RecordType("R").Conform(v)).String(), "R(a = 1.0, b = None)")
}

func TestConformKeepsWhatFits(t *testing.T) {
	p := load(t, shop)
	v := starlark.NewList([]starlark.Value{generator{rand.New(rand.NewPCG(4, 4)), p}.order(0), starlark.None})
	typ := dsl.ListOf(dsl.Optional(dsl.OneOf(dsl.Str, p.RecordType("Order"))))
	equal(t, must(typ.Conform(v)), starlark.Value(v))
	equal(t, testing.AllocsPerRun(10, func() { _, _ = typ.Conform(v) }), 0)
}

func TestUnits(t *testing.T) {
	for dollars, want := range map[float64]string{0: "$0.00 0", 0.1: "$0.10 0.1", 0.0042: "$0.0042 0.0042", 1e-9: "$0.000000001 0.000000001", 20: "$20.00 20", 8e9: "$8000000000.00 8000000000"} {
		m := must(dsl.ParseMoney(starlark.Float(dollars)))
		equal(t, m.String()+" "+string(must(json.Marshal(m))), want)
	}
	for _, bad := range []float64{-1, 1e10, math.NaN(), math.Inf(1)} {
		if m, err := dsl.ParseMoney(starlark.Float(bad)); err == nil {
			t.Errorf("%v dollars gave %s", bad, m)
		}
	}
	for text, want := range map[string]time.Duration{"250ms": 250 * time.Millisecond, "7d": 168 * time.Hour, "1.5d30m": 36*time.Hour + 30*time.Minute} {
		equal(t, must(dsl.ParseDuration(text)), want)
	}
	for _, bad := range []string{"", "5", "-1s", "d", "1h2d", "-1d", "1d-1h", "999999d"} {
		if d, err := dsl.ParseDuration(bad); err == nil {
			t.Errorf("%q gave %s", bad, d)
		}
	}
}

func BenchmarkCodec(b *testing.B) {
	p := load(b, shop)
	line := p.RecordType("Line")
	lines := make([]starlark.Value, 100)
	for i := range lines {
		lines[i] = line.New(starlark.String("a-red-shoe"), starlark.MakeInt(1+i), starlark.Float(0.5))
	}
	for name, v := range map[string]starlark.Value{"int": starlark.MakeInt(7), "record": lines[0], "100 records": starlark.NewList(lines)} {
		enc := must(dsl.Encode(v))
		b.Run("encode "+name, func(b *testing.B) {
			for b.Loop() {
				must(dsl.Encode(v))
			}
		})
		b.Run("decode "+name, func(b *testing.B) {
			for b.Loop() {
				must(dsl.Decode(enc, p))
			}
		})
	}
	text := must(dsl.Any.ToJSON(starlark.NewList(lines)))
	for _, typ := range []*dsl.Type{dsl.Any, dsl.ListOf(line)} {
		b.Run("JSON to "+typ.String(), func(b *testing.B) {
			for b.Loop() {
				must(typ.FromJSON(text))
			}
		})
	}
}

package federation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

// A sketch draws a type. Two that share a seed draw the same one, but for the choices
// that one of them is told to make differently.
type sketch struct {
	seed  uint64
	stray *rand.Rand // nil for the original
}

// pick depends on the place alone, so that one changed choice leaves the others as they were.
func (s *sketch) pick(place string, n int) int {
	if s.stray != nil && s.stray.IntN(14) == 0 {
		return s.stray.IntN(n)
	}
	h := s.seed
	for _, b := range []byte(place) {
		h = h*1099511628211 + uint64(b)
	}
	return rand.New(rand.NewPCG(h, 1)).IntN(n)
}

func (s *sketch) typ(place string, depth int) *dsl.Type {
	switch kind := s.pick(place, 6+min(depth, 1)*6); kind {
	case 0, 1, 2, 3:
		return []*dsl.Type{dsl.Str, dsl.Int, dsl.Float, dsl.Bool}[kind]
	case 4:
		return dsl.Enum([]string{"a", "bb", "ccc"}[:1+s.pick(place+"e", 3)]...)
	case 5:
		return dsl.Optional(s.typ(place+"?", 0))
	case 6:
		return dsl.ListOf(s.typ(place+"[", depth-1))
	case 7:
		return dsl.DictOf(s.typ(place+"{", depth-1))
	case 8:
		var variants []*dsl.Type
		for _, name := range []string{"A", "B", "C"}[:2+s.pick(place+"|", 2)] {
			variants = append(variants, s.recordType(place+name, name, depth))
		}
		return dsl.OneOf(variants...)
	}
	return s.recordType(place, "R", depth)
}

func (s *sketch) recordType(place, name string, depth int) *dsl.Type {
	var fields []dsl.Field
	for _, key := range []string{"x", "y", "z"} {
		at := place + "." + key
		if s.pick(at+"has", 4) == 0 {
			continue
		}
		f := dsl.Field{Name: key, Type: s.typ(at, depth-1)}
		if kind := f.Type.Kind(); kind == dsl.IntKind || kind == dsl.FloatKind || kind == dsl.StrKind || kind == dsl.ListKind {
			f.Min = []starlark.Value{nil, nil, starlark.MakeInt(1), starlark.MakeInt(2)}[s.pick(at+"min", 4)]
			f.Max = []starlark.Value{nil, nil, starlark.MakeInt(2), starlark.MakeInt(3)}[s.pick(at+"max", 4)]
		}
		if f.Type.Kind() == dsl.StrKind && s.pick(at+"pattern", 4) == 0 {
			f.Pattern = regexp.MustCompile("^[a-c]*$")
		}
		fields = append(fields, f)
	}
	return dsl.NewRecordType(name, fields...)
}

// sample gives a value of a field's type, which its bounds may yet refuse.
func sample(r *rand.Rand, t *dsl.Type) starlark.Value {
	switch t.Kind() { // a sketch has no others
	case dsl.StrKind:
		return starlark.String([]string{"aaaaa", "!!!!!"}[r.IntN(2)][:r.IntN(5)])
	case dsl.IntKind:
		return starlark.MakeInt(r.IntN(7) - 1)
	case dsl.FloatKind:
		return starlark.Float(float64(r.IntN(12)-2) / 2)
	case dsl.BoolKind:
		return starlark.Bool(r.IntN(2) == 0)
	case dsl.EnumKind:
		return starlark.String(t.Values()[r.IntN(len(t.Values()))])
	case dsl.OptionalKind:
		return []starlark.Value{starlark.None, sample(r, t.Elem())}[r.IntN(2)]
	case dsl.OneOfKind:
		return sample(r, t.Variants()[r.IntN(len(t.Variants()))])
	case dsl.ListKind:
		items := make([]starlark.Value, r.IntN(5))
		for i := range items {
			items[i] = sample(r, t.Elem())
		}
		return starlark.NewList(items)
	case dsl.DictKind:
		d := starlark.NewDict(0)
		for range r.IntN(3) {
			_ = d.SetKey(starlark.String([]string{"x", "y", "z", "other"}[r.IntN(4)]), sample(r, t.Elem()))
		}
		return d
	}
	var values []starlark.Value
	for _, f := range t.Fields() {
		alone := dsl.NewRecordType("F", f)
		for values = append(values, nil); values[len(values)-1] == nil; {
			d := starlark.NewDict(1)
			_ = d.SetKey(starlark.String(f.Name), sample(r, f.Type))
			if fit, err := alone.Conform(d); err == nil {
				values[len(values)-1] = fit.(*dsl.Record).Get(f.Name)
			}
		}
	}
	return t.New(values...)
}

// The check passes exactly when the receiver reads every value that the sender can write.
func TestVerdictFollowsValues(t *testing.T) {
	verdicts := map[string]int{}
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 2))
		from, to := (&sketch{seed: seed}).typ("", 2), (&sketch{seed: seed, stray: r}).typ("", 2)
		if r.IntN(2) == 0 {
			from, to = to, from
		}
		tolerant, read := seed%2 == 0, to.FromJSON
		if tolerant {
			read = to.FromReply
		}
		found := Compare("v", Side{"from", from.Schema()}, Side{"to", to.Schema()}, tolerant)
		var refused error
		for i := 0; refused == nil && i < 30+min(len(found), 1)*1000; i++ {
			text, err := from.ToJSON(sample(r, from))
			if err != nil {
				t.Fatal(err)
			}
			if _, err := read(text); err != nil {
				refused = fmt.Errorf("%s: %w", text, err)
			}
		}
		if (refused == nil) != (len(found) == 0) {
			t.Fatalf("seed %d: the check found %v, and the values %v\nfrom %s\nto   %s", seed, found, refused, from.Schema(), to.Schema())
		}
		verdicts[fmt.Sprint("changed ", string(from.Schema()) != string(to.Schema()), ", passes ", len(found) == 0)]++
	}
	if len(verdicts) != 3 || slices.Min(slices.Collect(maps.Values(verdicts))) < 100 {
		t.Errorf("too few of some kind of pair: %v", verdicts)
	}
}

func TestRecursiveRecords(t *testing.T) {
	tree := func(leaf string) []byte {
		node := `{"type":"object","title":"Node","properties":{"value":{"type":"` + leaf + `"},"kids":{"type":"array","items":{"$ref":"#/$defs/Node"}}},"required":["value"]`
		return []byte(node + `,"$defs":{"Node":` + node + `}}}`)
	}
	if found := Compare("v", Side{"a", tree("integer")}, Side{"b", tree("number")}, false); found != nil {
		t.Errorf("integers are refused as numbers: %v", found)
	}
	found := Compare("v", Side{"a", tree("number")}, Side{"b", tree("integer")}, false)
	if len(found) != 2 || found[0].Path != "v.kids[].value" || found[1].Path != "v.value" {
		t.Errorf("got %v", found)
	}
}

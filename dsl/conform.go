package dsl

import (
	"encoding/base64"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agrun/agrun/dsl/internal/spell"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// typeKey is the JSON key that names a record's type under one_of.
const typeKey = "_type"

// Conform checks that v is of type t, converting what has an obvious meaning:
// a dict to a record, an int to a float, a whole float to an int, a tuple to a
// list. A value that already fits is returned itself. The error names the path
// of the part that is wrong.
func (t *Type) Conform(v starlark.Value) (starlark.Value, error) {
	if v == nil {
		v = starlark.None
	}
	out, _, bad := t.conform(v, conforming{})
	if bad != nil {
		return nil, bad
	}
	return out, nil
}

// conforming is the context of one call of conform.
type conforming struct {
	depth int
	// json is set for a value just parsed: bytes are base64, paths use JSON keys,
	// and nobody else holds its containers.
	json bool
	// tolerant passes over the keys that a record does not have.
	tolerant bool
	// tried remembers the outcome of each record variant on each dict, without
	// which nested unions would take time exponential in their depth.
	tried map[trial]outcome
}

type trial struct {
	t *Type
	v *starlark.Dict
}

type outcome struct {
	v   starlark.Value
	bad valueError
}

func (c conforming) deeper() conforming { c.depth++; return c }

func (t *Type) mismatch(v starlark.Value) *valueError {
	hint := ""
	if s, ok := v.(starlark.String); ok && t.required().kind == EnumKind {
		hint = spell.Hint(s.String(), quoted(t.required().values))
	}
	return invalid("want %s, got %s%s", t.phrase(), describe(v), hint)
}

func (t *Type) conform(v starlark.Value, c conforming) (_ starlark.Value, changed bool, _ *valueError) {
	if t.holds(v) {
		return v, false, nil
	}
	if c.depth > maxNesting {
		return nil, false, tooDeep()
	}
	switch t.kind {
	case IntKind:
		if f, ok := v.(starlark.Float); ok && math.Abs(float64(f)) < 1<<53 && f == starlark.Float(int64(f)) {
			return starlark.MakeInt64(int64(f)), true, nil
		}
	case FloatKind:
		if i, ok := v.(starlark.Int); ok && !math.IsInf(float64(i.Float()), 0) {
			return i.Float(), true, nil
		}
	case BytesKind:
		if s, ok := v.(starlark.String); ok && c.json {
			data, err := base64.StdEncoding.DecodeString(string(s))
			if err != nil {
				return nil, false, invalid("want bytes in base64, got %s", describe(v))
			}
			return starlark.Bytes(data), true, nil
		}
	case DurationKind:
		if d, ok := v.(startime.Duration); ok && d >= 0 {
			return starlark.String(d.String()), true, nil
		}
		s, ok := v.(starlark.String)
		if !ok {
			return nil, false, invalid(`want a duration in quotes, like "30s", got %s`, describe(v))
		}
		if _, err := ParseDuration(string(s)); err != nil {
			return nil, false, invalid("%v", err)
		}
		return v, false, nil
	case DollarsKind:
		if _, err := ParseMoney(v); err != nil {
			return nil, false, invalid("%v", err)
		}
		return v, false, nil
	case SecretKind:
		// The value is not shown: it may be the very key that should have been a secret.
		return nil, false, invalid("want a secret, got %s\nwrite secret(\"NAME\"), and set NAME in the environment or in .env", article(v.Type()))
	case OptionalKind:
		return t.elem.conform(v, c)
	case ListKind:
		return t.conformList(v, c)
	case DictKind:
		return t.conformDict(v, c)
	case OneOfKind:
		return t.conformUnion(v, c)
	case RecordKind:
		r, bad := t.conformRecord(v, c)
		return r, true, bad
	}
	return nil, false, t.mismatch(v)
}

// holds reports whether v is of type t on its face, with nothing to look into.
func (t *Type) holds(v starlark.Value) bool {
	if t.kind == AnyKind {
		return true
	}
	switch v := v.(type) {
	case starlark.String:
		return t.kind == StrKind || t.kind == TextKind || t.kind == EnumKind && slices.Contains(t.values, string(v))
	case starlark.Int:
		return t.kind == IntKind
	case starlark.Float:
		return t.kind == FloatKind
	case starlark.Bool:
		return t.kind == BoolKind
	case starlark.Bytes:
		return t.kind == BytesKind
	case starlark.NoneType:
		return t.kind == OptionalKind
	case *Secret:
		return t.kind == SecretKind || t.kind == TextKind
	case *Record:
		return v.typ == t
	}
	return false
}

// maxRange bounds the list that a range may be turned into.
const maxRange = 10_000_000

// asSequence returns v as something to index, if it can count as a list.
func asSequence(v starlark.Value) (starlark.Indexable, bool) {
	switch v := v.(type) {
	case *starlark.List:
		return v, true
	case starlark.Tuple:
		return v, true
	case *starlark.Set:
		return starlark.Tuple(slices.Collect(v.Elements())), true
	case starlark.Indexable:
		return v, v.Type() == "range" && v.Len() <= maxRange
	}
	return nil, false
}

func (t *Type) conformList(v starlark.Value, c conforming) (starlark.Value, bool, *valueError) {
	seq, ok := asSequence(v)
	if !ok {
		return nil, false, t.mismatch(v)
	}
	var out []starlark.Value // stays nil while v itself will do
	if _, isList := v.(*starlark.List); !isList {
		out = make([]starlark.Value, 0, seq.Len())
	} else if t.elem.kind == AnyKind {
		return v, false, nil
	}
	for i := range seq.Len() {
		elem, changed, bad := t.elem.conform(seq.Index(i), c.deeper())
		if bad != nil {
			return nil, false, bad.at(i)
		}
		if changed && out == nil {
			out = make([]starlark.Value, i, seq.Len())
			for j := range out {
				out[j] = seq.Index(j)
			}
		}
		if out != nil {
			out = append(out, elem)
		}
	}
	if out == nil {
		return v, false, nil
	}
	return starlark.NewList(out), true, nil
}

func (t *Type) conformDict(v starlark.Value, c conforming) (starlark.Value, bool, *valueError) {
	dict, ok := v.(*starlark.Dict)
	if !ok {
		return nil, false, t.mismatch(v)
	}
	out := dict
	for key, value := range dict.Entries() {
		if _, ok := key.(starlark.String); !ok {
			return nil, false, invalid("want strings as keys, got %s", describe(key))
		}
		value, changed, bad := t.elem.conform(value, c.deeper())
		if bad != nil {
			return nil, false, bad.under(key)
		}
		if changed {
			if out == dict {
				out = dict.Union(new(starlark.Dict))
			}
			_ = out.SetKey(key, value) // a string key in a fresh dict
		}
	}
	return out, out != dict, nil
}

func (t *Type) conformRecord(v starlark.Value, c conforming) (starlark.Value, *valueError) {
	values := make([]starlark.Value, len(t.fields))
	switch v := v.(type) {
	case *Record: // made by another version of the program
		if v.typ.name != t.name {
			return nil, t.mismatch(v)
		}
		for i, f := range v.typ.fields {
			if bad := t.setKey(values, f.JSON, v.values[i], c); bad != nil {
				return nil, bad
			}
		}
	case *starlark.Dict:
		for key, value := range v.Entries() {
			name, ok := key.(starlark.String)
			if !ok {
				return nil, invalid("%s", t.noField(describe(key), nil))
			}
			if bad := t.setKey(values, string(name), value, c); bad != nil {
				return nil, bad
			}
		}
	default:
		return nil, t.mismatch(v)
	}
	return t.finish(values, c)
}

// setKey puts one entry of a dict or JSON object among a record's values.
func (t *Type) setKey(values []starlark.Value, key string, v starlark.Value, c conforming) (bad *valueError) {
	i := t.keyIndex(key)
	switch {
	case i < 0 && key == typeKey:
		if v != starlark.String(t.name) {
			return Enum(t.name).mismatch(v).in(typeKey)
		}
	case i < 0 && c.tolerant:
	case i < 0:
		return invalid("%s", t.noField(key, mapped(t.fields, func(f Field) string { return f.JSON })))
	case values[i] != nil:
		return invalid("given twice, as %s and as %s", t.fields[i].JSON, t.fields[i].Name).in(key)
	default:
		if values[i], bad = t.conformField(i, v, c); bad != nil {
			return bad.in(key)
		}
	}
	return nil
}

// finish fills in defaults and makes the record.
func (t *Type) finish(values []starlark.Value, c conforming) (starlark.Value, *valueError) {
	for i, v := range values {
		if v != nil {
			continue
		}
		f := &t.fields[i]
		if f.Default == nil {
			bad := invalid("missing, want %s", f.Type.phrase())
			if c.json {
				return nil, bad.in(f.JSON)
			}
			return nil, bad.in(f.Name)
		}
		values[i] = t.defaultOf(i)
	}
	return &Record{t, values}, nil
}

func (t *Type) conformField(i int, v starlark.Value, c conforming) (starlark.Value, *valueError) {
	v, _, bad := t.fields[i].Type.conform(v, c.deeper())
	if bad != nil {
		return nil, bad
	}
	return t.admit(i, v, c)
}

// admit readies a value that is of a field's type to go in a record.
func (t *Type) admit(i int, v starlark.Value, c conforming) (starlark.Value, *valueError) {
	if bad := t.fields[i].check(v); bad != nil {
		return nil, bad
	}
	switch {
	case !t.sealed:
	case c.json:
		v.Freeze()
	default:
		return seal(v, c.depth+1)
	}
	return v, nil
}

// check applies a field's bounds and pattern.
func (f *Field) check(v starlark.Value) *valueError {
	s, isString := v.(starlark.String)
	if isString && f.Pattern != nil && !f.Pattern.MatchString(string(s)) {
		return invalid("want text that matches %s, got %s", f.Pattern, describe(v))
	}
	if f.Min == nil && f.Max == nil || v == starlark.None {
		return nil
	}
	unit := ""
	if isString {
		v, unit = starlark.MakeInt(utf8.RuneCountInString(string(s))), " character"
	} else if n := starlark.Len(v); n >= 0 {
		v, unit = starlark.MakeInt(n), " item"
	}
	within := func(op syntax.Token, bound starlark.Value, words string) *valueError {
		if bound == nil {
			return nil
		}
		x, _ := v.(starlark.Float)
		if ok, _ := starlark.Compare(op, v, bound); ok && !math.IsNaN(float64(x)) {
			return nil
		}
		if unit != "" && bound.String() != "1" {
			unit += "s"
		}
		return invalid("want %s %s%s, got %s", words, bound, unit, describe(v))
	}
	if bad := within(syntax.GE, f.Min, "at least"); bad != nil {
		return bad
	}
	return within(syntax.LE, f.Max, "at most")
}

// recordVariant returns the record among t's alternatives that has the given name.
func (t *Type) recordVariant(name string) *Type {
	for _, v := range t.variants {
		if v.kind == RecordKind && v.name == name {
			return v
		}
	}
	return nil
}

func (t *Type) conformUnion(v starlark.Value, c conforming) (starlark.Value, bool, *valueError) {
	for _, variant := range t.variants {
		if variant.holds(v) {
			return v, false, nil
		}
	}
	var closest *valueError
	if dict, ok := v.(*starlark.Dict); ok {
		r, decided, bad := t.chooseRecord(dict, c)
		if decided {
			return r, true, bad
		}
		closest = bad
	}
	for _, variant := range t.variants {
		if r, ok := v.(*Record); variant.kind == RecordKind && (!ok || r.typ.name != variant.name) {
			continue
		}
		out, changed, bad := variant.conform(v, c)
		if bad == nil {
			return out, changed, nil
		}
		if closest == nil && len(bad.path) > 0 {
			closest = bad
		}
	}
	if closest == nil {
		closest = t.mismatch(v)
	}
	return nil, false, closest
}

// chooseRecord turns a dict into the record variant that it names or alone fits.
// When it has not decided, the error is the best account of why none fits.
func (t *Type) chooseRecord(dict *starlark.Dict, c conforming) (_ starlark.Value, decided bool, _ *valueError) {
	records := slices.DeleteFunc(slices.Clone(t.variants), func(v *Type) bool { return v.kind != RecordKind })
	if len(records) == 0 {
		return nil, false, nil
	}
	if tag, found, _ := dict.Get(starlark.String(typeKey)); found {
		name, _ := starlark.AsString(tag)
		variant := t.recordVariant(name)
		if variant == nil {
			return nil, false, Enum(spelled(records)...).mismatch(tag).in(typeKey)
		}
		r, bad := variant.conformRecord(dict, c)
		return r, true, bad
	}
	if c.tried == nil {
		c.tried = map[trial]outcome{}
	}
	var fits []starlark.Value
	var failures []*valueError
	for _, variant := range records {
		if len(records) > 1 && !variant.hasKeys(dict) {
			continue
		}
		o, ok := c.tried[trial{variant, dict}]
		if !ok {
			var bad *valueError
			if o.v, bad = variant.conformRecord(dict, c); bad != nil {
				o.bad = *bad
			}
			c.tried[trial{variant, dict}] = o
		}
		if o.v != nil {
			fits = append(fits, o.v)
		} else {
			o.bad.path = slices.Clone(o.bad.path)
			failures = append(failures, &o.bad)
		}
	}
	switch {
	case len(fits) == 1:
		return fits[0], true, nil
	case len(fits) > 1:
		names := mapped(fits, starlark.Value.Type)
		return nil, true, invalid("the object could be %s; say which with %q: %q", series(names, "or"), typeKey, names[0])
	case len(failures) == 1:
		return nil, false, failures[0]
	}
	shapes := mapped(records, func(r *Type) string { return r.name + "(" + strings.Join(r.fieldNames(), ", ") + ")" })
	keys := mapped(dict.Keys(), describe)
	if len(keys) == 0 {
		return nil, false, invalid("want %s, got an empty object", series(shapes, "or"))
	}
	return nil, false, invalid("want %s, got an object with %s", series(shapes, "or"), series(keys, "and"))
}

// hasKeys reports whether each key of dict names a field.
func (t *Type) hasKeys(dict *starlark.Dict) bool {
	for key := range dict.Entries() {
		if name, _ := starlark.AsString(key); t.keyIndex(name) < 0 {
			return false
		}
	}
	return true
}

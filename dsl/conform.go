package dsl

import (
	"encoding/base64"
	"math"
	"slices"

	"github.com/agrun/agrun/dsl/internal/spell"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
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

package dsl

import (
	"math"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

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

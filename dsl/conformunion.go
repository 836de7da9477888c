package dsl

import (
	"slices"
	"strings"

	"go.starlark.net/starlark"
)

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

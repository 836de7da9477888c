package dsl

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

func typeBuiltins() []*Builtin {
	wrapper := func(name, doc string, wrap func(*Type) *Type) *Builtin {
		return &Builtin{
			Name: name, Doc: doc, Example: name + "(str)",
			Params: []Param{{Name: "type", Doc: "A type, or the enclosing record's name in quotes."}},
			Fn: func(c *Call) (starlark.Value, error) {
				t, err := asOpenType(c.Value("type"))
				if err != nil {
					return nil, fmt.Errorf("%s: %w", name, err)
				}
				return wrap(t), nil
			},
		}
	}
	return []*Builtin{{
		Name: "record", Kind: Declaration, Fn: declareRecord,
		Doc:     "A type with named fields, which is also the constructor of its immutable values.",
		Example: `record("Refund", order_id = str, cents = field(int, min = 1))`,
		Params: []Param{
			{Name: "name", Type: Str, Doc: "Unique among records."},
			{Name: "fields", Keywords: true, Doc: "The type of each field, or field(...)."},
		},
	}, {
		Name: "field", Fn: newField,
		Doc:     "A record's field with more than a type.",
		Example: `field(str, doc = "Who wrote", json = "from", default = "")`,
		Params: []Param{
			{Name: "type", Doc: "The field's type."},
			{Name: "doc", Type: Str, Optional: true, Doc: "A description, for people and models."},
			{Name: "default", Optional: true, Doc: "The value when the field is left out."},
			{Name: "min", Type: OneOf(Int, Float), Optional: true, Doc: "The least value of a number, or length of a string, list or dict."},
			{Name: "max", Type: OneOf(Int, Float), Optional: true, Doc: "The greatest value or length."},
			{Name: "pattern", Type: Str, Optional: true, Doc: "A regular expression that must match somewhere in a string."},
			{Name: "json", Type: Str, Optional: true, Doc: "The key in JSON, if it is not the field's name."},
		},
	},
		wrapper("list_of", "The type of lists of a type.", ListOf),
		wrapper("dict_of", "The type of dicts from strings to a type.", DictOf),
		wrapper("optional", "A type that also holds None. A field of this type may be left out.", Optional),
		{
			Name: "enum", Fn: newEnum,
			Doc:     "The type that holds just the given strings.",
			Example: `enum("low", "high")`,
			Params:  []Param{{Name: "values", Rest: true, Doc: "The strings, or one list of them."}},
		}, {
			Name: "one_of", Fn: newUnion,
			Doc:     `The type that holds the values of any of the given types. In JSON its records carry "_type".`,
			Example: `one_of(Refund, Refusal)`,
			Params:  []Param{{Name: "types", Rest: true, Doc: "The types, or one list of them."}},
		}, {
			Name: "file", Value: File,
			Doc:     "The record type of a file: name, media_type and data, which is bytes.",
			Example: `file(name = "note.txt", media_type = "text/plain", data = bytes("hello"))`,
		}, {
			Name: "replace", Fn: replaceFields,
			Doc:     "A copy of a record with some fields changed.",
			Example: `replace(payment, cents = 500)`,
			Params: []Param{
				{Name: "value", Doc: "The record."},
				{Name: "fields", Keywords: true, Doc: "The new values."},
			},
		}}
}

// reservedTypeName reports whether a record of this name would pass for one of
// Starlark's own values, which it compares by the name of their type.
func reservedTypeName(name string) bool {
	switch name {
	case "NoneType", "bool", "int", "float", "string", "str", "bytes", "list", "tuple", "dict", "set", "range",
		"function", "builtin_function_or_method", "module", "type", "any", "file", "secret", "field", "flow", "component", "budget":
		return true
	}
	return !isIdentifier(name)
}

func declareRecord(c *Call) (starlark.Value, error) {
	p := c.Program()
	t := &Type{kind: RecordKind, name: c.String("name"), sealed: true}
	if reservedTypeName(t.name) {
		return nil, fmt.Errorf("record: %q cannot name a record\nuse one word that starts with a capital, like \"Refund\"", shorten(t.name))
	}
	for _, kw := range c.Keywords() {
		name, _ := starlark.AsString(kw[0])
		f, err := t.ownField(name, kw[1])
		if err != nil {
			return nil, fmt.Errorf("record %s: %s: %w", t.name, name, err)
		}
		t.fields = append(t.fields, f)
	}
	for i, f := range t.fields {
		if f.Default == nil {
			continue
		}
		var bad *valueError
		if t.fields[i].Default, bad = t.conformField(i, f.Default, conforming{}); bad != nil {
			return nil, fmt.Errorf("record %s: the default of %w", t.name, bad.in(f.Name))
		}
	}
	if err := c.Declare("record", t.name, t); err != nil {
		return nil, err
	}
	p.records[t.name] = slices.Insert(p.records[t.name], 0, t)
	return t, nil
}

// ownField makes a field of t from a type or from what field() returned.
func (t *Type) ownField(name string, v starlark.Value) (f Field, err error) {
	if spec, ok := v.(*fieldValue); ok {
		f = spec.Field
	} else if f.Type, err = asOpenType(v); err != nil {
		return f, err
	}
	if other := f.Type.find(func(x *Type) bool { return isSelf(x) && x.name != t.name }); other != nil {
		return f, quotedTypeError(other.name)
	}
	if isSelf(f.Type) {
		return f, fmt.Errorf("a record that always contains itself has no end\nwrite optional(%q) or list_of(%[1]q)", t.name)
	}
	f.Name, f.Type = name, f.Type.close(t)
	f.complete()
	if f.Name == typeKey || f.JSON == typeKey {
		return f, fmt.Errorf("%q is kept for the name of a record's type", typeKey)
	}
	if i := slices.IndexFunc(t.fields, func(g Field) bool { return g.JSON == f.JSON || g.Name == f.Name }); i >= 0 {
		return f, fmt.Errorf("the key %q is taken by the field %s", f.JSON, t.fields[i].Name)
	}
	return f, nil
}

// close returns t with the record in place of its name in quotes.
func (t *Type) close(record *Type) *Type {
	switch {
	case t.find(isSelf) == nil:
		return t
	case isSelf(t):
		return record
	case t.elem != nil:
		return &Type{kind: t.kind, elem: t.elem.close(record), depth: t.depth}
	}
	return OneOf(mapped(t.variants, func(v *Type) *Type { return v.close(record) })...)
}

// A fieldValue is what field() returns.
type fieldValue struct{ Field }

func (f *fieldValue) String() string        { return "field(" + f.Field.Type.String() + ")" }
func (f *fieldValue) Type() string          { return "field" }
func (f *fieldValue) Freeze()               {}
func (f *fieldValue) Truth() starlark.Bool  { return true }
func (f *fieldValue) Hash() (uint32, error) { return 0, errors.New("unhashable type: field") }

func newField(c *Call) (starlark.Value, error) {
	t, err := asOpenType(c.Value("type"))
	if err != nil {
		return nil, fmt.Errorf("field: %w", err)
	}
	f := Field{Type: t, Doc: c.String("doc"), JSON: c.String("json"), Default: c.Value("default"), Min: c.Value("min"), Max: c.Value("max")}
	if c.Given("default") && f.Default == nil && t.kind != OptionalKind {
		if f.Default = starlark.None; t.kind != AnyKind {
			return nil, c.Errorf("default", "want %s, got None\nto allow None, write optional(%s)", t.phrase(), t)
		}
	}
	kind := t.required().kind
	for _, name := range []string{"min", "max"} {
		_, whole := c.Value(name).(starlark.Int)
		switch {
		case !c.Has(name):
		case math.IsNaN(c.Float(name)) || math.IsInf(c.Float(name), 0):
			return nil, c.Errorf(name, "want a finite number, got %s", describe(c.Value(name)))
		case kind == IntKind || kind == FloatKind:
		case kind != StrKind && kind != ListKind && kind != DictKind:
			return nil, c.Errorf(name, "it applies to a number, a string, a list or a dict, not to %s", t)
		case !whole || c.Int(name) < 0:
			return nil, c.Errorf(name, "want a length, got %s", describe(c.Value(name)))
		}
	}
	if f.Min != nil && f.Max != nil {
		if crossed, _ := starlark.Compare(syntax.GT, f.Min, f.Max); crossed {
			return nil, fmt.Errorf("field: min %s is above max %s", f.Min, f.Max)
		}
	}
	if c.Has("pattern") {
		if kind != StrKind {
			return nil, c.Errorf("pattern", "it applies to a string, not to %s", t)
		}
		if f.Pattern, err = regexp.Compile(c.String("pattern")); err != nil {
			return nil, c.Errorf("pattern", "%w", err)
		}
	}
	return &fieldValue{f}, nil
}

// spread returns the Rest arguments, or the elements of the only one if it is a list.
func (c *Call) spread() []starlark.Value {
	if len(c.rest) == 1 {
		return oneOrMany(c.rest[0])
	}
	return c.rest
}

func newEnum(c *Call) (starlark.Value, error) {
	var values []string
	seen := map[starlark.String]bool{}
	for _, v := range c.spread() {
		s, ok := v.(starlark.String)
		if !ok {
			return nil, fmt.Errorf("enum: want strings, got %s", describe(v))
		} else if seen[s] {
			return nil, fmt.Errorf("enum: %s is given twice", describe(v))
		}
		seen[s] = true
		values = append(values, string(s))
	}
	if len(values) == 0 {
		return nil, errors.New("enum needs at least one string")
	}
	return Enum(values...), nil
}

func newUnion(c *Call) (starlark.Value, error) {
	given := c.spread()
	var variants []*Type
	for _, v := range given {
		if v == starlark.None {
			continue
		}
		t, err := asOpenType(v)
		if err != nil {
			return nil, fmt.Errorf("one_of: %w", err)
		}
		variants = append(variants, t)
	}
	switch {
	case len(variants) == 0:
		return nil, errors.New("one_of needs at least one type")
	case len(variants) < len(given):
		return Optional(OneOf(variants...)), nil
	}
	return OneOf(variants...), nil
}

func replaceFields(c *Call) (starlark.Value, error) {
	r, ok := c.Value("value").(*Record)
	if !ok {
		return nil, fmt.Errorf("replace: want a record, got %s\nfor a string write text.replace(old, new), and for a dict d | {key: value}", describe(c.Value("value")))
	}
	return r.typ.build(slices.Clone(r.values), c.Keywords())
}

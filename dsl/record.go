package dsl

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agrun/agrun/dsl/internal/habits"
	"github.com/agrun/agrun/dsl/internal/spell"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A Field is one part of a record type.
type Field struct {
	Name string
	JSON string // its key in JSON; the default is Name
	Doc  string
	Type *Type
	// Default is nil for a required field. That of an optional type is None.
	Default starlark.Value
	// Min and Max, if not nil, bound a number, or the length of a string, list or dict.
	Min, Max starlark.Value
	// Pattern, if not nil, must match somewhere in a string.
	Pattern *regexp.Regexp
}

// NewRecordType returns a record type. A field without a type holds anything.
func NewRecordType(name string, fields ...Field) *Type {
	t := &Type{kind: RecordKind, name: name, fields: slices.Clone(fields)}
	for i := range t.fields {
		t.fields[i].complete()
	}
	return t
}

func (f *Field) complete() {
	if f.JSON == "" {
		f.JSON = f.Name
	}
	if f.Type == nil {
		f.Type = Any
	}
	if f.Default == nil && f.Type.kind == OptionalKind {
		f.Default = starlark.None
	}
}

// WithMethods gives the records of t methods, whose [Call.Receiver] is the
// *Record, and returns t. It must be called before t is first used.
func (t *Type) WithMethods(methods ...*Builtin) *Type {
	t.methods = append(t.methods, methods...)
	return t
}

// WithTruth makes the records of t as true as the named field, so that a script
// which tests a refusal or a failure itself is not misled. It returns t, and must be
// called before t is first used.
func (t *Type) WithTruth(field string) *Type {
	t.truth = field
	return t
}

// New returns a record with the given fields, in declared order and unchecked.
// A field that is nil or left out gets its default, or None.
func (t *Type) New(fields ...starlark.Value) *Record {
	if missing := len(t.fields) - len(fields); missing > 0 {
		fields = append(slices.Clip(fields), make([]starlark.Value, missing)...)
	}
	for i, v := range fields {
		if v == nil {
			fields[i] = t.defaultOf(i)
		}
	}
	return &Record{t, fields}
}

func (t *Type) defaultOf(i int) starlark.Value {
	switch v := t.fields[i].Default; {
	case v == nil:
		return starlark.None
	case t.sealed:
		return v
	default:
		return MapStrings(v, func(s string) string { return s }) // a copy, since the record may change it
	}
}

func (t *Type) fieldIndex(name string) int {
	for i := range t.fields {
		if t.fields[i].Name == name {
			return i
		}
	}
	return -1
}

// keyIndex finds a field by its JSON key, or else by its name.
func (t *Type) keyIndex(key string) int {
	for i := range t.fields {
		if t.fields[i].JSON == key {
			return i
		}
	}
	return t.fieldIndex(key)
}

func (t *Type) fieldNames() []string { return mapped(t.fields, func(f Field) string { return f.Name }) }

func (t *Type) attrNames() []string {
	return append(t.fieldNames(), mapped(t.methods, (*Builtin).shortName)...)
}

// noField words the lack of a field, given the names that would have been right.
func (t *Type) noField(name string, known []string) string {
	hint := spell.Hint(name, known)
	if hint == "" && len(known) > 0 {
		hint = " (it has " + series(known, "and") + ")"
	}
	if slices.Contains([]string{"dict", "model_dump", "to_dict", "_asdict", "items"}, name) {
		hint += "\n" + habits.RecordAdvice
	}
	return fmt.Sprintf("%s has no field %s%s", t.name, shorten(name), hint)
}

// CallInternal builds a record from keyword arguments.
func (t *Type) CallInternal(_ *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	if t.kind != RecordKind {
		return nil, fmt.Errorf("%s is a type, and only a record type can be called", t)
	}
	if len(args) > 0 {
		return nil, fmt.Errorf("%s", t.positionalError())
	}
	return t.build(make([]starlark.Value, len(t.fields)), kwargs)
}

func (t *Type) positionalError() string {
	fields := mapped(t.fields, func(f Field) string { return f.Name + " = ..." })
	return fmt.Sprintf("%s takes its fields by name\nwrite %s(%s)", t.name, t.name, strings.Join(fields, ", "))
}

// build sets the named fields among values, and makes a record of them.
func (t *Type) build(values []starlark.Value, kwargs []starlark.Tuple) (starlark.Value, error) {
	for _, kw := range kwargs {
		if err := t.setKeyword(values, kw); err != nil {
			return nil, err
		}
	}
	r, bad := t.finish(values, conforming{})
	if bad != nil {
		return nil, fmt.Errorf("%s: %w", t.name, bad)
	}
	return r, nil
}

func (t *Type) setKeyword(values []starlark.Value, kw starlark.Tuple) error {
	name, _ := starlark.AsString(kw[0])
	i := t.fieldIndex(name)
	if i < 0 {
		i = t.keyIndex(name) // as in Mail(**reply.json())
	}
	if i < 0 {
		return fmt.Errorf("%s", t.noField(name, t.fieldNames()))
	}
	if values[i] = kw[1]; kw[1] == (unknown{}) {
		return nil
	}
	var bad *valueError
	if values[i], bad = t.conformField(i, kw[1], conforming{}); bad != nil {
		return fmt.Errorf("%s: %w", t.name, bad.in(name))
	}
	return nil
}

// A Record is an immutable value of a record type.
type Record struct {
	typ    *Type
	values []starlark.Value
}

// RecordType returns the record's type.
func (r *Record) RecordType() *Type { return r.typ }

// Get returns the named field, or nil if the type has none of that name.
func (r *Record) Get(field string) starlark.Value {
	if i := r.typ.fieldIndex(field); i >= 0 {
		return r.values[i]
	}
	return nil
}

// String spells the call that makes the record.
func (r *Record) String() string {
	if !r.typ.sealed && nestsTooDeep(r, 0) {
		return r.typ.name + "(...)" // it may contain itself, which Starlark sees only among lists and dicts
	}
	var b strings.Builder
	b.WriteString(r.typ.name + "(")
	for i, v := range r.values {
		if i > 0 {
			b.WriteString(", ")
		}
		b.WriteString(r.typ.fields[i].Name + " = " + v.String())
	}
	return b.String() + ")"
}

// Type returns the name of the record's type.
func (r *Record) Type() string { return r.typ.name }

// Truth is true, but for a type made [Type.WithTruth].
func (r *Record) Truth() starlark.Bool { return r.typ.truth == "" || r.Get(r.typ.truth).Truth() }

// Freeze implements [starlark.Value].
func (r *Record) Freeze() {
	if !r.typ.sealed {
		starlark.Tuple(r.values).Freeze()
	}
}

// Hash implements [starlark.Value].
func (r *Record) Hash() (uint32, error) { return starlark.Tuple(r.values).Hash() }

// Attr returns a field or a method.
func (r *Record) Attr(name string) (starlark.Value, error) {
	if v := r.Get(name); v != nil {
		return v, nil
	}
	for _, m := range r.typ.methods {
		if m.shortName() == name {
			return m.Bind(r), nil
		}
	}
	return nil, fmt.Errorf("%s", r.typ.noField(name, r.typ.attrNames()))
}

// AttrNames lists the fields and methods.
func (r *Record) AttrNames() []string { return r.typ.attrNames() }

// SetField refuses, and says how to get a changed record.
func (r *Record) SetField(name string, _ starlark.Value) error {
	return fmt.Errorf("a record cannot be changed\nmake a changed copy with replace(value, %s = ...)", name)
}

// CompareSameType reports whether two records have the same type name and equal fields.
func (r *Record) CompareSameType(op syntax.Token, y starlark.Value, depth int) (bool, error) {
	if op != syntax.EQL && op != syntax.NEQ {
		return false, fmt.Errorf("records have no order\ncompare a field, or sort with key = lambda r: r.field")
	}
	other, equal := y.(*Record)
	equal = equal && r.typ.name == other.typ.name && len(r.values) == len(other.values)
	if r.typ.sealed {
		depth = maxNesting // what is sealed holds no cycle
	}
	for i := 0; equal && i < len(r.values); i++ {
		same, err := starlark.EqualDepth(r.values[i], other.values[i], depth-1)
		if err != nil {
			return false, err
		}
		equal = same && r.typ.fields[i].Name == other.typ.fields[i].Name
	}
	return equal == (op == syntax.EQL), nil
}

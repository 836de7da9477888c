package dsl

import (
	"encoding/json"
	"errors"
	"regexp"

	"go.starlark.net/starlark"
)

// A storedType is one entry of the table that MarshalBinary writes. Types refer
// to each other by index, so a record can contain itself.
type storedType struct {
	Kind   TypeKind      `json:"k"`
	Name   string        `json:"n,omitempty"`
	Parts  []int         `json:"p,omitempty"`
	Values []string      `json:"v,omitempty"`
	Fields []storedField `json:"f,omitempty"`
	Sealed bool          `json:"s,omitempty"`
}

type storedField struct {
	Name    string `json:"n"`
	JSON    string `json:"j,omitempty"`
	Doc     string `json:"d,omitempty"`
	Type    int    `json:"t"`
	Pattern string `json:"p,omitempty"`
	Default []byte `json:"v,omitempty"`
	Min     []byte `json:"a,omitempty"`
	Max     []byte `json:"z,omitempty"`
}

// MarshalBinary returns a form of t from which [UnmarshalType] rebuilds it
// without the program. Only methods are lost.
func (t *Type) MarshalBinary() ([]byte, error) {
	var table []storedType
	var failure error
	value := func(v starlark.Value) []byte {
		if v == nil {
			return nil
		}
		enc, err := Encode(v)
		failure = errors.Join(failure, err)
		return []byte(enc)
	}
	index := map[*Type]int{}
	var add func(*Type) int
	add = func(t *Type) int {
		if i, ok := index[t]; ok {
			return i
		}
		index[t] = len(table)
		table = append(table, storedType{})
		s := storedType{Kind: t.kind, Name: t.name, Values: t.values, Sealed: t.sealed, Parts: mapped(t.variants, add)}
		if t.elem != nil {
			s.Parts = []int{add(t.elem)}
		}
		for _, f := range t.fields {
			field := storedField{Name: f.Name, Doc: f.Doc, Type: add(f.Type), Default: value(f.Default), Min: value(f.Min), Max: value(f.Max)}
			if f.JSON != f.Name {
				field.JSON = f.JSON
			}
			if f.Pattern != nil {
				field.Pattern = f.Pattern.String()
			}
			s.Fields = append(s.Fields, field)
		}
		table[index[t]] = s
		return index[t]
	}
	if add(t); failure != nil {
		return nil, failure
	}
	return json.Marshal(table)
}

var errDamagedType = errors.New("the stored type is damaged")

// UnmarshalType rebuilds a type from what [Type.MarshalBinary] wrote.
func UnmarshalType(data []byte) (*Type, error) {
	r := typeReader{}
	if json.Unmarshal(data, &r.table) != nil {
		return nil, errDamagedType
	}
	r.types = make([]*Type, len(r.table))
	t := r.get(0, 0)
	for i := 0; i < len(r.records); i++ { // reading one record's fields may find another
		r.fill(r.records[i])
	}
	if r.damaged {
		return nil, errDamagedType
	}
	for _, i := range r.records {
		// A default may hold records, which were decoded before their types were whole.
		for j, f := range r.types[i].fields {
			if f.Default != nil {
				if v, bad := r.types[i].conformField(j, f.Default, conforming{}); bad == nil {
					r.types[i].fields[j].Default = v
				}
			}
		}
	}
	return t, nil
}

type typeReader struct {
	table   []storedType
	types   []*Type
	records []int
	damaged bool
}

func (r *typeReader) get(i, depth int) *Type {
	if r.damaged = r.damaged || i < 0 || i >= len(r.table) || depth > 2*maxNesting; r.damaged {
		return Any
	}
	if r.types[i] != nil {
		return r.types[i]
	}
	s := r.table[i]
	parts := mapped(s.Parts, func(i int) *Type { return r.get(i, depth+1) })
	t := Any
	switch {
	case s.Kind <= TextKind:
		t = []*Type{Any, Str, Int, Float, Bool, Bytes, Duration, Dollars, SecretType, Text}[s.Kind]
	case s.Kind <= OptionalKind && len(parts) == 1:
		t = &Type{kind: s.Kind, elem: parts[0]}
	case s.Kind == EnumKind:
		t = Enum(s.Values...)
	case s.Kind == OneOfKind:
		t = OneOf(parts...)
	case s.Kind == RecordKind && s.Name == File.name:
		t = File
	case s.Kind == RecordKind:
		t = &Type{kind: RecordKind, name: s.Name, sealed: s.Sealed}
		r.records = append(r.records, i)
	default:
		r.damaged = true
	}
	r.types[i] = t
	return t
}

func (r *typeReader) fill(i int) {
	value := func(enc []byte) starlark.Value {
		if enc == nil {
			return nil
		}
		v, err := Decode(string(enc), nil)
		r.damaged = r.damaged || err != nil
		return v
	}
	for _, s := range r.table[i].Fields {
		f := Field{Name: s.Name, JSON: s.JSON, Doc: s.Doc, Type: r.get(s.Type, 0), Default: value(s.Default), Min: value(s.Min), Max: value(s.Max)}
		if s.Pattern != "" {
			var err error
			f.Pattern, err = regexp.Compile(s.Pattern)
			r.damaged = r.damaged || err != nil
		}
		f.complete()
		r.types[i].fields = append(r.types[i].fields, f)
	}
}

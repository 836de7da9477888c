package mcp

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agrun/agrun/dsl"
)

func isObject(t *dsl.Type) bool {
	if t.Kind() == dsl.OneOfKind {
		return !slices.ContainsFunc(t.Variants(), func(v *dsl.Type) bool { return !isObject(v) })
	}
	return t.Kind() == dsl.RecordKind || t.Kind() == dsl.DictKind
}

// holdsFiles reports whether values of t go as content blocks: a file, or a list of files and text.
func holdsFiles(t *dsl.Type) bool {
	if t.Kind() == dsl.ListKind {
		t = t.Elem()
	}
	variants := t.Variants()
	return t == dsl.File || slices.Contains(variants, dsl.File) &&
		!slices.ContainsFunc(variants, func(v *dsl.Type) bool { return v != dsl.File && v != dsl.Str })
}

// The documents are our own, and the paths fixed, so edits cannot fail.
func set(document []byte, path string, value []byte) []byte {
	out, _ := sjson.SetRawBytes(document, path, value)
	return out
}

// objectSchema gives t's schema, with the "type" that clients insist on at its root.
func objectSchema(t *dsl.Type) json.RawMessage { return set(t.Schema(), "type", []byte(`"object"`)) }

// fieldSchema gives the schema of an object that has a t in one field.
func fieldSchema(field string, t *dsl.Type) json.RawMessage {
	inner, _ := sjson.DeleteBytes(t.Schema(), "$defs")
	schema := set([]byte(`{"type":"object"}`), "properties."+field, inner)
	if t.Kind() != dsl.OptionalKind && t.Kind() != dsl.AnyKind {
		schema = set(schema, "required", []byte(`["`+field+`"]`))
	}
	if defs := gjson.GetBytes(t.Schema(), "$defs"); defs.Exists() {
		schema = set(schema, "$defs", []byte(defs.Raw))
	}
	return schema
}

func (t *offered) inputSchema() json.RawMessage {
	if t.written != nil {
		return t.written.text
	}
	if t.field != "" {
		return fieldSchema(t.field, t.in)
	}
	return objectSchema(t.in)
}

func (t *offered) outputSchema() json.RawMessage {
	switch {
	case t.out.Kind() == dsl.AnyKind || holdsFiles(t.out):
		return nil
	case isObject(t.out):
		return objectSchema(t.out)
	}
	return fieldSchema(resultField, t.out)
}

package dsl

import (
	"encoding/json"
	"slices"

	"go.starlark.net/starlark"
)

// Schema returns the JSON Schema of t. Records are written in place; only one
// that contains itself is put under "$defs".
func (t *Type) Schema() json.RawMessage {
	w := schemaWriter{jsonWriter: jsonWriter{[]byte{'{'}}}
	w.members(t)
	if len(w.defs) > 0 {
		w.open("$defs", '{')
		for i := 0; i < len(w.defs); i++ { // writing one may add another
			w.open(w.defs[i].name(), '{')
			w.record(w.defs[i])
			w.close('}')
		}
		w.close('}')
	}
	w.close('}')
	return w.out
}

type schemaWriter struct {
	jsonWriter
	inside []*Type
	defs   []schemaRecord
}

// A schemaRecord is a record type as it appears in one place.
type schemaRecord struct {
	t                *Type
	tagged, needsTag bool
}

func (r schemaRecord) name() string {
	switch {
	case r.needsTag:
		return r.t.name + ".tagged"
	case r.tagged:
		return r.t.name + ".variant"
	}
	return r.t.name
}

func (w *schemaWriter) open(key string, bracket byte) {
	w.key(key)
	w.out = append(w.out, bracket)
}

func (w *schemaWriter) close(bracket byte) { w.out = append(w.out, bracket) }

func (w *schemaWriter) set(key, value string) {
	w.key(key)
	w.text(value)
}

func (w *schemaWriter) raw(key, value string) {
	w.key(key)
	w.out = append(w.out, value...)
}

func (w *schemaWriter) strings(key string, values []string) {
	w.open(key, '[')
	for _, v := range values {
		w.comma()
		w.text(v)
	}
	w.close(']')
}

func (w *schemaWriter) nested(key string, t *Type) {
	w.open(key, '{')
	w.members(t)
	w.close('}')
}

// members writes the keywords of t's schema into the object that is open.
func (w *schemaWriter) members(t *Type) {
	switch t.kind {
	case StrKind, DurationKind, SecretKind, TextKind:
		w.set("type", "string")
	case IntKind:
		w.set("type", "integer")
	case FloatKind, DollarsKind:
		w.set("type", "number")
	case BoolKind:
		w.set("type", "boolean")
	case BytesKind:
		w.set("type", "string")
		w.set("contentEncoding", "base64")
	case EnumKind:
		w.set("type", "string")
		w.strings("enum", t.values)
	case ListKind:
		w.set("type", "array")
		w.nested("items", t.elem)
	case DictKind:
		w.set("type", "object")
		w.nested("additionalProperties", t.elem)
	case OptionalKind, OneOfKind:
		w.union(t)
	case RecordKind:
		w.recordOrRef(schemaRecord{t: t})
	}
}

func (w *schemaWriter) union(t *Type) {
	if t.kind == OneOfKind && !slices.ContainsFunc(t.variants, func(v *Type) bool { return v.kind != RecordKind }) {
		w.set("type", "object")
	}
	variants := t.alternatives()
	w.open("anyOf", '[')
	for _, v := range variants {
		w.comma()
		w.out = append(w.out, '{')
		if v.kind == RecordKind && len(variants) > 1 {
			w.recordOrRef(schemaRecord{t: v, tagged: true, needsTag: slices.ContainsFunc(variants, v.resembles)})
		} else {
			w.members(v)
		}
		w.close('}')
	}
	if t.kind == OptionalKind {
		w.out = append(w.out, `,{"type":"null"}`...)
	}
	w.close(']')
}

// resembles reports whether one object could have the keys of both record types.
func (t *Type) resembles(other *Type) bool {
	covers := func(a, b *Type) bool {
		return !slices.ContainsFunc(a.fields, func(f Field) bool { return f.Default == nil && b.keyIndex(f.JSON) < 0 })
	}
	return other != t && other.kind == RecordKind && covers(t, other) && covers(other, t)
}

func (w *schemaWriter) recordOrRef(r schemaRecord) {
	if !slices.Contains(w.inside, r.t) {
		w.record(r)
		return
	}
	if !slices.Contains(w.defs, r) {
		w.defs = append(w.defs, r)
	}
	w.set("$ref", "#/$defs/"+r.name())
}

func (w *schemaWriter) record(r schemaRecord) {
	w.inside = append(w.inside, r.t)
	w.set("type", "object")
	w.set("title", r.t.name)
	w.open("properties", '{')
	var required []string
	if r.tagged {
		w.nested(typeKey, Enum(r.t.name))
	}
	if r.needsTag {
		required = append(required, typeKey)
	}
	for i := range r.t.fields {
		f := &r.t.fields[i]
		w.field(f)
		if f.Default == nil {
			required = append(required, f.JSON)
		}
	}
	w.close('}')
	if required != nil {
		w.strings("required", required)
	}
	w.raw("additionalProperties", "false")
	w.inside = w.inside[:len(w.inside)-1]
}

func (w *schemaWriter) field(f *Field) {
	w.open(f.JSON, '{')
	w.members(f.Type)
	if f.Doc != "" {
		w.set("description", f.Doc)
	}
	suffix := "imum"
	switch f.Type.required().kind {
	case StrKind:
		suffix = "Length"
	case ListKind:
		suffix = "Items"
	case DictKind:
		suffix = "Properties"
	}
	if f.Min != nil {
		w.raw("min"+suffix, f.Min.String())
	}
	if f.Max != nil {
		w.raw("max"+suffix, f.Max.String())
	}
	if f.Pattern != nil {
		w.set("pattern", f.Pattern.String())
	}
	if f.Default != nil && f.Default != starlark.None {
		if text, err := f.Type.ToJSON(f.Default); err == nil {
			w.raw("default", string(text))
		}
	}
	w.close('}')
}

package mcp

import (
	"cmp"
	"encoding/base64"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/jsoncheck"
	"github.com/agrun/agrun/interp"
)

// argumentsJSON writes a value for a server. A record's optional fields are left
// out where they are None, since few schemas allow null for "not given".
func argumentsJSON(t *dsl.Type, v starlark.Value) ([]byte, error) {
	if _, wrapped := v.(*starlark.Dict); wrapped && t.Kind() == dsl.OneOfKind {
		t = dsl.DictOf(t)
	}
	text, err := t.ToJSON(v)
	if r, ok := v.(*dsl.Record); ok && t.Kind() == dsl.AnyKind {
		t = r.RecordType()
	}
	if err != nil || !strings.Contains(string(text), "null") {
		return text, err
	}
	return trim(nil, t, gjson.ParseBytes(text), func(f *dsl.Field, value gjson.Result) bool {
		return f == nil || value.Type != gjson.Null || f.Type.Kind() != dsl.OptionalKind || f.Default != nil && f.Default != starlark.None
	}), nil
}

// trim appends a value of type t, with only those members of its records that keep
// accepts. keep is given nil for a member that the record has no field for.
func trim(out []byte, t *dsl.Type, value gjson.Result, keep func(*dsl.Field, gjson.Result) bool) []byte {
	if t.Kind() == dsl.OptionalKind {
		t = t.Elem()
	}
	for _, variant := range t.Variants() {
		if variant.Name() == value.Get("_type").Str {
			t = variant
		}
	}
	brackets := "{}"
	switch kind := t.Kind(); {
	case kind == dsl.ListKind && value.IsArray():
		brackets = "[]"
	case kind != dsl.RecordKind && kind != dsl.DictKind || !value.IsObject():
		return append(out, value.Raw...)
	}
	out = append(out, brackets[0])
	start := len(out)
	for key, member := range value.ForEach {
		inner := cmp.Or(t.Elem(), dsl.Any)
		if t.Kind() == dsl.RecordKind && key.Str != "_type" {
			var field *dsl.Field
			if i := slices.IndexFunc(t.Fields(), func(f dsl.Field) bool { return f.JSON == key.Str }); i >= 0 {
				field, inner = &t.Fields()[i], t.Fields()[i].Type
			}
			if !keep(field, member) {
				continue
			}
		}
		if len(out) > start {
			out = append(out, ',')
		}
		if brackets == "{}" {
			out = append(append(out, key.Raw...), ':')
		}
		out = trim(out, inner, member, keep)
	}
	return append(out, brackets[1])
}

// outputOf gives a tool's result as a value of type t: its structured content, or
// else its text and files. Fields that t lacks are left out, so a server may add some.
func outputOf(label string, t *dsl.Type, result gjson.Result) (v starlark.Value, err error) {
	structured, parts := result.Get("structuredContent"), contentOf(result)
	content := joined(parts)
	text, isText := starlark.AsString(content)
	var readings []gjson.Result
	if only := structured.Get(resultField); only.Exists() && len(structured.Map()) == 1 {
		readings = append(readings, only)
	}
	if structured.Exists() && structured.Type != gjson.Null {
		readings = append(readings, structured)
	}
	if isText && t.Kind() != dsl.AnyKind && t.Kind() != dsl.StrKind && jsoncheck.Valid(text) {
		readings = append(readings, gjson.Parse(text))
	}
	if t.Kind() == dsl.RecordKind && len(readings) > 1 && readings[0].Raw != structured.Raw {
		readings[0], readings[1] = readings[1], readings[0]
	}
	var first error
	for _, reading := range readings {
		if v, err = t.FromJSON(trim(nil, t, reading, func(f *dsl.Field, _ gjson.Result) bool { return f != nil })); err == nil {
			return v, nil
		}
		first = cmp.Or(first, err)
	}
	if v, err = t.Conform(content); err != nil && t.Kind() == dsl.ListKind {
		v, err = t.Conform(starlark.NewList(parts))
	}
	if err != nil {
		return nil, dsl.Errorf("output.invalid", "the result of %s: %v", label, cmp.Or(first, err))
	}
	return v, nil
}

func contentOf(result gjson.Result) (parts []starlark.Value) {
	for _, b := range result.Get("content").Array() {
		parts = append(parts, blockValue(b))
	}
	return parts
}

// joined gives parts that are all text as one string, one part as itself, and else a list.
func joined(parts []starlark.Value) starlark.Value {
	texts := make([]string, len(parts))
	for i, part := range parts {
		text, ok := part.(starlark.String)
		if !ok && len(parts) == 1 {
			return part
		} else if !ok {
			return starlark.NewList(parts)
		}
		texts[i] = string(text)
	}
	return starlark.String(strings.Join(texts, "\n"))
}

// blockValue gives a block of content as a string or a file. One of another kind, such as a link, is its JSON.
func blockValue(b gjson.Result) starlark.Value {
	switch kind := b.Get("type").Str; kind {
	case "text":
		return starlark.String(b.Get("text").Str)
	case "image", "audio":
		return fileValue(kind, b, "data")
	case "resource":
		return resourceValue(b.Get("resource"))
	}
	return starlark.String(b.Raw)
}

func resourceValue(r gjson.Result) starlark.Value {
	if !r.Get("blob").Exists() {
		return starlark.String(r.Get("text").Str)
	}
	return fileValue(path.Base(r.Get("uri").Str), r, "blob")
}

func fileValue(name string, b gjson.Result, field string) starlark.Value {
	data, err := base64.StdEncoding.DecodeString(b.Get(field).Str)
	if err != nil {
		return starlark.String("[" + name + ": its data is not base64]")
	}
	return dsl.File.New(starlark.String(name), starlark.String(cmp.Or(b.Get("mimeType").Str, "application/octet-stream")), starlark.Bytes(data))
}

// toolError gives the error of a result that is one. Another agrun's code is in its details.
func toolError(e *interp.Engine, label string, result gjson.Result) *dsl.Error {
	var texts []string
	for _, text := range result.Get("content.#.text").Array() {
		texts = append(texts, text.Str)
	}
	text := e.Hide(cmp.Or(strings.Join(texts, "\n"), result.Get("structuredContent").Raw, "it failed, and did not say why"))
	failed := dsl.Errorf("mcp.tool-error", "%s: %.4000s", label, text)
	code := result.Get("_meta").Get(gjson.Escape(runKey)).Get("code").Str
	failed.Details = dict("text", starlark.String(text), "code", starlark.String(code))
	return failed
}

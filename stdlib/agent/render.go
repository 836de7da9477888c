package agent

import (
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/words"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// render words a value of type t for a model: a string as it is, and anything else
// as JSON. Images and PDFs in it are taken out and named, and text files follow it.
func render(v starlark.Value, t *dsl.Type) (string, []model.File, error) {
	if s, ok := v.(starlark.String); ok {
		return string(s), nil, nil
	}
	// Writing the value as it is refuses one that contains itself, so the walk below ends.
	data, err := t.ToJSON(v)
	if err != nil || !strings.Contains(string(data), `"media_type":`) {
		return string(data), nil, err
	}

	var a attachments
	parts := []starlark.Value{v}
	if list, ok := v.(*starlark.List); ok && isCaptioned(list) {
		parts, t = nil, dsl.Any
		for part := range list.Elements() {
			parts = append(parts, part)
		}
	}
	var lines []string
	for _, part := range parts {
		part = a.detach(part)
		text, ok := starlark.AsString(part)
		if !ok {
			data, err = t.ToJSON(part)
			text = string(data)
		}
		lines = append(lines, text)
	}
	if a.err != nil {
		err = a.err
	}
	return strings.Join(append(lines, a.texts...), "\n\n"), a.files, err
}

func isFile(v starlark.Value) bool {
	r, ok := v.(*dsl.Record)
	return ok && r.RecordType() == dsl.File
}

// isCaptioned reports whether a list holds strings and files only.
func isCaptioned(list *starlark.List) bool {
	for v := range list.Elements() {
		if _, ok := v.(starlark.String); !ok && !isFile(v) {
			return false
		}
	}
	return true
}

type attachments struct {
	files []model.File
	texts []string
	err   error
}

// detach returns a copy of v in which each file is a string that names it.
func (a *attachments) detach(v starlark.Value) starlark.Value {
	var parts []starlark.Value
	switch v := v.(type) {
	case *dsl.Record:
		if isFile(v) {
			return a.add(v)
		}
		for _, f := range v.RecordType().Fields() {
			parts = append(parts, a.detach(v.Get(f.Name)))
		}
		return v.RecordType().New(parts...)
	case *starlark.Dict:
		out := starlark.NewDict(v.Len())
		for key, value := range v.Entries() {
			_ = out.SetKey(key, a.detach(value)) // it was a key before
		}
		return out
	case *starlark.List, starlark.Tuple:
		for item := range starlark.Elements(v.(starlark.Iterable)) {
			parts = append(parts, a.detach(item))
		}
		return starlark.NewList(parts)
	}
	return v
}

func (a *attachments) add(file *dsl.Record) starlark.String {
	name, _ := starlark.AsString(file.Get("name"))
	data, _ := file.Get("data").(starlark.Bytes)
	// Providers reject a file whose content belies its type, and names often mislead.
	f := model.File{Name: name, Data: []byte(data)}
	f.MediaType = http.DetectContentType(f.Data)
	if declared, _ := starlark.AsString(file.Get("media_type")); !f.IsImage() && !f.IsPDF() {
		f.MediaType = declared
	}
	switch {
	case f.IsImage(), f.IsPDF():
		a.files = append(a.files, f)
	case utf8.Valid(f.Data) && !strings.Contains(string(data), "\x00"):
		a.texts = append(a.texts, fmt.Sprintf("The file %s:\n%s", name, string(data)))
	default:
		a.err = fmt.Errorf("%s is %s; a model reads text, PDFs, and PNG, JPEG, GIF and WebP images", name, f.MediaType)
	}
	return starlark.String("[the file " + name + "]")
}

// clip shortens what a model is shown to limit bytes, and marks a cut.
func clip(s string, limit int) string { return words.ClipWith(s, limit, "...") }

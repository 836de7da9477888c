package llm

import (
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/stdlib/llm/model"
)

// EncodeMessage returns m as a value that the engine can store and search for secrets,
// and that people can read in a run's history.
func EncodeMessage(m *model.Message) starlark.Value {
	var calls, files starlark.Tuple
	for _, c := range m.Calls {
		calls = append(calls, newFields().text("tool", c.Name).text("arguments", c.Args).text("id", c.ID).
			text("result", c.Result).set("failed", starlark.Bool(c.Failed)).text("opaque", c.Opaque).Dict)
	}
	for _, f := range m.Files {
		files = append(files, newFields().text("name", f.Name).text("media_type", f.MediaType).set("data", starlark.Bytes(f.Data)).Dict)
	}
	return newFields().text("text", m.Text).set("calls", calls).set("files", files).
		text("role", string(m.Role)).text("origin", m.Origin).text("opaque", m.Opaque).Dict
}

// DecodeMessage is the inverse of EncodeMessage, and takes only what that returned.
func DecodeMessage(v starlark.Value) model.Message {
	f := fields{v.(*starlark.Dict)}
	m := model.Message{Role: model.Role(f.get("role")), Text: f.get("text"), Origin: f.get("origin"), Opaque: f.get("opaque")}
	for _, c := range f.list("calls") {
		m.Calls = append(m.Calls, model.Call{
			Name: c.get("tool"), Args: c.get("arguments"), ID: c.get("id"), Opaque: c.get("opaque"),
			Result: c.get("result"), Failed: c.value("failed") == starlark.True,
		})
	}
	for _, file := range f.list("files") {
		data, _ := file.value("data").(starlark.Bytes)
		m.Files = append(m.Files, model.File{Name: file.get("name"), MediaType: file.get("media_type"), Data: []byte(data)})
	}
	return m
}

// fields is a dict with string keys that leaves out empty values.
type fields struct{ *starlark.Dict }

func newFields() fields { return fields{new(starlark.Dict)} }

func (f fields) set(key starlark.String, v starlark.Value) fields {
	if v.Truth() {
		_ = f.SetKey(key, v) // a fresh dict takes any string
	}
	return f
}

func (f fields) text(key starlark.String, s string) fields { return f.set(key, starlark.String(s)) }

func (f fields) value(key starlark.String) starlark.Value {
	v, _, _ := f.Get(key)
	return v
}

func (f fields) get(key starlark.String) string {
	s, _ := starlark.AsString(f.value(key))
	return s
}

func (f fields) list(key starlark.String) (all []fields) {
	items, _ := f.value(key).(starlark.Tuple)
	for _, item := range items {
		all = append(all, fields{item.(*starlark.Dict)})
	}
	return all
}

package llm

import (
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/stdlib/llm/model"
)

// EncodeMessage returns m as a value that the engine can store and search for secrets.
func EncodeMessage(m *model.Message) starlark.Value {
	calls := make(starlark.Tuple, len(m.Calls))
	for i, c := range m.Calls {
		calls[i] = starlark.Tuple{
			starlark.String(c.Name), starlark.String(c.Args), starlark.String(c.ID), starlark.String(c.Opaque),
			starlark.String(c.Result), starlark.Bool(c.Failed),
		}
	}
	files := make(starlark.Tuple, len(m.Files))
	for i, f := range m.Files {
		files[i] = starlark.Tuple{starlark.String(f.Name), starlark.String(f.MediaType), starlark.Bytes(f.Data)}
	}
	return starlark.Tuple{
		starlark.String(m.Role), starlark.String(m.Text), calls, files, starlark.String(m.Origin), starlark.String(m.Opaque),
	}
}

// DecodeMessage is the inverse of EncodeMessage, and takes only what that returned.
func DecodeMessage(v starlark.Value) model.Message {
	text := func(v starlark.Value, i int) string { return string(v.(starlark.Tuple)[i].(starlark.String)) }
	parts := v.(starlark.Tuple)
	m := model.Message{Role: model.Role(text(v, 0)), Text: text(v, 1), Origin: text(v, 4), Opaque: text(v, 5)}
	for _, c := range parts[2].(starlark.Tuple) {
		m.Calls = append(m.Calls, model.Call{
			Name: text(c, 0), Args: text(c, 1), ID: text(c, 2), Opaque: text(c, 3),
			Result: text(c, 4), Failed: c.(starlark.Tuple)[5] == starlark.True,
		})
	}
	for _, f := range parts[3].(starlark.Tuple) {
		m.Files = append(m.Files, model.File{Name: text(f, 0), MediaType: text(f, 1), Data: []byte(f.(starlark.Tuple)[2].(starlark.Bytes))})
	}
	return m
}

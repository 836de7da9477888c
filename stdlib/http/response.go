package http

import (
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/words"
)

func responseType() *dsl.Type {
	return dsl.NewRecordType("Response",
		dsl.Field{Name: "status", Type: dsl.Int},
		dsl.Field{Name: "headers", Type: dsl.DictOf(dsl.Str), Doc: "By name, spelt as in Content-Type. A lookup written on .headers itself matches in any letter case."},
		dsl.Field{Name: "text", Type: dsl.Str},
	).WithMethods(&dsl.Builtin{
		Name: "json", Doc: "Reads the text as JSON.",
		Params: []dsl.Param{{Name: "type", Optional: true, Doc: "A type to check it against."}},
		Fn: func(call *dsl.Call) (starlark.Value, error) {
			t, err := call.Type("type")
			if err != nil {
				return nil, err
			}
			if t == nil {
				t = dsl.Any
			}
			text, _ := starlark.AsString(call.Receiver.(*dsl.Record).Get("text"))
			v, err := t.FromJSON([]byte(text))
			if err != nil {
				return nil, dsl.Errorf("step.error", "the reply is not the JSON that was expected: %v; it begins %q", err, words.Clip(text, 80))
			}
			return v, nil
		},
	})
}

func newResponse(t *dsl.Type, status int, header http.Header, text string) *dsl.Record {
	headers := starlark.NewDict(len(header))
	for _, name := range slices.Sorted(maps.Keys(header)) {
		_ = headers.SetKey(starlark.String(name), starlark.String(strings.Join(header[name], ", "))) // a fresh dict takes any string
	}
	return t.New(starlark.MakeInt(status), headers, starlark.String(text))
}

// decode gives a body as text, from the charset that the reply declares. With none,
// its bytes stay as they are.
func decode(body []byte, header http.Header) string {
	_, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if name := params["charset"]; name != "" && !strings.EqualFold(name, "utf-8") {
		if encoding, err := htmlindex.Get(name); err == nil {
			if text, err := encoding.NewDecoder().Bytes(body); err == nil {
				return string(text)
			}
		}
	}
	return string(body)
}

// adopt makes a reply of what an operator gives as the result of a write: a dict
// with a numeric "status" and perhaps "headers" and "json" or "text"; or else the
// body of a 200, a string as it is and anything else as JSON.
func (x *exchange) adopt(v starlark.Value) (starlark.Value, error) {
	status, header := http.StatusOK, http.Header{}
	if d, ok := v.(*starlark.Dict); ok && isReply(d) {
		v = starlark.String("")
		for key, value := range d.Entries() {
			switch key {
			case starlark.String("status"):
				status, _ = starlark.AsInt32(value)
			case starlark.String("headers"):
				for name, text := range value.(*starlark.Dict).Entries() {
					name, _ := starlark.AsString(name)
					text, _ := starlark.AsString(text)
					header.Add(name, text)
				}
			default:
				v = value
			}
		}
	}
	text, plain := starlark.AsString(v)
	if !plain && v != starlark.None {
		body, err := dsl.Any.ToJSON(v)
		if err != nil {
			return nil, err
		}
		text = string(body)
	}
	return newResponse(x.reply, status, header, text), nil
}

func isReply(d *starlark.Dict) bool {
	hasStatus := false
	for key, value := range d.Entries() {
		switch name, _ := starlark.AsString(key); name {
		case "status":
			_, hasStatus = value.(starlark.Int)
		case "headers":
			if _, ok := value.(*starlark.Dict); !ok {
				return false
			}
		case "json", "text", "body":
		default:
			return false
		}
	}
	return hasStatus
}

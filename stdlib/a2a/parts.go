package a2a

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/jsoncheck"
	"github.com/agrun/agrun/stdlib/mesh"
)

// Parts are read from the JSON as it was sent. Decoded into Go's maps and floats, they
// would lose the order of their keys and the digits of large numbers.

// valueOf gives the JSON of the value of type t that the parts of a message or an artifact hold.
//
// A file's URL is never fetched, since the sender could point it at whatever this machine
// can reach. It is passed on as {name, media_type, url} where t takes that.
func valueOf(t *dsl.Type, parts []gjson.Result) (json.RawMessage, error) {
	value := join(t, parts)
	if !slices.ContainsFunc(parts, func(part gjson.Result) bool { return part.Get("url").Exists() }) {
		return value, nil
	}
	if _, err := t.FromJSON(value); err != nil || t.Kind() == dsl.StrKind {
		return nil, fmt.Errorf("a URL is never fetched, and %s does not take {name, media_type, url}; a file must be sent as its bytes", t)
	}
	return value, nil
}

// inputOf is valueOf for what a caller sent, of which no file may be passed over.
func inputOf(t *dsl.Type, parts []gjson.Result) (json.RawMessage, error) {
	if t.Kind() == dsl.StrKind && slices.ContainsFunc(parts, func(part gjson.Result) bool { return part.Get("raw").Exists() }) {
		return nil, errors.New("this takes text alone, so the file would not be read")
	}
	return valueOf(t, parts)
}

func join(t *dsl.Type, parts []gjson.Result) json.RawMessage {
	var texts, values []string
	typed := false
	file := func(part gjson.Result, key, value string) string {
		return string(marshal(map[string]string{
			"name": part.Get("filename").Str, "media_type": cmp.Or(part.Get("mediaType").Str, "application/octet-stream"), key: value,
		}))
	}
	for _, part := range parts {
		switch {
		case part.Get("data").Exists():
			values = append(values, part.Get("data").Raw)
		case part.Get("raw").Exists():
			values = append(values, file(part, "data", part.Get("raw").Str))
		case part.Get("url").Exists():
			values = append(values, file(part, "url", part.Get("url").Str))
		default:
			texts, typed = append(texts, part.Get("text").Str), part.Get("mediaType").Str == jsonType
		}
	}
	text := strings.Join(texts, "\n")
	switch kind := t.Kind(); {
	case len(values) == 0 || len(texts) > 0 && kind == dsl.StrKind:
		if _, err := t.FromJSON(marshal(text)); (err != nil || typed) && jsoncheck.Valid(text) {
			return json.RawMessage(text)
		}
		return marshal(text)
	case len(texts) > 0 && kind == dsl.AnyKind:
		values = append([]string{string(marshal(text))}, values...)
	case len(values) == 1 && (kind != dsl.ListKind || values[0][0] == '['):
		return json.RawMessage(values[0])
	}
	return json.RawMessage("[" + strings.Join(values, ",") + "]")
}

// marshal is for values that always have a JSON form.
func marshal(v any) json.RawMessage {
	text, _ := json.Marshal(v)
	return text
}

// partOf gives the one part that holds a value of type t.
func partOf(t *dsl.Type, value json.RawMessage) map[string]any {
	switch v := gjson.ParseBytes(value); {
	case v.Type == gjson.String:
		return map[string]any{"text": v.Str}
	case v.Type == gjson.Null: // a part whose data is null reads as an empty one
		return map[string]any{"text": "null", "mediaType": jsonType}
	case t == dsl.File || t.Kind() != dsl.RecordKind && isFile(v):
		return map[string]any{"raw": v.Get("data").Str, "filename": v.Get("name").Str, "mediaType": v.Get("media_type").Str}
	}
	return map[string]any{"data": value}
}

func isFile(v gjson.Result) bool {
	if !v.Get("media_type").Exists() {
		return false
	}
	_, err := dsl.File.FromJSON([]byte(v.Raw))
	return err == nil && !v.Get("_type").Exists()
}

func extensionPath() string { return "metadata." + gjson.Escape(mesh.Extension) }

// signedForm gives what an envelope covers of a message: its RFC 8785 form, without the envelope.
func signedForm(message []byte) []byte {
	message, _ = sjson.DeleteBytes(message, extensionPath()) // the path is valid
	if metadata := gjson.GetBytes(message, "metadata"); metadata.IsObject() && len(metadata.Map()) == 0 {
		message, _ = sjson.DeleteBytes(message, "metadata")
	}
	canonical := jsontext.Value(message).Clone()
	_ = canonical.Canonicalize() // what has no such form is hashed as it is
	return canonical
}

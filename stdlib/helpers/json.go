package helpers

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

func jsonBuiltins() []*dsl.Builtin {
	return []*dsl.Builtin{{
		Name: "json.encode", Returns: dsl.Str, Fn: encodeJSON,
		Doc:     "A value as JSON. Keys keep their order, bytes become base64 and times RFC 3339.",
		Example: `json.encode(order, indent = 2)`,
		Params: []dsl.Param{
			param("value", nil, "Any data."),
			option("indent", dsl.Int, nil, "Spaces for each level. The default is one compact line."),
			option("type", nil, dsl.Any, `The value's type, so that records under one_of carry "_type".`),
		},
	}, {
		Name:    "json.decode",
		Doc:     "The value of a JSON text. Keys keep their order and integers their size.",
		Example: `json.decode(text, type = Order)`,
		Params: []dsl.Param{
			param("text", dsl.OneOf(dsl.Str, dsl.Bytes), "The JSON."),
			option("type", nil, dsl.Any, "The type to check and convert it to."),
			option("default", nil, nil, "The result if the text is not JSON of that type, in place of an error."),
		},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			t, err := c.Type("type")
			if err != nil {
				return nil, err
			}
			v, err := t.FromJSON([]byte(c.String("text")))
			if err == nil {
				return v, nil
			} else if c.Given("default") {
				return c.Value("default"), nil
			}
			return nil, failed(c, err)
		},
	}}
}

func encodeJSON(c *dsl.Call) (starlark.Value, error) {
	t, err := c.Type("type")
	if err != nil {
		return nil, err
	}
	v, err := t.Conform(c.Value("value"))
	if err != nil {
		return nil, failed(c, err)
	}
	text, err := t.ToJSON(v)
	if err != nil {
		return nil, failed(c, err)
	}
	if c.Has("indent") {
		if c.Int("indent") < 0 || c.Int("indent") > 16 {
			return nil, c.Errorf("indent", "want 0 to 16, got %d", c.Int("indent"))
		}
		if text, err = jsontext.AppendFormat(nil, text, jsontext.AllowDuplicateNames(true), jsontext.WithIndent(strings.Repeat(" ", c.Int("indent")))); err != nil {
			return nil, failed(c, err)
		}
	}
	return starlark.String(text), nil
}

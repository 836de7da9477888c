package helpers

import (
	"encoding/base64"
	"errors"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

func base64Builtins() []*dsl.Builtin {
	return []*dsl.Builtin{{
		Name:    "base64.encode",
		Doc:     "Data in base64. A secret stays a secret.",
		Example: `"Basic " + base64.encode("shop:" + secret("SHOP_PASSWORD"))`,
		Params: []dsl.Param{
			param("data", dsl.OneOf(dsl.Str, dsl.Bytes, dsl.SecretType), "What to encode."),
			option("url", dsl.Bool, starlark.False, "Uses the URL alphabet, without padding."),
		},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			if c.Bool("url") {
				return encodeAs(c, "data", dsl.Base64URLForm)
			}
			return encodeAs(c, "data", dsl.Base64Form)
		},
	}, {
		Name: "base64.decode", Fn: decodeBase64,
		Doc:     "The text that base64 stands for, in either alphabet, padded or not.",
		Example: `base64.decode("aGVsbG8=")`,
		Params: []dsl.Param{
			param("text", dsl.Str, "The base64."),
			option("binary", dsl.Bool, starlark.False, "Gives bytes in place of text."),
		},
	}}
}

// encodeAs encodes an argument, which stays a secret if it is one.
func encodeAs(c *dsl.Call, name string, form dsl.SecretForm) (starlark.Value, error) {
	if secret, ok := c.Value(name).(*dsl.Secret); ok {
		return secret.Derive(form)
	}
	return starlark.String(form.Apply(c.String(name))), nil
}

func decodeBase64(c *dsl.Call) (starlark.Value, error) {
	encoding, text := base64.RawStdEncoding, strings.TrimRight(strings.TrimSpace(c.String("text")), "=")
	if strings.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	data, err := encoding.DecodeString(text)
	switch {
	case err != nil:
		return nil, failed(c, err)
	case c.Bool("binary"):
		return starlark.Bytes(data), nil
	case !utf8.Valid(data):
		return nil, errors.New("base64.decode: the data is not UTF-8 text\nadd binary = True to get bytes")
	}
	return starlark.String(data), nil
}

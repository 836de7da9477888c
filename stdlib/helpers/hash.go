package helpers

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

func hashBuiltins() []*dsl.Builtin {
	content := dsl.OneOf(dsl.Str, dsl.Bytes)
	data := param("data", content, "What to hash.")
	encoding := option("encoding", dsl.Enum("hex", "base64", "base64url", "bytes"), starlark.String("hex"), "The form of the result.")
	return []*dsl.Builtin{{
		Name:    "hash.sha256",
		Doc:     "The SHA-256 digest.",
		Example: `hash.sha256(text)[:12]`,
		Params:  []dsl.Param{data, encoding},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			sum := sha256.Sum256([]byte(c.String("data")))
			return digest(c, sum[:]), nil
		},
	}, {
		Name: "hash.hmac", Fn: sign,
		Doc:     "The HMAC of data under a key.",
		Example: `"sha256=" + hash.hmac(secret("HOOK_SECRET"), request.body)`,
		Params: []dsl.Param{
			param("key", dsl.OneOf(dsl.SecretType, dsl.Str, dsl.Bytes), "Usually a secret."), data,
			option("algorithm", dsl.Enum("sha256", "sha512", "sha1"), starlark.String("sha256"), "The hash function."), encoding,
		},
	}, {
		Name: "hash.equal", Returns: dsl.Bool,
		Doc:     "Whether two digests are equal, in constant time. None equals nothing.",
		Example: `hash.equal(expected, request.headers.get("x-signature"))`,
		Params:  []dsl.Param{param("a", dsl.Optional(content), "A digest."), param("b", dsl.Optional(content), "Another.")},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			given := c.Value("a") != starlark.None && c.Value("b") != starlark.None
			return starlark.Bool(given && hmac.Equal([]byte(c.String("a")), []byte(c.String("b")))), nil
		},
	}}
}

func sign(c *dsl.Call) (starlark.Value, error) {
	key := c.String("key")
	if secret, ok := c.Value("key").(*dsl.Secret); ok {
		var err error
		if key, err = c.Reveal(secret); err != nil {
			return nil, err
		}
	}
	algorithm := sha256.New
	switch c.String("algorithm") {
	case "sha512":
		algorithm = sha512.New
	case "sha1":
		algorithm = sha1.New
	}
	mac := hmac.New(algorithm, []byte(key))
	mac.Write([]byte(c.String("data")))
	return digest(c, mac.Sum(nil)), nil
}

func digest(c *dsl.Call, sum []byte) starlark.Value {
	switch c.String("encoding") {
	case "base64":
		return starlark.String(dsl.Base64Form.Apply(string(sum)))
	case "base64url":
		return starlark.String(dsl.Base64URLForm.Apply(string(sum)))
	case "bytes":
		return starlark.Bytes(sum)
	}
	return starlark.String(hex.EncodeToString(sum))
}

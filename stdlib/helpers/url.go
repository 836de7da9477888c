package helpers

import (
	"net/url"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

func newURLType() *dsl.Type {
	return dsl.NewRecordType("URL",
		dsl.Field{Name: "scheme", Type: dsl.Str},
		dsl.Field{Name: "host", Type: dsl.Str},
		dsl.Field{Name: "port", Type: dsl.Optional(dsl.Int)},
		dsl.Field{Name: "path", Type: dsl.Str},
		dsl.Field{Name: "query", Type: dsl.DictOf(dsl.Str), Doc: "The first value of each parameter."},
		dsl.Field{Name: "fragment", Type: dsl.Str},
	)
}

func urlBuiltins(urlType *dsl.Type) []*dsl.Builtin {
	scalar := dsl.OneOf(dsl.Str, dsl.SecretType, dsl.Int, dsl.Float, dsl.Bool)
	return []*dsl.Builtin{{
		Name:    "url.quote",
		Doc:     "Text made safe for any part of a URL; a slash is encoded too. A secret stays a secret.",
		Example: `SHOP + "/orders/" + url.quote(order_id)`,
		Params:  []dsl.Param{param("text", dsl.Text, "What to encode.")},
		Fn:      func(c *dsl.Call) (starlark.Value, error) { return encodeAs(c, "text", dsl.URLQuoteForm) },
	}, {
		Name: "url.unquote", Returns: dsl.Str,
		Doc:     "Text with its %XX escapes decoded.",
		Example: `url.unquote("a%20b")`,
		Params:  []dsl.Param{param("text", dsl.Str, "What to decode.")},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			text, err := url.PathUnescape(c.String("text"))
			if err != nil {
				return nil, failed(c, err)
			}
			return starlark.String(text), nil
		},
	}, {
		Name: "url.encode", Fn: encodeQuery,
		Doc:     "A query string. A list repeats its key, and None leaves it out.",
		Example: `url.encode({"q": "red shoes", "size": [41, 42]})`,
		Params:  []dsl.Param{param("params", dsl.DictOf(dsl.Optional(dsl.OneOf(scalar, dsl.ListOf(scalar)))), "Values by name.")},
	}, {
		Name: "url.parse", Returns: urlType,
		Doc:     "The parts of a URL: .scheme, .host, .port, .path, .query and .fragment.",
		Example: `url.parse(link).query.get("page")`,
		Params:  []dsl.Param{param("text", dsl.Str, "The URL.")},
		Fn:      func(c *dsl.Call) (starlark.Value, error) { return parseURL(c, urlType) },
	}, {
		Name: "url.join", Returns: dsl.Str,
		Doc:     "The URL that a link leads to from a page, as a browser has it.",
		Example: `url.join("https://shop.example/docs/a", "../prices")`,
		Params:  []dsl.Param{param("base", dsl.Str, "The page's URL."), param("link", dsl.Str, "A relative or absolute link.")},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			u, err := url.Parse(c.String("base"))
			if err == nil {
				u, err = u.Parse(c.String("link"))
			}
			if err != nil {
				return nil, failed(c, err)
			}
			return starlark.String(u.String()), nil
		},
	}}
}

func encodeQuery(c *dsl.Call) (starlark.Value, error) {
	var out joiner
	separator := ""
	for key, given := range c.Value("params").(*starlark.Dict).Entries() {
		values, ok := given.(*starlark.List)
		if given == starlark.None {
			continue
		} else if !ok {
			values = starlark.NewList([]starlark.Value{given})
		}
		for v := range values.Elements() {
			out.text(separator + dsl.URLQuoteForm.Apply(string(key.(starlark.String))) + "=")
			separator = "&"
			switch v := v.(type) {
			case *dsl.Secret:
				quoted, err := v.Derive(dsl.URLQuoteForm)
				if err != nil {
					return nil, err
				}
				out.secret(quoted)
			case starlark.String:
				out.text(dsl.URLQuoteForm.Apply(string(v)))
			default:
				out.text(dsl.URLQuoteForm.Apply(strings.ToLower(v.String())))
			}
		}
	}
	return out.value(), nil
}

func parseURL(c *dsl.Call, urlType *dsl.Type) (starlark.Value, error) {
	u, err := url.Parse(strings.TrimSpace(c.String("text")))
	if err != nil {
		return nil, failed(c, err)
	}
	var port starlark.Value = starlark.None
	if n, err := strconv.Atoi(u.Port()); err == nil {
		port = starlark.MakeInt(n)
	}
	query := new(starlark.Dict)
	for pair := range strings.SplitSeq(u.RawQuery, "&") { // one at a time, to keep their order
		parsed, err := url.ParseQuery(strings.ReplaceAll(pair, ";", "%3B"))
		if err != nil {
			return nil, failed(c, err)
		}
		for key, values := range parsed {
			if _, found, _ := query.Get(starlark.String(key)); !found {
				_ = query.SetKey(starlark.String(key), starlark.String(values[0])) // a fresh dict takes any string
			}
		}
	}
	host := starlark.String(strings.ToLower(u.Hostname()))
	return urlType.New(starlark.String(u.Scheme), host, port, starlark.String(u.Path), query, starlark.String(u.Fragment)), nil
}

package helpers

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/words"
)

func textBuiltins() []*dsl.Builtin {
	return []*dsl.Builtin{{
		Name: "template", Fn: fillTemplate,
		Doc:     "Text with each {{name}} or {{name.field}} replaced. Single braces are left alone, and a value is never searched for more names. Anything but a string goes in as JSON.",
		Example: `template("Hello {{customer.name}}", customer = customer)`,
		Params:  []dsl.Param{param("text", dsl.Str, "The template."), {Name: "values", Keywords: true, Doc: "What the names stand for."}},
	}, {
		Name: "truncate", Returns: dsl.Str, Fn: truncate,
		Doc:     "At most so many characters of a text. Unlike a slice, which counts bytes, it never cuts one in two.",
		Example: `truncate(text, 2000, ending = "…")`,
		Params: []dsl.Param{
			param("text", dsl.Str, "Any text."), param("characters", dsl.Int, "The most that the result has."),
			option("ending", dsl.Str, starlark.String(""), "Marks a cut, and counts towards the limit."),
		},
	}}
}

func truncate(c *dsl.Call) (starlark.Value, error) {
	n, err := c.AtLeast("characters", 0)
	if err != nil {
		return nil, err
	}
	text, ending := c.String("text"), words.Head(c.String("ending"), n)
	if len(words.Head(text, n)) == len(text) {
		return c.Value("text"), nil
	}
	return starlark.String(words.Head(text, n-utf8.RuneCountInString(ending)) + ending), nil
}

func fillTemplate(c *dsl.Call) (starlark.Value, error) {
	values, used := starlark.StringDict{}, map[string]bool{}
	for _, kw := range c.Keywords() {
		values[string(kw[0].(starlark.String))] = kw[1]
	}
	var out joiner
	for rest := c.String("text"); rest != ""; {
		before, path, after := nextPlaceholder(rest)
		out.text(before)
		if rest = after; path == nil {
			continue
		}
		v := values[path[0]]
		if used[path[0]] = true; v == nil {
			return nil, fmt.Errorf("template: there is no value for {{%s}}\npass one as %s = value", strings.Join(path, "."), path[0])
		}
		if err := insert(&out, v, path[1:]); err != nil {
			return nil, fmt.Errorf("template: {{%s}}: %w", strings.Join(path, "."), err)
		}
	}
	for _, name := range values.Keys() {
		for _, other := range []string{"{" + name + "}", "$" + name} {
			if !used[name] && strings.Contains(c.String("text"), other) {
				return nil, fmt.Errorf("template: %s is not a placeholder\nwrite {{%s}}", other, name)
			}
		}
	}
	return out.value(), nil
}

// nextPlaceholder cuts text at the next {{. The path is nil unless a dotted name and }} follow.
func nextPlaceholder(text string) (before string, path []string, after string) {
	start := strings.Index(text, "{{")
	if start < 0 {
		return text, nil, ""
	}
	inside := strings.TrimLeft(text[start+2:], " ")
	rest := strings.TrimLeftFunc(inside, func(r rune) bool { return r == '_' || r == '.' || unicode.IsLetter(r) || unicode.IsDigit(r) })
	name := strings.TrimPrefix(inside[:len(inside)-len(rest)], ".")
	after, closed := strings.CutPrefix(strings.TrimLeft(rest, " "), "}}")
	if !closed || name == "" || name[0] <= '9' {
		return text[:start+1], nil, text[start+1:]
	}
	return text[:start], strings.Split(name, "."), after
}

// insert writes the part of v that the fields lead to.
func insert(out *joiner, v starlark.Value, fields []string) error {
	for _, field := range fields {
		var next starlark.Value
		switch v := v.(type) {
		case *starlark.Dict:
			if value, found, _ := v.Get(starlark.String(field)); found {
				next = value
			}
		case starlark.HasAttrs:
			next, _ = v.Attr(field)
		}
		if next == nil {
			return fmt.Errorf("%s has no field %s", v.Type(), field)
		}
		v = next
	}
	switch v := v.(type) {
	case starlark.String:
		out.text(string(v))
	case *dsl.Secret:
		out.secret(v)
	case startime.Time:
		out.text(time.Time(v).Format(time.RFC3339))
	case startime.Duration:
		out.text(v.String())
	default:
		text, err := dsl.Any.ToJSON(v)
		out.text(string(text))
		return err
	}
	return nil
}

package helpers

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

// newMatchType returns the type of a match. It is a record so that it can be stored.
func newMatchType() *dsl.Type {
	method := func(name, doc string, params []dsl.Param, fn func(c *dsl.Call, m *dsl.Record) (starlark.Value, error)) *dsl.Builtin {
		return &dsl.Builtin{Name: "match." + name, Doc: doc, Params: params, Example: "m." + name + "()", Fn: func(c *dsl.Call) (starlark.Value, error) {
			return fn(c, c.Receiver.(*dsl.Record))
		}}
	}
	texts := func(m *dsl.Record) starlark.Tuple {
		return slices.Collect(starlark.Elements(m.Get("texts").(starlark.Iterable)))
	}
	offset := func(field string) func(*dsl.Call, *dsl.Record) (starlark.Value, error) {
		return func(_ *dsl.Call, m *dsl.Record) (starlark.Value, error) { return m.Get(field), nil }
	}
	group := option("group", dsl.OneOf(dsl.Int, dsl.Str), starlark.MakeInt(0), "A group's number or name; 0 is the whole match.")
	return dsl.NewRecordType("Match",
		dsl.Field{Name: "texts", Type: dsl.ListOf(dsl.Optional(dsl.Str)), Doc: "The whole match, then each group."},
		dsl.Field{Name: "named", Type: dsl.DictOf(dsl.Optional(dsl.Str)), Doc: "The groups that have names."},
		dsl.Field{Name: "first", Type: dsl.Int, Doc: "The byte offset of the match."},
		dsl.Field{Name: "after", Type: dsl.Int, Doc: "The byte offset just past it."},
	).WithMethods(
		method("group", "The text of a group, or None if it took no part.", []dsl.Param{group}, func(c *dsl.Call, m *dsl.Record) (starlark.Value, error) {
			if _, byName := c.Value("group").(starlark.String); byName {
				if v, found, _ := m.Get("named").(*starlark.Dict).Get(c.Value("group")); found {
					return v, nil
				}
			} else if i, all := c.Int("group"), texts(m); i >= 0 && i < len(all) {
				return all[i], nil
			}
			return nil, fmt.Errorf("the pattern has no group %s", c.Value("group"))
		}),
		method("groups", "The texts of the groups, as a tuple.", nil, func(_ *dsl.Call, m *dsl.Record) (starlark.Value, error) {
			all := texts(m)
			return all[min(1, len(all)):], nil
		}),
		method("groupdict", "The texts of the named groups.", nil, offset("named")),
		method("start", "Where the match begins.", nil, offset("first")),
		method("end", "Where the match ends.", nil, offset("after")),
	)
}

// patterns keeps compiled expressions, since scripts use a few of them over and over.
type patterns struct {
	mu       sync.Mutex
	compiled map[[2]string]*regexp.Regexp
}

const maxPatterns = 256

// compile compiles the argument pattern, as the %s of a frame that may anchor it.
func (p *patterns) compile(c *dsl.Call, frame string) (*regexp.Regexp, error) {
	pattern := c.String("pattern")
	key := [2]string{frame, pattern}
	p.mu.Lock()
	re := p.compiled[key]
	p.mu.Unlock()
	if re != nil {
		return re, nil
	}
	re, err := regexp.Compile(pattern) // as written, for the sake of the error
	if full := strings.Replace(frame, "%s", unicodeWords(pattern), 1); err == nil && full != pattern {
		re, err = regexp.Compile(full)
	}
	if err != nil {
		return nil, c.Errorf("pattern", "%s\npatterns are RE2, which has no lookaround or backreferences", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.compiled == nil || len(p.compiled) >= maxPatterns {
		p.compiled = map[[2]string]*regexp.Regexp{}
	}
	p.compiled[key] = re
	return re, nil
}

// A matcher is one call's pattern and text.
type matcher struct {
	*regexp.Regexp
	text      string
	matchType *dsl.Type
}

// group returns the text of a match's group i, or missing if it took no part.
func (m matcher) group(at []int, i int, missing starlark.Value) starlark.Value {
	if at[2*i] < 0 {
		return missing
	}
	return starlark.String(m.text[at[2*i]:at[2*i+1]])
}

func (m matcher) groups(at []int, missing starlark.Value) starlark.Tuple {
	texts := make(starlark.Tuple, len(at)/2)
	for i := range texts {
		texts[i] = m.group(at, i, missing)
	}
	return texts
}

func (m matcher) match(at []int) starlark.Value {
	if at == nil {
		return starlark.None
	}
	texts, named := m.groups(at, starlark.None), new(starlark.Dict)
	for i, name := range m.SubexpNames() {
		if name != "" {
			_ = named.SetKey(starlark.String(name), texts[i]) // a fresh dict takes any string
		}
	}
	return m.matchType.New(starlark.NewList(texts), named, starlark.MakeInt(at[0]), starlark.MakeInt(at[1]))
}

// all finds the matches, at most as many as the named argument says if that is above zero.
func (m matcher) all(c *dsl.Call, limit string) [][]int {
	if n := c.Int(limit); n > 0 {
		return m.FindAllStringSubmatchIndex(m.text, n)
	}
	return m.FindAllStringSubmatchIndex(m.text, -1)
}

func regexpBuiltins(matchType *dsl.Type) []*dsl.Builtin {
	cache := new(patterns)
	pattern, text := param("pattern", dsl.Str, "An RE2 expression; (?i) ignores case, (?m) and (?s) work too."), param("text", dsl.Str, "What to search.")
	with := func(frame string, fn func(*dsl.Call, matcher) (starlark.Value, error)) func(*dsl.Call) (starlark.Value, error) {
		return func(c *dsl.Call) (starlark.Value, error) {
			re, err := cache.compile(c, frame)
			if err != nil {
				return nil, err
			}
			return fn(c, matcher{re, c.String("text"), matchType})
		}
	}
	first := func(name, frame, doc string) *dsl.Builtin {
		return &dsl.Builtin{
			Name: name, Doc: doc + ", or None.", Example: name + `(r"order (\d+)", text)`,
			Params: []dsl.Param{pattern, text}, Returns: dsl.Optional(matchType),
			Fn: with(frame, func(_ *dsl.Call, m matcher) (starlark.Value, error) {
				return m.match(m.FindStringSubmatchIndex(m.text)), nil
			}),
		}
	}
	search := first("re.search", "%s", "The first match anywhere in the text")
	search.Methods = matchType.Methods()
	zero := starlark.MakeInt(0)
	return []*dsl.Builtin{
		search,
		first("re.match", `\A(?:%s)`, "The match at the start of the text"),
		first("re.fullmatch", `\A(?:%s)\z`, "The match of the whole text"),
		{
			Name: "re.findall", Fn: with("%s", findAll),
			Doc:     "Every match: its text, or its one group, or a tuple of its groups.",
			Example: `re.findall(r"\d+", text)`,
			Params:  []dsl.Param{pattern, text},
		}, {
			Name: "re.sub", Returns: dsl.Str, Fn: with("%s", substitute),
			Doc:     "The text with each match replaced.",
			Example: `re.sub(r"(\w+)@\S+", r"\1@...", text)`,
			Params: []dsl.Param{
				pattern, param("replacement", nil, `Text, in which \1 and \g<name> are groups; or a function of the match.`), text,
				option("count", dsl.Int, zero, "The most matches to replace; 0 for all."),
			},
		}, {
			Name: "re.split", Fn: with("%s", split),
			Doc:     "The pieces between matches, with the text of any groups among them.",
			Example: `re.split(r"[,;]\s*", text)`,
			Params:  []dsl.Param{pattern, text, option("maxsplit", dsl.Int, zero, "The most matches to split at; 0 for all.")},
		}, {
			Name: "re.escape", Returns: dsl.Str,
			Doc:     "A pattern that matches just this text.",
			Example: `re.escape("1+1")`,
			Params:  []dsl.Param{param("text", dsl.Str, "Any text.")},
			Fn: func(c *dsl.Call) (starlark.Value, error) {
				return starlark.String(regexp.QuoteMeta(c.String("text"))), nil
			},
		},
	}
}

func findAll(_ *dsl.Call, m matcher) (starlark.Value, error) {
	var found []starlark.Value
	for _, at := range m.FindAllStringSubmatchIndex(m.text, -1) {
		if groups := m.NumSubexp(); groups > 1 {
			found = append(found, m.groups(at, starlark.String(""))[1:])
		} else {
			found = append(found, m.group(at, groups, starlark.String("")))
		}
	}
	return starlark.NewList(found), nil
}

func split(c *dsl.Call, m matcher) (starlark.Value, error) {
	var pieces []starlark.Value
	done := 0
	for _, at := range m.all(c, "maxsplit") {
		pieces = append(append(pieces, starlark.String(m.text[done:at[0]])), m.groups(at, starlark.None)[1:]...)
		done = at[1]
	}
	return starlark.NewList(append(pieces, starlark.String(m.text[done:]))), nil
}

func substitute(c *dsl.Call, m matcher) (starlark.Value, error) {
	fn, isFunc := c.Value("replacement").(starlark.Callable)
	template, isText := starlark.AsString(c.Value("replacement"))
	if !isFunc && !isText {
		return nil, c.Errorf("replacement", "want a string or a function, got %s", c.Value("replacement").Type())
	}
	template, err := m.goTemplate(template)
	if err != nil {
		return nil, c.Errorf("replacement", "%w", err)
	}
	var out []byte
	done := 0
	for _, at := range m.all(c, "count") {
		out, done = append(out, m.text[done:at[0]]...), at[1]
		if isText {
			out = m.ExpandString(out, template, m.text, at)
			continue
		}
		v, err := starlark.Call(c.Thread, fn, starlark.Tuple{m.match(at)}, nil)
		if err != nil {
			return nil, err
		}
		text, ok := starlark.AsString(v)
		if !ok {
			return nil, c.Errorf("replacement", "%s must return a string, not %s", fn.Name(), v.Type())
		}
		out = append(out, text...)
	}
	return starlark.String(append(out, m.text[done:]...)), nil
}

// goTemplate turns a replacement in Python's spelling into regexp's.
func (m matcher) goTemplate(replacement string) (string, error) {
	var out strings.Builder
	rest := strings.ReplaceAll(replacement, "$", "$$")
	for {
		before, after, found := strings.Cut(rest, `\`)
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		digits := min(2, len(after)-len(strings.TrimLeft(after, "0123456789")))
		group, tail, closed := strings.Cut(strings.TrimPrefix(after, "g<"), ">")
		switch {
		case digits > 0:
			group, rest = after[:digits], after[digits:]
		case strings.HasPrefix(after, "g<") && closed:
			rest = tail
		case after != "" && strings.IndexByte(`\nrt`, after[0]) >= 0:
			out.WriteByte("\\\n\r\t"[strings.IndexByte(`\nrt`, after[0])])
			rest = after[1:]
			continue
		default:
			out.WriteByte('\\')
			rest = after
			continue
		}
		i, err := strconv.Atoi(group)
		if err != nil {
			i = m.SubexpIndex(group)
		}
		if i < 0 || i > m.NumSubexp() {
			return "", fmt.Errorf("the pattern has no group %s", group)
		}
		out.WriteString("${" + strconv.Itoa(i) + "}")
	}
}

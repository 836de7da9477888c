// Package habits recognises Python that is not Starlark, and words the errors
// that it causes with the spelling that works. It runs only after something has
// failed, and never decides whether code is valid.
package habits

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/syntax"
)

// A Hint is a problem at a place. Lines of Text after the first give a way out.
type Hint struct {
	Pos  syntax.Position
	Text string
}

// Explain words the failure to parse a file. The parser stops at its first
// error, so the whole file is searched for other habits to report with it.
func Explain(name, text string, failure syntax.Error) []Hint {
	const maxSearched = 1 << 20 // nobody typed a longer script, and its tokens would take gigabytes
	if len(text) > maxSearched || strings.Contains(failure.Msg, "\n") {
		return []Hint{parseFailure(nil, failure, nil)}
	}
	tokens, unclosed := scan(text)
	at := func(t *token) syntax.Position { return syntax.MakePosition(&name, t.line, t.col) }
	if unclosed != nil && strings.Contains(failure.Msg, " in string") {
		unclosed = nil // the string swallowed the bracket
	}
	var hints []Hint
	for i := range tokens {
		if t := &tokens[i]; t == unclosed && t.line <= failure.Pos.Line {
			return append(hints, Hint{at(t), fmt.Sprintf("this %s is never closed\nthe code stops making sense at line %d", t.text, failure.Pos.Line)})
		} else if habit := habitAt(tokens, i); habit != "" {
			hints = append(hints, Hint{at(t), habit})
		}
	}
	if len(hints) == 0 || hints[0].Pos.Line > failure.Pos.Line {
		hints = append(hints, parseFailure(tokens, failure, at))
	}
	return hints
}

// parseFailure rewords the parser's message. The parser often names the place
// after the token that it did not expect; the hint names the token's own.
func parseFailure(tokens []token, failure syntax.Error, at func(*token) syntax.Position) Hint {
	h, msg := Hint{failure.Pos, failure.Msg}, failure.Msg
	got, want, unexpected := strings.Cut(strings.TrimPrefix(msg, "got "), ", want ")
	last := slices.IndexFunc(tokens, func(t token) bool {
		return t.line > failure.Pos.Line || t.line == failure.Pos.Line && t.col >= failure.Pos.Col
	}) - 1
	if last < -1 {
		last = len(tokens) - 1
	}
	if last >= 0 && (unexpected && want != "primary expression" || got == "newline" || msg == "not an identifier") {
		if h.Pos = at(&tokens[last]); got == "newline" {
			h.Pos.Col += int32(len([]rune(tokens[last].text)))
		}
	}
	switch {
	case strings.Contains(msg, "does not associate"):
		h.Text = "comparisons cannot be chained\nwrite a < b and b < c"
	case strings.Contains(msg, " in string"):
		h.Text = "this string is never closed\nfor text of several lines, use \"\"\"three quotes\"\"\""
	case strings.Contains(msg, "invalid escape sequence"):
		h.Text = msg + "\nwrite a raw string, r\"...\", or double the backslash"
	case strings.ContainsAny(msg, "“”‘’"):
		h.Text = "a curly quote cannot begin or end a string\ntype a straight one: \" or '"
	case strings.Contains(msg, `'\u00a0'`), strings.Contains(msg, "\u00a0"):
		h.Text = "this is a no-break space, as text copied from a web page has\ntype a plain space in its place"
	case strings.Contains(msg, "unindent"), got == "indent":
		h.Text = "this line's indentation matches no block around it\nindent each block alike, with spaces"
	case strings.Contains(msg, "conditional expression without else"):
		h.Text = "this if needs an else\nwrite a if condition else b"
	case !unexpected:
	case want == "indent":
		h.Text = "want an indented block after the colon above\nfor an empty block, write pass"
	case got == "'='" && want == "':'":
		h.Text = "want ':', got '='\nto compare, write ==; in a dict, write \"key\": value"
	case got == "'='" && want == "newline":
		h.Text = "an assignment has one target\nwrite each on a line of its own"
	case want == "primary expression":
		h.Text = "want a value, got " + plain(got)
	case want == "','" || want == "']'" || want == "'}'" || want == "')'":
		h.Text = "want a comma or a closing bracket, got " + plain(got)
	default:
		h.Text = "want " + plain(want) + ", got " + plain(got)
	}
	return h
}

func plain(token string) string {
	switch token {
	case "newline", "outdent":
		return "the end of the line"
	case "identifier":
		return "a name"
	case "string literal":
		return "a string"
	case "int literal", "float literal":
		return "a number"
	}
	return token
}

// habitAt words the habit that begins at a token, or returns "".
func habitAt(tokens []token, i int) string {
	t, before, after := tokens[i], token{}, token{}
	if !t.first {
		before = tokens[i-1]
	}
	if i+1 < len(tokens) && !tokens[i+1].first {
		after = tokens[i+1]
	}
	if t.first {
		if habit := statementHabit(t, after); habit != "" {
			return habit
		}
	}
	switch {
	case t.kind == text && strings.ContainsAny(t.text[:strings.IndexAny(t.text, `"'`)], "fF"):
		return "Starlark has no f-strings\nwrite \"Hello %s\" % name, or \"Hello {}\".format(name)"
	case t.kind == text && before.kind == text:
		return "strings next to each other are not joined\nput + between them, or a comma if they are two items"
	case t.kind == number && strings.Contains(t.text, "_"):
		return "a number cannot have underscores\nwrite " + strings.ReplaceAll(t.text, "_", "")
	}
	switch t.text {
	case "is":
		if after.text == "not" {
			return "Starlark has no \"is not\"\nwrite x != None"
		}
		return "Starlark has no \"is\"\nwrite x == None"
	case "**", "**=":
		if before.endsValue() {
			return "Starlark has no ** operator\nwrite math.pow(x, y), or 1 << n for a whole power of two"
		} else if t.inside.is("{") {
			return "a dict cannot be unpacked into another\nwrite a | b"
		}
	case "*":
		if !before.endsValue() && (t.inside.is("[") || t.inside == nil && before.text == "," && after.kind == word && !t.inLambda) {
			return "a list cannot be unpacked with *\njoin lists with +, and split one with items[0] and items[1:]"
		}
	case "->", ":":
		if t.text == "->" || t.inside != nil && t.inside.params && !t.inLambda || t.inside == nil && before.first && before.endsValue() && before.kind == word && after.kind == word {
			return "Starlark has no type hints\nremove it; to have a type checked, write step(fn, input = T, output = T)"
		}
	case "for":
		if t.inside.is("(") && !t.repeats {
			return "Starlark has no generator expressions\nuse a list: [f(x) for x in items]"
		}
	case "{":
		if !t.hasColon && after.text != "}" && after.text != "**" {
			return "Starlark has no set literals\nwrite set([a, b]); for a dict, write {key: value}"
		}
	case ":=":
		return "Starlark has no := operator\nassign on a line of its own"
	case "&&", "||", "!":
		return "Starlark has no " + t.text + " operator\nwrite and, or, not"
	case "...":
		return "Starlark has no ...\nfor an empty block, write pass"
	case "yield":
		return "Starlark has no yield\nbuild a list and return it"
	case "await":
		return "Starlark has no await\ncall it directly; for work at the same time, use parallel or each"
	case "from":
		if t.inside != nil && after.text == "=" || before.text == "." {
			return "from is a reserved word\nname the field otherwise, with field(str, json = \"from\")"
		}
	}
	return ""
}

func statementHabit(t, after token) string {
	if after.text == "=" || after.text == "." {
		return ""
	}
	switch t.text {
	case "try":
		return "Starlark has no try\nwrite result = attempt(fn, argument) and look at result.ok, or give the step an on_error"
	case "raise":
		return "Starlark has no raise\nwrite fail(\"message\", code = \"my.code\")"
	case "import", "from":
		return "Starlark has no import\njson, re, time, math, http and the rest are there already; for a file of yours, write load(\"lib.star\", \"name\")"
	case "class":
		return "Starlark has no classes\nwrite Name = record(\"Name\", field = str)"
	case "with":
		return "Starlark has no with\nread a file with read(path) at top level, or folder(path).read(name) in a function"
	case "assert":
		if after.text != "(" {
			return "Starlark has no assert\nwrite if not condition: fail(\"message\")"
		}
	case "del":
		return "Starlark has no del\nwrite items.pop(key)"
	case "global", "nonlocal":
		return "Starlark has no " + t.text + "\n" + FrozenAdvice
	case "async":
		return "Starlark has no async\nwrite a plain def; for work at the same time, use parallel or each"
	case "match":
		if after.kind == word {
			return "Starlark has no match\nwrite if and elif, or switch({...}) in a flow"
		}
	case "@":
		return "Starlark has no decorators\ncall it after the def, as in lookup = tool(lookup_order)"
	case "//":
		return "a comment starts with #"
	case "else":
		if after.text == "if" {
			return "Starlark has no \"else if\"\nwrite elif"
		}
	}
	return ""
}

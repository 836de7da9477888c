package habits

import (
	"slices"
	"strings"
	"unicode"
)

type tokenKind uint8

const (
	symbol tokenKind = iota
	word
	number
	text
)

// A token is a piece of Python or Starlark. Starlark's own scanner is private,
// and stops at what only Python has.
type token struct {
	kind      tokenKind
	text      string
	line, col int32
	first     bool     // of its statement's line
	inside    *bracket // the innermost around it, or nil
	inLambda  bool     // among a lambda's parameters, or their colon
	hasColon  bool     // an opening bracket with a colon directly inside
	repeats   bool     // a for that follows another in the same brackets
}

type bracket struct {
	text    string
	index   int // of its token
	outer   *bracket
	params  bool // of a def
	lambdas int  // that have not reached their colon
	hasFor  bool
}

func (b *bracket) is(text string) bool { return b != nil && b.text == text }

func (t token) endsValue() bool {
	keywords := []string{"and", "or", "not", "in", "if", "elif", "else", "for", "while", "return", "lambda", "try", "except", "finally"}
	return t.kind != symbol && !slices.Contains(keywords, t.text) || t.text == ")" || t.text == "]" || t.text == "}"
}

// scan splits source into tokens, and finds the first bracket that is not closed.
func scan(source string) (tokens []token, unclosed *token) {
	src := []rune(source)
	var open *bracket
	top := &bracket{} // counts the lambdas outside brackets
	line, lineStart, first, broken := int32(1), 0, true, -1
	for i := 0; i < len(src); {
		t, end := token{line: line, col: int32(i-lineStart) + 1, first: first, inside: open}, i+1
		switch c := src[i]; {
		case c == '#':
			for end < len(src) && src[end] != '\n' {
				end++
			}
		case c == '\\':
			end = min(i+2, len(src))
		case unicode.IsSpace(c):
			first = first || c == '\n' && open == nil
		default:
			t.kind, end = tokenAt(src, i)
			t.text, first = string(src[i:end]), false
			here := top
			if open != nil {
				here = open
			}
			t.inLambda = here.lambdas > 0
			switch t.text {
			case "(", "[", "{":
				open = &bracket{text: t.text, index: len(tokens), outer: open, params: len(tokens) > 1 && tokens[len(tokens)-2].text == "def"}
			case ")", "]", "}":
				if open != nil {
					if broken < 0 && !strings.Contains("() [] {}", open.text+t.text) {
						broken = open.index
					}
					open = open.outer
				}
			case "lambda":
				here.lambdas++
			case "for":
				t.repeats, here.hasFor = here.hasFor, true
			case ":":
				if t.inLambda {
					here.lambdas--
				} else if open != nil {
					tokens[open.index].hasColon = true
				}
			}
			tokens = append(tokens, t)
		}
		for ; i < end; i++ {
			if src[i] == '\n' {
				line, lineStart = line+1, i+1
			}
		}
	}
	if broken < 0 && open != nil {
		broken = open.index
	}
	if broken >= 0 {
		unclosed = &tokens[broken]
	}
	return tokens, unclosed
}

func tokenAt(src []rune, start int) (_ tokenKind, end int) {
	end = start
	for end < len(src) && (src[end] == '_' || unicode.IsLetter(src[end]) || unicode.IsDigit(src[end])) {
		end++
	}
	switch {
	case end < len(src) && (src[end] == '"' || src[end] == '\'') && end-start <= 2 && strings.Trim(string(src[start:end]), "rbfRBF") == "":
		return text, stringEnd(src, end)
	case unicode.IsDigit(src[start]):
		return number, end
	case end > start:
		return word, end
	}
	next := string(src[start:min(start+3, len(src))])
	for _, op := range []string{"**=", "...", "**", "->", ":=", "==", "!=", "<=", ">=", "&&", "||", "//"} {
		if strings.HasPrefix(next, op) {
			return symbol, start + len(op)
		}
	}
	return symbol, start + 1
}

func stringEnd(src []rune, start int) int {
	quote := src[start : start+1]
	if start+2 < len(src) && src[start+1] == src[start] && src[start+2] == src[start] {
		quote = src[start : start+3]
	}
	for i := start + len(quote); i+len(quote) <= len(src); i++ {
		switch {
		case src[i] == '\\':
			i++
		case src[i] == '\n' && len(quote) == 1:
			return i
		case slices.Equal(src[i:i+len(quote)], quote):
			return i + len(quote)
		}
	}
	return len(src)
}

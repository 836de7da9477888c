package analysis

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

type class uint8

const (
	gap      class = iota
	spaced         // a letter or digit of a script with spaces between words
	unspaced       // a character of a script without them
	mark           // continues either
)

func classAt(text string, at int) (class, int) {
	if at >= len(text) {
		return gap, 0
	}
	if c := text[at]; c < utf8.RuneSelf {
		if isASCIIWord(c) {
			return spaced, 1
		}
		return gap, 1
	}
	r, size := utf8.DecodeRuneInString(text[at:])
	switch {
	case unicode.IsMark(r), r == softHyphen, r == 'ﾞ', r == 'ﾟ':
		return mark, size
	case !unicode.IsLetter(r) && !unicode.IsNumber(r):
		return gap, size
	case r >= 0x0E00 && (r == 'ー' || r == 'ｰ' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana,
		unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)):
		return unspaced, size
	}
	return spaced, size
}

const softHyphen = '\u00ad'

func isASCIIWord(c byte) bool { return c|0x20-'a' < 26 || isDigit(c) }
func isDigit(c byte) bool     { return c-'0' < 10 }

// nextWord finds the first word at or after at. It is empty at the end of the
// text. A word of an unspaced script is a whole run of its characters.
func nextWord(text string, at int) (start, end int, isUnspaced bool) {
	kind, size := classAt(text, at)
	for ; kind == gap || kind == mark; kind, size = classAt(text, at) {
		if size == 0 {
			return at, at, false
		}
		at += size
	}
	start = at
	for {
		for kind == spaced && at < len(text) && isASCIIWord(text[at]) {
			at++
		}
		next, size := classAt(text, at)
		if next != kind && next != mark {
			if kind == unspaced {
				return start, at, true
			}
			if size = joiner(text, at); size == 0 {
				return start, at + languageSuffix(text[start:at], text[at:]), false
			}
		}
		at += size
	}
}

// joiner returns the length of the punctuation at text[at] if it stands inside
// a word, as in snake_case, e-mail, 3.6 and don't, and otherwise 0.
func joiner(text string, at int) int {
	if at+1 >= len(text) {
		return 0
	}
	size := 0
	switch text[at] {
	case '_':
		size = len(text[at:]) - len(strings.TrimLeft(text[at:], "_"))
	case '-', '\'':
		size = 1
	case '.':
		if isDigit(text[at-1]) && isDigit(text[at+1]) {
			size = 1
		}
	case 0xE2:
		if r, n := utf8.DecodeRuneInString(text[at:]); r == '’' || r == '‐' || r == '‑' {
			size = n
		}
	}
	if size > 0 {
		if next, _ := classAt(text, at+size); next == spaced {
			return size
		}
	}
	return 0
}

// languageSuffix returns the length of the "++" or "#" that makes C++ and C#
// words of their own.
func languageSuffix(word, rest string) int {
	switch {
	case len(word) != 1 || isDigit(word[0]):
		return 0
	case strings.HasPrefix(rest, "++"):
		return 2
	case strings.HasPrefix(rest, "#"):
		if next, _ := classAt(rest, 1); next != spaced {
			return 1
		}
	}
	return 0
}

// characters visits each character of text[start:], with its marks, and tells
// where the character after it ends.
func characters(text string, start int, visit func(from, to, pairEnd int)) {
	endOf := func(at int) int {
		_, size := classAt(text, at)
		for kind := mark; kind == mark; kind, size = classAt(text, at) {
			at += size
		}
		return at
	}
	for from, to := start, endOf(start); from < len(text); {
		next := endOf(to)
		visit(from, to, next)
		from, to = to, next
	}
}

// split takes an identifier or a hyphenated word apart.
func split(word string) []string {
	var pieces []string
	for field := range strings.FieldsFuncSeq(word, func(r rune) bool { return r == '_' || r == '-' || r == '‐' }) {
		runes, start := []rune(field), 0
		for i := 1; i < len(runes); i++ {
			if startsPiece(runes, start, i) {
				pieces = append(pieces, string(runes[start:i]))
				start = i
			}
		}
		pieces = append(pieces, string(runes[start:]))
	}
	return pieces
}

// startsPiece reports whether a change of case at i begins a new word, as at
// the H and the R of parseHTTPResponse. It does not in iPhone, URLs or IPv6.
func startsPiece(runes []rune, start, i int) bool {
	if !unicode.IsUpper(runes[i]) || i-start < 2 {
		return false
	}
	if unicode.IsLower(runes[i-1]) {
		return i+1 < len(runes)
	}
	return i+2 < len(runes) && unicode.IsLower(runes[i+1]) && unicode.IsLower(runes[i+2])
}

// joinPieces spells an identifier without its separators, so that atomic_write
// and atomicWrite are one term. Numbers stay apart: 1-5 is not 15.
func joinPieces(pieces []string) string {
	var whole []byte
	for _, piece := range pieces {
		if len(whole) > 0 && isDigit(whole[len(whole)-1]) && isDigit(piece[0]) {
			whole = append(whole, '-')
		}
		whole = append(whole, piece...)
	}
	return string(whole)
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// normalize spells ligatures, full-width letters and apostrophes one way.
func normalize(word string) string {
	if isASCII(word) {
		return word
	}
	return strings.Map(func(r rune) rune {
		switch r {
		case softHyphen:
			return -1
		case '’':
			return '\''
		}
		return r
	}, norm.NFKC.String(word))
}

// foldAccents removes from a lower-case word the marks that people leave out
// when they type. The vowel signs of Indic scripts are not among them.
func foldAccents(word string) string {
	if isASCII(word) {
		return word
	}
	var plain strings.Builder
	for _, r := range norm.NFD.String(word) {
		const from, to = "øłđðıς", "olddiσ"
		switch i := strings.IndexRune(from, r); {
		case r < 0x0700 && unicode.Is(unicode.Mn, r):
		case i >= 0:
			plain.WriteRune([]rune(to)[utf8.RuneCountInString(from[:i])])
		case r == 'ß':
			plain.WriteString("ss")
		case r == 'æ':
			plain.WriteString("ae")
		case r == 'œ':
			plain.WriteString("oe")
		default:
			plain.WriteRune(r)
		}
	}
	return norm.NFC.String(plain.String())
}

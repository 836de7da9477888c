// Package analysis turns text into the terms that an index stores and a
// question looks up. It finds words, folds case and accents, takes identifiers
// apart and stems. Nothing in the text is ever syntax. Weighing and storing
// terms is left to package index.
package analysis

import (
	"slices"
	"strings"

	"github.com/blevesearch/snowballstem"
)

// A Term is one searchable unit. An Analyzer hands out the same *Term for the
// same text until its next Trim.
type Term struct {
	Text string
	// Stop marks a word too common to tell passages apart, such as "the".
	Stop bool
	// Count is scratch space for a caller that tallies terms without a map.
	Count int
}

// A Token is one word of a text.
type Token struct {
	// Start and End are byte offsets into the text.
	Start, End int
	// Parts are the word's terms in order: one for a plain word, several for
	// an identifier such as parseHTTPResponse.
	Parts []*Term
	// Also are other terms that should find the word, such as the identifier
	// kept whole. They do not add to the length of a passage.
	Also []*Term
}

type word struct{ parts, also []*Term }

// An Analyzer analyses text in one language. It remembers the words that it
// has seen, and must be used by one goroutine at a time.
type Analyzer struct {
	language *Language
	env      *snowballstem.Env
	words    map[string]word
	terms    map[string]*Term
}

// New returns an Analyzer for the language.
func New(language *Language) *Analyzer {
	return &Analyzer{
		language: language,
		env:      snowballstem.NewEnv(""),
		words:    map[string]word{},
		terms:    map[string]*Term{},
	}
}

// Trim bounds the Analyzer's memory. Call it between texts.
func (a *Analyzer) Trim() {
	const maxWords = 200_000
	if len(a.words)+len(a.terms) > 2*maxWords {
		clear(a.words)
		clear(a.terms)
	}
}

// Tokens calls visit for each word of text, in order.
func (a *Analyzer) Tokens(text string, visit func(Token)) {
	for at := 0; ; {
		start, end, unspaced := nextWord(text, at)
		if start == end {
			return
		}
		at = end
		if unspaced {
			characters(text[:end], start, func(from, to, pairEnd int) {
				token := Token{Start: from, End: to, Parts: a.gram(text[from:to])}
				if pairEnd > to {
					token.Also = a.gram(text[from:pairEnd])
				}
				visit(token)
			})
			continue
		}
		w, ok := a.words[text[start:end]]
		if !ok {
			raw := strings.Clone(text[start:end])
			w = a.analyse(raw)
			a.words[raw] = w
		}
		if len(w.parts) > 0 {
			visit(Token{Start: start, End: end, Parts: w.parts, Also: w.also})
		}
	}
}

// gram returns the term for one or two characters of a script that is written
// without spaces.
func (a *Analyzer) gram(text string) []*Term {
	w, ok := a.words[text]
	if !ok {
		text = strings.Clone(text)
		w.parts = []*Term{a.term(normalize(text), false)}
		a.words[text] = w
	}
	return w.parts
}

func (a *Analyzer) analyse(raw string) word {
	// Longer runs are hashes and encoded data, which nobody types.
	const maxWordBytes = 160
	var w word
	if len(raw) > maxWordBytes {
		return w
	}
	pieces := split(a.language.trimApostrophe(normalize(raw)))
	also := func(t *Term) {
		if !slices.Contains(w.parts, t) && !slices.Contains(w.also, t) {
			w.also = append(w.also, t)
		}
	}
	for _, piece := range pieces {
		lower := strings.ToLower(piece)
		plain := foldAccents(lower)
		if plain == "" {
			continue
		}
		if a.language.isStop(lower) && !isAcronym(piece) {
			w.parts = append(w.parts, a.term(plain, true))
			continue
		}
		// Stemming the folded word makes "cafe" and "café" one term. Stemmers
		// know endings by their accents, so the other order is kept too.
		w.parts = append(w.parts, a.term(a.stem(plain), false))
		if plain != lower {
			also(a.term(foldAccents(a.stem(lower)), false))
		}
	}
	if len(pieces) > 1 {
		also(a.term(a.stem(foldAccents(strings.ToLower(joinPieces(pieces)))), false))
	}
	return w
}

// isAcronym tells "IT" and "WHO" from the stop words that they spell. People
// who are used to search operators also write AND, OR and NOT in capitals.
func isAcronym(piece string) bool {
	switch piece {
	case "AND", "OR", "NOT", "THE":
		return false
	}
	return len(piece) > 1 && !strings.ContainsFunc(piece, func(r rune) bool { return r < 'A' || r > 'Z' })
}

func (a *Analyzer) stem(text string) string {
	if a.language.stem == nil {
		return text
	}
	a.env.SetCurrent(text)
	a.language.stem(a.env)
	if stem := a.env.Current(); stem != "" {
		return stem
	}
	return text
}

func (a *Analyzer) term(text string, stop bool) *Term {
	if stop {
		// A space keeps the stop word "it" apart from the acronym.
		text = " " + text
	}
	t := a.terms[text]
	if t == nil {
		t = &Term{Text: text, Stop: stop}
		a.terms[text] = t
	}
	return t
}

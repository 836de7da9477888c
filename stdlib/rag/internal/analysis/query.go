package analysis

import (
	"strings"
	"unicode"
)

// A Query is the distinct terms of a question, in the order of their first use.
type Query []Weighted

// A Weighted is a term and how much it counts.
type Weighted struct {
	Text   string
	Weight float64
}

// maxQuery bounds what is read of a question, in bytes. A question is often a whole
// message, which must not fail for being long, and which asks at its start or its end.
const maxQuery = 32 << 10

// Query analyses a question. A term counts once for each time that it is used.
// Stop words count only in a question that has nothing else.
func (a *Analyzer) Query(text string) Query {
	if len(text) > maxQuery {
		text = strings.ToValidUTF8(text[:maxQuery/2]+" "+text[len(text)-maxQuery/2:], " ")
	}
	if strings.Count(text, " ") > 2 && !strings.ContainsFunc(text, unicode.IsLower) {
		// A question typed in capitals is not a list of acronyms.
		text = strings.ToLower(text)
	}
	var tokens []Token
	meaningful := false
	a.Tokens(text, func(t Token) {
		tokens = append(tokens, t)
		meaningful = meaningful || len(t.Also) > 0
		for _, part := range t.Parts {
			meaningful = meaningful || !part.Stop
		}
	})
	var q Query
	position := map[string]int{}
	add := func(term *Term, weight float64) {
		i, ok := position[term.Text]
		if !ok {
			i = len(q)
			position[term.Text] = i
			q = append(q, Weighted{Text: term.Text})
		}
		q[i].Weight += weight
	}
	for _, t := range tokens {
		// Who types an identifier wants that identifier. A hyphenated word is
		// as likely to be written as its parts.
		partWeight, alsoWeight := 1.0, 0.5
		if len(t.Parts) > 1 && !strings.ContainsAny(text[t.Start:t.End], "-‐‑") {
			partWeight, alsoWeight = 0.5, 1
		}
		for _, part := range t.Parts {
			if !part.Stop || !meaningful {
				add(part, partWeight)
			}
		}
		for _, term := range t.Also {
			add(term, alsoWeight)
		}
	}
	return q
}

// A Span is a range of bytes in a text.
type Span struct{ Start, End int }

// Matches returns the words of text that the query's terms find, in order.
// Words that touch are one span.
func (a *Analyzer) Matches(q Query, text string) []Span {
	wanted := map[string]bool{}
	for _, term := range q {
		wanted[term.Text] = true
	}
	var spans []Span
	a.Tokens(text, func(t Token) {
		found := false
		for _, terms := range [][]*Term{t.Parts, t.Also} {
			for _, term := range terms {
				found = found || wanted[term.Text]
			}
		}
		switch last := len(spans) - 1; {
		case !found:
		case last >= 0 && spans[last].End == t.Start:
			spans[last].End = t.End
		default:
			spans = append(spans, Span{t.Start, t.End})
		}
	})
	return spans
}

package orchestrator

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

// An index ranks routes by BM25. Each route's name, description and examples are one document.
type index struct {
	routes  []*route
	weights map[string][]weight // by term
}

type weight struct {
	route int
	score float64
}

func newIndex(routes []*route) *index {
	const k1, b = 1.2, 0.75
	counts, sizes, total := map[string][]weight{}, make([]float64, len(routes)), 0.0
	for i, r := range routes {
		for _, term := range terms(strings.Join(append([]string{r.id, r.name, r.description}, r.examples...), "\n")) {
			list := counts[term]
			if len(list) == 0 || list[len(list)-1].route != i {
				list = append(list, weight{route: i})
			}
			list[len(list)-1].score++
			counts[term], sizes[i], total = list, sizes[i]+1, total+1
		}
	}
	n := float64(len(routes))
	for _, list := range counts {
		idf := math.Log(1 + (n-float64(len(list))+0.5)/(float64(len(list))+0.5))
		for i, w := range list {
			list[i].score = idf * w.score * (k1 + 1) / (w.score + k1*(1-b+b*sizes[w.route]*n/total))
		}
	}
	return &index{routes, counts}
}

// match gives the best route. BM25's scores have no scale, so confidence is made of
// how far the best stands out, and how much of the message its words account for.
// One word alone never reaches newSubject.
func (x *index) match(message string) (g guess) {
	asked := terms(message)
	slices.Sort(asked)
	asked = slices.Compact(asked)
	scores, matched := make([]float64, len(x.routes)), make([]float64, len(x.routes))
	for _, term := range asked {
		for _, w := range x.weights[term] {
			scores[w.route] += w.score
			matched[w.route]++
		}
	}
	best, second := -1, -1
	for i, score := range scores {
		switch {
		case score == 0:
		case best < 0 || score > scores[best]:
			best, second = i, best
		case second < 0 || score > scores[second]:
			second = i
		}
	}
	if best < 0 {
		return g
	}
	g.best, g.confidence = x.routes[best], 1-(1-matched[best]/float64(len(asked)))*math.Pow(0.65, matched[best])
	if matched[best] == 1 {
		g.confidence = min(g.confidence, 0.75)
	}
	if second >= 0 {
		rival := scores[second] / scores[best]
		g.second, g.ambiguous, g.confidence = x.routes[second], rival > 0.8, g.confidence/(1+rival*rival*rival)
	}
	g.confidence = math.Round(g.confidence*100) / 100
	return g
}

// terms gives a text's stems, without accents or the commonest English words. A
// script that has no spaces gives each pair of characters.
func terms(text string) (all []string) {
	text = strings.Map(func(r rune) rune {
		if r >= 0x300 && r <= 0x36f { // an accent, parted from its letter
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(text))
	unspaced := func(r rune) bool { return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) }
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) }) {
		for runes, i := []rune(word), 1; i < len(runes); i++ {
			if unspaced(runes[i-1]) && unspaced(runes[i]) {
				all = append(all, string(runes[i-1:i+1]))
			}
		}
		for part := range strings.FieldsFuncSeq(word, unspaced) {
			if !strings.Contains(stopWords, " "+part+" ") {
				stem := snowballstem.NewEnv(part)
				english.Stem(stem)
				all = append(all, stem.Current())
			}
		}
	}
	return all
}

const stopWords = " a about after again all also am an and any anyone are aren as at be because been before being but by can cannot could couldn d did didn do does doesn " +
	"doing don for from get got had has have having he hello her here hey hi him his how i if in into is isn it its just know like ll m may me might much must my need no not now of " +
	"on or our please re s she should since so some someone something still t tell than thank thanks that the their them then there these they this those to too us ve very want was " +
	"wasn we were what when where which while who why will with won would you your "

package index

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/agrun/agrun/stdlib/rag/internal/analysis"
)

// The usual settings of a relevance model (RM3), but that the question keeps
// more of the weight, since a precise question gains nothing from more words.
const (
	feedbackChunks = 10
	feedbackTerms  = 10
	questionShare  = 0.8
)

// expand adds to terms those that best describe the chunks that they find.
func (r *ranker) expand(ctx context.Context, terms []analysis.Weighted) ([]analysis.Weighted, error) {
	best, err := r.rank(ctx, terms, feedbackChunks)
	if err != nil || len(best) == 0 {
		return terms, err
	}
	weights := map[string]float64{}
	t := tally{analyzer: r.analyzer}
	defer t.reset()
	for _, m := range best {
		c, err := m.part.chunk(m.chunk)
		if err != nil {
			return nil, err
		}
		// A chunk far ahead of the rest is probably the answer, and speaks for them.
		trust := math.Pow(m.score/best[0].score, 4)
		t.count(r.path(m), c)
		for _, term := range t.terms {
			if !term.Stop && len(term.Text) > 1 {
				weights[term.Text] += trust * float64(term.Count) / float64(t.length)
			}
		}
	}
	var candidates []analysis.Weighted
	for text, weight := range weights {
		candidates = append(candidates, analysis.Weighted{Text: text, Weight: weight})
	}
	// Of the frequent words, those that are rare elsewhere say most.
	candidates = heaviest(candidates, 3*feedbackTerms)
	for i, c := range candidates {
		_, count, err := r.postings(c.Text)
		if err != nil {
			return nil, err
		}
		candidates[i].Weight *= r.idf(count)
	}
	candidates = heaviest(candidates, feedbackTerms)

	scale := total(terms) * (1 - questionShare) / questionShare / total(candidates)
	expanded := slices.Clone(terms)
	for _, c := range candidates {
		i := slices.IndexFunc(expanded, func(t analysis.Weighted) bool { return t.Text == c.Text })
		if i < 0 {
			i, expanded = len(expanded), append(expanded, analysis.Weighted{Text: c.Text})
		}
		expanded[i].Weight += c.Weight * scale
	}
	return expanded, nil
}

func heaviest(terms []analysis.Weighted, n int) []analysis.Weighted {
	slices.SortFunc(terms, func(x, y analysis.Weighted) int {
		return cmp.Or(cmp.Compare(y.Weight, x.Weight), cmp.Compare(x.Text, y.Text))
	})
	return terms[:min(n, len(terms))]
}

func total(terms []analysis.Weighted) (sum float64) {
	for _, t := range terms {
		sum += t.Weight
	}
	return sum
}

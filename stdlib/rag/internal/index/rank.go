package index

import (
	"cmp"
	"context"
	"math"
	"slices"

	segmentapi "github.com/blevesearch/scorch_segment_api/v2"
	zap "github.com/blevesearch/zapx/v17"

	"github.com/agrun/agrun/stdlib/rag/internal/analysis"
)

// The textbook's parameters of BM25.
const (
	k1 = 1.2
	b  = 0.75
)

// A ranker answers one question from one snapshot.
type ranker struct {
	*snapshot
	*scratch
	analyzer     *analysis.Analyzer
	dictionaries []segmentapi.TermDictionary
}

// scratch is memory that one search hands on to the next.
type scratch struct {
	scores   []float64 // all zero between uses
	iterator segmentapi.PostingsIterator
}

// A match is a scored chunk.
type match struct {
	part  *part
	chunk uint32
	score float64
	rank  int
}

func (r *ranker) path(m match) string { return r.files[m.part.owner(m.chunk).file].path }

func better(x, y match) int {
	return cmp.Or(cmp.Compare(y.score, x.score), cmp.Compare(x.rank, y.rank))
}

// postings returns a term's postings in each part, nil where it has none, and
// the number of chunks that hold it.
func (r *ranker) postings(term string) (lists []segmentapi.PostingsList, count uint64, err error) {
	for _, p := range r.parts[len(r.dictionaries):] {
		dictionary, err := p.data.Dictionary(textField)
		if err != nil {
			return nil, 0, &damageError{err}
		}
		r.dictionaries = append(r.dictionaries, dictionary)
	}
	key := []byte(term)
	lists = make([]segmentapi.PostingsList, len(r.parts))
	for i, p := range r.parts {
		list, err := r.dictionaries[i].PostingsList(key, p.dead, nil)
		if err != nil {
			return nil, 0, &damageError{err}
		}
		if n := list.Count(); n > 0 {
			lists[i] = list
			count += n
		}
	}
	return lists, count, nil
}

func (r *ranker) idf(count uint64) float64 {
	return math.Log(1 + (float64(r.chunks)-float64(count)+0.5)/(float64(count)+0.5))
}

// rank returns the k chunks with the highest BM25 score, best first.
func (r *ranker) rank(ctx context.Context, terms []analysis.Weighted, k int) ([]match, error) {
	type found struct {
		lists  []segmentapi.PostingsList
		weight float64
	}
	var all []found
	for _, term := range terms {
		lists, count, err := r.postings(term.Text)
		if err != nil {
			return nil, err
		}
		if count > 0 {
			all = append(all, found{lists, term.Weight * r.idf(count) * (k1 + 1)})
		}
	}
	if len(all) == 0 || k <= 0 {
		return nil, nil
	}

	perTerm := k1 * b * float64(r.chunks) / float64(r.terms)
	var best []match
	floor := math.SmallestNonzeroFloat64
	for i, p := range r.parts {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if len(r.scores) < int(p.count) {
			r.scores = make([]float64, p.count)
		}
		scores := r.scores[:p.count]
		for _, term := range all {
			if term.lists[i] == nil {
				continue
			}
			r.iterator = term.lists[i].Iterator(true, true, false, r.iterator)
			for postings := r.iterator.(*zap.PostingsIterator); ; {
				next, err := postings.Next()
				if err != nil {
					return nil, &damageError{err}
				} else if next == nil {
					break
				}
				// A segment keeps a chunk's exact length where a norm would be.
				posting := next.(*zap.Posting)
				frequency, length := float64(int(posting.Frequency())), float64(int(posting.NormUint64()))
				scores[posting.Number()] += term.weight * frequency / (frequency + k1*(1-b) + perTerm*length)
			}
		}
		for chunk, score := range scores {
			if score < floor {
				continue
			}
			o := p.owner(uint32(chunk))
			best = append(best, match{p, uint32(chunk), score, o.rank + chunk - int(o.first)})
			if len(best)/2 > k {
				slices.SortFunc(best, better)
				best, floor = best[:k], best[k-1].score
			}
		}
		clear(scores)
	}
	slices.SortFunc(best, better)
	return best[:min(k, len(best))], nil
}

package index

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/agrun/agrun/stdlib/rag/internal/analysis"
)

// A Query is a question and how to answer it.
type Query struct {
	Text string
	TopK int
	// Expand adds words from the best passages to the question, and asks again.
	Expand bool
	// Progress is as for Update.
	Progress func(Progress)
}

// A Hit is a passage that answers a question.
type Hit struct {
	// Source is the file's path, then "#" and the place in it, if it has one.
	Source string
	Text   string
	Score  float64
}

// Search brings the index up to date and returns the best passages, best first.
// The same files and settings give the same hits, however the index came to be.
func (ix *Index) Search(ctx context.Context, q Query) ([]Hit, Report, error) {
	for repair := false; ; repair = true {
		var hits []Hit
		report, err := ix.refresh(ctx, repair, q.Progress)
		if err == nil {
			err = guard(func() (err error) {
				hits, err = ix.search(ctx, q)
				return err
			})
		}
		if _, damaged := errors.AsType[*damageError](err); !damaged {
			return hits, report, err
		} else if repair {
			return nil, report, fmt.Errorf("%w; delete %s, and it will be built again", err, ix.opts.Dir)
		}
	}
}

func (ix *Index) search(ctx context.Context, q Query) ([]Hit, error) {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	if ix.current == nil {
		return nil, errClosed
	}
	r := ranker{snapshot: ix.current, analyzer: ix.analyzers.Get().(*analysis.Analyzer), scratch: ix.scratch.Get().(*scratch)}
	r.analyzer.Trim()
	best, err := r.answer(ctx, r.analyzer.Query(q.Text), q.TopK, q.Expand)
	if err != nil {
		return nil, err
	}
	hits := make([]Hit, len(best))
	for i, m := range best {
		c, err := m.part.chunk(m.chunk)
		if err != nil {
			return nil, err
		}
		hits[i] = Hit{Source: strings.ToValidUTF8(r.path(m), "\uFFFD"), Text: c.Text(), Score: m.score}
		if c.Anchor != "" {
			hits[i].Source += "#" + c.Anchor
		}
	}
	// After a failure they may be half used, and are dropped.
	ix.analyzers.Put(r.analyzer)
	ix.scratch.Put(r.scratch)
	return hits, nil
}

func (r *ranker) answer(ctx context.Context, terms analysis.Query, k int, expand bool) ([]match, error) {
	if expand {
		var err error
		if terms, err = r.expand(ctx, terms); err != nil {
			return nil, err
		}
	}
	return r.rank(ctx, terms, k)
}

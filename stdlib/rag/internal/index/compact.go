package index

import (
	"context"
	"math/bits"
	"slices"

	"github.com/agrun/agrun/stdlib/rag/internal/document"
)

// fanIn is how many small segments of about one size are joined into one. Each
// chunk is thus rewritten a few times at most, however many updates there are.
const fanIn = 8

// compact moves the chunks of mostly dead and of many small segments into the
// segments being written.
func (b *builder) compact(ctx context.Context, files []entry) error {
	if b.ix.current == nil {
		return nil
	}
	type usage struct {
		chunks uint32
		weight int64
	}
	used := map[*segment]usage{}
	for _, e := range files {
		for _, sp := range e.spans {
			if u := used[sp.segment]; b.ix.current.held[sp.segment.name] != nil {
				used[sp.segment] = usage{u.chunks + sp.count, u.weight + sp.weight}
			}
		}
	}
	moving := map[*segment]bool{}
	tiers := map[int][]*segment{}
	for seg, u := range used {
		if u.chunks*2 < seg.count {
			moving[seg] = true
		} else if u.weight < minBatch {
			tier := bits.Len64(uint64(u.weight)) / 3
			tiers[tier] = append(tiers[tier], seg)
		}
	}
	for _, tier := range tiers {
		for _, seg := range tier {
			moving[seg] = len(tier) >= fanIn
		}
	}

	for i, e := range files {
		if !slices.ContainsFunc(e.spans, func(sp *span) bool { return moving[sp.segment] }) {
			continue
		}
		files[i].spans = slices.Clone(e.spans)
		for j, sp := range e.spans {
			if !moving[sp.segment] || ctx.Err() != nil {
				continue
			}
			chunks := make([]document.Chunk, sp.count)
			for k := range chunks {
				var err error
				if chunks[k], err = sp.segment.chunk(sp.first + uint32(k)); err != nil {
					return err
				}
			}
			files[i].spans[j] = b.writer.add(e.path, chunks)
		}
	}
	return nil
}

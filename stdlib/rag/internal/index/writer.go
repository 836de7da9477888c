package index

import (
	"context"
	"os"
	"runtime"
	"sync"

	"github.com/agrun/agrun/stdlib/rag/internal/analysis"
	"github.com/agrun/agrun/stdlib/rag/internal/document"
)

// Segments hold between minBatch and maxBatch bytes of chunks, but for the last
// of an update. The upper bound, times maxWorkers, bounds indexing's memory.
const (
	minBatch   = 1 << 20
	maxBatch   = 3 << 20
	maxWorkers = 3
)

func workers() int { return min(runtime.GOMAXPROCS(0), maxWorkers) }

// weightOf is about the memory that a chunk takes in a batch.
func weightOf(c document.Chunk) int64 {
	return int64(200 + len(c.Anchor) + len(c.Heading) + len(c.Body))
}

// A batch is the chunks of a segment that is still to be written.
type batch struct {
	segment *segment
	chunks  []document.Chunk
	pieces  []piece
	weight  int64
}

type piece struct {
	*span
	file string
}

// A writer gathers chunks from many goroutines into batches, and turns those
// into segments on goroutines of its own.
type writer struct {
	limit int64
	full  chan *batch
	done  sync.WaitGroup

	mu       sync.Mutex
	filling  *batch
	segments []*segment
}

// newWriter returns a writer for about total bytes, which saves its segments in
// dir unless that is empty. It reports a failure through fail.
func newWriter(ctx context.Context, dir string, language *analysis.Language, total int64, fail func(error)) *writer {
	w := &writer{limit: min(max(total/int64(2*workers()), minBatch), maxBatch), full: make(chan *batch)}
	for range workers() {
		w.done.Go(func() {
			e := encoder{tally: tally{analyzer: analysis.New(language)}}
			for b := range w.full {
				if ctx.Err() != nil {
					continue
				}
				err := e.encode(b)
				if err == nil && dir != "" {
					err = b.segment.save(dir)
				}
				if err != nil {
					fail(err)
				}
			}
		})
	}
	return w
}

// add takes some consecutive chunks of a file. The span is complete once finish
// has returned.
func (w *writer) add(file string, chunks []document.Chunk) *span {
	sp := &span{count: uint32(len(chunks))}
	for _, c := range chunks {
		sp.weight += weightOf(c)
	}
	w.mu.Lock()
	if w.filling == nil {
		w.filling = &batch{segment: newSegment()}
		w.segments = append(w.segments, w.filling.segment)
	}
	b := w.filling
	sp.segment, sp.first = b.segment, uint32(len(b.chunks))
	b.chunks, b.pieces, b.weight = append(b.chunks, chunks...), append(b.pieces, piece{sp, file}), b.weight+sp.weight
	if b.weight >= w.limit {
		// Sending under the lock keeps readers from filling further batches
		// while every encoder is busy.
		w.filling = nil
		w.full <- b
	}
	w.mu.Unlock()
	return sp
}

// finish writes the last batch and waits for them all.
func (w *writer) finish() {
	if w.filling != nil {
		w.full <- w.filling
	}
	close(w.full)
	w.done.Wait()
}

// discard drops the segments that s, which may be nil, does not use.
func (w *writer) discard(s *snapshot) {
	for _, seg := range w.segments {
		if s == nil || s.held[seg.name] == nil {
			if seg.close(); seg.path != "" {
				_ = os.Remove(seg.path) // Or the next sweep does.
			}
		}
	}
}

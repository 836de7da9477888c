package index

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/agrun/agrun/internal/oserr"
	"github.com/agrun/agrun/stdlib/rag/internal/document"
	"github.com/agrun/agrun/stdlib/rag/internal/folder"
)

// update indexes what has changed, under the lock, and returns the listing that
// the index now matches.
func (ix *Index) update(ctx context.Context, listing *folder.Listing, thorough bool, progress func(Progress)) (*folder.Listing, Report, error) {
	dir := ix.opts.Dir
	var unsaved error
	if ix.report.Unsaved != nil {
		dir = ""
	}
	if dir != "" {
		wait := patience
		if thorough || !ix.current.canStandIn() {
			wait = -1
		} else if ix.gaveUp {
			wait = 0
		}
		lock, waited, err := ix.lock(ctx, wait, progress)
		switch {
		case !thorough && (errors.Is(err, fs.ErrPermission) || oserr.Is(err, syscall.EROFS)):
			// An index that was built into a read-only image still serves.
			dir, unsaved = "", ix.cannotWrite(err)
		case err != nil:
			return nil, Report{}, ix.cannotWrite(err)
		case lock == nil:
			ix.gaveUp = true
			ix.publish(ix.current.only(listing))
			return listing, Report{Stale: true}, nil
		default:
			defer lock.Unlock() //nolint:errcheck // Closing the file unlocks it in any case.
			if waited {
				if listing, err = ix.monitor.Listing(ctx, true); err != nil {
					return nil, Report{}, err
				}
			}
			if ix.load(); thorough && ix.current != nil {
				ix.publish(ix.current.verified(ix.intact))
			}
		}
	}

	var old []entry
	if ix.current != nil {
		old = ix.current.files
		// Searches that do not wait for this update must not find what is gone.
		ix.publish(ix.current.only(listing))
	}
	b := builder{ix: ix, dir: dir, listing: listing, progress: progress}
	next, err := b.build(ctx, old)
	if err == nil && dir != "" && (!ix.current.canStandIn() || !slices.EqualFunc(old, next.files, sameEntry)) {
		if err = ix.commit(next); err != nil {
			// The manifest may be in place, so its segments must stay.
			next.closeExcept(ix.current)
			err = ix.cannotWrite(err)
		}
	}
	if err != nil {
		return nil, Report{}, err
	}
	ix.publish(next)
	b.report.Unsaved = unsaved
	return listing, b.report, nil
}

func (ix *Index) cannotWrite(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fmt.Errorf(`cannot write the index in %s: %s; set db to a folder that can be written, or to ":memory:"`, ix.opts.Dir, folder.Cause(err))
}

func sameEntry(a, b entry) bool {
	return a.path == b.path && a.stamp == b.stamp && a.settled == b.settled && a.digest == b.digest &&
		a.problem == b.problem && slices.Equal(a.spans, b.spans)
}

// A builder carries out one update.
type builder struct {
	ix      *Index
	dir     string
	listing *folder.Listing
	reader  *document.Reader
	writer  *writer

	mu       sync.Mutex
	progress func(Progress)
	reached  Progress
	report   Report
}

// build returns the index of the listing, given the entries of the last one.
func (b *builder) build(parent context.Context, old []entry) (*snapshot, error) {
	files := make([]entry, len(b.listing.Files))
	var stale []int
	for i, f := range b.listing.Files {
		for ; len(old) > 0 && old[0].path < f.Path; old = old[1:] {
			b.report.Removed++
		}
		if len(old) > 0 && old[0].path == f.Path {
			files[i], old = old[0], old[1:]
		}
		if !files[i].current(f) {
			stale = append(stale, i)
			b.reached.Total += f.Stamp.Size
		}
	}
	b.report.Removed += len(old)

	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	cacheDir := ""
	if b.dir != "" {
		cacheDir = filepath.Join(b.dir, pdfCacheName)
	}
	b.reader = document.NewReader(b.ix.opts.ChunkSize, cacheDir)
	defer b.reader.Close()
	b.writer = newWriter(ctx, b.dir, b.ix.opts.Language, b.reached.Total, func(err error) { fail(b.ix.cannotWrite(err)) })

	var next atomic.Int64
	var readers sync.WaitGroup
	for range min(workers(), len(stale)) {
		readers.Go(func() {
			for n := next.Add(1); n <= int64(len(stale)) && ctx.Err() == nil; n = next.Add(1) {
				i := stale[n-1]
				files[i] = b.read(ctx, b.listing.Files[i], files[i])
			}
		})
	}
	readers.Wait()
	if ctx.Err() == nil {
		if err := guard(func() error { return b.compact(ctx, files) }); err != nil {
			fail(err)
		}
	}
	b.writer.finish()
	if ctx.Err() != nil {
		b.writer.discard(nil)
		return nil, context.Cause(ctx)
	}
	built := newSnapshot(files)
	b.writer.discard(built)
	return built, nil
}

// read returns the entry of a file whose stamp differs from that of old.
func (b *builder) read(ctx context.Context, file folder.File, old entry) entry {
	e := entry{path: file.Path, stamp: file.Stamp, settled: file.Stamp.Settled(time.Now())}
	src := &source{ctx: ctx, advance: b.advance, left: file.Stamp.Size}
	defer func() { b.advance(src.left) }()

	if old.digest != "" && old.stamp.Size == file.Stamp.Size && old.digest == b.digest(file) {
		// A checkout or a copy gives every file a new stamp.
		old.stamp, old.settled = e.stamp, e.settled
		return old
	}
	f, err := b.listing.Open(file)
	if err != nil {
		src.err = err
	} else {
		defer f.Close() //nolint:errcheck // It was only read.
		sum := sha256.New()
		src.reader = io.TeeReader(f, sum)
		e.spans, err = b.chunk(ctx, file, src)
		e.digest = string(sum.Sum(nil)[:digestSize])
	}

	if src.err != nil || errors.Is(err, document.ErrTemporary) {
		e.settled, e.digest = false, ""
	}
	if _, partly := errors.AsType[*document.Skipped](err); err != nil {
		if e.problem = folder.Cause(err); !partly {
			e.spans = nil
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case len(e.spans) == 0 && e.problem != "":
	case old.path == "":
		b.report.Added++
	default:
		b.report.Changed++
	}
	return e
}

const digestSize = 16

// digest hashes a file's content. It is empty if that cannot be read.
func (b *builder) digest(file folder.File) string {
	f, err := b.listing.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close() //nolint:errcheck // It was only read.
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return ""
	}
	return string(sum.Sum(nil)[:digestSize])
}

// chunk hands a file's chunks to the writer as they are read, so that a large
// file is never in memory whole.
func (b *builder) chunk(ctx context.Context, file folder.File, src io.Reader) (spans []*span, err error) {
	const maxPiece = 256 << 10
	var chunks []document.Chunk
	var weight int64
	flush := func() {
		if len(chunks) > 0 {
			spans = append(spans, b.writer.add(file.Path, chunks))
			chunks, weight = chunks[:0], 0
		}
	}
	err = b.reader.Read(ctx, file.Format, src, func(c document.Chunk) {
		chunks = append(chunks, c)
		if weight += weightOf(c); weight > maxPiece {
			flush()
		}
	})
	flush()
	return spans, err
}

func (b *builder) advance(bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reached.Done += bytes
	b.progress(b.reached)
}

// A source is a file being read. It reports progress, stops when its context
// ends, and remembers a failure of the file system.
type source struct {
	ctx     context.Context
	reader  io.Reader
	advance func(bytes int64)
	left    int64
	err     error
}

func (s *source) Read(p []byte) (int, error) {
	if s.err = s.ctx.Err(); s.err != nil {
		return 0, s.err
	}
	n, err := s.reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	if step := min(int64(n), s.left); step > 0 {
		s.left -= step
		s.advance(step)
	}
	return n, err
}

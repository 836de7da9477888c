// Package index keeps a full-text index in step with a folder, and ranks its
// passages for a question. It knows nothing of runs, journals or Starlark.
//
// An index is a set of immutable bleve segments and one manifest, which says
// which chunks of which segment belong to each file. An update writes new
// segments and then renames a new manifest into place. So a crash leaves the
// last good index, and searching takes no lock, in any number of processes.
package index

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/stdlib/rag/internal/analysis"
	"github.com/agrun/agrun/stdlib/rag/internal/folder"
)

// Bounds of Options.ChunkSize, in characters.
const (
	DefaultChunkSize = 2000
	MinChunkSize     = 50
	MaxChunkSize     = 1_000_000
)

// Options say what to index and where.
type Options struct {
	// Folder is a path in FS, or if that is nil in the operating system.
	Folder string
	FS     fs.FS
	// Dir holds the index. If it is empty, the index is kept in memory.
	Dir       string
	Rules     folder.Rules
	Language  *analysis.Language
	ChunkSize int
}

// Progress says how far an update has come.
type Progress struct {
	// Waiting is set while another process is updating the same index.
	Waiting bool
	// Done and Total are bytes of the files that must be read.
	Done, Total int64
}

// A Report describes the index after it was compared with the folder.
type Report struct {
	Files, Chunks int
	// Added, Changed and Removed count the files that this call dealt with.
	Added, Changed, Removed int
	// Ignored, Excluded and Unknown are as in folder.Listing.
	Ignored, Excluded, Unknown int
	// Problems must not be modified.
	Problems []folder.Problem
	// Stale is set when the last good index answered, as an update was under way.
	Stale bool
	// Unsaved is why an update is held in memory only, if it is.
	Unsaved error
}

// patience is how long a search waits for someone else's update before it
// settles for the last good index.
const patience = time.Second

// An Index is safe for concurrent use.
type Index struct {
	opts      Options
	settings  string
	analyzers sync.Pool
	scratch   sync.Pool

	// turn is held while the folder is compared and the index updated. It
	// guards the fields of this group, and only its holder replaces current.
	turn    chan struct{}
	monitor *folder.Monitor
	synced  *folder.Listing // the listing that current is known to match
	report  Report          // as of synced
	gaveUp  bool            // on waiting for the process that has the lock
	intact  map[string]bool // the segments checked in this turn
	closed  bool

	// building is when the update under way began, in Unix nanoseconds, or 0.
	building atomic.Int64

	mu      sync.RWMutex // held to read from current's segments
	current *snapshot    // nil until there is an index with these settings
}

// New returns an Index. It touches no file until it is used.
func New(opts Options) *Index {
	ix := &Index{
		opts:     opts,
		settings: fmt.Sprintf("language=%s chunk_size=%d", opts.Language.Name, opts.ChunkSize),
		intact:   map[string]bool{},
		turn:     make(chan struct{}, 1),
		monitor:  folder.NewMonitor(opts.FS, opts.Folder, opts.Rules),
	}
	ix.analyzers.New = func() any { return analysis.New(opts.Language) }
	ix.scratch.New = func() any { return new(scratch) }
	return ix
}

// Close waits for an update under way, and frees the index's files.
func (ix *Index) Close() {
	ix.turn <- struct{}{}
	defer func() { <-ix.turn }()
	ix.closed = true
	ix.monitor.Close()
	ix.publish(nil)
}

// Update brings the index up to date, waiting for any other process that is
// doing the same. It also checks every segment against its checksum. progress
// may be nil; it is called by one goroutine at a time.
func (ix *Index) Update(ctx context.Context, progress func(Progress)) (Report, error) {
	return ix.refresh(ctx, true, progress)
}

// refresh makes current match the folder. Unless thorough, it may settle for an
// index that someone else is updating.
func (ix *Index) refresh(ctx context.Context, thorough bool, progress func(Progress)) (Report, error) {
	if progress == nil {
		progress = func(Progress) {}
	}
	if taken, err := ix.takeTurn(ctx, thorough); err != nil || !taken {
		return Report{Stale: true}, err
	}
	defer func() { <-ix.turn }()
	if ix.closed {
		return Report{}, errClosed
	}
	listing, err := ix.monitor.Listing(ctx, thorough)
	if err != nil {
		return Report{}, err
	}
	if listing == ix.synced {
		return ix.report, nil
	}
	ix.synced = nil
	var done Report
	if !ix.current.matches(listing) && ix.report.Unsaved == nil {
		ix.load()
	}
	if clear(ix.intact); thorough && ix.current != nil {
		ix.publish(ix.current.verified(ix.intact))
	}
	if !ix.current.matches(listing) {
		ix.building.Store(time.Now().UnixNano())
		defer ix.building.Store(0)
		if listing, done, err = ix.update(ctx, listing, thorough, progress); err != nil {
			return Report{}, err
		}
	}
	ix.report = ix.describe(listing, done)
	if !done.Stale {
		ix.synced, ix.gaveUp = listing, false
	}
	report := ix.report
	report.Added, report.Changed, report.Removed = done.Added, done.Changed, done.Removed
	return report, nil
}

var errClosed = errors.New("the knowledge base is closed")

func (ix *Index) takeTurn(ctx context.Context, thorough bool) (bool, error) {
	select {
	case ix.turn <- struct{}{}:
		return true, nil
	default:
	}
	poll := time.NewTicker(patience / 10)
	defer poll.Stop()
	for {
		if began := ix.building.Load(); !thorough && began != 0 && time.Since(time.Unix(0, began)) > patience {
			ix.mu.RLock()
			usable := ix.current.canStandIn()
			ix.mu.RUnlock()
			if usable {
				return false, nil
			}
		}
		select {
		case ix.turn <- struct{}{}:
			return true, nil
		case <-ctx.Done():
			return false, ctx.Err()
		case <-poll.C:
		}
	}
}

func (ix *Index) describe(listing *folder.Listing, done Report) Report {
	report := Report{
		Chunks:  ix.current.chunks,
		Ignored: listing.Ignored, Excluded: listing.Excluded, Unknown: listing.Unknown,
		Problems: slices.Clone(listing.Problems),
		Stale:    done.Stale, Unsaved: done.Unsaved,
	}
	if done.Unsaved == nil {
		report.Unsaved = ix.report.Unsaved
	}
	for _, file := range ix.current.files {
		if file.problem != "" {
			report.Problems = append(report.Problems, folder.Problem{Path: file.path, Cause: file.problem})
		}
		if file.problem == "" || len(file.spans) > 0 {
			report.Files++
		}
	}
	slices.SortFunc(report.Problems, func(a, b folder.Problem) int { return strings.Compare(a.Path, b.Path) })
	return report
}

// publish makes next the index that searches see, and closes the segments that
// it no longer needs.
func (ix *Index) publish(next *snapshot) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.current.closeExcept(next)
	ix.current = next
}

// Package bolt keeps runs in a state directory: a bbolt file with a redo log in
// front of it. Any number of processes on one machine may open the same
// directory. The package implements the contract in package stores, and leaves
// the meaning of what it keeps to the engine.
package bolt

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/disk"
	"github.com/agrun/agrun/stores/bolt/internal/kv"
	"github.com/agrun/agrun/stores/bolt/internal/ledger"
	"github.com/agrun/agrun/stores/bolt/internal/share"
)

// Options are for tests; the zero value is right for everything else. They take
// effect while this process is the one that holds the state file. The functions
// may be called from any goroutine, and must not call the store.
type Options struct {
	// OnPoint is called at each of the crash points that [Points] names.
	OnPoint func(name string)
	// Fault is called before each "write" and each "sync" of the file or directory
	// at path. If it returns an error, that stands for the disk's own.
	Fault func(op, path string) error
	// CheckpointBytes is how much log gathers before it is moved into the state
	// file. Zero means 4 MiB.
	CheckpointBytes int
}

// Points names the crash points, which lie around every durable write.
func Points() []string {
	return []string{
		disk.CreateBeforeRename, disk.CreateAfterRename,
		disk.LogBeforeWrite, disk.LogBeforeSync, disk.LogAfterSync,
		disk.CheckpointBeforeCommit, disk.CheckpointAfterCommit,
		disk.CloseBetweenLogs,
	}
}

// defaultLease stands in for a Worker.Lease that is not set.
const defaultLease = 30 * time.Second

// A Store is one process's use of a state directory. It is safe for concurrent use.
type Store struct {
	dir      string
	member   *share.Member
	sessions atomic.Uint64
}

var _ stores.Store = (*Store)(nil)

// Open opens the state directory dir, creating it if need be. A state file that
// is damaged, or newer than this package, is refused and left as it is.
func Open(dir string, opts Options) (*Store, error) {
	member, err := share.Open(dir, kv.Options{
		Hooks:           disk.Hooks{OnPoint: opts.OnPoint, Fault: opts.Fault},
		CheckpointBytes: opts.CheckpointBytes,
	})
	if err != nil {
		return nil, err
	}
	return &Store{dir: dir, member: member}, nil
}

// Join implements [stores.Store].
func (s *Store) Join(ctx context.Context, w stores.Worker) (stores.Session, error) {
	if err := checkNotMoved(s.dir, w.App); err != nil {
		return nil, err
	}
	if w.Lease <= 0 {
		w.Lease = defaultLease
	}
	id := ledger.SessionID{Process: s.member.Process(), Number: s.sessions.Add(1)}
	session := &session{member: s.member, caller: ledger.Caller{Session: id, App: w.App, Lease: w.Lease}}
	if _, err := session.do(ctx, ledger.Request{Op: ledger.OpJoin, Notify: w.Notify}); err != nil {
		return nil, err
	}
	return session, nil
}

// Backup writes one self-contained bbolt file that holds every commit which
// returned before the call. Commits go on meanwhile. To restore it, copy it into
// an empty directory as state.db. After an error, what was written is of no use.
func (s *Store) Backup(ctx context.Context, w io.Writer) error { return s.member.Backup(ctx, w) }

// Close implements [stores.Store]. If other processes have the directory open,
// one of them takes the state file over.
func (s *Store) Close() error { return s.member.Close() }

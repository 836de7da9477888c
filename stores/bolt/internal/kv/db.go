// Package kv is a durable ordered map: a bbolt file with a redo log in front.
//
// An update changes a table in memory and is done once the log holds it; updates
// that arrive together share one sync. In the background a full table is frozen
// and checkpointed into the file, while a new one takes the updates. What keys
// and values mean is left to the caller, and so is keeping other processes out.
package kv

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/disk"
	"github.com/agrun/agrun/stores/bolt/internal/redo"
)

// Options tune a DB.
type Options struct {
	disk.Hooks
	// CheckpointBytes is how much log a checkpoint waits for; zero for the default.
	CheckpointBytes int
}

// A DB is safe for concurrent use.
type DB struct {
	file    *file
	log     *redo.Log // used by the goroutine that leads a batch
	limit   int
	skipped atomic.Int64 // deletions that reads have stepped over since the last freeze
	users   sync.WaitGroup

	mu       sync.Mutex
	active   *table
	logged   int    // bytes of log behind active
	open     *batch // takes updates
	flying   *batch // on its way to disk, or nil
	spare    batch  // buffers to use again
	leading  bool   // a goroutine is writing a batch, or has been told to
	epoch    uint64
	tx       Tx
	closed   bool
	broken   error // nothing more may be written
	frozen   *table
	frozenAt uint64 // the last frame in frozen
	saving   *checkpoint
	retryAt  time.Time // of a checkpoint that failed
}

// Open opens the DB in dir, which must exist, and recovers it from any crash.
func Open(dir string, opts Options) (*DB, error) {
	f, frame, err := openFile(dir, opts.Hooks)
	if err != nil {
		return nil, err
	}
	db := &DB{file: f, limit: opts.CheckpointBytes, active: newTable()}
	if db.limit <= 0 {
		db.limit = defaultCheckpointBytes
	}
	if err := db.recover(dir, frame); err != nil {
		if db.log != nil {
			_ = db.log.Close()
		}
		_ = f.db.Close()
		return nil, err
	}
	return db, nil
}

func (db *DB) recover(dir string, last uint64) (err error) {
	var frames []redo.Frame
	if db.log, frames, err = redo.Open(dir, db.file.id, last, db.file.hooks); err != nil {
		return err
	}
	for i, f := range frames {
		if i > 0 && f.File != frames[i-1].File {
			db.freeze(last)
		}
		if err := replay(db.active, f.Payload); err != nil {
			return disk.Damaged(redo.Paths(dir)[f.File], err)
		}
		last = f.Number
		db.logged += len(f.Payload)
	}
	db.open = db.newBatch(last + 1)
	if leftLog(dir) == "" {
		return nil
	}
	return db.file.settle()
}

// enter admits a call, which must end with db.users.Done. It holds db.mu if it
// returns nil.
func (db *DB) enter() error {
	db.mu.Lock()
	if db.closed {
		db.mu.Unlock()
		return stores.ErrClosed
	}
	db.users.Add(1)
	return nil
}

// noteFailure stops all writing if err says that more of it could do harm.
// db.mu is held.
func (db *DB) noteFailure(err error) {
	if err != nil && db.broken == nil && (errors.Is(err, disk.ErrDamaged) || errors.Is(err, errUnsettled)) {
		db.broken = err
	}
}

// Close waits for calls under way, moves the log into the state file and removes
// it. If that fails the log stays, and nothing is lost.
func (db *DB) Close() error {
	db.mu.Lock()
	closed := db.closed
	db.closed = true
	db.mu.Unlock()
	if closed {
		return nil
	}
	db.users.Wait()
	db.mu.Lock()
	defer db.mu.Unlock()
	err := errors.Join(db.drain(), db.log.Close())
	if err == nil {
		err = db.log.Remove()
	}
	return errors.Join(err, db.file.db.Close())
}

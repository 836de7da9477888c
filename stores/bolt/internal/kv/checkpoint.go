package kv

import (
	"io"
	"time"

	"go.etcd.io/bbolt"
)

const (
	// A table is frozen at any of these. They bound the heap and the time that
	// recovery takes.
	defaultCheckpointBytes = 4 << 20
	maxEntries             = 32 << 10
	maxSkipped             = 256 << 10

	// Updates wait for a checkpoint once the next table is this many times too full.
	backlog = 2

	retryDelay = time.Second
)

// A checkpoint is one attempt to move the frozen table into the state file.
type checkpoint struct {
	done chan struct{}
	err  error
}

// The methods below that are not exported need db.mu. Those that wait release it meanwhile.

func (db *DB) full() bool {
	return db.logged >= db.limit || db.active.Len() >= maxEntries || db.skipped.Load() >= maxSkipped
}

func (db *DB) freeze(frame uint64) {
	db.frozen, db.frozenAt = db.active, frame
	db.active, db.logged = newTable(), 0
	db.skipped.Store(0)
}

// canCheckpoint reports whether there is a frozen table that the log holds whole.
func (db *DB) canCheckpoint() bool {
	return db.frozen != nil && (db.flying == nil || db.flying.frame > db.frozenAt)
}

func (db *DB) startCheckpoint() {
	if db.saving != nil || db.broken != nil {
		return
	}
	c := &checkpoint{done: make(chan struct{})}
	db.saving = c
	go func(t *table, frame uint64) {
		c.err = db.file.absorb(t, frame)
		db.mu.Lock()
		defer db.mu.Unlock()
		db.saving = nil
		if c.err == nil {
			db.frozen = nil
		} else {
			db.retryAt = time.Now().Add(retryDelay)
			db.noteFailure(c.err)
		}
		close(c.done)
		// A burst may have ended with the next table full too. Don't let it sit in the heap.
		if c.err == nil && db.broken == nil && db.full() && !db.closed {
			db.users.Add(1)
			defer db.users.Done()
			_ = db.forceFreeze() // the next update meets any failure
		}
	}(db.frozen, db.frozenAt)
}

func (db *DB) retryCheckpoint() {
	if db.frozen != nil && db.saving == nil && time.Now().After(db.retryAt) {
		db.startCheckpoint()
	}
}

// awaitCheckpoint waits for the frozen table to take its next step towards the file.
func (db *DB) awaitCheckpoint() error {
	if !db.canCheckpoint() {
		b := db.flying
		db.mu.Unlock()
		defer db.mu.Lock()
		return await(b.frame, b)
	}
	db.startCheckpoint()
	c := db.saving
	if c == nil {
		return db.broken
	}
	db.mu.Unlock()
	defer db.mu.Lock()
	<-c.done
	return c.err
}

// makeRoom holds an update back while checkpoints lag far behind.
func (db *DB) makeRoom() error {
	for db.frozen != nil && (db.logged >= backlog*db.limit || db.active.Len() >= backlog*maxEntries) {
		if err := db.awaitCheckpoint(); err != nil {
			return err
		}
	}
	return db.broken
}

// drain moves everything into the file, once no update can come.
func (db *DB) drain() error {
	for db.frozen != nil || db.active.Len() > 0 {
		if db.frozen == nil {
			db.freeze(db.open.frame - 1)
		}
		if err := db.awaitCheckpoint(); err != nil {
			return err
		}
	}
	return db.broken
}

// forceFreeze freezes the table, unless another is frozen first. Only the leader
// of a batch may turn the log, so it sends one, which deletes the one key that a checkpoint leaves alone.
func (db *DB) forceFreeze() error {
	b := db.open
	b.freeze = true
	b.payload = appendEntry(b.payload, newEntry([]byte(firstKey), nil, true, b.frame))
	defer db.mu.Lock()
	return db.commit(b)
}

// flush returns once the file holds every update that was done before the call.
func (db *DB) flush() error {
	target := db.open.frame - 1
	for db.broken == nil {
		switch {
		case db.frozen != nil:
			frame := db.frozenAt
			durable := db.canCheckpoint()
			if err := db.awaitCheckpoint(); err != nil || durable && frame >= target {
				return err
			}
		case db.frozenAt >= target || db.active.Len() == 0 && db.flying == nil:
			return nil
		default:
			if err := db.forceFreeze(); err != nil {
				return err
			}
		}
	}
	return db.broken
}

// Backup writes a state file that holds every update done before the call.
// Updates go on meanwhile.
func (db *DB) Backup(w io.Writer) error {
	if err := db.enter(); err != nil {
		return err
	}
	defer db.users.Done()
	err := db.flush()
	db.mu.Unlock()
	if err != nil {
		return err
	}
	return db.file.guard(func() error {
		return db.file.db.View(func(tx *bbolt.Tx) error {
			// A backup of a damaged file would be false comfort.
			if err := db.file.inspectSnapshot(tx); err != nil {
				return err
			}
			_, err := tx.WriteTo(w)
			return err
		})
	})
}

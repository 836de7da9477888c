package kv

import "slices"

// A batch is the updates that share one log frame and one sync.
//
// No goroutine is set aside to write batches. An update that finds the log idle
// writes its own; the rest gather in the next, and one of them is told to lead it.
type batch struct {
	frame   uint64
	payload []byte
	changes []change
	freeze  bool          // freeze the table with this batch
	lead    chan struct{} // receives once, if the batch has to wait for its turn
	done    chan struct{}
	err     error // set before done is closed
}

// A change is what it takes to undo one write to the active table.
type change struct {
	now, was entry // was is zero if the table did not have the key
}

// Buffers past these sizes are not kept for the next batch.
const (
	keptPayload = 8 << 20
	keptChanges = 8 << 10
)

func (db *DB) newBatch(frame uint64) *batch {
	b := &batch{frame: frame, payload: db.spare.payload, changes: db.spare.changes, lead: make(chan struct{}, 1), done: make(chan struct{})}
	db.spare = batch{}
	return b
}

// undo takes back the changes of b from the nth on.
func (db *DB) undo(b *batch, n int) {
	for _, c := range slices.Backward(b.changes[n:]) {
		if c.was.data == nil {
			db.active.Delete(c.now)
		} else {
			db.active.Set(c.was)
		}
	}
	clear(b.changes[n:])
	b.changes = b.changes[:n]
}

// Update runs fn alone and returns once its writes, and all that it read, are on
// disk. If fn or the disk fails, none of its writes remain.
func (db *DB) Update(fn func(*Tx) error) error {
	if err := db.enter(); err != nil {
		return err
	}
	defer db.users.Done()
	if err := db.makeRoom(); err != nil {
		db.mu.Unlock()
		return err
	}
	b := db.open
	changes, size := len(b.changes), len(b.payload)
	tx := &db.tx
	*tx = Tx{db: db, active: db.active, frozen: db.frozen, batch: b, start: size}
	err := tx.run(fn)
	db.noteFailure(err)
	if err != nil {
		db.undo(b, changes)
		b.payload = b.payload[:size]
	}
	seen := tx.seen
	*tx = Tx{}
	if len(b.payload) > size {
		return db.commit(b)
	}
	if len(b.payload) == 0 {
		seen = min(seen, b.frame-1) // it read only its own writes there, now undone
	}
	flying := db.flying
	db.mu.Unlock()
	if failed := await(seen, flying, b); failed != nil {
		return failed
	}
	return err
}

// await waits for whichever of the batches is the given frame.
func await(frame uint64, batches ...*batch) error {
	for _, b := range batches {
		if b != nil && b.frame == frame {
			<-b.done
			return b.err
		}
	}
	return nil
}

// commit returns once b, the open batch, is on disk. It releases db.mu.
func (db *DB) commit(b *batch) error {
	if db.leading {
		db.mu.Unlock()
		select {
		case <-b.done:
			return b.err
		case <-b.lead:
		}
		db.mu.Lock()
	}
	db.leading = true
	db.flying, db.open = b, db.newBatch(b.frame+1)
	db.logged += len(b.payload)
	logged, frozenAt := db.logged, db.frozenAt
	froze := db.frozen == nil && (b.freeze || db.full())
	if froze {
		db.freeze(b.frame)
	}
	db.mu.Unlock()

	b.err = db.log.Append(b.frame, b.payload)

	db.mu.Lock()
	db.flying = nil
	switch {
	case b.err != nil:
		db.abandon(b, froze)
		db.logged, db.frozenAt = logged-len(b.payload), frozenAt
	case froze:
		db.log.Turn()
		db.startCheckpoint()
	default:
		db.forgetDeleted(b)
		db.retryCheckpoint()
	}
	if cap(b.payload) <= keptPayload && cap(b.changes) <= keptChanges {
		clear(b.changes)
		db.spare = batch{payload: b.payload[:0], changes: b.changes[:0]}
	}
	next := db.open
	db.leading = len(next.payload) > 0
	handOver := db.leading
	db.mu.Unlock()
	close(b.done)
	if handOver {
		next.lead <- struct{}{}
	}
	return b.err
}

// abandon takes back a batch that the log refused, and the open one, which built on it.
func (db *DB) abandon(b *batch, froze bool) {
	next := db.open
	db.undo(next, 0)
	if froze {
		db.active, db.frozen = db.frozen.Copy(), nil // readers may still hold the original
	}
	db.undo(b, 0)
	db.epoch++
	db.open = db.newBatch(b.frame)
	next.err = b.err
	close(next.done)
}

// forgetDeleted drops those of b's deletions that hide nothing, so that keys which
// come and go leave no trail for scans to step over. Until b was on disk they had
// to stay, to make readers wait.
func (db *DB) forgetDeleted(b *batch) {
	below := &db.tx
	*below = Tx{db: db, frozen: db.frozen}
	db.noteFailure(below.run(func(below *Tx) error {
		for _, c := range b.changes {
			if !c.now.deleted || below.Has(c.now.key()) {
				continue
			}
			if e, ok := db.active.Delete(c.now); ok && (!e.deleted || e.frame != b.frame) {
				db.active.Set(e) // written again since
			}
		}
		return nil
	}))
	*below = Tx{}
}

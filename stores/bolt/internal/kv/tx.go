package kv

import (
	"errors"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/agrun/agrun/stores/bolt/internal/disk"
)

const (
	// MaxKey is the length of the longest key. A key is never empty, nor the
	// single byte zero.
	MaxKey = bbolt.MaxKeySize
	// maxUpdate bounds the bytes that one update writes.
	maxUpdate = 1 << 30
)

// A Tx is the map as one call of Update or View sees it. The slices that it
// returns must not be changed, or kept past that call.
type Tx struct {
	db             *DB
	active, frozen *table // either may be nil
	file           *bbolt.Tx
	data           *bbolt.Bucket
	search         finder
	seen           uint64 // the latest frame that a read depended on
	skipped        int64

	batch *batch // nil in a View
	start int    // of this update in the batch's payload
	err   error
}

// View runs fn on a snapshot, without holding updates up, and returns once all
// that fn read is on disk. If that never gets there, fn runs again.
func (db *DB) View(fn func(*Tx) error) error {
	for {
		if err := db.enter(); err != nil {
			return err
		}
		tx := &Tx{db: db, active: db.active.Copy(), frozen: db.frozen}
		flying, open := db.flying, db.open
		var err error
		tx.file, err = db.file.db.Begin(false)
		db.mu.Unlock()
		if err == nil {
			err = tx.run(fn)
		}
		if errors.Is(err, disk.ErrDamaged) {
			db.mu.Lock()
			db.noteFailure(err)
			db.mu.Unlock()
		}
		db.users.Done()
		if await(tx.seen, flying, open) == nil {
			return err
		}
	}
}

func (tx *Tx) run(fn func(*Tx) error) error {
	err := tx.db.file.guard(func() error { return fn(tx) })
	if tx.file != nil {
		_ = tx.file.Rollback()
	}
	if tx.skipped > 0 {
		tx.db.skipped.Add(tx.skipped)
	}
	if tx.err != nil {
		return tx.err
	}
	return err
}

// bucket returns the file's data. An update opens it only when the tables cannot answer.
func (tx *Tx) bucket() *bbolt.Bucket {
	if tx.data != nil {
		return tx.data
	}
	if tx.file == nil {
		if tx.file, tx.err = tx.db.file.db.Begin(false); tx.err != nil {
			panic(tx.err) // run reports tx.err
		}
	}
	tx.data = tx.file.Bucket([]byte(dataBucket))
	return tx.data
}

func (tx *Tx) stored(key []byte) record {
	if tx.search.Cursor == nil {
		tx.search.chain = chain{tx.bucket().Cursor()}
	}
	return tx.search.find(key)
}

// Epoch changes whenever updates that had run are taken back because the disk
// failed. Whatever a caller derived from them is then wrong. It is for updates only.
func (tx *Tx) Epoch() uint64 { return tx.db.epoch }

// Err reports a write that was refused, which will fail the update.
func (tx *Tx) Err() error { return tx.err }

func (tx *Tx) recent(key []byte) (entry, bool) {
	for _, t := range [...]*table{tx.active, tx.frozen} {
		if t == nil {
			continue
		}
		if e, ok := t.Get(pivot(key)); ok {
			tx.seen = max(tx.seen, e.frame)
			return e, true
		}
	}
	return entry{}, false
}

// Get returns the value of key, or nil if there is none.
func (tx *Tx) Get(key []byte) []byte {
	if e, ok := tx.recent(key); ok {
		if e.deleted {
			return nil
		}
		return e.value()
	}
	if r := tx.stored(key); r.key != nil {
		return r.value(tx.file)
	}
	return nil
}

// Has reports whether key has a value, without reading it.
func (tx *Tx) Has(key []byte) bool {
	if e, ok := tx.recent(key); ok {
		return !e.deleted
	}
	return tx.stored(key).key != nil
}

// Put sets key to value. It keeps neither slice.
func (tx *Tx) Put(key, value []byte) { tx.write(key, value, false) }

// Delete removes key, if it is there.
func (tx *Tx) Delete(key []byte) { tx.write(key, nil, true) }

func (tx *Tx) write(key, value []byte, deleted bool) {
	b := tx.batch
	switch {
	case len(key) > MaxKey:
		tx.err = fmt.Errorf("a name or key of %d bytes is too long to store: the most is %d", len(key), MaxKey)
	case len(b.payload)-tx.start+len(value) > maxUpdate:
		tx.err = fmt.Errorf("a commit of more than %d MiB is too large to store", maxUpdate>>20)
	default:
		e := newEntry(key, value, deleted, b.frame)
		was, _ := tx.active.Set(e)
		b.changes = append(b.changes, change{now: e, was: was})
		b.payload = appendEntry(b.payload, e)
	}
}

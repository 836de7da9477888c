package ledger

import (
	"bytes"
	"slices"
	"time"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/codec"
	"github.com/agrun/agrun/stores/bolt/internal/kv"
)

// A row is a run as it is stored. Its Status is never Paused.
type row struct {
	stores.Run
	asks    int       // open pauses that make it read as Paused
	ready   time.Time // since when it has been runnable
	holder  SessionID // zero unless it is leased
	lease   time.Duration
	claim   uint64 // which of the holder's claims took it
	crashed bool   // its last holder did not give it up
	updater uint64 // the token of its latest update
	outcome []byte // of that update

	number uint64
	stored standing // as last read or written; zero for a new row
	dirty  bool
}

// A standing is all of a row that indexes and the queue depend on and that can change.
type standing struct {
	status  stores.Status // as it reads
	wake    time.Time
	ended   time.Time
	holder  SessionID
	program string
}

func (r *row) standing() standing {
	s := standing{status: r.view().Status, wake: r.Wake, holder: r.holder, program: r.Program}
	if r.Status.Ended() {
		s.ended = r.Updated
	}
	return s
}

func (r *row) view() stores.Run {
	run := r.Run
	if run.Status == stores.Waiting && r.asks > 0 {
		run.Status = stores.Paused
	}
	return run
}

func (r *row) isRoot() bool { return r.ID == r.Root }

func (r *row) leased() bool { return r.holder != SessionID{} }

// enqueue makes the run runnable as of the given time.
func (r *row) enqueue(since time.Time) {
	r.Status, r.Wake, r.ready, r.dirty = stores.Running, time.Time{}, since, true
}

func (r *row) release() { r.holder, r.lease, r.claim, r.dirty = SessionID{}, 0, 0, true }

// A reader is one app's part of a transaction.
type reader struct {
	tx  *kv.Tx
	app string
	buf key
}

// key begins a key that is good until the next call of key or runKey.
func (rd *reader) key(table byte) key {
	if rd.buf == nil {
		rd.buf = make(key, 0, 256)
	}
	return append(rd.buf, table).name(rd.app)
}

func (rd *reader) runKey(number uint64) key { return rd.key(tableRun)[:1].number(number) }

// numberOf returns zero if there is no such run.
func (rd *reader) numberOf(id string) uint64 {
	return readNumber(rd.tx.Get(rd.key(tableID).last(id)))
}

// taken reports whether an id has a run or a tombstone.
func (rd *reader) taken(id string) bool { return rd.tx.Has(rd.key(tableID).last(id)) }

func (rd *reader) rowAt(number uint64) *row {
	r := &row{number: number}
	c := codec.Reader(rd.tx.Get(rd.runKey(number)))
	codeRow(&c, r)
	mustBeWhole(&c)
	r.stored = r.standing()
	return r
}

// classOf sorts a listing's runs by status, and roots apart from descendants.
func classOf(status stores.Status, root bool) byte {
	class := byte(2 * (1 + slices.Index(listed(), status)))
	if root {
		class++
	}
	return class
}

func listed() []stores.Status {
	return []stores.Status{stores.Running, stores.Waiting, stores.Paused, stores.Finished, stores.Failed, stores.Cancelled}
}

// noClass is the class in the scopes of threads, owners and starts, whose keys then never move.
const noClass = 0

// save writes r and brings every index in line with it.
func (w *writer) save(r *row) {
	w.writeRow(r)
	w.reindex(r, r.standing())
}

func (w *writer) writeRow(r *row) {
	if r.stored.status == "" {
		w.tx.Put(w.key(tableID).last(r.ID), key(nil).number(r.number))
	}
	c := codec.Writer(w.ledger.scratch[:0])
	codeRow(&c, r)
	w.ledger.scratch = c.Written()
	w.tx.Put(w.runKey(r.number), c.Written())
}

// reindex moves r's index entries from where it stood to now. A zero standing has none.
func (w *writer) reindex(r *row, now standing) {
	was := r.stored
	if was.status != now.status {
		w.relist(r, was.status, now.status)
	}
	if !was.wake.Equal(now.wake) {
		w.moveTimed(w.key(tableTimer).name(""), r, was.wake, now.wake)
		if !r.isRoot() {
			w.moveTimed(w.key(tableTimer).name(r.Root), r, was.wake, now.wake)
		}
	}
	if r.isRoot() && !was.ended.Equal(now.ended) {
		w.moveTimed(w.key(tableEnded), r, was.ended, now.ended)
	}
	if was.program != now.program {
		w.countUse(was.program, -1)
		w.countUse(now.program, +1)
	}
}

func (w *writer) relist(r *row, was, now stores.Status) {
	number := key(nil).number(r.number)
	place := func(s scope, class byte) key {
		return w.key(tableListing).scope(s).tag(class).time(r.Created).last(r.ID)
	}
	scopes := appendTenantScopes(make([]scope, 0, 3), r.Tenant)
	if !r.isRoot() {
		scopes = append(scopes, scope{scopeRoot, r.Root})
	}
	for _, s := range scopes {
		if was != "" {
			w.tx.Delete(place(s, classOf(was, r.isRoot())))
		}
		if now != "" {
			w.tx.Put(place(s, classOf(now, r.isRoot())), number)
		}
	}
	if was != "" && now != "" {
		return
	}
	scopes = scopes[:0]
	if r.Thread != "" {
		scopes = append(scopes, scope{scopeThread, r.Thread})
	}
	if r.isRoot() {
		scopes = append(scopes, scope{scopeOwner, r.Owner}, scope{scopeStart, r.Start})
	}
	for _, s := range scopes {
		if was == "" {
			w.tx.Put(place(s, noClass), number)
		} else {
			w.tx.Delete(place(s, noClass))
		}
	}
}

func (w *writer) moveTimed(prefix key, r *row, was, now time.Time) {
	if !was.IsZero() {
		w.tx.Delete(prefix.time(was).number(r.number))
	}
	if !now.IsZero() {
		w.tx.Put(prefix.time(now).number(r.number), nil)
	}
}

func (w *writer) countUse(program string, delta int) {
	if program != "" {
		w.tally(w.key(tableUses).last(program), delta)
	}
}

// tally changes a count, which is not stored while it is zero, and returns it.
func (w *writer) tally(k key, delta int) uint64 {
	n := readNumber(w.tx.Get(k)) + uint64(delta)
	if n == 0 {
		w.tx.Delete(k)
	} else {
		w.tx.Put(k, key(nil).number(n))
	}
	return n
}

// deleteAll removes every key that has the prefix.
func (w *writer) deleteAll(prefix key) {
	var keys [][]byte
	for c := w.tx.Ascend(prefix, nil); c.Next(); {
		keys = append(keys, bytes.Clone(c.Key()))
	}
	for _, k := range keys {
		w.tx.Delete(k)
	}
}

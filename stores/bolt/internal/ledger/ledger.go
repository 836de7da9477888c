// Package ledger decides the store contract over a kv.DB, for the sessions of
// every process that shares it.
//
// All that matters is in the DB, leases included, so another process can take
// over at any moment. Memory holds only the Running runs, in queues that are
// rebuilt on first use. How requests get here is left to the caller.
package ledger

import (
	"fmt"
	"sync"
	"time"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/kv"
)

// A Ledger is safe for concurrent use.
type Ledger struct {
	db    *kv.DB
	alive func(process uint64) bool

	mu      sync.Mutex // taken inside the DB's own lock, never around it
	apps    map[string]*app
	clock   clock
	watcher *time.Timer // nil unless sessions need watching
	closed  bool
	scratch []byte
	keyBuf  key
}

// An app is what memory holds of one app.
type app struct {
	sessions map[SessionID]*session
	queue    *queue // nil until it is needed
	epoch    uint64 // of the DB when the queue was loaded
}

// New returns the ledger of db. alive reports whether a process is still there.
func New(db *kv.DB, alive func(process uint64) bool) *Ledger {
	return &Ledger{db: db, alive: alive, apps: map[string]*app{}, keyBuf: make(key, 0, 256)}
}

// Close stops the ledger's timer. The DB is the caller's to close.
func (l *Ledger) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
}

func (l *Ledger) app(name string) *app {
	a := l.apps[name]
	if a == nil {
		a = &app{sessions: map[SessionID]*session{}}
		l.apps[name] = a
	}
	return a
}

// Do answers one request.
func (l *Ledger) Do(q *Request, a *Answer) error {
	switch q.Op {
	case OpJoin:
		l.join(q)
		return nil
	case OpCommit:
		if err := q.Commit.Validate(); err != nil {
			return err
		}
		return l.write(q, func(w *writer) error { return w.commit(q.Commit, &a.Outcome) })
	case OpClaim:
		return l.write(q, func(w *writer) error { a.Claimed = w.claim(q); return nil })
	case OpUnclaim:
		return l.write(q, func(w *writer) error { w.unclaim(q.Serial); return nil })
	case OpRenew:
		return l.write(q, func(w *writer) error { a.Count = w.renew(q.Serial); return nil })
	case OpLeave:
		return l.leave(q)
	case OpPrune:
		return l.prune(q, a)
	case OpRuns:
		return l.read(q, func(rd *reader) { a.Runs = rd.runs(q.Runs) })
	case OpRecords:
		return l.read(q, func(rd *reader) { a.Records = rd.records(q.Run, q.Range) })
	case OpPauses:
		return l.read(q, func(rd *reader) { a.Pauses = rd.pauses(q.Pauses) })
	case OpCount:
		return l.read(q, func(rd *reader) { a.Census = rd.count(q.Claim.Now) })
	case OpCells:
		return l.read(q, func(rd *reader) { a.Cells = rd.cells(q.Space, q.Range) })
	}
	return fmt.Errorf("unknown store request %d", q.Op)
}

func (l *Ledger) read(q *Request, fn func(*reader)) error {
	return l.db.View(func(tx *kv.Tx) error {
		fn(&reader{tx: tx, app: q.App})
		return nil
	})
}

// A writer is one update on behalf of one session. It gathers changes to rows,
// and touches the queue only in flush, when nothing can fail any more.
type writer struct {
	reader
	ledger  *Ledger
	state   *app
	session *session
	now     time.Time // the engine's clock
	rows    []*row
	byID    map[string]*row // of rows, once they are too many to search
	notices []notice
}

type notice struct {
	to func(stores.Notice)
	stores.Notice
}

func (l *Ledger) write(q *Request, fn func(*writer) error) error {
	w := &writer{reader: reader{app: q.App, buf: l.keyBuf}, ledger: l}
	err := l.db.Update(func(tx *kv.Tx) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		w.tx, w.state = tx, l.app(q.App)
		w.session = l.session(w.state, q.Session, q.Lease)
		if w.state.queue == nil || w.state.epoch != tx.Epoch() {
			w.loadQueue()
		}
		if err := fn(w); err != nil {
			return err
		}
		w.flush()
		return nil
	})
	if err == nil {
		for _, n := range w.notices {
			n.to(n.Notice)
		}
	}
	return err
}

// row returns the run with this id as the update has left it so far, or nil.
func (w *writer) row(id string) *row {
	if w.byID != nil {
		if r := w.byID[id]; r != nil {
			return r
		}
	} else {
		for _, r := range w.rows {
			if r.ID == id {
				return r
			}
		}
	}
	number := w.state.queue.numbers[id]
	if number == 0 {
		number = w.numberOf(id)
	}
	if number == 0 {
		return nil
	}
	return w.track(w.rowAt(number))
}

// track adds a row that the update does not have yet.
func (w *writer) track(r *row) *row {
	w.rows = append(w.rows, r)
	if w.byID != nil {
		w.byID[r.ID] = r
	} else if len(w.rows) > 8 {
		w.byID = map[string]*row{}
		for _, r := range w.rows {
			w.byID[r.ID] = r
		}
	}
	return r
}

// flush writes the rows that changed, tells the queue, and forgets them.
func (w *writer) flush() {
	for _, r := range w.rows {
		if r.dirty {
			w.save(r)
		}
	}
	if w.tx.Err() != nil {
		return
	}
	for _, r := range w.rows {
		if r.dirty {
			w.place(r)
		}
	}
	w.rows, w.byID = w.rows[:0], nil
}

// place puts a saved row where it now belongs in memory, and tells whom it concerns.
func (w *writer) place(r *row) {
	was, running := r.stored, r.Status == stores.Running
	work := !r.Wake.IsZero() && !r.Wake.Equal(was.wake)
	if was.holder != r.holder || running != (was.status == stores.Running) {
		work = w.state.queue.remove(r.number) || work
		if running {
			w.admit(r)
			work = work || !r.leased()
		}
	}
	if work {
		w.tell(stores.Notice{Kind: stores.NoticeWork, Root: r.Root}, nil)
	}
}

// tell sends n, once the update is on disk, to every session but the one given.
func (w *writer) tell(n stores.Notice, but *session) {
	if len(w.notices) > 0 && w.notices[len(w.notices)-1].Notice == n {
		return
	}
	for _, s := range w.state.sessions {
		if s != but && s.notify != nil {
			w.notices = append(w.notices, notice{s.notify, n})
		}
	}
}

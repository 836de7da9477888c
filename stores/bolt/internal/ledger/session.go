package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/agrun/agrun/stores"
)

const (
	// watchEvery is how soon workers hear that another has died or fallen silent.
	watchEvery = 50 * time.Millisecond
	// maxStride is the most that the clock advances between two readings.
	maxStride = 5 * watchEvery
)

// A clock measures leases. It stands nearly still while this process is stopped
// or its machine sleeps, since nobody could renew in that time.
type clock struct {
	read    time.Time
	elapsed time.Duration
}

func (c *clock) now() time.Duration {
	now := time.Now()
	c.elapsed += min(now.Sub(c.read), maxStride)
	c.read = now
	return c.elapsed
}

// A session is a worker that has joined, or that a stored lease names.
type session struct {
	id       SessionID
	lease    time.Duration
	deadline time.Duration
	notify   func(stores.Notice)
	held     map[uint64]*ticket
	reported bool // the others have been told that its runs are free
}

// session finds or adds a session. One that is new here gets a whole lease, which
// is how leases carry over from the process that held the file before.
func (l *Ledger) session(a *app, id SessionID, lease time.Duration) *session {
	s := a.sessions[id]
	if s == nil {
		s = &session{id: id, lease: lease, held: map[uint64]*ticket{}}
		a.sessions[id] = s
		l.extend(s)
		if len(a.sessions) > 1 && l.watcher == nil {
			l.watcher = time.AfterFunc(watchEvery, l.watch)
		}
	}
	return s
}

func (l *Ledger) extend(s *session) { s.deadline, s.reported = l.clock.now()+s.lease, false }

func (l *Ledger) join(q *Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.session(l.app(q.App), q.Session, q.Lease).notify = q.Notify
}

func (l *Ledger) leave(q *Request) error {
	forget := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		a := l.app(q.App)
		if s := a.sessions[q.Session]; s != nil && len(s.held) == 0 {
			delete(a.sessions, q.Session)
		} else if s != nil {
			s.notify, s.deadline = nil, 0
		}
	}
	defer forget()
	return l.write(q, func(w *writer) error {
		w.session.notify = nil
		w.giveUpAll(w.session, false)
		w.forgetLapses(w.session)
		return nil
	})
}

// watch tells workers when another's runs have become free. Their claims do the rest.
func (l *Ledger) watch() {
	var tell []func(stores.Notice)
	l.mu.Lock()
	now, shared := l.clock.now(), false
	for _, a := range l.apps {
		freed := false
		for id, s := range a.sessions {
			if dead := !l.alive(id.Process); dead && len(s.held) == 0 {
				delete(a.sessions, id)
			} else if len(s.held) > 0 && !s.reported && (dead || now > s.deadline) {
				s.reported, freed = true, true
			}
		}
		for _, s := range a.sessions {
			if freed && s.notify != nil {
				tell = append(tell, s.notify)
			}
		}
		shared = shared || len(a.sessions) > 1
	}
	if l.watcher = nil; shared && !l.closed {
		l.watcher = time.AfterFunc(watchEvery, l.watch)
	}
	l.mu.Unlock()
	for _, notify := range tell {
		notify(stores.Notice{Kind: stores.NoticeWork})
	}
}

// reap frees the runs of other workers that are dead or have not renewed in time.
// A lease that has run out stays good until then, since no one else has the run.
func (w *writer) reap() {
	for id, s := range w.state.sessions {
		switch {
		case s == w.session || len(s.held) == 0:
		case !w.ledger.alive(id.Process):
			w.giveUpAll(s, true)
			w.forgetLapses(s)
			delete(w.state.sessions, id)
		case w.ledger.clock.now() > s.deadline:
			w.giveUpAll(s, true)
			w.tx.Put(lapsesKey(s), key(nil).number(w.lapses(s)+1))
		}
	}
}

func lapsesKey(s *session) key { return newKey(tableLapses).number(s.id.Process).number(s.id.Number) }

func (w *writer) lapses(s *session) uint64 { return readNumber(w.tx.Get(lapsesKey(s))) }

func (w *writer) forgetLapses(s *session) {
	if w.lapses(s) > 0 {
		w.tx.Delete(lapsesKey(s))
	}
}

// renew returns how often the session has lost its leases. It counts, rather than
// flags, so that a renewal which is sent twice still reports the loss.
func (w *writer) renew(known uint64) uint64 {
	lapses := w.lapses(w.session)
	if lapses != known {
		w.giveUpAll(w.session, true)
	}
	w.ledger.extend(w.session)
	return lapses
}

func (w *writer) giveUpAll(s *session, crashed bool) {
	w.giveUp(slices.Sorted(maps.Keys(s.held)), crashed)
}

func (w *writer) giveUp(numbers []uint64, crashed bool) {
	for _, number := range numbers {
		r := w.track(w.rowAt(number))
		r.release()
		r.crashed = crashed
		w.flush()
	}
}

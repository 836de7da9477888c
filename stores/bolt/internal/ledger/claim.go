package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/agrun/agrun/stores"
)

// wakeBatch is how many due timers a claim queues beyond its own needs. Tenants
// take turns among those, and no claim is slow when 100,000 fall due together.
const wakeBatch = 64

// loadQueue rebuilds the app's queue from the runs that are stored as Running.
func (w *writer) loadQueue() {
	w.state.queue, w.state.epoch = newQueue(), w.tx.Epoch()
	for _, s := range w.state.sessions {
		clear(s.held)
	}
	var numbers []uint64
	for c := range merge(w.byStatus(&stores.RunFilter{Statuses: []stores.Status{stores.Running}}, nil), -1) {
		numbers = append(numbers, readNumber(c.Value()))
	}
	slices.Sort(numbers)
	for _, number := range numbers {
		w.admit(w.rowAt(number))
	}
}

func (w *writer) admit(r *row) {
	var holder *session
	if r.leased() {
		holder = w.ledger.session(w.state, r.holder, r.lease)
	}
	w.state.queue.add(r, holder)
}

// grant leases r to the writer's session.
func (w *writer) grant(r *row, claim uint64) {
	if len(w.session.held) == 0 {
		w.ledger.extend(w.session)
	}
	if r.crashed {
		r.Crashes++
	}
	r.Token++
	r.holder, r.lease, r.claim, r.crashed, r.dirty = w.session.id, w.session.lease, claim, false, true
}

func (w *writer) claim(q *Request) (got stores.Claimed) {
	c := q.Claim
	if q.Again {
		for _, number := range w.session.claimed(q.Serial) {
			got.Runs = append(got.Runs, w.rowAt(number).view())
		}
	}
	w.reap()
	for more := true; more && len(got.Runs) < c.Max; {
		more = w.wake(c)
		for len(got.Runs) < c.Max {
			number := w.state.queue.next(c.Root)
			if number == 0 {
				break
			}
			r := w.track(w.rowAt(number))
			w.grant(r, q.Serial)
			w.flush()
			got.Runs = append(got.Runs, r.view())
		}
	}
	if len(got.Runs) < c.Max || c.Max <= 0 {
		got.Next = w.nextWake(c)
	}
	return got
}

// claimed lists the runs that the session holds by one claim.
func (s *session) claimed(serial uint64) []uint64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.held)), func(n uint64) bool { return s.held[n].claim != serial })
}

func (w *writer) unclaim(serial uint64) { w.giveUp(w.session.claimed(serial), false) }

// parkedRoot returns the claim's root if it has a timer. Only descendants are
// indexed under their root.
func (w *writer) parkedRoot(c stores.Claim) *row {
	if c.Root == "" {
		return nil
	}
	if number := w.numberOf(c.Root); number != 0 && w.state.queue.runs[number] == nil {
		if r := w.rowAt(number); r.isRoot() && !r.Wake.IsZero() {
			return r
		}
	}
	return nil
}

// wake queues parked runs whose time has come, and reports whether there may be more.
func (w *writer) wake(c stores.Claim) (more bool) {
	if r := w.parkedRoot(c); r != nil && !r.Wake.After(c.Now) {
		w.track(r).enqueue(r.Wake)
	}
	timers := w.tx.Ascend(w.key(tableTimer).name(c.Root), nil)
	for !more && timers.Next() && !readTime(timers.Suffix()).After(c.Now) {
		r := w.rowAt(readNumber(timers.Suffix()[8:]))
		w.track(r).enqueue(r.Wake)
		more = len(w.rows)-wakeBatch >= c.Max
	}
	// These could be claimed before, so there is nothing to tell anyone.
	told := len(w.notices)
	w.flush()
	w.notices = w.notices[:told]
	return more
}

func (w *writer) nextWake(c stores.Claim) (next time.Time) {
	if timers := w.tx.Ascend(w.key(tableTimer).name(c.Root), key(nil).time(c.Now.Add(time.Microsecond))); timers.Next() {
		next = readTime(timers.Suffix())
	}
	if r := w.parkedRoot(c); r != nil && r.Wake.After(c.Now) && (next.IsZero() || r.Wake.Before(next)) {
		next = r.Wake
	}
	return next
}

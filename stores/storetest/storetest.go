// Package storetest holds the suite that every implementation of the store
// contract passes. It sees a store only through that contract; crashes, disks and
// networks are left to each store's own tests.
package storetest

import (
	"crypto/rand"
	"errors"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
)

// Run runs the suite. It calls open once for each test, and closes the store that
// it gets. Each test joins under an app name of its own, so the stores may share
// a database.
func Run(t *testing.T, open func(t *testing.T) stores.Store) {
	for _, test := range slices.Concat(commitTests(), leaseTests(), claimTests(), mailTests(), cellTests(), listTests(), pruneTests()) {
		t.Run(test.name, func(t *testing.T) {
			store := open(t)
			t.Cleanup(func() {
				if err := store.Close(); err != nil {
					t.Errorf("closing the store: %v", err)
				}
			})
			w := join(t, store, "app-"+rand.Text(), time.Hour)
			w.addProgram(program)
			test.run(w)
		})
	}
}

type test struct {
	name string
	run  func(w *worker)
}

// program is stored before each test.
const program = "p1"

// at is the engine's clock, n seconds into a test.
func at(n int) time.Time { return time.Date(2030, 1, 1, 0, 0, n, 0, time.UTC) }

// A worker is a session whose helpers fail the test on any error.
type worker struct {
	*testing.T
	stores.Session
	store stores.Store
	app   string
	now   time.Time // for commits and claims that set none

	mu      sync.Mutex
	notices []stores.Notice
}

func join(t *testing.T, store stores.Store, app string, lease time.Duration) *worker {
	t.Helper()
	w := &worker{T: t, store: store, app: app, now: at(0)}
	var err error
	w.Session, err = store.Join(t.Context(), stores.Worker{App: app, Lease: lease, Notify: func(n stores.Notice) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.notices = append(w.notices, n)
	}})
	w.ok(err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

// peer joins another worker to the same app.
func (w *worker) peer(lease time.Duration) *worker { return join(w.T, w.store, w.app, lease) }

func (w *worker) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *worker) is(err, want error) {
	w.Helper()
	if !errors.Is(err, want) {
		w.Fatalf("got the error %v, want %v", err, want)
	}
}

func equal[T any](w *worker, what string, got, want T) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// list is equal for slices, which may be nil or empty alike.
func list[T any](w *worker, what string, got []T, want ...T) {
	w.Helper()
	if len(got)+len(want) > 0 {
		equal(w, what, got, want)
	}
}

// hears waits for a notice, and forgets all that came up to then.
func (w *worker) hears(kind stores.NoticeKind, run string) (heard stores.Notice) {
	w.Helper()
	expect.Eventually(w, "a notice", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		i := slices.IndexFunc(w.notices, func(n stores.Notice) bool { return n.Kind == kind && (run == "" || n.Run == run) })
		if i >= 0 {
			heard, w.notices = w.notices[i], nil
		}
		return i >= 0
	})
	return heard
}

func (w *worker) try(c stores.Commit) (stores.Outcome, error) {
	if c.Now.IsZero() {
		c.Now = w.now
	}
	return w.Commit(w.Context(), &c)
}

func (w *worker) commit(c stores.Commit) stores.Outcome {
	w.Helper()
	out, err := w.try(c)
	w.ok(err)
	return out
}

func (w *worker) refuses(c stores.Commit, want error) {
	w.Helper()
	_, err := w.try(c)
	w.is(err, want)
}

func (w *worker) addProgram(name string) {
	w.Helper()
	w.commit(stores.Commit{Cells: []stores.Change{put(stores.ProgramSpace(), name, "source")}})
}

func root(id string) stores.Run {
	return stores.Run{ID: id, Root: id, Program: program, Nonce: "nonce-" + id, Status: stores.Running}
}

func child(id, of string) stores.Run {
	r := root(id)
	r.Root, r.Parent = of, of
	return r
}

func put(s stores.Space, key, value string) stores.Change {
	return stores.Change{Op: stores.Put, Space: s, Key: key, Value: []byte(value)}
}

func record(key, value string) stores.Record { return stores.Record{Key: key, Value: []byte(value)} }

func pause(id string, r stores.Run) stores.Pause {
	return stores.Pause{ID: id, Run: r.ID, Root: r.Root, Tenant: r.Tenant, Opened: at(0), Body: []byte("body of " + id)}
}

// queue creates runs that wait to be claimed.
func (w *worker) queue(runs ...stores.Run) {
	w.Helper()
	var c stores.Commit
	for _, r := range runs {
		c.Create = append(c.Create, stores.Create{Run: r})
	}
	w.commit(c)
}

// A lease is a run that a worker holds.
type lease struct {
	stores.Run
	w *worker
}

// begin creates a run that w holds.
func (w *worker) begin(r stores.Run) *lease {
	w.Helper()
	w.commit(stores.Commit{Create: []stores.Create{{Run: r, Lease: true}}})
	r.Token = 1
	return &lease{r, w}
}

// next fills in u as the run's next update.
func (l *lease) next(u stores.Update) *stores.Update {
	u.Run, u.Token, u.Seq = l.ID, l.Token, l.Seq+1
	return &u
}

func (l *lease) update(u stores.Update) stores.Outcome {
	l.w.Helper()
	out := l.w.commit(stores.Commit{Update: l.next(u)})
	l.Seq++
	return out
}

func (l *lease) release(status stores.Status) stores.Outcome {
	l.w.Helper()
	return l.update(stores.Update{Release: &stores.Release{Status: status, Seen: l.Mail}})
}

func (l *lease) sleep(until time.Time) {
	l.w.Helper()
	l.update(stores.Update{Release: &stores.Release{Status: stores.Waiting, Wake: until, Seen: l.Mail}})
}

func (l *lease) ask(pauses ...stores.Pause) {
	l.w.Helper()
	l.update(stores.Update{Open: pauses, Release: &stores.Release{Status: stores.Waiting, Seen: l.Mail}})
}

func (w *worker) claim(c stores.Claim) stores.Claimed {
	w.Helper()
	if c.Now.IsZero() {
		c.Now = w.now
	}
	got, err := w.Claim(w.Context(), c)
	w.ok(err)
	return got
}

// claims checks what a claim finds, in any order.
func (w *worker) claims(c stores.Claim, want ...string) {
	w.Helper()
	list(w, "claimed", slices.Sorted(slices.Values(ids(w.claim(c).Runs))), slices.Sorted(slices.Values(want))...)
}

// take claims one run, which must be the one named.
func (w *worker) take(id string) *lease {
	w.Helper()
	runs := w.claim(stores.Claim{Max: 1}).Runs
	list(w, "claimed", ids(runs), id)
	return &lease{runs[0], w}
}

func (w *worker) send(m stores.Mail) stores.Delivery {
	w.Helper()
	if m.Body == nil {
		m.Body = []byte("mail")
	}
	out := w.commit(stores.Commit{Mail: []stores.Mail{m}})
	equal(w, "deliveries", len(out.Mail), 1)
	return out.Mail[0]
}

func (w *worker) runs(f stores.RunFilter) []stores.Run {
	w.Helper()
	runs, err := w.Runs(w.Context(), f)
	w.ok(err)
	for i := range runs {
		r := &runs[i]
		r.Created, r.Updated, r.Wake = r.Created.UTC(), r.Updated.UTC(), r.Wake.UTC()
	}
	return runs
}

func (w *worker) get(id string) stores.Run {
	w.Helper()
	runs := w.runs(stores.RunFilter{ID: id})
	list(w, "runs found by id", ids(runs), id)
	return runs[0]
}

func (w *worker) status(id string, want stores.Status) {
	w.Helper()
	equal(w, "status of "+id, w.get(id).Status, want)
}

func (w *worker) records(run string, r stores.Range) []stores.Record {
	w.Helper()
	records, err := w.Records(w.Context(), run, r)
	w.ok(err)
	return records
}

func (w *worker) pauses(f stores.PauseFilter) []stores.Pause {
	w.Helper()
	pauses, err := w.Pauses(w.Context(), f)
	w.ok(err)
	for i := range pauses {
		pauses[i].Opened = pauses[i].Opened.UTC()
	}
	return pauses
}

func (w *worker) openPauses(f stores.PauseFilter, want ...string) {
	w.Helper()
	var got []string
	for _, p := range w.pauses(f) {
		got = append(got, p.ID)
	}
	list(w, "open pauses", got, want...)
}

func (w *worker) cells(s stores.Space, r stores.Range) []stores.Cell {
	w.Helper()
	cells, err := w.Cells(w.Context(), s, r)
	w.ok(err)
	return cells
}

func ids(runs []stores.Run) (ids []string) {
	for _, r := range runs {
		ids = append(ids, r.ID)
	}
	return ids
}

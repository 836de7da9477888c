package storetest

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
)

func claimTests() []test {
	return []test{
		{"ClaimLongestRunnableFirst", claimLongestRunnableFirst},
		{"ClaimOnlyRunnable", claimOnlyRunnable},
		{"ClaimTimers", claimTimers},
		{"ClaimManyTimers", claimManyTimers},
		{"ClaimTenantsInTurn", claimTenantsInTurn},
		{"ClaimOneRoot", claimOneRoot},
		{"ClaimLimit", claimLimit},
		{"ClaimLimitHoldsInARace", claimLimitRace},
		{"ClaimRace", claimRace},
	}
}

func claimLongestRunnableFirst(w *worker) {
	w.begin(root("timer")).sleep(at(3))
	w.begin(root("mailed")).release(stores.Waiting)
	yielded := w.begin(root("yielded"))
	w.now = at(1)
	w.queue(root("z"))
	w.now = at(2)
	w.queue(root("a"))
	w.now = at(4)
	yielded.release(stores.Running)
	w.now = at(5)
	w.send(stores.Mail{Run: "mailed"})
	for _, id := range []string{"z", "a", "timer", "yielded", "mailed"} {
		l := w.take(id)
		equal(w, "status", l.Status, stores.Running)
		stored := w.get(id)
		equal(w, "token, seq and mail", []uint64{l.Token, l.Seq, l.Mail}, []uint64{stored.Token, stored.Seq, stored.Mail})
		l.update(stores.Update{})
	}
}

func claimOnlyRunnable(w *worker) {
	for _, status := range []stores.Status{stores.Waiting, stores.Finished, stores.Failed, stores.Cancelled} {
		equal(w, "status", w.begin(root(string(status))).release(status).Status, status)
		w.status(string(status), status)
	}
	w.begin(root("ended with a timer")).update(stores.Update{Release: &stores.Release{Status: stores.Finished, Wake: at(1)}})
	w.begin(root("leased"))
	w.queue(root("a"), root("b"), root("c"))
	equal(w, "runs claimed", len(w.claim(stores.Claim{Max: 2}).Runs), 2)
	got := w.claim(stores.Claim{Now: at(9), Max: 9})
	equal(w, "runs claimed", len(got.Runs), 1)
	equal(w, "no timer", got.Next.IsZero(), true)
}

func claimTimers(w *worker) {
	w.begin(root("late")).sleep(at(20))
	w.begin(root("early")).sleep(at(10))
	asking := w.begin(root("asking"))
	asking.update(stores.Update{Open: []stores.Pause{pause("p", asking.Run)}})
	asking.sleep(at(30))
	equal(w, "wake", w.get("early").Wake, at(10))

	next := func(now time.Time, wantNext time.Time, want ...string) {
		w.Helper()
		got := w.claim(stores.Claim{Now: now, Max: 9})
		list(w, "claimed", ids(got.Runs), want...)
		equal(w, "next", got.Next.UTC(), wantNext)
	}
	next(at(10).Add(-time.Microsecond), at(10))
	next(at(10), at(20), "early")
	equal(w, "wake of a run that woke", w.get("early").Wake.IsZero(), true)

	// Mail takes the timer's place.
	w.send(stores.Mail{Run: "late"})
	w.take("late").release(stores.Waiting)
	next(at(25), at(30))
	next(at(30), time.Time{}, "asking")
}

func claimManyTimers(w *worker) {
	const n = 600
	expect.Together(w, 20, func(g int) error {
		for i := g; i < n; i += 20 {
			id := fmt.Sprint(i)
			u := &stores.Update{Run: id, Token: 1, Seq: 1, Release: &stores.Release{Status: stores.Waiting, Wake: at(1 + i)}}
			if _, err := w.try(stores.Commit{Create: []stores.Create{{Run: root(id), Lease: true}}, Update: u}); err != nil {
				return err
			}
		}
		return nil
	})
	w.now = at(n)
	w.take("0")
	equal(w, "runs claimed", len(w.claim(stores.Claim{Max: 2 * n}).Runs), n-1)
}

func claimTenantsInTurn(w *worker) {
	for i, tenant := range []string{"busy", "", "quiet"} {
		for j := range 10 - 3*i {
			r := root(fmt.Sprint(tenant, "-", j))
			r.Tenant, w.now = tenant, w.now.Add(time.Second)
			w.queue(r)
		}
	}
	w.claims(stores.Claim{Max: 6}, "-0", "-1", "busy-0", "busy-1", "quiet-0", "quiet-1")
	var got []string
	for range 6 {
		got = append(got, ids(w.claim(stores.Claim{Max: 1}).Runs)...)
	}
	slices.Sort(got)
	list(w, "claimed one at a time", got, "-2", "-3", "busy-2", "busy-3", "quiet-2", "quiet-3")
	equal(w, "the rest", len(w.claim(stores.Claim{Max: 99}).Runs), 9)
}

func claimOneRoot(w *worker) {
	w.begin(root("a")).sleep(at(20))
	w.begin(child("a/timer", "a")).sleep(at(10))
	w.begin(child("a/later", "a")).sleep(at(30))
	w.begin(root("b")).sleep(at(5))
	grandchild := child("a/1/1", "a")
	grandchild.Parent = "a/1"
	w.queue(child("b/1", "b"), child("a/1", "a"), grandchild, root("ab"))

	w.claims(stores.Claim{Max: 9, Root: "none"})
	w.claims(stores.Claim{Max: 9, Root: "a"}, "a/1", "a/1/1")
	equal(w, "next", w.claim(stores.Claim{Max: 9, Root: "a"}).Next.UTC(), at(10))
	w.claims(stores.Claim{Now: at(10), Max: 9, Root: "a"}, "a/timer")
	equal(w, "next", w.claim(stores.Claim{Now: at(10), Max: 9, Root: "a"}).Next.UTC(), at(20))
	w.claims(stores.Claim{Now: at(30), Max: 9, Root: "a"}, "a", "a/later")
	w.claims(stores.Claim{Now: at(30), Max: 9}, "ab", "b", "b/1")
}

func limited(id, of string, limit int) stores.Run {
	r := child(id, of)
	r.Limit = limit
	return r
}

func claimLimit(w *worker) {
	w.begin(root("a"))
	for i := range 5 {
		w.now = at(i)
		w.queue(limited(fmt.Sprint("a/", i), "a", 2))
	}
	w.now = at(9)
	w.queue(root("b"))
	other := w.peer(time.Hour)
	first := w.take("a/0")
	other.claims(stores.Claim{Max: 9}, "a/1", "b")
	w.claims(stores.Claim{Max: 9, Root: "a"})

	idle := w.peer(time.Hour)
	first.release(stores.Waiting)
	idle.hears(stores.NoticeWork, "")
	third := w.take("a/2")
	w.claims(stores.Claim{Max: 9})

	// A run with no limit of its own is not held back, but it counts.
	w.queue(child("a/free", "a"))
	w.take("a/free")
	third.release(stores.Finished)
	w.claims(stores.Claim{Max: 9})

	// A lease that was given up counts no longer.
	w.ok(other.Close())
	equal(w, "runs claimed", len(w.claim(stores.Claim{Max: 9, Root: "a"}).Runs), 1)
}

// claimAtOnce has several workers claim until none finds more.
func (w *worker) claimAtOnce() []string {
	w.Helper()
	peers := make([]*worker, 8)
	for i := range peers {
		peers[i] = w.peer(time.Hour)
	}
	var mu sync.Mutex
	var all []string
	expect.Together(w, len(peers), func(i int) error {
		for {
			got, err := peers[i].Claim(w.Context(), stores.Claim{Now: w.now, Max: 1 + i%3})
			if len(got.Runs) == 0 {
				return err
			}
			mu.Lock()
			all = append(all, ids(got.Runs)...)
			mu.Unlock()
		}
	})
	all = append(all, ids(w.claim(stores.Claim{Max: 999}).Runs)...)
	slices.Sort(all)
	return all
}

func claimLimitRace(w *worker) {
	var runs []stores.Run
	for i := range 50 {
		runs = append(runs, limited(fmt.Sprint(i), "a", 5))
	}
	w.begin(root("a"))
	w.queue(runs...)
	equal(w, "runs claimed", len(w.claimAtOnce()), 5)
}

func claimRace(w *worker) {
	var runs []stores.Run
	for i := range 200 {
		runs = append(runs, root(fmt.Sprintf("%03d", i)))
	}
	w.queue(runs...)
	list(w, "claimed", w.claimAtOnce(), ids(runs)...)
}

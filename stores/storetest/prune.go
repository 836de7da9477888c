package storetest

import (
	"errors"
	"fmt"
	"time"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
)

func pruneTests() []test {
	return []test{
		{"PruneRemovesAWholeFamily", pruneRemovesAWholeFamily},
		{"PruneSparesTheLiveAndTheRecent", pruneSpares},
		{"PruneUpToALimit", pruneUpToALimit},
		{"PruneLeavesTombstones", pruneLeavesTombstones},
		{"ASeriesOutlastsPruning", aSeriesOutlastsPruning},
		{"PruneKeepsProgramsInUse", pruneKeepsProgramsInUse},
		{"PruneRacesCreate", pruneRacesCreate},
		{"PruneRacesReopen", pruneRacesReopen},
		{"PruneTakesASpaceWithItsLastHolder", pruneTakesHeldSpaces},
		{"PruneRacesHold", pruneRacesHold},
		{"PruneTakesDatedSpaces", pruneTakesDatedSpaces},
	}
}

func (w *worker) prunes(before time.Time, limit, want int) {
	w.Helper()
	n, err := w.Prune(w.Context(), before, limit)
	w.ok(err)
	equal(w, "roots pruned", n, want)
}

func (w *worker) programs() (names []string) {
	w.Helper()
	for _, c := range w.cells(stores.ProgramSpace(), stores.Range{}) {
		names = append(names, c.Key)
	}
	return names
}

func pruneRemovesAWholeFamily(w *worker) {
	shared := stores.Space{Name: "kv"}
	w.begin(root("ab"))
	w.commit(stores.Commit{Cells: []stores.Change{put(stores.RunSpace("a"), "k", "v"), put(stores.RunSpace("ab"), "k", "v"), put(shared, "k", "v")}})
	family := []stores.Run{root("a"), child("a/1", "a")}
	for _, r := range family {
		r.Thread, r.Owner, r.Tenant = "h", "o", "t"
		l := w.begin(r)
		w.send(stores.Mail{Run: r.ID, Key: "k", Nonce: "1"})
		l.update(stores.Update{Records: []stores.Record{record("k", "v")}})
		l.release(stores.Finished)
	}
	w.prunes(at(1), 9, 1)
	list(w, "runs", ids(w.runs(stores.RunFilter{})), "ab")
	for _, f := range []stores.RunFilter{{ID: "a"}, {ID: "a/1"}, {Root: "a"}, {Thread: "h"}, {Owner: new("o")}, {Tenant: new("t")}} {
		list(w, "runs", w.runs(f))
	}
	for space, want := range map[stores.Space]int{stores.RunSpace("a"): 0, stores.RunSpace("ab"): 1, shared: 1} {
		equal(w, "cells in "+space.Name, len(w.cells(space, stores.Range{})), want)
	}
	for _, r := range family {
		w.begin(r)
		list(w, "records of a new run with the id", w.records(r.ID, stores.Range{}))
		equal(w, "delivery with the old key", w.send(stores.Mail{Run: r.ID, Key: "k", Nonce: "2"}), stores.Delivered)
	}
}

func pruneSpares(w *worker) {
	w.queue(root("queued"))
	w.begin(root("parked")).release(stores.Waiting)
	w.begin(child("parked/ended", "parked")).release(stores.Finished)
	w.begin(root("parent")).release(stores.Cancelled)
	straggler := w.begin(child("parent/live", "parent"))
	w.begin(root("reopened")).release(stores.Failed)
	w.send(stores.Mail{Run: "reopened", Reopen: true})
	recent := w.begin(root("recent"))
	w.now = at(10)
	recent.release(stores.Finished)

	w.prunes(at(10), 9, 0)
	equal(w, "runs", len(w.runs(stores.RunFilter{})), 7)
	// A root that must wait does not use up the limit.
	w.prunes(at(11), 1, 1)
	straggler.release(stores.Cancelled)
	w.prunes(at(11), 9, 1)
	list(w, "runs", ids(w.runs(stores.RunFilter{})), "reopened", "queued", "parked/ended", "parked")
}

func pruneUpToALimit(w *worker) {
	for i := range 150 {
		id := fmt.Sprint(i)
		w.commit(stores.Commit{
			Create: []stores.Create{{Run: root(id), Lease: true}},
			Update: &stores.Update{Run: id, Token: 1, Seq: 1, Release: &stores.Release{Status: stores.Failed}},
		})
	}
	w.prunes(at(1), 1, 1)
	w.prunes(at(1), 70, 70)
	equal(w, "runs", len(w.runs(stores.RunFilter{})), 79)
	w.prunes(at(1), 0, 79)
}

func aSeriesOutlastsPruning(w *worker) {
	create := func(id, series string, place int64) stores.Commit {
		r := root(id)
		r.Nonce = id
		return stores.Commit{Create: []stores.Create{{Run: r, Lease: true, Series: series, Place: place}}}
	}
	w.commit(create("a", "s", 5))
	w.commit(create("a", "s", 5)) // a resend
	w.commit(stores.Commit{Update: &stores.Update{Run: "a", Token: 1, Seq: 1, Release: &stores.Release{Status: stores.Finished}}})
	w.prunes(at(1), 9, 1)
	list(w, "tombstones", w.runs(stores.RunFilter{ID: "a"}))
	w.addProgram(program)
	w.refuses(create("a", "s", 5), stores.ErrExists)
	w.refuses(create("b", "s", 4), stores.ErrExists)
	w.commit(create("b", "other", 4))
	w.refuses(stores.Commit{Create: append(create("c", "s", 9).Create, stores.Create{Run: root("b")})}, stores.ErrExists)
	w.commit(create("c", "s", 6))
	w.refuses(create("d", "s", 6), stores.ErrExists)
}

func pruneLeavesTombstones(w *worker) {
	r := root("a")
	r.Keep, r.Tenant, r.Owner, r.Digest, r.Thread, r.Start = true, "t", "o", "d", "h", "s"
	l := w.begin(r)
	l.update(stores.Update{State: []byte("s"), Records: []stores.Record{record("k", "v")}})
	l.release(stores.Finished)
	w.prunes(at(1), 9, 1)
	w.prunes(at(1), 9, 0)

	equal(w, "the tombstone", w.get("a"), stores.Tombstone("a"))
	for _, f := range []stores.RunFilter{{}, {Root: "a"}, {Owner: new("o")}, {Statuses: []stores.Status{stores.Pruned}}} {
		list(w, "runs", w.runs(f))
	}
	list(w, "records", w.records("a", stores.Range{}))
	list(w, "programs", w.programs())
	equal(w, "delivery", w.send(stores.Mail{Run: "a", Reopen: true}), stores.NoRun)
	w.addProgram(program)
	r.Nonce = "other"
	w.refuses(stores.Commit{Create: []stores.Create{{Run: r}}}, stores.ErrExists)
	w.refuses(stores.Commit{Update: l.next(stores.Update{})}, stores.ErrFenced)
}

func pruneKeepsProgramsInUse(w *worker) {
	on := func(name string, r stores.Run) *lease {
		w.addProgram(name)
		r.Program = name
		return w.begin(r)
	}
	on("shared", root("a")).release(stores.Finished)
	on("shared", root("b")).release(stores.Waiting)
	on("of a child", child("b/1", "b")).release(stores.Finished)
	on("of the pruned", root("c")).release(stores.Finished)
	w.addProgram("moved to")
	on("moved from", root("d")).update(stores.Update{Program: "moved to"})
	w.now = at(5)
	on("recent", root("e")).release(stores.Finished)
	w.prunes(at(1), 9, 2)
	list(w, "programs", w.programs(), "moved to", "of a child", "recent", "shared")
}

func pruneRacesCreate(w *worker) {
	for round := range 20 {
		r := root(fmt.Sprint(round))
		r.Program = fmt.Sprintf("p%02d", round)
		w.addProgram(r.Program)
		var refused error
		expect.Together(w, 2, func(i int) (err error) {
			if i == round%2 {
				_, err = w.Prune(w.Context(), at(1), 9)
			} else if _, refused = w.try(stores.Commit{Create: []stores.Create{{Run: r}}}); !errors.Is(refused, stores.ErrNoProgram) {
				err = refused
			}
			return err
		})
		stored := len(w.cells(stores.ProgramSpace(), stores.Range{Prefix: r.Program})) == 1
		equal(w, "the program is there just if the run is", stored, refused == nil)
	}
}

func pruneRacesReopen(w *worker) {
	w.begin(root("keeps the program"))
	for round := range 20 {
		id := fmt.Sprint(round)
		w.begin(root(id)).release(stores.Failed)
		var pruned int
		var out stores.Outcome
		expect.Together(w, 2, func(i int) (err error) {
			if i == round%2 {
				pruned, err = w.Prune(w.Context(), at(1), 9)
			} else {
				out, err = w.try(stores.Commit{Mail: []stores.Mail{{Run: id, Body: []byte("x"), Reopen: true}}})
			}
			return err
		})
		equal(w, "reopened just if not pruned", out.Mail[0] == stores.Delivered, pruned == 0)
		equal(w, "runs left", len(w.runs(stores.RunFilter{ID: id})), 1-pruned)
	}
}

// holding is an update that holds a space, and makes other changes.
func (l *lease) holding(s stores.Space, changes ...stores.Change) stores.Commit {
	c := stores.Commit{Update: l.next(stores.Update{}), Cells: append([]stores.Change{{Op: stores.Hold, Space: s, Key: l.Root}}, changes...)}
	l.Seq++
	return c
}

func (w *worker) has(s stores.Space, cells int) {
	w.Helper()
	equal(w, "cells in "+s.Name+" of "+s.Tenant, len(w.cells(s, stores.Range{})), cells)
}

func pruneTakesHeldSpaces(w *worker) {
	thread, longer, others := stores.Space{Tenant: "t", Name: "thread"}, stores.Space{Tenant: "t", Name: "thread2"}, stores.Space{Name: "thread"}
	w.commit(stores.Commit{Cells: []stores.Change{put(longer, "k", "v"), put(others, "k", "v")}})
	stranger := join(w.T, w.store, w.app+"-other", time.Hour)
	stranger.addProgram(program)
	stranger.commit(stranger.begin(root("first")).holding(thread, put(thread, "k", "v")))

	first, slow, reader := w.begin(root("first")), w.begin(root("slow")), w.begin(child("slow/1", "slow"))
	w.commit(first.holding(thread, put(thread, "1", "v")))
	w.commit(first.holding(thread, put(thread, "2", "v")))
	w.commit(reader.holding(thread))
	first.release(stores.Finished)
	reader.release(stores.Finished)
	w.prunes(at(1), 9, 1)
	w.has(thread, 2)

	w.now = at(5)
	slow.release(stores.Failed)
	w.prunes(at(5), 9, 0)
	w.has(thread, 2)
	w.prunes(at(6), 9, 1)
	w.has(thread, 0)
	w.has(longer, 1)
	w.has(others, 1)
	stranger.has(thread, 1)

	// A new run with an old id has none of its holds.
	w.addProgram(program)
	w.commit(stores.Commit{Cells: []stores.Change{put(thread, "k", "v")}})
	w.begin(root("first")).release(stores.Finished)
	w.prunes(at(6), 9, 1)
	w.has(thread, 1)
}

func pruneRacesHold(w *worker) {
	for round := range 20 {
		s := stores.Space{Name: fmt.Sprint("thread", round)}
		old, next := w.begin(root(fmt.Sprint("old", round))), w.begin(root(fmt.Sprint("next", round)))
		w.commit(old.holding(s, put(s, "1", "v"), put(s, "2", "v")))
		old.release(stores.Finished)
		var seen []stores.Cell
		expect.Together(w, 2, func(i int) (err error) {
			if i == round%2 {
				_, err = w.Prune(w.Context(), at(1), 9)
			} else if _, err = w.try(next.holding(s, put(s, "3", "v"))); err == nil {
				seen, err = w.Cells(w.Context(), s, stores.Range{})
			}
			return err
		})
		equal(w, "the space was kept whole or taken whole", len(seen) == 1 || len(seen) == 3, true)
		_, err := w.Prune(w.Context(), at(1), 9)
		w.ok(err)
		w.has(s, len(seen))
	}
}

func pruneTakesDatedSpaces(w *worker) {
	over, overToo, current := stores.DatedSpace("", at(5)), stores.DatedSpace("t", at(-1e6)), stores.DatedSpace("t", at(6))
	kept := []stores.Space{current, {Name: "until"}, {Name: "until/0"}, {Name: "until/x"}, {Name: "table/000000000000"}}
	changes := []stores.Change{put(overToo, "k", "v")}
	for _, s := range kept {
		changes = append(changes, put(s, "k", "v"))
	}
	for i := range 1100 {
		changes = append(changes, put(over, fmt.Sprint(i), "v"))
	}
	w.commit(stores.Commit{Cells: changes})
	w.prunes(at(6).Add(time.Second/2), 1, 0)
	w.has(over, 0)
	w.has(overToo, 0)
	for _, s := range kept {
		w.has(s, 1)
	}
}

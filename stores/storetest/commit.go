package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
)

func commitTests() []test {
	return []test{
		{"CreateKeepsEveryField", createKeepsEveryField},
		{"CreateOncePerID", createOncePerID},
		{"CreateRace", createRace},
		{"CreateNeedsItsProgram", createNeedsItsProgram},
		{"FirstCommitResent", firstCommitResent},
		{"UpdateChangesOnlyWhatItNames", updateChangesOnlyWhatItNames},
		{"UpdateIsFenced", updateIsFenced},
		{"UpdateResent", updateResent},
		{"UpdateResentManyTimesAtOnce", updateResentAtOnce},
		{"FailedCommitLeavesNothing", failedCommitLeavesNothing},
		{"CommitIsSeenWhole", commitIsSeenWhole},
		{"LargestKeysAndValues", largestKeysAndValues},
		{"SlicesAreNotShared", slicesAreNotShared},
		{"AppsAreApart", appsAreApart},
		{"ClosedSession", closedSession},
		{"CancelledContext", cancelledContext},
	}
}

func createKeepsEveryField(w *worker) {
	w.queue(root("top"))
	want := stores.Run{
		ID: "Ünï/ '%_\\ 世", Root: "top", Parent: "top", Tenant: "acme", Owner: "ann", Thread: "th", Start: "main",
		Program: program, Digest: "d", Nonce: "n", Keep: true, Limit: 3, Status: stores.Running, State: []byte{0, 255},
	}
	w.commit(stores.Commit{Now: at(1).Add(1500 * time.Microsecond), Create: []stores.Create{{Run: want, Records: []stores.Record{record("k", "v")}}}})
	want.Created = at(1).Add(1500 * time.Microsecond)
	want.Updated = want.Created
	equal(w, "the run", w.get(want.ID), want)
	list(w, "its records", w.records(want.ID, stores.Range{}), record("k", "v"))
	list(w, "an unknown run", w.runs(stores.RunFilter{ID: "none"}))
	list(w, "an unknown run's records", w.records("none", stores.Range{}))
}

func createOncePerID(w *worker) {
	first := stores.Commit{Create: []stores.Create{{Run: root("a"), Records: []stores.Record{record("k", "first")}}}}
	w.commit(first)
	l := w.take("a")
	l.update(stores.Update{Records: []stores.Record{record("k", "later")}})
	w.commit(first)
	list(w, "records after a resend", w.records("a", stores.Range{}), record("k", "later"))
	l.release(stores.Finished)

	other := root("a")
	other.Nonce = "other"
	w.refuses(stores.Commit{Create: []stores.Create{{Run: other}}}, stores.ErrExists)
	w.claims(stores.Claim{Max: 9})
}

func createRace(w *worker) {
	var won atomic.Int32
	expect.Together(w, 20, func(i int) error {
		r := root("a")
		r.Nonce = fmt.Sprint(i)
		_, err := w.try(stores.Commit{Create: []stores.Create{{Run: r, Lease: true}}, Update: &stores.Update{Run: "a", Token: 1, Seq: 1}})
		if err == nil {
			won.Add(1)
		} else if !errors.Is(err, stores.ErrExists) {
			return err
		}
		return nil
	})
	equal(w, "creations", won.Load(), 1)
}

func createNeedsItsProgram(w *worker) {
	r := root("a")
	r.Program = "p2"
	c := stores.Commit{Create: []stores.Create{{Run: r}}}
	w.refuses(c, stores.ErrNoProgram)
	c.Cells = []stores.Change{put(stores.ProgramSpace(), "p2", "source")}
	w.commit(c)

	l := w.take("a")
	w.refuses(stores.Commit{Update: l.next(stores.Update{Program: "p3"})}, stores.ErrNoProgram)
	l.update(stores.Update{Program: program})
	equal(w, "program", w.get("a").Program, program)
}

func firstCommitResent(w *worker) {
	c := stores.Commit{
		Create: []stores.Create{{Run: root("a"), Lease: true}},
		Update: &stores.Update{Run: "a", Token: 1, Seq: 1, Release: &stores.Release{Status: stores.Finished}},
	}
	for range 2 {
		equal(w, "status", w.commit(c).Status, stores.Finished)
	}
	// Another request for the id has the same Token and Seq, yet is no resend.
	c.Create[0].Run.Nonce = "other"
	w.refuses(c, stores.ErrExists)
}

func updateChangesOnlyWhatItNames(w *worker) {
	l := w.begin(root("a"))
	w.claims(stores.Claim{Max: 9})
	w.now = at(5)
	out := l.update(stores.Update{State: []byte("s"), Records: []stores.Record{record("a", "1"), record("b", "2"), record("c", "3")}})
	equal(w, "status", out.Status, stores.Running)
	w.now = at(6)
	l.update(stores.Update{Records: []stores.Record{{Key: "a"}, record("b", "new"), {Key: "never there"}}})

	want := root("a")
	want.Created, want.Updated, want.State, want.Token, want.Seq = at(0), at(6), []byte("s"), 1, 2
	equal(w, "the run", w.get("a"), want)
	list(w, "records", w.records("a", stores.Range{}), record("b", "new"), record("c", "3"))
}

func updateIsFenced(w *worker) {
	w.queue(root("a"))
	fenced := func(run string, token, seq uint64) {
		w.Helper()
		w.refuses(stores.Commit{Update: &stores.Update{Run: run, Token: token, Seq: seq}}, stores.ErrFenced)
	}
	fenced("none", 1, 1)
	fenced("a", 0, 0)
	fenced("a", 0, 1)
	l := w.take("a")
	fenced("a", l.Token+1, 1)
	fenced("a", l.Token, 0)
	fenced("a", l.Token, 2)
	l.update(stores.Update{})
	l.release(stores.Running)
	fenced("a", l.Token, 1)
	fenced("a", l.Token, 3)

	again := w.take("a")
	fenced("a", l.Token, 3)
	fenced("a", again.Token, 2)
	equal(w, "Seq under a new lease", again.Seq, 2)
	again.update(stores.Update{})
}

func updateResent(w *worker) {
	space := stores.Space{Name: "s"}
	w.queue(root("b"))
	w.take("b")
	l := w.begin(root("a"))
	reserve := stores.Try{Cells: []stores.Change{{Op: stores.Reserve, Space: space, Key: "n", Delta: 2, Limit: 3}}}
	c := stores.Commit{
		Cells:  []stores.Change{{Op: stores.Add, Space: space, Key: "n", Delta: 1}},
		Update: l.next(stores.Update{Tries: []stores.Try{reserve, reserve}, Release: &stores.Release{Status: stores.Waiting}}),
		Mail:   []stores.Mail{{Run: "b", Body: []byte("x")}, {Run: "none", Body: []byte("x")}},
	}
	want := stores.Outcome{Tries: []bool{true, false}, Mail: []stores.Delivery{stores.Delivered, stores.NoRun}, Status: stores.Waiting}
	equal(w, "outcome", w.commit(c), want)
	equal(w, "outcome of a resend", w.commit(c), want)

	w.send(stores.Mail{Run: "a"})
	next := w.peer(time.Hour).take("a")
	equal(w, "outcome once another worker has the run", w.commit(c), want)
	list(w, "cells", w.cells(space, stores.Range{}), stores.Cell{Key: "n", Count: 3})
	equal(w, "mail sent", w.get("b").Mail, 1)

	next.update(stores.Update{})
	w.refuses(c, stores.ErrFenced)
}

func updateResentAtOnce(w *worker) {
	space := stores.Space{Name: "s"}
	c := stores.Commit{Cells: []stores.Change{{Op: stores.Add, Space: space, Key: "n", Delta: 1}}, Update: w.begin(root("a")).next(stores.Update{})}
	expect.Together(w, 20, func(int) error {
		_, err := w.try(c)
		return err
	})
	list(w, "cells", w.cells(space, stores.Range{}), stores.Cell{Key: "n", Count: 1})
}

func failedCommitLeavesNothing(w *worker) {
	space := stores.Space{Name: "s"}
	l := w.begin(root("a"))
	l.update(stores.Update{Records: []stores.Record{record("k", "old")}, Open: []stores.Pause{pause("old", l.Run)}})
	w.commit(stores.Commit{Cells: []stores.Change{put(space, "k", "old")}})
	before := w.get("a")

	taken := root("a")
	taken.Nonce = "other"
	for want, spoil := range map[error]func(*stores.Commit){
		stores.ErrFenced:    func(c *stores.Commit) { c.Update.Token++ },
		stores.ErrNoProgram: func(c *stores.Commit) { c.Update.Program = "none" },
		stores.ErrExists:    func(c *stores.Commit) { c.Create = append(c.Create, stores.Create{Run: taken}) },
	} {
		c := stores.Commit{
			Cells:  []stores.Change{put(space, "k", "new"), put(space, "more", "new")},
			Create: []stores.Create{{Run: child("b", "a"), Records: []stores.Record{record("k", "new")}}},
			Update: l.next(stores.Update{
				Records: []stores.Record{{Key: "k"}}, Close: []string{"old"}, Open: []stores.Pause{pause("new", l.Run)},
				Release: &stores.Release{Status: stores.Running},
			}),
			Mail: []stores.Mail{{Run: "a", Body: []byte("x")}},
		}
		spoil(&c)
		w.refuses(c, want)
		list(w, "runs", w.runs(stores.RunFilter{}), before)
		list(w, "records", w.records("a", stores.Range{}), record("k", "old"))
		list(w, "cells", w.cells(space, stores.Range{}), stores.Cell{Key: "k", Value: []byte("old")})
		w.openPauses(stores.PauseFilter{}, "old")
		w.claims(stores.Claim{Max: 9})
	}
	w.queue(child("b", "a"))
	list(w, "records of the id that was never created", w.records("b", stores.Range{}))
}

func commitIsSeenWhole(w *worker) {
	l := w.begin(root("a"))
	var done atomic.Bool
	expect.Together(w, 2, func(i int) error {
		if i == 0 {
			defer done.Store(true)
			for ; l.Seq < 100; l.Seq++ {
				v := fmt.Sprint(l.Seq)
				if _, err := w.try(stores.Commit{Update: l.next(stores.Update{Records: []stores.Record{record("a", v), record("z", v)}})}); err != nil {
					return err
				}
			}
			return nil
		}
		for !done.Load() {
			got, err := w.Records(w.Context(), "a", stores.Range{})
			if err != nil || len(got) == 1 || len(got) == 2 && !bytes.Equal(got[0].Value, got[1].Value) {
				return errors.Join(err, fmt.Errorf("read %q", got))
			}
		}
		return nil
	})
}

// noise returns bytes that do not compress.
func noise(n int) []byte {
	b, x := make([]byte, n), uint64(n)
	for i := range b {
		x = x*6364136223846793005 + 1442695040888963407
		b[i] = byte(x >> 56)
	}
	return b
}

func largestKeysAndValues(w *worker) {
	id, space := strings.Repeat("é", 256), stores.Space{Name: "s"}
	l := w.begin(root(id))
	long := string(noise(16<<10 - 1))
	want := []stores.Record{{Key: long + "a", Value: noise(5 << 20)}, record(long+"b", "v")}
	l.update(stores.Update{Records: []stores.Record{want[1], want[0]}})
	got := w.records(id, stores.Range{Prefix: long})
	equal(w, "records match", len(got) == 2 && got[0].Key == want[0].Key && bytes.Equal(got[0].Value, want[0].Value) && got[1].Key == want[1].Key, true)

	w.commit(stores.Commit{Cells: []stores.Change{put(space, long[:1<<10], "v")}})
	list(w, "cells", w.cells(space, stores.Range{}), stores.Cell{Key: long[:1<<10], Value: []byte("v")})
}

func slicesAreNotShared(w *worker) {
	space, b := stores.Space{Name: "s"}, []byte("good")
	l := w.begin(root("a"))
	p := pause("p", l.Run)
	p.Body = b
	w.commit(stores.Commit{
		Cells:  []stores.Change{{Space: space, Key: "k", Value: b}},
		Update: l.next(stores.Update{State: b, Records: []stores.Record{{Key: "k", Value: b}}, Open: []stores.Pause{p}}),
		Mail:   []stores.Mail{{Run: "a", Body: b}},
	})
	clear(b)
	for range 2 {
		records := w.records("a", stores.Range{})
		for _, got := range [][]byte{
			w.get("a").State, records[0].Value, records[1].Value, w.cells(space, stores.Range{})[0].Value, w.pauses(stores.PauseFilter{})[0].Body,
		} {
			equal(w, "value", string(got), "good")
			clear(got)
		}
	}
}

func appsAreApart(w *worker) {
	l := w.begin(root("a"))
	l.update(stores.Update{Records: []stores.Record{record("k", "v")}, Open: []stores.Pause{pause("p", l.Run)}})
	w.queue(root("queued"))
	w.begin(root("ended")).release(stores.Finished)

	other := join(w.T, w.store, w.app+"x", time.Hour)
	list(w, "runs", other.runs(stores.RunFilter{}))
	list(w, "records", other.records("a", stores.Range{}))
	list(w, "cells", other.cells(stores.ProgramSpace(), stores.Range{}))
	other.openPauses(stores.PauseFilter{})
	other.claims(stores.Claim{Max: 9})
	equal(w, "delivery", other.send(stores.Mail{Run: "a"}), stores.NoRun)
	other.refuses(stores.Commit{Update: l.next(stores.Update{})}, stores.ErrFenced)
	other.prunes(at(99), 9, 0)

	other.addProgram(program)
	other.begin(root("a")).ask(pause("p", l.Run))
	w.status("a", stores.Running)
	w.status("ended", stores.Finished)
}

func closedSession(w *worker) {
	w.ok(w.Close())
	w.refuses(stores.Commit{}, stores.ErrClosed)
	_, err := w.Claim(w.Context(), stores.Claim{Now: at(0), Max: 1})
	w.is(err, stores.ErrClosed)
	_, err = w.Runs(w.Context(), stores.RunFilter{})
	w.is(err, stores.ErrClosed)
	w.is(w.Renew(w.Context()), stores.ErrClosed)
}

func cancelledContext(w *worker) {
	ctx, cancel := context.WithCancel(w.Context())
	cancel()
	_, err := w.Commit(ctx, &stores.Commit{Now: at(0), Create: []stores.Create{{Run: root("a")}}})
	w.is(err, context.Canceled)
	list(w, "runs", w.runs(stores.RunFilter{}))
}

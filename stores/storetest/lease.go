package storetest

import (
	"time"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
)

func leaseTests() []test {
	return []test{
		{"LeaseRunsOut", leaseRunsOut},
		{"RenewKeepsLeases", renewKeepsLeases},
		{"LeasesIgnoreTheEngineClock", leasesIgnoreTheEngineClock},
		{"CloseGivesUpLeases", closeGivesUpLeases},
		{"CrashesCountUntilProgress", crashesCountUntilProgress},
		{"Notices", notices},
	}
}

// short is a lease that a test waits out.
const short = 100 * time.Millisecond

// inherit waits until w can claim a run.
func (w *worker) inherit() *lease {
	w.Helper()
	var runs []stores.Run
	expect.Eventually(w, "a lease to run out", func() bool {
		runs = w.claim(stores.Claim{Max: 1}).Runs
		return len(runs) > 0
	})
	return &lease{runs[0], w}
}

func leaseRunsOut(w *worker) {
	began := time.Now()
	silent := w.peer(short)
	lost := silent.begin(root("a"))
	silent.now = at(1)
	other := silent.begin(root("b"))

	got := w.inherit()
	equal(w, "the lease lasted", time.Since(began) >= short, true)
	equal(w, "run, crashes, a new token", []any{got.ID, got.Crashes, got.Token > lost.Token}, []any{"a", 1, true})
	silent.refuses(stores.Commit{Update: lost.next(stores.Update{})}, stores.ErrFenced)
	got.update(stores.Update{})

	w.is(silent.Renew(w.Context()), stores.ErrFenced)
	silent.refuses(stores.Commit{Update: other.next(stores.Update{})}, stores.ErrFenced)
	again := silent.take("b")
	equal(w, "crashes", again.Crashes, 1)
	w.ok(silent.Renew(w.Context()))
	again.release(stores.Finished)
}

func renewKeepsLeases(w *worker) {
	const term = 3 * time.Second
	steady, silent := w.peer(term), w.peer(term)
	kept := steady.begin(root("kept"))
	silent.begin(root("lost"))
	var runs []stores.Run
	expect.Eventually(w, "a lease to run out", func() bool {
		w.ok(steady.Renew(w.Context()))
		runs = w.claim(stores.Claim{Max: 9}).Runs
		return len(runs) > 0
	})
	list(w, "claimed", ids(runs), "lost")
	kept.update(stores.Update{})
}

func leasesIgnoreTheEngineClock(w *worker) {
	w.begin(root("a"))
	w.peer(time.Hour).claims(stores.Claim{Now: at(0).AddDate(10, 0, 0), Max: 9})
}

func closeGivesUpLeases(w *worker) {
	leaving := w.peer(time.Hour)
	old := leaving.begin(root("a"))
	w.begin(root("mine"))
	w.ok(leaving.Close())
	w.hears(stores.NoticeWork, "")
	w.refuses(stores.Commit{Update: old.next(stores.Update{})}, stores.ErrFenced)
	equal(w, "crashes", w.take("a").Crashes, 0)
	w.claims(stores.Claim{Max: 9})
}

func crashesCountUntilProgress(w *worker) {
	w.peer(short).begin(root("a"))
	w.peer(short).inherit()
	l := w.inherit()
	equal(w, "crashes", l.Crashes, 2)
	l.release(stores.Running)
	l = w.take("a")
	equal(w, "crashes after a release", l.Crashes, 2)
	l.update(stores.Update{Progress: true})
	equal(w, "crashes after progress", w.get("a").Crashes, 0)
}

// notices takes it that a store which loses no connection loses no notice.
func notices(w *worker) {
	other := w.peer(time.Hour)
	other.queue(child("a", "top"))
	w.hears(stores.NoticeWork, "")
	other.hears(stores.NoticeWork, "")

	l := w.take("a")
	other.send(stores.Mail{Run: "a"})
	w.hears(stores.NoticeMail, "a")

	l.Mail = 1
	l.release(stores.Waiting)
	equal(w, "notice", other.hears(stores.NoticeSettled, "a"), stores.Notice{Kind: stores.NoticeSettled, Run: "a", Root: "top"})

	w.send(stores.Mail{Run: "a"})
	other.hears(stores.NoticeWork, "")
	l = other.take("a")
	l.release(stores.Finished)
	w.hears(stores.NoticeSettled, "a")

	other.begin(root("b")).sleep(at(9))
	w.hears(stores.NoticeWork, "")
}

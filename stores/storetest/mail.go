package storetest

import (
	"fmt"
	"sync/atomic"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
)

func mailTests() []test {
	return []test{
		{"MailIsKeptInOrder", mailIsKeptInOrder},
		{"MailChecksInOrder", mailChecksInOrder},
		{"MailFromManySenders", mailFromManySenders},
		{"MailBetweenRunsAtOnce", mailBetweenRunsAtOnce},
		{"MailFollowsTheRestOfItsCommit", mailFollowsItsCommit},
		{"UnreadMailPreventsParking", unreadMailPreventsParking},
		{"NoWakeUpIsLost", noWakeUpIsLost},
		{"TwentyAnswersAtOnce", twentyAnswersAtOnce},
		{"AnswerRacesDeadline", answerRacesDeadline},
		{"PausesOpenAndClose", pausesOpenAndClose},
		{"PausedIsDerived", pausedIsDerived},
		{"EndingClosesOwnPauses", endingClosesOwnPauses},
	}
}

func mailIsKeptInOrder(w *worker) {
	w.begin(root("a")).release(stores.Waiting)
	w.now = at(5)
	out := w.commit(stores.Commit{Mail: []stores.Mail{{Run: "a", Body: []byte("1")}, {Run: "a", Body: []byte("2")}}})
	list(w, "deliveries", out.Mail, stores.Delivered, stores.Delivered)
	w.send(stores.Mail{Run: "a", Body: []byte("2")})
	r := w.get("a")
	equal(w, "mail, status, updated", []any{r.Mail, r.Status, r.Updated}, []any{uint64(3), stores.Running, at(0)})
	list(w, "inbox", w.records("a", stores.Range{Prefix: stores.MailPrefix}),
		record(stores.MailKey(1), "1"), record(stores.MailKey(2), "2"), record(stores.MailKey(3), "2"))

	// The count goes on after mail that was read is deleted.
	l := w.take("a")
	equal(w, "inbox", l.update(stores.Update{Records: []stores.Record{{Key: stores.MailKey(3)}}}).Inbox, 3)
	w.send(stores.Mail{Run: "a", Body: []byte("4")})
	list(w, "inbox", w.records("a", stores.Range{From: stores.MailKey(3)}), record(stores.MailKey(4), "4"))
	l.update(stores.Update{})
}

func mailChecksInOrder(w *worker) {
	l := w.begin(root("a"))
	w.begin(root("b"))
	l.update(stores.Update{Open: []stores.Pause{pause("p", l.Run)}})
	fares := func(m stores.Mail, want stores.Delivery) {
		w.Helper()
		equal(w, "delivery", w.send(m), want)
	}
	fares(stores.Mail{Run: "none", Key: "k", Answers: "p"}, stores.NoRun)
	fares(stores.Mail{Run: "a", Key: "k", Nonce: "1", Answers: "other"}, stores.NotOpen)
	answer := stores.Mail{Run: "a", Key: "k", Nonce: "2", Answers: "p"}
	fares(answer, stores.Delivered)
	fares(answer, stores.Delivered)
	fares(stores.Mail{Run: "a", Key: "k", Nonce: "3", Answers: "p"}, stores.Duplicate)
	fares(stores.Mail{Run: "a", Key: "k2", Nonce: "4", Answers: "p"}, stores.NotOpen)
	fares(stores.Mail{Run: "b", Key: "k"}, stores.Delivered)
	fares(stores.Mail{Run: "b", Key: "k"}, stores.Duplicate)

	l.release(stores.Failed)
	fares(answer, stores.Delivered)
	fares(stores.Mail{Run: "a", Key: "k", Nonce: "5"}, stores.Duplicate)
	fares(stores.Mail{Run: "a", Answers: "p"}, stores.RunEnded)
	fares(stores.Mail{Run: "a", Answers: "p", Reopen: true}, stores.NotOpen)
	w.status("a", stores.Failed)
	fares(stores.Mail{Run: "a", Reopen: true}, stores.Delivered)
	equal(w, "mail", w.take("a").Mail, 2)
}

func mailFromManySenders(w *worker) {
	w.begin(root("a"))
	var delivered atomic.Int32
	expect.Together(w, 40, func(i int) error {
		out, err := w.try(stores.Commit{Mail: []stores.Mail{{Run: "a", Body: []byte("x"), Key: fmt.Sprint(i % 10), Nonce: fmt.Sprint(i)}}})
		if err == nil && out.Mail[0] == stores.Delivered {
			delivered.Add(1)
		}
		return err
	})
	equal(w, "delivered, counted, kept", []int{int(delivered.Load()), int(w.get("a").Mail), len(w.records("a", stores.Range{}))}, []int{10, 10, 10})
}

// mailBetweenRunsAtOnce would deadlock a store that locks rows as it meets them.
func mailBetweenRunsAtOnce(w *worker) {
	leases := []*lease{w.begin(root("a")), w.begin(root("b"))}
	expect.Together(w, 2, func(i int) error {
		for l := leases[i]; l.Seq < 20; l.Seq++ {
			if _, err := w.try(stores.Commit{Update: l.next(stores.Update{}), Mail: []stores.Mail{{Run: leases[1-i].ID, Body: []byte("x")}}}); err != nil {
				return err
			}
		}
		return nil
	})
	list(w, "mail", []uint64{w.get("a").Mail, w.get("b").Mail}, 20, 20)
}

func mailFollowsItsCommit(w *worker) {
	l := w.begin(root("a"))
	out := w.commit(stores.Commit{
		Create: []stores.Create{{Run: child("b", "a")}},
		Update: l.next(stores.Update{Open: []stores.Pause{pause("p", l.Run)}, Release: &stores.Release{Status: stores.Waiting}}),
		Mail:   []stores.Mail{{Run: "b", Body: []byte("x")}, {Run: "a", Body: []byte("x"), Answers: "p"}},
	})
	list(w, "deliveries", out.Mail, stores.Delivered, stores.Delivered)
	equal(w, "inbox and status", []any{out.Inbox, out.Status}, []any{uint64(1), stores.Running})
	w.claims(stores.Claim{Max: 9}, "a", "b")
}

func unreadMailPreventsParking(w *worker) {
	l := w.begin(root("a"))
	w.send(stores.Mail{Run: "a"})
	out := l.release(stores.Waiting)
	equal(w, "inbox and status", []any{out.Inbox, out.Status}, []any{uint64(1), stores.Running})
	equal(w, "status with all mail read", w.take("a").release(stores.Waiting).Status, stores.Waiting)

	l = w.begin(root("b"))
	w.send(stores.Mail{Run: "b"})
	equal(w, "status of a run that ends with unread mail", l.release(stores.Finished).Status, stores.Finished)

	toSelf := stores.Try{Mail: []stores.Mail{{Run: "c", Body: []byte("x")}}}
	out = w.begin(root("c")).update(stores.Update{Tries: []stores.Try{toSelf}, Release: &stores.Release{Status: stores.Waiting}})
	equal(w, "status after mail from its own Try", out.Status, stores.Running)
}

func noWakeUpIsLost(w *worker) {
	for l := w.begin(root("a")); l.Mail < 50; l = w.take("a") {
		commits := []stores.Commit{
			{Update: l.next(stores.Update{Release: &stores.Release{Status: stores.Waiting, Seen: l.Mail}})},
			{Mail: []stores.Mail{{Run: "a", Body: []byte("x")}}},
		}
		expect.Together(w, 2, func(i int) error {
			_, err := w.try(commits[(i+int(l.Mail))%2])
			return err
		})
	}
}

func twentyAnswersAtOnce(w *worker) {
	l := w.begin(root("a"))
	l.ask(pause("p", l.Run), pause("q", l.Run))
	fared := make([]stores.Delivery, 20)
	expect.Together(w, len(fared), func(i int) error {
		out, err := w.try(stores.Commit{Mail: []stores.Mail{{Run: "a", Body: []byte{byte(i)}, Key: fmt.Sprint(i), Nonce: "n", Answers: "p"}}})
		if err == nil {
			fared[i] = out.Mail[0]
		}
		return err
	})
	inbox := w.records("a", stores.Range{})
	equal(w, "answers kept", len(inbox), 1)
	for i, got := range fared {
		want := stores.NotOpen
		if i == int(inbox[0].Value[0]) {
			want = stores.Delivered
		}
		equal(w, "delivery", got, want)
	}
	w.openPauses(stores.PauseFilter{}, "q")
}

func answerRacesDeadline(w *worker) {
	l := w.begin(root("a"))
	for round := range 20 {
		id := fmt.Sprint("p", round)
		l.update(stores.Update{Open: []stores.Pause{pause(id, l.Run)}})
		commits := []stores.Commit{
			{Update: l.next(stores.Update{Tries: []stores.Try{{Close: id}}})},
			{Mail: []stores.Mail{{Run: "a", Body: []byte("x"), Answers: id}}},
		}
		var outs [2]stores.Outcome
		expect.Together(w, 2, func(i int) (err error) {
			i = (i + round) % 2
			outs[i], err = w.try(commits[i])
			return err
		})
		l.Seq++
		equal(w, "exactly one won", outs[0].Tries[0], outs[1].Mail[0] != stores.Delivered)
	}
}

func pausesOpenAndClose(w *worker) {
	l := w.begin(root("a"))
	p := pause("p", l.Run)
	l.update(stores.Update{Open: []stores.Pause{p, pause("q", l.Run)}})
	list(w, "pause", w.pauses(stores.PauseFilter{ID: "p"}), p)

	p.Opened, p.Body, p.Signal = at(9), []byte("new"), true
	l.update(stores.Update{Open: []stores.Pause{p}})
	list(w, "pauses", w.pauses(stores.PauseFilter{}), pause("q", l.Run), p)

	// Close comes before Open, and Open before Tries.
	out := l.update(stores.Update{
		Close: []string{"p", "q", "never open"}, Open: []stores.Pause{pause("q", l.Run), pause("r", l.Run)},
		Tries: []stores.Try{{Close: "r"}, {Close: "r"}, {Close: "p"}},
	})
	list(w, "tries", out.Tries, true, false, false)
	w.openPauses(stores.PauseFilter{}, "q")
}

func pausedIsDerived(w *worker) {
	having := func(status stores.Status, want ...string) {
		w.Helper()
		list(w, string(status), ids(w.runs(stores.RunFilter{Statuses: []stores.Status{status}})), want...)
	}
	top := w.begin(root("a"))
	signal := pause("signal", top.Run)
	signal.Signal = true
	top.ask(signal)
	w.begin(child("c", "a")).release(stores.Waiting)
	having(stores.Waiting, "c", "a")

	l := w.begin(child("b", "a"))
	l.update(stores.Update{Open: []stores.Pause{pause("p", l.Run), pause("q", l.Run)}})
	having(stores.Running, "b")
	having(stores.Paused, "a")
	equal(w, "status as written", l.release(stores.Waiting).Status, stores.Waiting)
	having(stores.Paused, "b", "a")
	having(stores.Waiting, "c")
	w.status("a", stores.Paused)

	w.send(stores.Mail{Run: "b", Answers: "p"})
	having(stores.Paused, "a")
	w.send(stores.Mail{Run: "b", Answers: "q"})
	having(stores.Paused)
	having(stores.Waiting, "c", "a")
	equal(w, "the root's Updated", w.get("a").Updated, at(0))
}

func endingClosesOwnPauses(w *worker) {
	top, one, two := w.begin(root("a")), w.begin(child("b", "a")), w.begin(child("c", "a"))
	for _, l := range []*lease{top, one, two} {
		l.update(stores.Update{Open: []stores.Pause{pause(l.ID, l.Run)}})
	}
	one.release(stores.Cancelled)
	w.openPauses(stores.PauseFilter{}, "a", "c")
	top.update(stores.Update{Open: []stores.Pause{pause("late", top.Run)}, Release: &stores.Release{Status: stores.Failed}})
	w.openPauses(stores.PauseFilter{Root: "a"}, "c")
	w.status("a", stores.Failed)
}

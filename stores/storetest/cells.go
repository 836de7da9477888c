package storetest

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
)

func cellTests() []test {
	return []test{
		{"CellsPutAndAdd", cellsPutAndAdd},
		{"SpacesAreApart", spacesAreApart},
		{"Swap", swap},
		{"Reserve", reserve},
		{"TryIsWholeOrNothing", tryIsWholeOrNothing},
		{"ReserveNeverOverspends", reserveNeverOverspends},
		{"SwapRace", swapRace},
	}
}

func cellsPutAndAdd(w *worker) {
	s, l := stores.Space{Name: "s"}, w.begin(root("a"))
	change := func(changes ...stores.Change) {
		w.Helper()
		w.commit(stores.Commit{Cells: changes, Update: l.next(stores.Update{})})
		l.Seq++
	}
	change(put(s, "v", "1"), put(s, "gone", "1"), stores.Change{Op: stores.Add, Space: s, Key: "n", Delta: 5})
	change(put(s, "v", "2"), stores.Change{Space: s, Key: "gone"}, stores.Change{Space: s, Key: "never there"},
		stores.Change{Op: stores.Add, Space: s, Key: "n", Delta: -7})
	list(w, "cells", w.cells(s, stores.Range{}), stores.Cell{Key: "n", Count: -2}, stores.Cell{Key: "v", Value: []byte("2")})

	change(put(s, "n", "x"), stores.Change{Op: stores.Add, Space: s, Key: "v", Delta: 1})
	list(w, "cells with both", w.cells(s, stores.Range{}),
		stores.Cell{Key: "n", Value: []byte("x"), Count: -2}, stores.Cell{Key: "v", Value: []byte("2"), Count: 1})
}

func spacesAreApart(w *worker) {
	spaces := []stores.Space{{Name: "ab"}, {Name: "a"}, {Tenant: "a", Name: "b"}, {Tenant: "ab"}, {Tenant: "b", Name: "b"}}
	for i, s := range spaces {
		w.commit(stores.Commit{Cells: []stores.Change{put(s, "bk", fmt.Sprint(i))}})
	}
	for i, s := range spaces {
		list(w, "cells", w.cells(s, stores.Range{}), stores.Cell{Key: "bk", Value: []byte(fmt.Sprint(i))})
	}
}

// each puts every change in a Try of its own.
func each(changes ...stores.Change) (u stores.Update) {
	for _, c := range changes {
		u.Tries = append(u.Tries, stores.Try{Cells: []stores.Change{c}})
	}
	return u
}

func swap(w *worker) {
	s, l := stores.Space{Name: "s"}, w.begin(root("a"))
	swap := func(old, value []byte) stores.Change {
		return stores.Change{Op: stores.Swap, Space: s, Key: "k", Old: old, Value: value}
	}
	one, two := []byte("1"), []byte("2")
	list(w, "tries", l.update(each(swap(one, two), swap(nil, one), swap(nil, two), swap(two, two), swap(one, two))).Tries, false, true, false, false, true)
	list(w, "cells", w.cells(s, stores.Range{}), stores.Cell{Key: "k", Value: two})
	list(w, "tries", l.update(each(swap(two, nil), swap(nil, nil))).Tries, true, true)
	list(w, "cells", w.cells(s, stores.Range{}))
}

func reserve(w *worker) {
	s, l := stores.Space{Name: "s"}, w.begin(root("a"))
	reserve := func(delta int64) stores.Change {
		return stores.Change{Op: stores.Reserve, Space: s, Key: "k", Delta: delta, Limit: 10}
	}
	list(w, "tries", l.update(each(reserve(11))).Tries, false)
	list(w, "cells", w.cells(s, stores.Range{}))
	list(w, "tries", l.update(each(reserve(6), reserve(5), reserve(4), reserve(math.MaxInt64), reserve(1))).Tries, true, false, true, false, false)

	// The commit's own cells come first, so a refund makes room.
	refund := stores.Change{Op: stores.Add, Space: s, Key: "k", Delta: -3}
	list(w, "tries", w.commit(stores.Commit{Cells: []stores.Change{refund}, Update: l.next(each(reserve(2)))}).Tries, true)
	list(w, "cells", w.cells(s, stores.Range{}), stores.Cell{Key: "k", Count: 9})
}

func tryIsWholeOrNothing(w *worker) {
	s, l := stores.Space{Name: "s"}, w.begin(root("a"))
	w.begin(root("b"))
	l.update(stores.Update{Open: []stores.Pause{pause("p", l.Run)}})
	try := func(name string, limit int64, closes string) stores.Try {
		return stores.Try{
			Cells:   []stores.Change{put(s, name, "v"), {Op: stores.Reserve, Space: s, Key: "n", Delta: 1, Limit: limit}},
			Close:   closes,
			Records: []stores.Record{record(name, "v")},
			Mail:    []stores.Mail{{Run: "b", Body: []byte(name)}, {Run: "none", Body: []byte(name)}},
		}
	}
	out := l.update(stores.Update{
		Records: []stores.Record{record("own", "v"), record("won", "before")},
		Tries:   []stores.Try{try("over", 0, "p"), try("closed", 9, "other"), try("won", 1, "p")},
	})
	list(w, "tries", out.Tries, false, false, true)
	list(w, "deliveries", out.Mail)
	list(w, "cells", w.cells(s, stores.Range{}), stores.Cell{Key: "n", Count: 1}, stores.Cell{Key: "won", Value: []byte("v")})
	list(w, "records", w.records("a", stores.Range{}), record("own", "v"), record("won", "v"))
	list(w, "mail", w.records("b", stores.Range{}), record(stores.MailKey(1), "won"))
	w.openPauses(stores.PauseFilter{})
}

// contend has n runs make one Try at once, and counts those that applied.
func (w *worker) contend(n int, changes func(i int) []stores.Change) int32 {
	w.Helper()
	var won atomic.Int32
	expect.Together(w, n, func(i int) error {
		id := fmt.Sprint(i)
		out, err := w.try(stores.Commit{
			Create: []stores.Create{{Run: root(id), Lease: true}},
			Update: &stores.Update{Run: id, Token: 1, Seq: 1, Tries: []stores.Try{{Cells: changes(i)}}},
		})
		if err == nil && out.Tries[0] {
			won.Add(1)
		}
		return err
	})
	return won.Load()
}

func reserveNeverOverspends(w *worker) {
	s := stores.Space{Name: "s"}
	won := w.contend(64, func(i int) []stores.Change {
		both := []stores.Change{
			{Op: stores.Reserve, Space: s, Key: "app", Delta: 3, Limit: 1000},
			{Op: stores.Reserve, Space: s, Key: "run", Delta: 3, Limit: 100},
		}
		return []stores.Change{both[i%2], both[1-i%2]}
	})
	equal(w, "reservations", won, 33)
	list(w, "cells", w.cells(s, stores.Range{}), stores.Cell{Key: "app", Count: 99}, stores.Cell{Key: "run", Count: 99})
}

func swapRace(w *worker) {
	won := w.contend(20, func(i int) []stores.Change {
		return []stores.Change{{Op: stores.Swap, Space: stores.Space{Name: "s"}, Key: "k", Value: []byte{byte(i)}}}
	})
	equal(w, "swaps", won, 1)
}

package storetest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/agrun/agrun/stores"
)

func listTests() []test {
	return []test{
		{"Ranges", ranges},
		{"RunFilters", runFilters},
		{"PauseFilters", pauseFilters},
		{"Count", count},
		{"Gather", gather},
	}
}

// selected is what a listing should give: those that pass, up to a limit.
func selected[T any](all []T, limit int, passes func(T) bool) []T {
	all = slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !passes(v) })
	if limit > 0 && len(all) > limit {
		return all[:limit]
	}
	return all
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// rarely returns one of the values a third of the time, and otherwise zero.
func rarely[T any](r *rand.Rand, from ...T) (v T) {
	if r.IntN(3) == 0 {
		v = pick(r, from...)
	}
	return v
}

func ranges(w *worker) {
	keys := []string{"", "\x00", "\x00\x00", "%", "A", "_", "a", "a\x00", "ab", "a\xff", "a\xff\xff", "b", "é", "\xff", "\xff\xff"}
	s, l := stores.Space{Name: "s"}, w.begin(root("a"))
	w.begin(root("b")).update(stores.Update{Records: []stores.Record{record("a", "another run's")}})
	c := stores.Commit{Update: l.next(stores.Update{})}
	for _, key := range slices.Backward(keys) {
		c.Cells = append(c.Cells, put(s, key, "v"+key))
		c.Update.Records = append(c.Update.Records, record(key, "v"+key))
	}
	w.commit(c)
	bounds := append([]string{"aa", "c"}, keys...)
	for i, prefix := range bounds {
		for j, from := range bounds {
			r := stores.Range{Prefix: prefix, From: from, Limit: (i + j) % 3}
			var records []stores.Record
			var cells []stores.Cell
			for _, key := range selected(keys, r.Limit, func(k string) bool { return strings.HasPrefix(k, prefix) && k >= from }) {
				records, cells = append(records, record(key, "v"+key)), append(cells, stores.Cell{Key: key, Value: []byte("v" + key)})
			}
			list(w, fmt.Sprintf("records in %#v", r), w.records("a", r), records...)
			list(w, fmt.Sprintf("cells in %#v", r), w.cells(s, r), cells...)
		}
	}
}

func place(a, b stores.Cursor) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) }

func runFilters(w *worker) {
	r := rand.New(rand.NewPCG(1, 2))
	statuses := []stores.Status{stores.Running, stores.Waiting, stores.Paused, stores.Finished, stores.Failed, stores.Cancelled}
	var roots, names []string
	for i := range 60 {
		run := root(fmt.Sprint(pick(r, "a", "B", "é", "_"), i))
		if len(roots) < 5 || r.IntN(2) == 0 {
			roots = append(roots, run.ID)
		} else {
			run = child(run.ID, roots[r.IntN(5)])
		}
		run.Tenant, run.Owner = pick(r, "", "t", "tt"), pick(r, "", "o", "oo")
		run.Thread, run.Start = pick(r, "", "h", "hh"), pick(r, "s", "ss")
		names, w.now = append(names, run.ID), at(r.IntN(10))
		if l, status := w.begin(run), pick(r, statuses...); status == stores.Paused {
			l.ask(pause(run.ID, run))
		} else {
			l.release(status)
		}
	}
	cursor := func(r stores.Run) stores.Cursor { return stores.Cursor{Time: r.Created, ID: r.ID} }
	var all []stores.Run
	for _, id := range names {
		all = append(all, w.get(id))
	}
	slices.SortFunc(all, func(a, b stores.Run) int { return place(cursor(b), cursor(a)) })
	list(w, "all runs", w.runs(stores.RunFilter{}), all...)

	for range 600 {
		f := stores.RunFilter{
			ID: rarely(r, "", "", "", pick(r, names...)), Root: rarely(r, roots[:6]...), RootsOnly: rarely(r, true),
			Tenant: rarely(r, new(""), new("t")), Owner: rarely(r, new(""), new("o")),
			Thread: rarely(r, "", "h"), Start: rarely(r, "", "s"),
			Statuses: rarely(r, statuses[:3], statuses[3:], []stores.Status{pick(r, statuses...)}),
			Since:    rarely(r, at(r.IntN(5))), Until: rarely(r, at(5+r.IntN(5))),
			After: rarely(r, new(cursor(pick(r, all...)))), Limit: pick(r, 0, 1, 2, 7),
		}
		want := selected(all, f.Limit, func(r stores.Run) bool {
			return (f.ID == "" || r.ID == f.ID) && (f.Root == "" || r.Root == f.Root) && (!f.RootsOnly || r.ID == r.Root) &&
				(f.Tenant == nil || r.Tenant == *f.Tenant) && (f.Owner == nil || r.Owner == *f.Owner) &&
				(f.Thread == "" || r.Thread == f.Thread) && (f.Start == "" || r.Start == f.Start) &&
				(f.Statuses == nil || slices.Contains(f.Statuses, r.Status)) &&
				!r.Created.Before(f.Since) && (f.Until.IsZero() || r.Created.Before(f.Until)) &&
				(f.After == nil || place(cursor(r), *f.After) < 0)
		})
		list(w, fmt.Sprintf("runs for %+v", f), ids(w.runs(f)), ids(want)...)
	}
}

func count(w *worker) {
	counter, ok := w.Session.(stores.Counter)
	if !ok {
		w.Skip("the store does not count")
	}
	census := func(now int) stores.Census {
		got, err := counter.Count(w.Context(), at(now))
		w.ok(err)
		got.Oldest = got.Oldest.UTC()
		return got
	}
	equal(w, "an empty app", census(0), stores.Census{})
	w.begin(root("leased"))
	w.begin(root("ended")).release(stores.Failed)
	w.begin(root("timer")).sleep(at(3))
	asking := w.begin(root("asking"))
	asking.ask(pause("p", asking.Run))
	w.now = at(5)
	w.queue(root("queued"), child("child", "leased"))
	equal(w, "before the timer", census(2), stores.Census{Running: 1, Queued: 2, Waiting: 1, Paused: 1, Oldest: at(5)})
	equal(w, "after it", census(6), stores.Census{Running: 1, Queued: 3, Paused: 1, Oldest: at(3)})
}

func pauseFilters(w *worker) {
	r := rand.New(rand.NewPCG(3, 4))
	var leases []*lease
	for i, run := range []stores.Run{root("a"), root("aa"), child("b", "a"), root("c")} {
		run.Tenant = []string{"t", "", "t", "tt"}[i]
		leases = append(leases, w.begin(run))
	}
	var all []stores.Pause
	for i := range 30 {
		l := pick(r, leases...)
		p := pause(fmt.Sprint(pick(r, "a", "B", "é", "_"), i), l.Run)
		p.Opened, p.Signal = at(r.IntN(6)), r.IntN(2) == 0
		l.update(stores.Update{Open: []stores.Pause{p}})
		all = append(all, p)
	}
	cursor := func(p stores.Pause) stores.Cursor { return stores.Cursor{Time: p.Opened, ID: p.ID} }
	slices.SortFunc(all, func(a, b stores.Pause) int { return place(cursor(a), cursor(b)) })
	for range 200 {
		f := stores.PauseFilter{
			ID: rarely(r, "none", pick(r, all...).ID), Root: rarely(r, "a", "aa", "b"), Tenant: rarely(r, new(""), new("t")),
			After: rarely(r, new(cursor(pick(r, all...)))), Limit: pick(r, 0, 1, 5),
		}
		list(w, fmt.Sprintf("pauses for %+v", f), w.pauses(f), selected(all, f.Limit, func(p stores.Pause) bool {
			return (f.ID == "" || p.ID == f.ID) && (f.Root == "" || p.Root == f.Root) &&
				(f.Tenant == nil || p.Tenant == *f.Tenant) && (f.After == nil || place(cursor(p), *f.After) > 0)
		})...)
	}
}

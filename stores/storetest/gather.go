package storetest

import (
	"slices"
	"strings"
	"time"

	"github.com/agrun/agrun/stores"
)

func gather(w *worker) {
	gatherer, ok := w.Session.(stores.Gatherer)
	if !ok {
		w.Skip("the store does not gather")
	}
	long := strings.Repeat("k", 1500)
	asking := w.begin(root("asking"))
	asking.update(stores.Update{Records: []stores.Record{record("b", "2"), record(long+"z", "4"), record(long+"y", "3"), record("a", "1")}})
	w.queue(child("queued", "asking"))
	w.begin(child("done", "asking")).release(stores.Finished)
	inner := w.begin(child("inner", "asking"))
	inner.ask(pause("p2", inner.Run))
	asking.ask(pause("p1", asking.Run))
	large := w.begin(root("large"))
	large.update(stores.Update{Records: []stores.Record{record("a", "12345"), record("b", "6")}})
	large.release(stores.Finished)
	other := w.begin(root("other"))
	other.ask(pause("p3", other.Run))

	stranger := join(w.T, w.store, w.app+"-other", time.Hour)
	stranger.addProgram(program)
	stranger.queue(root("asking"), child("strange", "asking"))

	runs, pauses, err := gatherer.GatherOpen(w.Context(), []string{"asking", "large", "inner", "absent"})
	w.ok(err)
	equal(w, "the open runs", runs, w.runs(stores.RunFilter{Root: "asking", Statuses: []stores.Status{stores.Running, stores.Waiting, stores.Paused}}))
	list(w, "their ids", slices.Sorted(slices.Values(ids(runs))), "asking", "inner", "queued")
	equal(w, "the pauses", pauses, w.pauses(stores.PauseFilter{Root: "asking"}))

	records, err := gatherer.GatherRecords(w.Context(), []string{"asking", "large", "queued", "absent"}, 5)
	w.ok(err)
	equal(w, "the records", records, map[string][]stores.Record{"asking": w.records("asking", stores.Range{})})
}

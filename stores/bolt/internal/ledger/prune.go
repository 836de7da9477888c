package ledger

import (
	"bytes"
	"time"

	"github.com/agrun/agrun/stores"
)

// pruneBatch is how many roots one update looks at, so that commits get their turn.
const pruneBatch = 64

func (l *Ledger) prune(q *Request, a *Answer) error {
	var from key
	for more := true; more; {
		var removed int
		err := l.write(q, func(w *writer) error {
			most := pruneBatch
			if q.Limit > 0 {
				most = min(most, q.Limit-int(a.Count))
			}
			var roots []uint64
			roots, from = w.endedRoots(from, q.Before, most)
			for _, number := range roots {
				if w.pruneRoot(w.rowAt(number)) {
					removed++
				}
			}
			more = len(roots) == most && (q.Limit <= 0 || int(a.Count)+removed < q.Limit)
			if !more {
				w.prunePrograms()
			}
			return nil
		})
		if err != nil {
			return err
		}
		a.Count += uint64(removed)
	}
	for more := true; more; {
		if err := l.write(q, func(w *writer) error { more = w.pruneDated(q.Before); return nil }); err != nil {
			return err
		}
	}
	return nil
}

// pruneDated removes some cells of the dated spaces that are over, and reports
// whether there may be more.
func (w *writer) pruneDated(before time.Time) bool {
	const most = 16 * pruneBatch
	first, stop := key(nil).name(stores.DatedSpace("", time.Time{}).Name), key(nil).name(stores.DatedSpace("", before).Name)
	var keys [][]byte
	for c := w.tx.Ascend(w.key(tableCell), first); len(keys) < most && c.Next() && bytes.Compare(c.Suffix(), stop) < 0; {
		keys = append(keys, bytes.Clone(c.Key()))
	}
	for _, k := range keys {
		w.tx.Delete(k)
	}
	return len(keys) == most
}

// endedRoots lists roots in the order of their ending, and says where to go on from.
func (rd *reader) endedRoots(from key, before time.Time, most int) (roots []uint64, next key) {
	c := rd.tx.Ascend(rd.key(tableEnded), from)
	for len(roots) < most && c.Next() && readTime(c.Suffix()).Before(micro(before)) {
		roots = append(roots, readNumber(c.Suffix()[8:]))
		next = key(bytes.Clone(c.Suffix())).tag(0)
	}
	return roots, next
}

// pruneRoot removes a root and all that is its own, unless a descendant is live.
func (w *writer) pruneRoot(root *row) bool {
	var family []uint64
	// Live statuses sort first, so a live descendant is met at once.
	for c := w.tx.Ascend(w.key(tableListing).scope(scope{scopeRoot, root.ID}), nil); c.Next(); {
		if c.Suffix()[0] < classOf(stores.Finished, false) {
			return false
		}
		family = append(family, readNumber(c.Value()))
	}
	for _, id := range w.pauseIDs(scope{scopeRoot, root.ID}) {
		w.closePause(id)
	}
	w.flush()
	for _, number := range family {
		w.erase(w.rowAt(number))
	}
	w.erase(root)
	w.deleteAll(w.spaceKey(stores.RunSpace(root.ID)))
	w.letGo(root.ID)
	if root.Keep {
		w.tx.Put(w.key(tableID).last(root.ID), nil)
	}
	return true
}

// letGo ends a root's holds, and removes the spaces that no other root holds.
func (w *writer) letGo(root string) {
	var spaces []stores.Space
	for c := w.tx.Ascend(w.key(tableHolds).name(root), nil); c.Next(); {
		s, _ := cutSpace(c.Suffix())
		spaces = append(spaces, s)
	}
	for _, s := range spaces {
		w.tx.Delete(w.key(tableHolds).name(root).space(s))
		if w.tally(w.key(tableHolders).space(s), -1) == 0 {
			w.deleteAll(w.spaceKey(s))
		}
	}
}

func (w *writer) erase(r *row) {
	w.reindex(r, standing{})
	w.tx.Delete(w.key(tableID).last(r.ID))
	w.deleteAll(w.runKey(r.number))
}

func (w *writer) prunePrograms() {
	var programs []string
	for c := w.tx.Ascend(w.spaceKey(stores.ProgramSpace()), nil); c.Next(); {
		programs = append(programs, string(c.Suffix()))
	}
	for _, p := range programs {
		if !w.tx.Has(w.key(tableUses).last(p)) {
			w.tx.Delete(w.spaceKey(stores.ProgramSpace()).last(p))
		}
	}
}

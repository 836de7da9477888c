package ledger

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/kv"
)

// A merger walks several cursors in order of suffix: upwards for a direction of
// +1, downwards for -1.
type merger struct {
	cursors   []*kv.Cursor
	direction int
	last      int // the cursor that next returned, or -1
}

func newMerger(cursors []*kv.Cursor, direction int) merger {
	return merger{slices.DeleteFunc(cursors, func(c *kv.Cursor) bool { return !c.Next() }), direction, -1}
}

// next returns whichever cursor is next, or nil, after which it may not be called.
func (m *merger) next() *kv.Cursor {
	if m.last >= 0 && !m.cursors[m.last].Next() {
		m.cursors = slices.Delete(m.cursors, m.last, m.last+1)
	}
	if len(m.cursors) == 0 {
		return nil
	}
	m.last = 0
	for i := 1; i < len(m.cursors); i++ {
		if bytes.Compare(m.cursors[m.last].Suffix(), m.cursors[i].Suffix()) == m.direction {
			m.last = i
		}
	}
	return m.cursors[m.last]
}

func merge(cursors []*kv.Cursor, direction int) iter.Seq[*kv.Cursor] {
	return func(yield func(*kv.Cursor) bool) {
		m := newMerger(cursors, direction)
		for c := m.next(); c != nil && yield(c); {
			c = m.next()
		}
	}
}

// scan visits the part of the keys under base that r selects.
func (rd *reader) scan(base key, r stores.Range, visit func(key string, value []byte)) {
	from, within := strings.CutPrefix(r.From, r.Prefix)
	if !within && r.From > r.Prefix {
		return
	} else if !within {
		from = ""
	}
	c := rd.tx.Ascend(base.last(r.Prefix), []byte(from))
	for n := 0; (r.Limit <= 0 || n < r.Limit) && c.Next(); n++ {
		visit(string(c.Key()[len(base):]), c.Value())
	}
}

func (rd *reader) records(run string, r stores.Range) (records []stores.Record) {
	if number := rd.numberOf(run); number != 0 {
		rd.scan(rd.runKey(number).tag(partRecord), r, func(key string, value []byte) {
			records = append(records, stores.Record{Key: key, Value: bytes.Clone(value)})
		})
	}
	return records
}

// position is where a run stands in a listing, which goes downwards.
func position(r *stores.Run) string { return string(key(nil).time(r.Created).last(r.ID)) }

func (rd *reader) runs(f *stores.RunFilter) (found []stores.Run) {
	var below key
	if f.After != nil {
		below = below.time(f.After.Time).last(f.After.ID)
	}
	if !f.Until.IsZero() {
		if until := key(nil).time(f.Until); below == nil || bytes.Compare(until, below) < 0 {
			below = until
		}
	}
	// A root is not in the index of its descendants, so it is looked up like an id.
	id := f.ID
	if id == "" {
		id = f.Root
	}
	if id != "" {
		if number := rd.numberOf(id); number != 0 {
			r := rd.rowAt(number).view()
			if matches(f, &r) && (below == nil || position(&r) < string(below)) {
				found = append(found, r)
			}
		} else if f.ID != "" && rd.taken(id) {
			found = append(found, stores.Tombstone(id))
		}
		if f.ID != "" {
			return found
		}
	}
	lookedUp := len(found)
	for c := range race(rd.listings(f, below)) {
		if !f.Since.IsZero() && readTime(c.Suffix()).Before(micro(f.Since)) {
			break
		}
		if r := rd.rowAt(readNumber(c.Value())).view(); r.ID != id && matches(f, &r) {
			if found = append(found, r); len(found)-lookedUp == f.Limit {
				break
			}
		}
	}
	if lookedUp > 0 {
		root := position(&found[0])
		for i := 1; i < len(found) && position(&found[i]) > root; i++ {
			found[i-1], found[i] = found[i], found[i-1]
		}
	}
	if f.Limit > 0 && len(found) > f.Limit {
		found = found[:f.Limit]
	}
	return found
}

// A listing is cursors that together hold every run that a filter selects, and maybe others.
type listing []*kv.Cursor

// listings opens one listing for each part of f that has an index.
func (rd *reader) listings(f *stores.RunFilter, below key) (all []listing) {
	add := func(s scope) { all = append(all, listing{rd.descend(s, noClass, below)}) }
	if f.Thread != "" {
		add(scope{scopeThread, f.Thread})
	}
	if f.RootsOnly && f.Owner != nil {
		add(scope{scopeOwner, *f.Owner})
	}
	if f.RootsOnly && f.Start != "" {
		add(scope{scopeStart, f.Start})
	}
	if len(all) == 0 || f.Root != "" || f.Tenant != nil || len(f.Statuses) > 0 {
		all = append(all, rd.byStatus(f, below))
	}
	return all
}

func (rd *reader) descend(s scope, class byte, below key) *kv.Cursor {
	return rd.tx.Descend(rd.key(tableListing).scope(s).tag(class), below)
}

// byStatus opens the listing for the statuses of f, within its root or its tenant.
func (rd *reader) byStatus(f *stores.RunFilter, below key) (cursors listing) {
	scopes := tenantScopes(f.Tenant)
	if f.Root != "" {
		scopes = []scope{{scopeRoot, f.Root}}
	}
	for _, status := range listed() {
		if len(f.Statuses) > 0 && !slices.Contains(f.Statuses, status) {
			continue
		}
		for _, s := range scopes {
			if f.Root == "" {
				cursors = append(cursors, rd.descend(s, classOf(status, true), below))
			}
			if !f.RootsOnly {
				cursors = append(cursors, rd.descend(s, classOf(status, false), below))
			}
		}
	}
	return cursors
}

// race steps down each listing in turn, and yields whatever lies below all that it
// has yielded. Each holds every run that is wanted, so none is passed over, and the
// search lasts only as long as the sparsest listing.
func race(listings []listing) iter.Seq[*kv.Cursor] {
	if len(listings) == 1 {
		return merge(listings[0], -1)
	}
	return func(yield func(*kv.Cursor) bool) {
		mergers := make([]merger, len(listings))
		for i, l := range listings {
			mergers[i] = newMerger(l, -1)
		}
		var lowest []byte
		for i := 0; ; i = (i + 1) % len(mergers) {
			c := mergers[i].next()
			if c == nil {
				return
			}
			if lowest == nil || bytes.Compare(c.Suffix(), lowest) < 0 {
				if lowest = c.Suffix(); !yield(c) {
					return
				}
			}
		}
	}
}

func matches(f *stores.RunFilter, r *stores.Run) bool {
	return (f.Root == "" || r.Root == f.Root) &&
		(!f.RootsOnly || r.ID == r.Root) &&
		(f.Tenant == nil || r.Tenant == *f.Tenant) &&
		(f.Owner == nil || r.Owner == *f.Owner) &&
		(f.Thread == "" || r.Thread == f.Thread) &&
		(f.Start == "" || r.Start == f.Start) &&
		(len(f.Statuses) == 0 || slices.Contains(f.Statuses, r.Status)) &&
		(f.Since.IsZero() || !r.Created.Before(micro(f.Since)))
}

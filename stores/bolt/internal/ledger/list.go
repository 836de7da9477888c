package ledger

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/kv"
)

// merge yields whichever cursor is next in order of suffix: upwards for a
// direction of +1, downwards for -1.
func merge(cursors []*kv.Cursor, direction int) iter.Seq[*kv.Cursor] {
	return func(yield func(*kv.Cursor) bool) {
		cursors = slices.DeleteFunc(cursors, func(c *kv.Cursor) bool { return !c.Next() })
		for len(cursors) > 0 {
			next := 0
			for i := 1; i < len(cursors); i++ {
				if bytes.Compare(cursors[next].Suffix(), cursors[i].Suffix()) == direction {
					next = i
				}
			}
			if !yield(cursors[next]) {
				return
			}
			if !cursors[next].Next() {
				cursors = slices.Delete(cursors, next, next+1)
			}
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
			if matches(f, &r) && (f.ID != "" || r.Status != stores.Pruned) && (below == nil || position(&r) < string(below)) {
				found = append(found, r)
			}
		}
		if f.ID != "" {
			return found
		}
	}
	lookedUp := len(found)
	for c := range merge(rd.listings(f, below), -1) {
		if !f.Since.IsZero() && readTime(c.Suffix()).Before(micro(f.Since)) {
			break
		}
		if r := rd.rowAt(readNumber(c.Value())).view(); matches(f, &r) {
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

// listings opens the narrowest indexes that together hold every run that f selects.
func (rd *reader) listings(f *stores.RunFilter, below key) (cursors []*kv.Cursor) {
	open := func(s scope, class byte) {
		cursors = append(cursors, rd.tx.Descend(rd.key(tableListing).scope(s).tag(class), below))
	}
	scopes := tenantScopes(f.Tenant)
	switch {
	case f.Root != "":
		scopes = []scope{{scopeRoot, f.Root}}
	case f.Thread != "":
		open(scope{scopeThread, f.Thread}, noClass)
		return cursors
	case f.Owner != nil && *f.Owner != "" && len(f.Statuses) == 0:
		open(scope{scopeOwner, *f.Owner}, noClass)
		return cursors
	}
	for _, status := range listed() {
		if len(f.Statuses) > 0 && !slices.Contains(f.Statuses, status) {
			continue
		}
		for _, s := range scopes {
			if f.Root == "" {
				open(s, classOf(status, true))
			}
			if !f.RootsOnly {
				open(s, classOf(status, false))
			}
		}
	}
	return cursors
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

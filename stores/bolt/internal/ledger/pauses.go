package ledger

import (
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/kv"
)

func (rd *reader) pause(id string) (p stores.Pause, open bool) {
	b := rd.tx.Get(rd.key(tablePause).last(id))
	if b == nil {
		return p, false
	}
	return decode(b, codePause), true
}

func (w *writer) openPause(p *stores.Pause) {
	w.closePause(p.ID)
	w.tx.Put(w.key(tablePause).last(p.ID), encode(p, codePause))
	w.indexPause(p, +1)
}

// closePause reports whether the pause was open.
func (w *writer) closePause(id string) bool {
	p, open := w.pause(id)
	if open {
		w.tx.Delete(w.key(tablePause).last(id))
		w.indexPause(&p, -1)
	}
	return open
}

// indexPause adds p to its listings and its runs' counts, or takes it from them.
func (w *writer) indexPause(p *stores.Pause, delta int) {
	scopes := append(appendTenantScopes(nil, p.Tenant), scope{scopeRoot, p.Root})
	runs := []string{p.Root}
	if p.Run != p.Root {
		scopes, runs = append(scopes, scope{scopeRun, p.Run}), append(runs, p.Run)
	}
	for _, s := range scopes {
		if k := w.key(tablePauses).scope(s).time(p.Opened).last(p.ID); delta > 0 {
			w.tx.Put(k, nil)
		} else {
			w.tx.Delete(k)
		}
	}
	if p.Signal {
		return
	}
	for _, id := range runs {
		if r := w.row(id); r != nil {
			r.asks, r.dirty = max(r.asks+delta, 0), true
		}
	}
}

func (rd *reader) pauseIDs(s scope) (ids []string) {
	for c := rd.tx.Ascend(rd.key(tablePauses).scope(s), nil); c.Next(); {
		ids = append(ids, string(c.Suffix()[8:]))
	}
	return ids
}

func (w *writer) closePausesOf(r *row) {
	s := scope{scopeRun, r.ID}
	if r.isRoot() {
		s.kind = scopeRoot
	}
	for _, id := range w.pauseIDs(s) {
		if p, _ := w.pause(id); p.Run == r.ID {
			w.closePause(id)
		}
	}
}

func (rd *reader) pauses(f *stores.PauseFilter) (found []stores.Pause) {
	var after key
	if f.After != nil {
		after = after.time(f.After.Time).last(f.After.ID).tag(0)
	}
	consider := func(id string) {
		p, open := rd.pause(id)
		if open && (f.Root == "" || p.Root == f.Root) && (f.Tenant == nil || p.Tenant == *f.Tenant) &&
			(after == nil || string(key(nil).time(p.Opened).last(p.ID)) >= string(after)) {
			found = append(found, p)
		}
	}
	if f.ID != "" {
		consider(f.ID)
		return found
	}
	scopes := tenantScopes(f.Tenant)
	if f.Root != "" {
		scopes = []scope{{scopeRoot, f.Root}}
	}
	var cursors []*kv.Cursor
	for _, s := range scopes {
		cursors = append(cursors, rd.tx.Ascend(rd.key(tablePauses).scope(s), after))
	}
	for c := range merge(cursors, +1) {
		if consider(string(c.Suffix()[8:])); f.Limit > 0 && len(found) == f.Limit {
			break
		}
	}
	return found
}

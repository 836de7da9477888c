package interp

import (
	"context"
	"slices"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

const undoFailedPause = "undo-failed"

// mendUndos moves a run whose undos have failed to the latest code, and runs them again.
// It reports whether there were any.
//
// Stopped work cannot be replayed, so the frontier stays as it is, and the flows must have kept their shape.
func (e *Engine) mendUndos(ctx context.Context, root *stores.Run) (bool, error) {
	failed, err := e.pauses(ctx, stores.PauseFilter{Root: root.ID})
	if failed = slices.DeleteFunc(failed, func(p Pause) bool { return p.Name != undoFailedPause }); len(failed) == 0 || err != nil {
		return false, err
	}
	latest, now := e.Program(), e.clock.Now()
	old, err := e.pinned(ctx, root.Program)
	if err != nil {
		return true, err
	}
	for _, c := range old.Components() {
		if other := latest.Component(c.Name); len(c.AllFlows()) > 0 && (other == nil || !slices.EqualFunc(c.AllFlows(), other.AllFlows(), sameShape)) {
			return true, refuse(ErrConflict, "run %s cannot move to the new code: it is undoing steps, so only functions may change, and the flow of %s has", root.ID, c.Name)
		}
	}
	c := &stores.Commit{Now: now, Cells: []stores.Change{programCell(latest)}}
	byHost := map[string][]*journal.Mail{}
	for _, p := range failed {
		m := &journal.Mail{Type: journal.MendMail, Path: p.path, Program: latest.Hash(), Entry: journal.Entry{ID: p.ID, Value: `{"action":"retry"}`, At: now.UnixMicro()}}
		c.Mail = append(c.Mail, stores.Mail{Run: p.host, Body: journal.Marshal(m), Key: p.ID, Answers: p.ID, Nonce: newID()})
		byHost[p.host] = append(byHost[p.host], m)
	}
	for host, mail := range byHost {
		row, err := e.row(ctx, host)
		if err != nil {
			return true, err
		}
		if err := e.tryMend(*row, mail); err != nil {
			return true, refuse(ErrConflict, "run %s cannot move to the new code: %v", root.ID, err)
		}
	}
	_, err = e.session.Commit(ctx, c)
	e.nudge(root.ID)
	return true, err
}

// tryMend replays a run's unfinished functions as its mail would have them, and reports a
// write that they would not come to in its old place, and so could send again.
func (e *Engine) tryMend(row stores.Run, mail []*journal.Mail) error {
	return e.rehearse(row, &probe{mending: true}, func(x *execution) error {
		x.mu.Lock()
		defer x.mu.Unlock()
		for _, m := range mail {
			x.applyLocked(m)
		}
		return nil
	}, func(_ *execution, f *frame) bool { return wrote(f.entry) })
}

func sameShape(a, b *dsl.Node) bool {
	return a.Kind == b.Kind && a.ID == b.ID && a.Placed == b.Placed && slices.EqualFunc(slices.Collect(a.Children()), slices.Collect(b.Children()), sameShape)
}

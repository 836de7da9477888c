package interp

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// A retry runs the flow again from its first node, over a frontier made from the
// history. What had finished replays. What failed is forgotten, and so is what was
// undone, which also gets new idempotency keys.

// RetryOptions says how to retry a run.
type RetryOptions struct {
	// From names a step to do again, with all that came after it in its branch.
	From string
	// Latest moves the run to the app as it is loaded now. It is refused where
	// finished work no longer matches.
	Latest bool
}

// Retry queues a failed or cancelled run again; with From or Latest, also a
// parked one. Use Wait for its outcome.
func (e *Engine) Retry(ctx context.Context, id string, o RetryOptions) error {
	row, err := e.leasable(ctx, id)
	if err != nil {
		return err
	}
	switch parked := row.Status == stores.Waiting || row.Status == stores.Paused; {
	case row.Parent != "":
		return refuse(ErrConflict, "run %s is a child; retry its root, %s", id, row.Root)
	case row.Status == stores.Running:
		return refuse(ErrConflict, "run %s is still running", id)
	case row.Status == stores.Finished && o.From == "":
		return refuse(ErrConflict, "run %s has finished; name a step to do again with --from", id)
	case parked && (!o.Latest || o.From != ""):
		return refuse(ErrConflict, "run %s is %s, not failed; it can only be moved to new code, with --latest alone", id, row.Status)
	case parked && row.Program == e.Program().Hash():
		return nil // it is on that code already
	case parked:
		if mended, err := e.mendUndos(ctx, row); mended || err != nil {
			return err
		}
	}
	mail := &journal.Mail{Type: journal.RetryMail}
	if o.From != "" {
		if mail.Entry.Paths, err = e.pathsFrom(ctx, row, o.From); err != nil {
			return err
		}
	}
	c := &stores.Commit{Now: e.clock.Now()}
	if latest := e.Program(); o.Latest && latest.Hash() != row.Program {
		mail.Program = latest.Hash()
		if err := e.tryOut(*row, mail); err != nil {
			return refuse(ErrConflict, "run %s cannot move to the new code: %v", id, err)
		}
		c.Cells = []stores.Change{programCell(latest)}
	}
	key := "retry/" + strconv.FormatUint(row.Seq, 10)
	c.Mail = []stores.Mail{{Run: id, Body: journal.Marshal(mail), Key: key, Nonce: newID(), Reopen: true}}
	out, err := e.session.Commit(ctx, c)
	if err == nil && out.Mail[0] != stores.Delivered {
		return refuse(ErrConflict, "run %s is already being retried", id)
	}
	e.nudge(row.Root)
	return err
}

// restart acts on retry mail. A placed child tries new code out for itself.
func (x *execution) restart(m *journal.Mail) error {
	var refusal error
	if m.Spec != nil && m.Program != x.row.Program {
		refusal = x.eng.tryOut(x.row, m)
	}
	events, err := x.rebuild(m)
	if err == nil && x.row.Parent == "" {
		err = x.listSent(events)
	}
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if refusal != nil {
		fault := faultf(codeFailed, "the child %s cannot move to the new code: %v", x.row.ID, refusal)
		x.setLocked(x.top.grow(slotCaught), &journal.Entry{State: journal.Contained, Fault: fault})
	} else if m.Program != "" && m.Program != x.row.Program {
		x.row.Program, x.next.program = m.Program, m.Program
	}
	return nil
}

// rebuild replaces the frontier with what the history says is finished. It gives the history, with what it has added.
func (x *execution) rebuild(m *journal.Mail) ([]journal.Event, error) {
	events, err := x.eng.history(x.live, x.row.ID)
	if err != nil {
		return nil, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if m.Spec != nil {
		x.spec = m.Spec
		x.next.records = append(x.next.records, stores.Record{Key: journal.SpecKey, Value: journal.Marshal(m.Spec)})
	}
	x.sum.Epoch = max(x.sum.Epoch, x.spec.Epoch) + 1
	var forget []journal.Event
	if x.sum.Fault != nil {
		for _, path := range x.sum.Fault.Redo {
			forget = append(forget, journal.Event{Type: journal.RetryEvent, Path: path})
		}
	}
	undone := map[string]bool{}
	for _, ev := range events {
		switch ev.Type {
		case journal.UndoneEvent:
			undone[ev.Path] = true
		case journal.RedoEvent:
			delete(undone, ev.Path)
		}
	}
	for _, path := range slices.Concat(m.Entry.Paths, slices.Sorted(maps.Keys(undone))) {
		if under(x.top.path, path) {
			path = x.top.path
		}
		forget = append(forget, journal.Event{Type: journal.RedoEvent, Path: path, Entry: journal.Entry{Epoch: x.sum.Epoch}})
	}
	last := journal.Event{Type: journal.RetryEvent, Path: x.top.path + "/" + slotCaught, Entry: journal.Entry{Epoch: x.sum.Epoch}}
	if m.Program != x.row.Program {
		last.Entry.ID = m.Program
	}
	forget = append(forget, last)

	past := &frame{path: x.top.path}
	for _, ev := range x.next.events { // mail that was read just now
		events = append(events, *ev)
	}
	all := slices.Concat(events, forget)
	for i, ev := range all {
		x.relive(past, ev)
		if i >= len(events) {
			x.logLocked(ev.Type, ev.Path, &ev.Entry)
		}
	}
	for _, f := range x.top.kids {
		f.walk(func(d *frame) bool {
			if d.entry != nil && (f.name == slotSignals || f.name == slotUndo || isDeadline(d) || stillOpen(d.entry)) {
				past.reach(x.rel(d.path)).entry = d.entry
			}
			return true
		})
		x.dropLocked(f)
	}
	past.walk(func(d *frame) bool {
		if d.entry != nil {
			x.setLocked(x.top.reach(x.rel(d.path)), d.entry)
		}
		return true
	})
	x.reattributeLocked(events)
	x.sum.Fault, x.sum.Output, x.sum.OutputBlob, x.sum.Cancel, x.sum.Recall = nil, "", 0, false, nil
	return all, nil
}

// stillOpen reports whether an entry of a parked run stands for something outside it.
func stillOpen(e *journal.Entry) bool {
	switch e.State {
	case journal.Open, journal.Intent, journal.Again, journal.Placed, journal.Idle, journal.Recalled, journal.Queued, journal.Held:
		return true
	}
	return false
}

// relive applies one line of history to the frontier that is being made.
func (x *execution) relive(past *frame, ev journal.Event) {
	if !under(ev.Path, past.path) || under(ev.Path, past.path+"/"+slotUndo) {
		return
	}
	rel := x.rel(ev.Path)
	switch ev.Type {
	case journal.EffectEvent, journal.MarkEvent, journal.LogEvent:
		e := ev.Entry
		if e.Kind == "child" && (e.State != journal.Returned || e.Fault != nil) { // where its failure was caught, no replay comes to it
			e.State = journal.Reopen
		}
		if e.State != 0 {
			past.reach(rel).entry = &e
		}
	case journal.RetryEvent:
		f := past
		for name := range segments(rel) {
			if f != nil {
				delete(f.kids, slotCaught)
			}
			f = f.kid(name)
		}
		if f != nil && f.entry != nil {
			f.forget(nil)
			maps.DeleteFunc(f.kids, func(name string, _ *frame) bool { return name != slotEpoch })
		}
	case journal.RedoEvent:
		f := past
		for name := range segments(rel) {
			if child := f.kid(slotChild); child != nil && child.entry != nil {
				child.forget([]string{ev.Path}) // the step is inside this child
			}
			f = f.grow(name)
		}
		f.walk(func(d *frame) bool {
			d.forget([]string{ev.Path})
			return true
		})
		f.grow(slotEpoch).entry = &journal.Entry{State: journal.Begun, Epoch: ev.Entry.Epoch}
	}
}

// forget drops an outcome. A placed child has a history of its own, so it is
// reopened and told what to redo.
func (f *frame) forget(redo []string) {
	if f.name != slotChild || f.entry == nil {
		f.entry = nil
		return
	}
	e := *f.entry
	e.State, e.Paths = journal.Reopen, slices.Concat(e.Paths, redo)
	f.entry = &e
}

package interp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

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

// pathsFrom lists the addresses of a step and of all that followed it in its
// branch. Of several visits it takes the one nearest to the failure, else the last.
func (e *Engine) pathsFrom(ctx context.Context, row *stores.Run, step string) ([]string, error) {
	events, err := e.history(ctx, row.ID)
	if err != nil {
		return nil, err
	}
	sum, err := summaryOf(row)
	if err != nil {
		return nil, err
	}
	var failedAt, from string
	if sum.Fault != nil {
		failedAt = sum.Fault.Path
	}
	var names []string
	seen := map[string]bool{}
	for _, ev := range events {
		if ev.Type != journal.StepEvent || ev.Entry.Label == "" || seen[ev.Path] || strings.HasPrefix(ev.Path, "/"+slotUndo) {
			continue
		}
		seen[ev.Path], names = true, append(names, ev.Entry.Label)
		named := ev.Entry.Label == step || ev.Entry.Step == step && strings.HasSuffix(step, "/"+ev.Entry.Label)
		if named && branchesApart(ev.Path, failedAt) == "" || named && (from == "" || branchesApart(from, failedAt) != "") {
			from = ev.Path
		}
	}
	if from == "" {
		slices.Sort(names)
		return nil, refuse(ErrInvalid, "run %s has no step named %s; it has %s", row.ID, step, strings.Join(slices.Compact(names), ", "))
	}
	return append([]string{from}, followers(events, from)...), nil
}

// followers lists the work that came after the step at from, in its branch. Each
// retry goes through the flow again, and what any of them did first is left out.
func followers(events []journal.Event, from string) (paths []string) {
	earlier, later := map[string]bool{}, map[string]bool{}
	reached := "" // how much of from this time through has come to
	for _, ev := range events {
		if ev.Type == journal.RetryEvent {
			reached = ""
		}
		if ev.Type != journal.EffectEvent && ev.Type != journal.MarkEvent && ev.Type != journal.StepEvent || under(ev.Path, "/"+slotUndo) {
			continue
		}
		shared, path := ev.Path, "" // path is where the event parts from from
		for !under(from, shared) {
			shared, path = parentPath(shared), shared
		}
		if len(shared) > len(reached) {
			reached = shared
		}
		switch name := baseName(path); {
		case path == "" || shared == from || name == slotEpoch || branchesApart(path, from) != "":
		case len(shared) == len(reached):
			earlier[path] = name != slotCaught && name != slotHandler // those skip the flow that they belong to
		case !later[path]:
			later[path], paths = true, append(paths, path)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return earlier[path] })
}

// branchesApart gives the branch of a fan-out that holds a but not b, if the two
// addresses part there.
func branchesApart(a, b string) string {
	as, bs := strings.Split(a, "/"), strings.Split(b, "/")
	for i := range min(len(as), len(bs)) {
		if as[i] != bs[i] {
			if strings.HasPrefix(as[i], branchPrefix) && strings.HasPrefix(bs[i], branchPrefix) {
				return as[i]
			}
			break
		}
	}
	return ""
}

// restart acts on retry mail. A placed child tries new code out for itself.
func (x *execution) restart(m *journal.Mail) error {
	var refusal error
	if m.Spec != nil && m.Program != x.row.Program {
		refusal = x.eng.tryOut(x.row, m)
	}
	if err := x.rebuild(m); err != nil {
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

// rebuild replaces the frontier with what the history says is finished.
func (x *execution) rebuild(m *journal.Mail) error {
	events, err := x.eng.history(x.live, x.row.ID)
	if err != nil {
		return err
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
	forget = append(forget, journal.Event{Type: journal.RetryEvent, Path: x.top.path + "/" + slotCaught})

	past := &frame{path: x.top.path}
	for _, ev := range x.next.events { // mail that was read just now
		events = append(events, *ev)
	}
	for i, ev := range append(events, forget...) {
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
	x.sum.Fault, x.sum.Output, x.sum.OutputBlob, x.sum.Cancel, x.sum.Recall = nil, "", 0, false, nil
	return nil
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

// A probe watches a replay that makes no effects and stores nothing.
type probe struct {
	mu      sync.Mutex
	refusal error
}

func (p *probe) mismatch(e *journal.Entry) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusal == nil {
		p.refusal = fmt.Errorf("the step %s has already done %q, and would no longer do the same; to do it again, add --from %s",
			e.Step, e.Label, baseName(e.Step))
	}
	return &halted{p.refusal}
}

// dropped checks that the replay came to every write below f.
func (p *probe) dropped(f *frame) {
	f.walk(func(d *frame) bool {
		if e := d.entry; e != nil && !d.visited && mattersTo(e) {
			_ = p.mismatch(e) // kept in p
		}
		return d.slot(slotCaught) == nil
	})
}

func mattersTo(e *journal.Entry) bool {
	return e.Write && e.State != journal.Failed && e.State != journal.Again || e.Kind == "child" || e.State == journal.Open
}

// windingUp reports whether work has been stopped and is not yet wound up. A replay
// could not come to that work again, as all before it in its branch is stopped too.
func (x *execution) windingUp() bool {
	found := x.sum.Cancel
	x.top.walk(func(f *frame) bool {
		if e := f.entry; e != nil {
			stopped := f.name == slotVerdict || isDeadline(f) && e.At <= x.now()
			found = found || e.State == journal.Failing || stopped && unfinished(f.parent, new(journal.Fault))
		}
		return !found
	})
	return found
}

func isDeadline(f *frame) bool { return strings.HasPrefix(f.name, slotDeadline+codeDeadline) }

// tryOut replays a run on the program that mail names, and reports finished work
// that the program would not do the same way.
func (e *Engine) tryOut(row stores.Run, m *journal.Mail) error {
	x := e.newExecution(row)
	defer x.halt(nil)
	defer x.stop()
	x.probe = new(probe)
	if err := x.load(); err != nil {
		return err
	}
	if m.Spec == nil && !row.Status.Ended() && x.windingUp() {
		return errors.New("it is in the middle of stopping or undoing steps; settle that first")
	}
	check := x.probe
	x.probe = new(probe) // the old frontier is dropped unvisited
	if err := x.rebuild(m); err != nil {
		return err
	}
	x.ctx, x.probe, x.row.Program, x.row.Crashes = x.live, check, m.Program, 0
	if _, _, err := x.pass(); isHalted(err) {
		return err
	}
	// Past a step that is to be redone the replay cannot go, so there it is enough
	// that each step which wrote is still there.
	redoing := false
	x.top.walk(func(f *frame) bool {
		redoing = redoing || f.slot(slotEpoch) != nil
		return true
	})
	x.top.walk(func(f *frame) bool {
		if en := f.entry; en != nil && !f.visited && mattersTo(en) && (!redoing || x.prog.Node(en.Step) == nil) {
			_ = check.mismatch(en) // kept in check
		}
		return f.slot(slotCaught) == nil || f == x.top
	})
	return check.refusal
}

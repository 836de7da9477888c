package interp

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// A probe watches a replay that makes no effects and stores nothing.
type probe struct {
	// mending is set for a run that is undoing. It cannot do a step again, so it may read differently.
	mending bool
	// outputs is set for a replay that goes on past work which it cannot do, by taking what each
	// step last gave. Its values may be out of date, so it looks only at where the writes are.
	outputs map[string]string

	mu      sync.Mutex
	refusal error
}

// guesses reports whether there is a probe, and it takes old outputs for new.
func (p *probe) guesses() bool { return p != nil && p.outputs != nil }

// standIn gives the old output of the step at path, in place of the error that a guessing replay met in it.
func (p *probe) standIn(s *scope, path string, err error) (string, error) {
	if s.ctx.Err() != nil || asParked(err) == nil && asFault(err) == nil {
		return "", err
	}
	if out, finished := p.outputs[path]; finished {
		return out, nil
	}
	return "", &parked{}
}

// accepts reports whether a guessing replay takes the request that it has come to for the one that old records.
func (p *probe) accepts(old *journal.Entry, effect *Effect, label string) bool {
	return p.guesses() && old.Kind == effect.Kind && (!old.Write || old.Label == label || strings.HasPrefix(old.Label, label+" ("))
}

func (p *probe) mismatch(e *journal.Entry) error {
	if (p.mending || p.guesses()) && !mattersTo(e) {
		return &parked{}
	}
	advice := "to do it again, add --from " + baseName(e.Step)
	if p.mending {
		advice = "leave that, and the requests before it, as they were"
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusal == nil {
		p.refusal = fmt.Errorf("the step %s has already done %q, and would no longer do the same; %s", e.Step, e.Label, advice)
	}
	return &halted{p.refusal}
}

// dropped checks that the replay came to every write below f.
func (p *probe) dropped(f *frame) {
	walkReplayed(f, func(d *frame) {
		if !d.visited && mattersTo(d.entry) && (!p.guesses() || stands(d)) {
			_ = p.mismatch(d.entry) // kept in p
		}
	})
}

// skipped reports whether f is work whose failure was caught. A replay goes straight to the handler, if any.
func skipped(f *frame) bool {
	return f.parent != nil && f.parent.parent != nil && f.name != slotHandler && f.parent.slot(slotCaught) != nil
}

// walkReplayed visits the frames at or below f that have entries, and that a replay can come to.
func walkReplayed(f *frame, visit func(*frame)) {
	f.walk(func(d *frame) bool {
		if skipped(d) {
			return false
		}
		if d.entry != nil {
			visit(d)
		}
		return true
	})
}

func wrote(e *journal.Entry) bool {
	return e.Write && e.State != journal.Failed && e.State != journal.Again
}

func mattersTo(e *journal.Entry) bool {
	return wrote(e) || e.Kind == "child" || e.State == journal.Open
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

// childAtWork gives a placed child that has not ended. What it has yet to write is in no history,
// so nothing could tell if new code made the same write outside it.
func (x *execution) childAtWork() (child *journal.Entry) {
	x.top.walk(func(f *frame) bool {
		if f.entry != nil && outstanding(f.entry) {
			child = f.entry
		}
		return child == nil
	})
	return child
}

// keepsUndos reports an undo that the run owes, and that prog lacks.
func (x *execution) keepsUndos(prog *dsl.Program) error {
	for _, u := range x.undosLocked(x.top) {
		if n := prog.Node(u.entry.Step); u.entry.Kind != kindPledge && (n == nil || n.Undo == nil) {
			return fmt.Errorf("the step %s has finished, and would no longer have its undo; keep its name and its undo", u.entry.Step)
		}
	}
	return nil
}

// inIdleHandler reports whether f is in an on_error flow that the replay has not come to,
// as it cannot while the flow that failed is still to be tried again.
func inIdleHandler(f *frame) bool {
	for ; f != nil; f = f.parent {
		if f.name == slotHandler && !f.visited {
			return true
		}
	}
	return false
}

func isDeadline(f *frame) bool { return strings.HasPrefix(f.name, slotDeadline+codeDeadline) }

// stands reports whether f holds a write, or a child, that a retry must come to and will not do again.
func stands(f *frame) bool {
	e := f.entry
	redone := slices.ContainsFunc(e.Paths, func(path string) bool { return under(f.path, path) })
	return (wrote(e) || e.Kind == "child") && !redone && !inIdleHandler(f)
}

// rehearse replays a run under p, once prepare has set its frontier and its code. It reports the
// first thing that p refuses, or else an entry that the replay did not come to, and needed does.
func (e *Engine) rehearse(row stores.Run, p *probe, prepare func(*execution) error, needed func(*execution, *frame) bool) error {
	x := e.newExecution(row)
	defer x.halt(nil)
	defer x.stop()
	x.probe = new(probe) // what prepare drops is of no account
	if err := x.load(); err != nil {
		return err
	}
	if err := prepare(x); err != nil {
		return err
	}
	x.probe = p
	if _, _, err := x.pass(); isHalted(err) {
		return err
	}
	walkReplayed(x.top, func(f *frame) {
		if !f.visited && needed(x, f) {
			_ = p.mismatch(f.entry) // kept in p
		}
	})
	return p.refusal
}

// rewind sets a rehearsal up as the retry mail m would have the run.
func (x *execution) rewind(m *journal.Mail) error {
	x.ctx, x.row.Program, x.row.Crashes = x.live, m.Program, 0
	_, err := x.rebuild(m)
	return err
}

// tryOut replays a run on the program that mail names, and reports finished work
// that the program would not do the same way.
func (e *Engine) tryOut(row stores.Run, m *journal.Mail) error {
	redoing, children := false, false
	err := e.rehearse(row, new(probe), func(x *execution) error {
		if m.Spec == nil && !row.Status.Ended() && x.windingUp() {
			return errors.New("it is in the middle of stopping or undoing steps; settle that first")
		}
		if child := x.childAtWork(); child != nil {
			return fmt.Errorf("the step %s is placed, and would finish on the old code; let it end, or cancel the run first", child.Step)
		}
		if err := x.keepsUndos(e.Program()); err != nil && m.Spec == nil {
			return err
		}
		err := x.rewind(m)
		x.top.walk(func(f *frame) bool {
			redoing, children = redoing || f.name == slotEpoch, children || f.name == slotChild
			return true
		})
		return err
	}, func(x *execution, f *frame) bool {
		// Past a step that is to be redone this replay cannot go.
		return mattersTo(f.entry) && (!redoing && !inIdleHandler(f) || x.prog.Node(f.entry.Step) == nil)
	})
	if err != nil || !redoing && (!children || m.Spec != nil) {
		return err
	}
	return e.traceWrites(row, m)
}

// traceWrites checks that new code still comes to each write that stands, past steps that are to
// be redone and in placed children too. One that it does not come to may have moved anywhere.
func (e *Engine) traceWrites(row stores.Run, m *journal.Mail) error {
	p := &probe{outputs: map[string]string{}}
	var children []*journal.Entry
	err := e.rehearse(row, p, func(x *execution) error {
		events, err := e.history(x.live, row.ID)
		if err != nil {
			return err
		}
		for _, ev := range events {
			if ev.Type == journal.StepEvent && ev.Entry.State == journal.Done {
				p.outputs[ev.Path] = ev.Entry.Value
			}
		}
		err = x.rewind(m)
		walkReplayed(x.top, func(f *frame) {
			if f.name == slotChild && !outstanding(f.entry) && stands(f) {
				children = append(children, f.entry)
			}
		})
		return err
	}, func(_ *execution, f *frame) bool { return stands(f) })
	if m.Spec != nil { // its root has looked at them all
		return err
	}
	for i := 0; i < len(children) && err == nil; i++ {
		var child *stores.Run
		if child, err = e.row(e.life, children[i].ID); err == nil {
			err = e.traceWrites(*child, &journal.Mail{Program: m.Program, Entry: journal.Entry{Paths: children[i].Paths}})
		}
	}
	return err
}

package interp

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// Undos outlive the frames of their steps, so they stand in a tree of their own
// that mirrors the frontier: the undo of the step at /a/b is at /undo/a/b/undo.

// A guard lets a step with undo finish once it has begun a write. Cut off halfway,
// it would have no output to give to its undo.
type guard struct {
	frame *frame
	outer *guard
}

// shield gives s a context that follows its old one only until the step at f
// begins a write. Call the result when the step has returned.
func (x *execution) shield(s *scope, f *frame) (done func()) {
	outer := s.ctx
	inner, cancel := context.WithCancelCause(x.live)
	s.ctx, s.guard = context.WithValue(inner, deadlineKey{}, deadlineOf(outer)), &guard{f, s.guard}
	relay := func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		if f.slot(slotGuard) == nil {
			cancel(context.Cause(outer))
		}
	}
	if outer.Err() != nil {
		relay()
	}
	stop := context.AfterFunc(outer, relay)
	return func() { stop(); cancel(nil) }
}

// beginWriteLocked notes a write in every step with undo around s.
func (x *execution) beginWriteLocked(s *scope) {
	for g := s.guard; g != nil && g.frame.slot(slotGuard) == nil; g = g.outer {
		x.setLocked(g.frame.grow(slotGuard), &journal.Entry{State: journal.Begun})
	}
}

func (x *execution) registerUndo(s *scope, f *frame, n *dsl.Node, out string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if e := f.slot(slotGuard); e != nil && e.State == journal.Done {
		return
	}
	x.setLocked(f.grow(slotGuard), &journal.Entry{State: journal.Done})
	if s.undoing {
		return
	}
	e := journal.Entry{State: journal.Begun, Step: n.ID, Label: n.Name, Value: out, ID: s.run.id, Depth: s.run.depth, Epoch: x.epochLocked(f)}
	if s.run.input != x.spec.Input {
		e.Input = s.run.input
	}
	x.addUndoLocked(f.path, e)
}

func (x *execution) addUndoLocked(path string, e journal.Entry) {
	x.sum.Undos++
	x.sumChanged = true
	e.N = x.sum.Undos
	x.setLocked(x.top.grow(slotUndo).reach(x.rel(path)).grow(slotUndo), &e)
}

// undosLocked lists the undos of the steps at or below frames, oldest first.
func (x *execution) undosLocked(frames ...*frame) (undos []*frame) {
	for _, f := range frames {
		x.top.kid(slotUndo).find(x.rel(f.path)).walk(func(d *frame) bool {
			if d.name == slotUndo && d.entry != nil {
				undos = append(undos, d)
				return false
			}
			return true
		})
	}
	slices.SortFunc(undos, func(a, b *frame) int { return a.entry.N - b.entry.N })
	return undos
}

// undoneStep is the address of the step that the undo at u belongs to.
func (x *execution) undoneStep(u *frame) string {
	return x.top.path + strings.TrimPrefix(x.rel(u.parent.path), "/"+slotUndo)
}

// catch runs body in f. If body fails with a fault that accept takes, catch
// records that, winds up all inside f, and gives the fault in place of an error.
func (x *execution) catch(s *scope, f *frame, accept func(*journal.Fault) bool, body func() (string, error)) (string, *journal.Fault, error) {
	x.mu.Lock()
	mark := f.slot(slotCaught)
	x.mu.Unlock()
	if mark == nil {
		out, err := body()
		fault := asFault(err)
		if fault == nil || !accept(fault) {
			return out, nil, err
		}
		if x.probe.guesses() && s.ctx.Err() == nil { // an old output may be to blame, and winding up would hide what is left
			return "", nil, &parked{}
		}
		mark = &journal.Entry{State: journal.Failing, Fault: withRedo(fault, f.path+"/"+slotCaught)}
		x.mu.Lock()
		x.setLocked(f.grow(slotCaught), mark)
		x.mu.Unlock()
	}
	if mark.State == journal.Failing {
		if err := x.windUp(s, mark.Fault, f); err != nil {
			return "", nil, err
		}
		slot, _ := x.child(f, slotCaught)
		x.settle(journal.MarkEvent, slot, &journal.Entry{State: journal.Contained, Fault: mark.Fault})
	}
	return "", mark.Fault, nil
}

func catchable(f *journal.Fault) bool { return f.Owner == "" }

// windUp ends the work inside frames, which cause has stopped: it closes what that
// work left open, and undoes its steps, newest first.
func (x *execution) windUp(s *scope, cause *journal.Fault, frames ...*frame) error {
	if err := x.sweep(cause, frames); err != nil {
		return err
	}
	x.mu.Lock()
	undos := x.undosLocked(frames...)
	x.mu.Unlock()
	for _, u := range slices.Backward(undos) {
		if err := x.undo(s, u, cause); err != nil {
			return err
		}
	}
	return nil
}

// sweep closes the pauses, frees the locks, settles the reservations and recalls
// the placed children inside frames. It parks until those children have ended.
func (x *execution) sweep(cause *journal.Fault, frames []*frame) error {
	var locks []*frame
	var wait error
	visit := func(d *frame) bool {
		if d.parent == x.top && (d.name == slotUndo || d.name == slotSignals) {
			return false
		}
		d.visited = true
		if d.entry == nil {
			return true
		}
		switch e := *d.entry; e.State {
		case journal.Begun:
			if d.name == slotGuard {
				x.setLocked(d, &journal.Entry{State: journal.Done})
			}
		case journal.Open:
			x.closePauseLocked(&e)
			e.State, e.Fault = journal.Failed, faultf(codeCancelled, "no longer needed")
			x.setLocked(d, &e)
			x.logLocked(journal.AttemptEvent, d.path, &e)
		case journal.Intent:
			x.lostLocked(d)
			fallthrough
		case journal.Unknown:
			e = *d.entry
			e.State = journal.Failed // here; a retry of the run finds it Unknown in the history
			x.setLocked(d, &e)
		case journal.Queued, journal.Held:
			locks = append(locks, d)
		case journal.Placed, journal.Idle, journal.Recalled:
			x.recallChildLocked(d, cause)
			wait = &parked{busy: true}
		case journal.Returned:
			x.takeOverLocked(d)
		}
		return true
	}
	x.mu.Lock()
	for _, f := range frames {
		f.walk(visit)
	}
	x.mu.Unlock()
	for _, l := range locks {
		if err := x.unlock(l); err != nil {
			return err
		}
	}
	return wait
}

var undoDecision = dsl.NewRecordType("UndoDecision",
	dsl.Field{Name: "action", Type: dsl.Enum("retry", "skip"), Doc: "Run the undo again, or go on without it"})

// undo runs one undo to its end. Nothing cancels it, and no budget binds it.
func (x *execution) undo(outer *scope, u *frame, cause *journal.Fault) error {
	for {
		e, path := x.entry(u), x.undoneStep(u)
		run := &runScope{id: e.ID, depth: e.Depth, input: e.Input, frame: u, name: outer.run.name, permit: outer.run.permit}
		if run.input == "" {
			run.input = x.spec.Input
		}
		s := &scope{ctx: x.live, run: run, memory: u, step: e.Step, undoing: true}
		fault := e.Fault
		if fault == nil {
			_, err := x.recorded(s, u, "undo "+e.Label, "undo", e.Value, func(own *frame) (string, error) {
				return x.callUndo(s, own, e)
			})
			if fault = asFault(err); fault == nil && err != nil {
				return err
			}
		}
		if fault != nil {
			if again, err := x.undoFailed(s, u, fault, cause); again {
				continue
			} else if err != nil {
				return err
			}
		}
		x.mu.Lock()
		if fault == nil && e.Kind != kindPledge { // work that was called off may have been done, so a retry keeps its key
			x.logLocked(journal.UndoneEvent, path, &journal.Entry{Step: e.Step, At: x.now()})
		}
		x.freeKeptLocked(u, true)
		x.dropUndoLocked(u)
		x.next.progress = true
		x.mu.Unlock()
		return nil
	}
}

func (x *execution) dropUndoLocked(u *frame) {
	for u.parent != x.top && len(u.parent.kids) == 1 {
		u = u.parent // leave no empty branch in the tree of undos
	}
	x.dropLocked(u)
}

func (x *execution) callUndo(s *scope, f *frame, e *journal.Entry) (string, error) {
	if e.Kind == kindPledge {
		return x.withdraw(s, f, e)
	}
	n := x.prog.Node(e.Step)
	if n == nil || n.Undo == nil {
		return "", faultf(codeError, "the step %s no longer has an undo", e.Step)
	}
	s.retry = n.Retry
	if e.Epoch > 0 {
		slot, _ := x.child(f, slotEpoch)
		x.set(slot, &journal.Entry{State: journal.Begun, Epoch: e.Epoch})
	}
	return x.function(s, f, n.Undo, e.Value)
}

// undoFailed asks an operator what to do, and reports whether to try again.
func (x *execution) undoFailed(s *scope, u *frame, fault, cause *journal.Fault) (again bool, err error) {
	e := *x.entry(u)
	if e.Fault == nil {
		e.Fault, e.At = fault, e.At+1
		x.set(u, &e)
	}
	own, _ := x.child(u, slotHold+strconv.FormatInt(e.At, 10))
	payload := dict("step", e.Step, "error", dict("code", fault.Code, "message", fault.Message),
		"cause", dict("code", cause.Code, "message", cause.Message))
	answer, err := x.askOperator(s, own, undoFailedPause, payload, undoDecision)
	if err != nil || answer.Get("action") == starlark.String("skip") {
		return false, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, path := range fault.Redo {
		f := u
		for name := range segments(strings.TrimPrefix(path, u.path)) {
			x.dropLocked(f.kid(slotCaught))
			if verdict := f.slot(slotVerdict); verdict != nil && verdict.State == journal.Failed {
				x.dropLocked(f.kid(slotVerdict))
			}
			if f = f.kid(name); f != nil && f.entry != nil && f.entry.State == journal.Failed && f.name != slotChild {
				if f.entry.Kind != "" { // an effect, where a call or a branch has no kind
					x.dropLocked(f)
					break
				}
				x.unsetLocked(f)
			}
		}
	}
	retry := e
	retry.Fault = nil
	x.setLocked(u, &retry)
	return true, nil
}

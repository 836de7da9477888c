package interp

import (
	"context"
	"maps"
	"slices"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// place runs the body of n as a run of its own, on whichever worker claims it.
// The child is created in the commit that records it here, and reports back by mail.
func (x *execution) place(s *scope, f *frame, n *dsl.Node, in string) (string, error) {
	if err := x.countStep(s, f); err != nil {
		return "", err
	}
	limits, _ := x.limits(s) // if the app has lost a budget, the child says so once it needs that
	if x.probe == nil {
		if err := x.notePools(f, limits); err != nil {
			return "", err
		}
	}
	hash := hashOf("child", in)
	x.lockWithRoom()
	defer x.mu.Unlock()
	slot := f.grow(slotChild)
	slot.visited = true
	e := slot.entry
	// A child guards its own step's undo. For any step further out, it counts as a write.
	selfGuarded := n.Undo != nil && s.guard.outer == nil
	if e != nil && e.State == journal.Returned && e.Hash == hash {
		if !selfGuarded || e.Fault == nil {
			x.beginWriteLocked(s)
		}
		x.takeOverLocked(slot)
		e = slot.entry
	}
	switch {
	case e == nil || e.State == journal.Reopen || e.State == journal.Returned:
		if x.probe != nil {
			return "", &parked{}
		}
		if err := x.interruptedLocked(s, nil); err != nil {
			return "", err
		}
		if !selfGuarded {
			x.beginWriteLocked(s)
		}
		x.sendChildLocked(s, slot, n, in, hash, selfGuarded, x.partsLocked(f, limits))
		return "", &parked{child: true, busy: true}
	case e.State == journal.Done:
		return e.Value, nil
	case e.State == journal.Finished:
		return "", &finished{e.Value}
	case e.State == journal.Failed && s.ctx.Err() == nil:
		return "", withRedo(e.Fault, slot.path)
	}
	if cause := context.Cause(s.ctx); cause != nil {
		if !unfinished(slot, asFault(cause)) {
			return "", cause // whoever catches this recalls the child
		}
		x.recallChildLocked(slot, asFault(cause))
		return "", &parked{busy: true}
	}
	if !selfGuarded { // a retry of the run has forgotten the guards
		x.beginWriteLocked(s)
	}
	return "", &parked{child: e.State == journal.Placed, busy: e.State == journal.Placed}
}

// sendChildLocked queues a new child, or has one that ended try again.
func (x *execution) sendChildLocked(s *scope, slot *frame, n *dsl.Node, in string, hash uint64, selfGuarded bool, parts []journal.Part) {
	spec := &journal.Spec{
		Version: journal.Version, Seed: x.spec.Seed, Input: in, Values: x.spec.Values, Meta: x.childMeta(s),
		Budgets: s.budgets, Node: n.ID, Path: slot.parent.path, Depth: s.run.depth, MaxDepth: s.run.maxDepth,
		Retry: s.retry, Epoch: x.epochLocked(slot), Undoing: s.undoing, Doubt: x.sentNearLocked(slot), Wary: x.waryLocked(), Parts: parts,
	}
	if n.Body.Kind != dsl.CallNode || n.Body.Component.Kind != "workflow" { // a workflow has its own
		spec.RunInput, spec.Memory = s.run.input, x.memoryLocked(s)
	}
	x.next.bytes += len(spec.Input) + len(spec.RunInput) + len(spec.Values)
	e := noted(s, "child", n.Name)
	e.State, e.Hash, e.Start, e.Write = journal.Placed, hash, x.now(), selfGuarded
	e.ID = x.row.Root + "." + keyOf(x.spec.Seed, slot.path, 0)[:12]
	if old := slot.entry; old != nil {
		e.Charge = old.Charge
		mail := journal.Mail{Type: journal.RetryMail, Entry: journal.Entry{Paths: old.Paths}, Program: x.row.Program, Spec: spec}
		x.next.mail = append(x.next.mail, stores.Mail{Run: e.ID, Body: journal.Marshal(&mail), Reopen: true})
	} else {
		child := stores.Run{
			ID: e.ID, Root: x.row.Root, Parent: x.row.ID, Tenant: x.row.Tenant, Owner: x.row.Owner, Thread: x.row.Thread,
			Start: x.row.Start, Program: x.row.Program, Nonce: x.spec.Seed, Limit: cap(x.permits), Status: stores.Running,
		}
		x.next.creates = append(x.next.creates, stores.Create{Run: child, Records: []stores.Record{{Key: journal.SpecKey, Value: journal.Marshal(spec)}}})
	}
	x.settleLocked(journal.EffectEvent, slot, &e)
}

// memoryLocked copies all that s can recall.
func (x *execution) memoryLocked(s *scope) map[string]string {
	memory := maps.Clone(s.run.memory)
	var frames []*frame
	for f := s.memory; f != nil && f != s.run.frame.parent; f = f.parent {
		frames = append(frames, f)
	}
	for _, f := range slices.Backward(frames) {
		if kept := f.kid(slotMemory); kept != nil {
			if memory == nil {
				memory = map[string]string{}
			}
			for key, k := range kept.kids {
				memory[key] = k.entry.Value
			}
		}
	}
	return memory
}

// takeOverLocked makes a child's undos this run's, and its outcome final.
func (x *execution) takeOverLocked(slot *frame) {
	e := *slot.entry
	for _, undo := range e.Undos {
		x.addUndoLocked(undo.Path, undo.Entry)
	}
	e.State, e.Undos = journal.State(e.N), nil
	x.setLocked(slot, &e)
}

// outstanding reports whether e stands for a placed child that has not ended.
func outstanding(e *journal.Entry) bool {
	return e.State == journal.Placed || e.State == journal.Idle || e.State == journal.Recalled
}

// recallChildLocked stops a child as cause stops the work around it. Only a cancel or
// a lost quorum abandons the child's writes; after anything else, an error handler
// may run, so the child settles them first.
func (x *execution) recallChildLocked(slot *frame, cause *journal.Fault) {
	var recall *journal.Fault
	if !cause.Abandon || cause.Owner == "" {
		recall = &journal.Fault{Code: codeCancelled, Message: "stopped, as the work around it had failed", Owner: topOwner}
		if cause.Code == codeTimeout || cause.Code == codeDeadline {
			recall.Code, recall.Message = cause.Code, cause.Message
		}
	}
	e := *slot.entry
	if e.State == journal.Recalled && (recall != nil || e.Fault == nil) {
		return
	}
	e.State, e.Fault = journal.Recalled, recall
	x.setLocked(slot, &e)
	mail := journal.Mail{Type: journal.CancelMail, Entry: journal.Entry{Fault: recall}}
	x.next.mail = append(x.next.mail, stores.Mail{Run: e.ID, Body: journal.Marshal(&mail)})
	x.flushSoonLocked()
}

// reportLocked mails a placed child's outcome, undos and spend to its parent.
func (x *execution) reportLocked(state journal.State, out string, fault *journal.Fault) {
	e := journal.Entry{N: int(state), Value: out, Fault: fault, At: x.now(), Quiet: x.sum.Quiet}
	for _, u := range x.undosLocked(x.top) {
		undo := journal.Event{Path: x.undoneStep(u), Entry: *u.entry}
		if undo.Entry.Input == "" {
			undo.Entry.Input = x.spec.Input
		}
		e.Undos = append(e.Undos, undo)
	}
	x.tellParentLocked(&journal.Mail{Type: journal.ReturnMail, Entry: e, Spend: x.sum.Unreported})
	x.sum.Unreported = nil
}

func (x *execution) tellParentLocked(m *journal.Mail) {
	m.Path = x.top.path + "/" + slotChild
	x.next.mail = append(x.next.mail, stores.Mail{Run: x.row.Parent, Body: journal.Marshal(m)})
}

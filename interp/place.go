package interp

import (
	"maps"
	"slices"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// place runs the body of n as a run of its own, on whichever worker claims it.
// The child is created in the commit that records it here, and reports back by mail.
func (x *execution) place(s *scope, f *frame, n *dsl.Node, in string) (string, error) {
	hash := hashOf("child", in)
	x.mu.Lock()
	defer x.mu.Unlock()
	slot := f.grow(slotChild)
	slot.visited = true
	e := slot.entry
	if e != nil && e.State == journal.Returned && e.Hash == hash {
		x.beginWriteLocked(s)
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
		x.beginWriteLocked(s)
		x.sendChildLocked(s, slot, n, in, hash)
		return "", &parked{child: true, busy: true}
	case e.State == journal.Done:
		return e.Value, nil
	case e.State == journal.Finished:
		return "", &finished{e.Value}
	case e.State == journal.Failed:
		return "", withRedo(e.Fault, slot.path)
	}
	if s.ctx.Err() != nil {
		return "", x.classify(s, f, s.ctx.Err()) // whoever catches this recalls the child
	}
	return "", &parked{child: e.State == journal.Placed, busy: e.State == journal.Placed}
}

// sendChildLocked queues a new child, or has one that ended try again.
func (x *execution) sendChildLocked(s *scope, slot *frame, n *dsl.Node, in string, hash uint64) {
	spec := &journal.Spec{
		Version: journal.Version, Seed: x.spec.Seed, Input: in, Values: x.spec.Values, Meta: x.spec.Meta,
		Budgets: s.budgets, Node: n.ID, Path: slot.parent.path, Depth: s.run.depth, MaxDepth: s.run.maxDepth,
		Retry: s.retry, Epoch: x.epochLocked(slot), Undoing: s.undoing,
	}
	if n.Body.Kind != dsl.CallNode || n.Body.Component.Kind != "workflow" { // a workflow has its own
		spec.RunInput, spec.Memory = s.run.input, x.memoryLocked(s)
	}
	e := noted(s, "child", n.Name)
	e.State, e.Hash, e.Start = journal.Placed, hash, x.now()
	e.ID = x.row.Root + "." + keyOf(x.spec.Seed, slot.path, 0)[:12]
	if old := slot.entry; old != nil {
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
	e.State, e.Undos = journal.State(e.N), nil //nolint:gosec // a State, set by reportLocked
	x.setLocked(slot, &e)
}

// recallChildLocked cancels a child, once.
func (x *execution) recallChildLocked(slot *frame) {
	e := *slot.entry
	if e.State == journal.Recalled {
		return
	}
	e.State = journal.Recalled
	x.setLocked(slot, &e)
	x.next.mail = append(x.next.mail, stores.Mail{Run: e.ID, Body: journal.Marshal(&journal.Mail{Type: journal.CancelMail})})
	x.flushSoonLocked()
}

// reportLocked mails a placed child's outcome, undos and spend to its parent.
func (x *execution) reportLocked(state journal.State, out string, fault *journal.Fault) {
	e := journal.Entry{N: int(state), Value: out, Fault: fault, At: x.now()}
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

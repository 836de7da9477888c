package interp

import (
	"fmt"
	"strings"

	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// A retry that takes another course can come to a write at any new address. So it begins by listing,
// in the root's frontier, the hash of every write that still stands (standing.go). The replay strikes
// out each that it comes to, and a new write whose hash is still listed is left to an operator.

// sentName has one width, as a placed child looks it up by prefix.
func sentName(hash uint64) string { return fmt.Sprintf("%016x", hash) }

// listSent makes the list, for a root whose history ends with the start of a retry.
func (x *execution) listSent(events []journal.Event) error {
	writes, err := x.standingWrites(events)
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, w := range writes {
		slot := x.top.grow(slotSent).grow(sentName(w.hash))
		e := journal.Entry{State: journal.Begun, Label: w.label, ID: w.key}
		if slot.entry != nil {
			e.ID = "" // whichever key it is sent with, there is another
		}
		x.setLocked(slot, &e)
	}
	return err
}

// waryLocked reports whether there may be a list.
func (x *execution) waryLocked() bool { return x.spec.Wary || x.top.kid(slotSent) != nil }

// reached strikes out the finished write e. A placed child cannot change its root's list, and keeps a note.
func (x *execution) reached(f *frame, e *journal.Entry) {
	if !e.Write || e.State != journal.Done || x.sum.Epoch == 0 && !x.spec.Wary || x.probe != nil {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	switch slot := x.top.kid(slotSent).kid(sentName(e.Hash)); {
	case x.spec.Wary && slot == nil:
		x.setLocked(x.top.grow(slotSent).grow(sentName(e.Hash)), &journal.Entry{State: journal.Done})
	case !x.spec.Wary && slot != nil:
		x.dropLocked(slot)
	default:
		return
	}
	x.logLocked(journal.ReachedEvent, f.path, &journal.Entry{Hash: e.Hash, Epoch: e.Epoch})
}

// sentBefore names the listed write with a hash, unless that has the key of the work at f.
func (x *execution) sentBefore(s *scope, f *frame, hash uint64) (string, error) {
	if x.sum.Epoch == 0 && !x.spec.Wary || x.probe != nil || s.undoing {
		return "", nil
	}
	x.mu.Lock()
	e := x.top.kid(slotSent).slot(sentName(hash))
	x.mu.Unlock()
	if e == nil && x.spec.Wary {
		key := journal.FrontierPrefix + "/" + slotSent + "/" + sentName(hash)
		records, err := x.eng.session.Records(x.live, x.row.Root, stores.Range{Prefix: key, Limit: 1})
		if err == nil && len(records) > 0 {
			e, err = journal.Unmarshal[journal.Entry](records[0].Value)
		}
		if err != nil {
			return "", &halted{err}
		}
	}
	if e == nil || e.State == journal.Done || e.ID == x.key(f) {
		return "", nil
	}
	return e.Label, nil
}

// putOff reports whether the work at f is to wait until the branches beside it have gone
// as far as they can, since one of them may yet come to the write that it is like.
func (x *execution) putOff(f *frame) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	since, waits := x.waitsFrom[f]
	if waits && since < x.passes || !strings.Contains(x.rel(f.path), branchPrefix) {
		return false
	}
	if x.waitsFrom == nil {
		x.waitsFrom = map[*frame]int{}
	}
	x.waitsFrom[f], x.woken = x.passes, true
	return true
}

// send makes the first attempt at the effect e, or leaves a write that may have been sent from another place for an operator to settle.
func (c *Context) send(f *frame, e journal.Entry, effect *Effect) error {
	x := c.x
	if !e.Write || x.sum.Epoch == 0 && x.row.Parent == "" {
		return c.attempt(f, e, effect)
	}
	sent, err := x.sentBefore(c.s, f, e.Hash)
	if err != nil {
		return err
	}
	if sent != "" && x.putOff(f) {
		return &parked{}
	}
	x.mu.Lock()
	if x.sum.Quiet {
		x.sum.Quiet, x.sumChanged = false, true
	}
	if e.Epoch = x.epochLocked(f); sent == "" {
		sent = x.sentNearLocked(f)
	}
	x.mu.Unlock()
	if sent == "" {
		return c.attempt(f, e, effect)
	}
	x.settle(journal.EffectEvent, f, doubted(e, sentElsewhere, sent))
	return nil
}

const (
	sentElsewhere = "the run has already sent %s from another place, and that was not undone"
	sentOtherwise = "this step has already sent %s with other arguments, and that was not undone"
)

// doubted gives e as a write whose outcome is unknown, for a reason that names one which was sent.
func doubted(e journal.Entry, reason, sent string) *journal.Entry {
	e.State, e.Unsafe, e.N, e.Fault = journal.Unknown, true, e.N+1, faultf(codeFailed, reason, sent)
	return &e
}

package interp

import (
	"strconv"
	"strings"

	"github.com/agrun/agrun/interp/internal/journal"
)

// A function's effects are known by their order. On a retry of the run, another result may bring
// a write to a new place, where nothing says that it has been sent. Its address may have changed
// with that result, so any write is in doubt while the function has one that the retry has not come to.

// doubtLocked leaves the write e, which is new at f, for an operator to settle if it may
// have been sent from another place. It reports whether it did.
func (x *execution) doubtLocked(f *frame, e *journal.Entry) bool {
	if !e.Write {
		return false
	}
	sent := x.sentNearLocked(f)
	if sent != "" {
		e.State, e.Unsafe, e.N = journal.Unknown, true, e.N+1
		e.Fault = faultf(codeFailed, "this step has already sent %s from another place in its code, and that was not undone", sent)
	}
	return sent != ""
}

// sentNearLocked names a write that a function around f has sent, and that the retry has not come to.
func (x *execution) sentNearLocked(f *frame) string {
	if x.sum.Epoch == 0 && x.spec.Doubt == "" || x.probe != nil {
		return ""
	}
	var via *frame
	for ; f.parent != nil; via, f = f, f.parent {
		if f.slot(slotEpoch) != nil || f.name == slotUndo { // what is being redone is meant to be sent again
			return ""
		}
		if sent := sentBeside(f, via); sent != nil {
			return sent.Label
		}
	}
	return x.spec.Doubt
}

// sentBeside looks, if f is an effect of a function, at what that function passed over,
// at what it did at f other than through via, and at what it did later.
func sentBeside(f, via *frame) *journal.Entry {
	n, err := strconv.Atoi(f.name)
	if err != nil {
		return nil
	}
	fn := f.parent
	sent := fn.slot(slotPassed)
	for name, k := range f.kids {
		if sent == nil && k != via && !strings.HasPrefix(name, slotPrefix) && !strings.HasPrefix(name, branchPrefix) {
			sent = unreached(k, true)
		}
	}
	if fn.extent == 0 {
		for name := range fn.kids {
			if i, err := strconv.Atoi(name); err == nil {
				fn.extent = max(fn.extent, i+1)
			}
		}
	}
	for n++; n < fn.extent && sent == nil; n++ {
		sent = unreached(fn.kid(strconv.Itoa(n)), true)
	}
	return sent
}

// unreached gives a write or a placed child at or below f that no replay has come to. No replay
// enters work whose failure was caught, so that counts only if it is still ahead.
func unreached(f *frame, ahead bool) (found *journal.Entry) {
	f.walk(func(d *frame) bool {
		if found == nil && d.entry != nil && !d.visited && stands(d) {
			found = d.entry
		}
		return found == nil && (ahead || d.slot(slotCaught) == nil)
	})
	return found
}

// notePassedLocked has the function that is done with its effect f remember a write that is left unreached there.
func (x *execution) notePassedLocked(f *frame) {
	if x.sum.Epoch == 0 || x.probe != nil || f == nil || len(f.kids) == 0 {
		return
	}
	if sent := unreached(f, false); sent != nil {
		x.setLocked(f.parent.grow(slotPassed), &journal.Entry{State: journal.Done, Write: true, Label: sent.Label, Step: sent.Step})
	}
}

// doubted stores the new effect e at f as unsettled, if it is in doubt.
func (x *execution) doubted(f *frame, e journal.Entry) bool {
	if !e.Write {
		return false
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.doubtLocked(f, &e) {
		return false
	}
	x.settleLocked(journal.EffectEvent, f, &e)
	return true
}

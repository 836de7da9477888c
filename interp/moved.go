package interp

import (
	"strconv"

	"github.com/agrun/agrun/interp/internal/journal"
)

// A function's effects are known by their order. On a retry of the run, new code or another
// result may bring a write to an earlier place, where nothing says that it has been sent.

// doubtLocked leaves the write e, which is new at f, for an operator to settle if a function
// around it has sent the same request from a later place. It reports whether it did.
func (x *execution) doubtLocked(f *frame, e *journal.Entry) bool {
	if !e.Write || x.sum.Epoch == 0 || x.probe != nil {
		return false
	}
	for ; f.parent != nil && f.slot(slotEpoch) == nil; f = f.parent { // what is being redone is meant to be sent again
		if x.sentAfterLocked(f, e.Label) {
			e.State, e.Unsafe, e.N = journal.Unknown, true, e.N+1
			e.Fault = faultf(codeFailed, "this step has already sent %s from another place in its code, and that was not undone", e.Label)
			return true
		}
	}
	return false
}

// sentAfterLocked reports whether f is an effect of a function, and a later one has a write of that label.
func (x *execution) sentAfterLocked(f *frame, label string) (sent bool) {
	n, err := strconv.Atoi(f.name)
	if err != nil {
		return false
	}
	if f.parent.extent == 0 {
		for name := range f.parent.kids {
			if i, err := strconv.Atoi(name); err == nil {
				f.parent.extent = max(f.parent.extent, i+1)
			}
		}
	}
	for n++; n < f.parent.extent && !sent; n++ {
		f.parent.kid(strconv.Itoa(n)).walk(func(d *frame) bool {
			sent = sent || d.entry != nil && wrote(d.entry) && d.entry.Label == label
			return !sent
		})
	}
	return sent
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

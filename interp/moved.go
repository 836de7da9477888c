package interp

import (
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// The result that brings a write to a new place on a retry may change its arguments too, and then
// its hash does not give it away (sent.go). So any new write is in doubt while its function has one
// that the retry has not come to, and so is any of an item that has moved in its list.

// sentNearLocked names a write that was sent before a retry, and that the work at f could repeat.
func (x *execution) sentNearLocked(f *frame) string {
	if x.sum.Epoch == 0 && x.spec.Doubt == "" || x.probe != nil {
		return ""
	}
	var via *frame
	for ; f.parent != nil; via, f = f, f.parent {
		// What is being redone is meant to be sent again. An effect's own epoch says only that it once changed.
		if via != nil && f.slot(slotEpoch) != nil || f.name == slotUndo {
			return ""
		}
		if sent := sentBeside(f, via); sent != nil {
			return sent.Label
		}
	}
	return x.spec.Doubt
}

// noteItems remembers the list of the each at f, where a step that is done again could change it.
// If it has changed, each item that has written from another place in it is told so.
func (x *execution) noteItems(f *frame, in string, items starlark.Indexable) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	old := f.slot(slotItems)
	if x.probe != nil || old == nil && x.sum.Undos == 0 && x.row.Parent == "" || old != nil && old.Value == in {
		return nil
	}
	if old != nil {
		list, err := x.unpack(old.Value)
		if err != nil {
			return err
		}
		x.traceItemsLocked(f, itemKeys(list.(starlark.Indexable)), itemKeys(items))
	}
	x.settleLocked(journal.MarkEvent, f.grow(slotItems), &journal.Entry{State: journal.Begun, Value: in})
	return nil
}

func itemKeys(items starlark.Indexable) []string {
	keys := make([]string, items.Len())
	for i := range keys {
		keys[i], _ = dsl.Encode(items.Index(i)) // it has just been decoded
	}
	return keys
}

func (x *execution) traceItemsLocked(f *frame, before, now []string) {
	sent := map[string]string{}
	stays := func(i int) bool { return i < len(before) && i < len(now) && before[i] == now[i] }
	for i, item := range before {
		if e := unreached(f.kid(branchPrefix+strconv.Itoa(i)), true); e != nil && !stays(i) {
			sent[item] = e.Label
		}
	}
	for i, item := range now {
		if label, moved := sent[item]; moved && !stays(i) {
			slot := f.grow(branchPrefix + strconv.Itoa(i)).grow(slotPassed)
			x.settleLocked(journal.MarkEvent, slot, &journal.Entry{State: journal.Begun, Label: label})
		}
	}
}

// sentBeside looks, if f is an effect of a function, at what that function passed over,
// at what it did at f other than through via, and at what it did later. For a branch, it gives what that was told.
func sentBeside(f, via *frame) *journal.Entry {
	if strings.HasPrefix(f.name, branchPrefix) {
		return f.slot(slotPassed)
	}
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
		if found != nil || !ahead && skipped(d) {
			return false
		}
		if d.entry != nil && !d.visited && !d.entry.Quiet && stands(d) {
			found = d.entry
		}
		return true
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

package interp

import (
	"strings"

	"github.com/agrun/agrun/interp/internal/journal"
)

// The engine's own frames begin with a control character, which no node's name has.
const (
	slotPrefix   = "\x01"
	slotPosition = "\x01at"       // where a list of nodes, or a loop, has come to
	slotCaught   = "\x01caught"   // the fault that this frame caught
	slotHandler  = "\x01handler"  // a step's on_error flow
	slotGuard    = "\x01guard"    // a step with undo has begun a write, or is registered
	slotDeadline = "\x01deadline" // when a timeout runs out
	slotVerdict  = "\x01verdict"  // how a fan-out was decided
	slotAlso     = "\x01also"     // what failed in a fan-out after it had been stopped
	slotEpoch    = "\x01epoch"    // the retry that last redid this frame
	slotCounted  = "\x01counted"  // against max_steps
	slotSteps    = "\x01steps"    // how many a workflow has taken
	slotChild    = "\x01child"    // a placed child
	slotRun      = "\x01run"      // a workflow's own frame
	slotMemory   = "\x01memory"   // what run.result and Recall read
	slotDecide   = "\x01decide"   // a call of by, until or accept
	slotUndo     = "\x01undo"     // at the top, the tree of undos; in it, one undo
	slotPledge   = "\x01pledge"   // in that tree, the undo that calls off a handler's work elsewhere
	slotShort    = "\x01short"    // a request has said that it waits for money
	slotSpent    = "\x01spent"    // what a branch has spent under budgets
	slotPool     = "\x01pool"     // at a fan-out that has placed children, what is gone of each budget
	slotGrant    = "\x01grant"    // what a handler's work elsewhere was given, and has cost
	slotPassed   = "\x01passed"   // a function or an item has a write that it sent elsewhere before a retry
	slotItems    = "\x01items"    // the list that an each was last given
	slotSent     = "\x01sent"     // at the top, writes from before a retry that it has not come to
	slotSignals  = "\x01signals"  // at the top, signals that nothing has waited for yet
	slotHold     = "\x01hold"     // at the top, a pause about the run as a whole

	branchPrefix = "\x02" // a branch of a fan-out
)

// A frame is one address in a run's frontier. The frames form a tree, which the
// execution's mutex guards; parent, name and path never change.
//
// Work never drops its own frame. Whoever takes its result records that result
// and drops the frame in one step, so every commit holds one or the other.
type frame struct {
	parent *frame
	name   string
	path   string
	kids   map[string]*frame
	entry  *journal.Entry

	stored  bool // the store has, or is being sent, an entry for it
	begun   bool // its node is in the history
	extent  int  // how many effects its function had made, once that has been asked
	visited bool // a replay has come to it
	fan     *fanOut
}

// kid returns the named child, or nil. A nil frame has no children.
func (f *frame) kid(name string) *frame {
	if f == nil {
		return nil
	}
	return f.kids[name]
}

// slot returns the entry of the named child, or nil.
func (f *frame) slot(name string) *journal.Entry {
	if k := f.kid(name); k != nil {
		return k.entry
	}
	return nil
}

// grow returns the named child, making it if need be.
func (f *frame) grow(name string) *frame {
	k := f.kids[name]
	if k == nil {
		k = &frame{parent: f, name: name, path: f.path + "/" + name}
		if f.kids == nil {
			f.kids = map[string]*frame{}
		}
		f.kids[name] = k
	}
	return k
}

// reach returns the descendant at a relative path such as "/a/b", making it if need be.
func (f *frame) reach(rel string) *frame {
	for name := range segments(rel) {
		f = f.grow(name)
	}
	return f
}

// find returns the descendant at a relative path, or nil.
func (f *frame) find(rel string) *frame {
	for name := range segments(rel) {
		f = f.kid(name)
	}
	return f
}

func segments(rel string) func(func(string) bool) {
	if rel == "" {
		return func(func(string) bool) {}
	}
	return strings.SplitSeq(rel[1:], "/")
}

// walk visits f and its descendants, passing over the children of a frame for
// which visit returns false.
func (f *frame) walk(visit func(*frame) bool) {
	if f == nil || !visit(f) {
		return
	}
	for _, k := range f.kids {
		k.walk(visit)
	}
}

// under reports whether path is at or below the address top.
func under(path, top string) bool {
	rest, ok := strings.CutPrefix(path, top)
	return ok && (rest == "" || rest[0] == '/')
}

// rel turns an address into a path from the top of this execution. Addresses are
// the same whether a child is placed or not, so a placed child's top is deep.
func (x *execution) rel(path string) string { return strings.TrimPrefix(path, x.top.path) }

// child returns f's named child, and its entry if it has one.
func (x *execution) child(f *frame, name string) (*frame, *journal.Entry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	k := f.grow(name)
	k.visited = true
	return k, k.entry
}

// entry reads a frame's entry.
func (x *execution) entry(f *frame) *journal.Entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	return f.entry
}

// set replaces a frame's entry. The next commit stores it.
func (x *execution) set(f *frame, e *journal.Entry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.setLocked(f, e)
}

func (x *execution) setLocked(f *frame, e *journal.Entry) {
	if old, pending := x.next.frames[f.path]; pending && old == nil {
		f.stored = true // it takes the place of a dropped frame that the store still has
	}
	f.entry = e
	x.next.frames[f.path] = f
}

// settleLocked sets an outcome that a retry of the run will replay, and sees that
// it is stored soon.
func (x *execution) settleLocked(t journal.EventType, f *frame, e *journal.Entry) {
	x.setLocked(f, e)
	x.logLocked(t, f.path, e)
	x.next.progress = true
	x.flushSoonLocked()
}

func (x *execution) settle(t journal.EventType, f *frame, e *journal.Entry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.settleLocked(t, f, e)
}

// dropLocked removes f and all below it.
func (x *execution) dropLocked(f *frame) {
	if f == nil {
		return
	}
	if x.probe != nil {
		x.probe.dropped(f)
	}
	f.walk(func(d *frame) bool {
		if d.stored {
			x.next.frames[d.path] = nil
		} else if d.entry != nil {
			delete(x.next.frames, d.path)
		}
		return true
	})
	delete(f.parent.kids, f.name)
}

// unsetLocked removes f's entry, and keeps what is below it.
func (x *execution) unsetLocked(f *frame) {
	if f.entry = nil; f.stored {
		x.next.frames[f.path] = nil
	} else {
		delete(x.next.frames, f.path)
	}
	f.stored = false
}

// collapseLocked replaces all that is below f with one entry. Under a failure in an
// undo all is kept, as an operator may have it carried on.
func (x *execution) collapseLocked(s *scope, f *frame, e *journal.Entry) {
	if s.undoing && e.State == journal.Failed {
		x.setLocked(f, e)
		return
	}
	x.notePassedLocked(f)
	for _, k := range f.kids {
		if k.name != slotCaught {
			x.dropLocked(k)
		}
	}
	x.dropLocked(f.kid(slotCaught)) // last, as it tells a probe which of the rest no replay comes to
	f.kids = nil
	x.setLocked(f, e)
}

// epochLocked is the latest retry that redid f or a frame above it.
func (x *execution) epochLocked(f *frame) int {
	epoch := x.spec.Epoch
	for ; f != nil && x.sum.Epoch > 0; f = f.parent {
		if e := f.slot(slotEpoch); e != nil {
			epoch = max(epoch, e.Epoch)
		}
	}
	return epoch
}

func parentPath(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }

func baseName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

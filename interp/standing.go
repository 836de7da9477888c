package interp

import (
	"slices"
	"strconv"
	"strings"

	"github.com/agrun/agrun/interp/internal/journal"
)

// A write is a request that may have arrived.
type write struct {
	writeID
	label string
	pass  int  // the last time through the flow that had its result
	gone  bool // it was undone, is to be done again, or is known not to have arrived
}

type writeID struct {
	key  string
	hash uint64
}

// A tally reads the histories of a root and its placed children, for the writes that still stand.
type tally struct {
	x        *execution
	children map[string][]journal.Event // what is still to be read of each
	pass     int

	writes []*write
	byID   map[writeID]*write
	// held has the writes that an undo of a step around them takes back. One is let go when another
	// takes its place, or a step around it is given another input, until a replay comes to it again.
	top    *frame
	held   map[*frame]*write
	inputs map[string]uint64

	// A request that one pass has made twice is one that the program repeats, such as a login.
	latest   map[uint64]*write
	repeated map[uint64]bool

	// strays says that a retry could pass a write by: code has changed, finished work is done
	// again, or a write came of a failure. Otherwise it only carries on what was begun.
	strays   bool
	failed   map[string]int // for a function, the first of its effects that has failed
	failedIn map[string]int // for an effect, the pass in which it failed
}

// standingWrites lists the writes that a retry could send again from another place.
func (x *execution) standingWrites(events []journal.Event) ([]*write, error) {
	t := &tally{
		x: x, children: map[string][]journal.Event{}, byID: map[writeID]*write{}, top: new(frame), held: map[*frame]*write{},
		inputs: map[string]uint64{}, latest: map[uint64]*write{}, repeated: map[uint64]bool{},
		failed: map[string]int{}, failedIn: map[string]int{},
	}
	for i := range events {
		if ev := &events[i]; ev.Type == journal.RedoEvent { // a child's own follow from its root's, and from undos
			t.strays = true
			t.release(ev.Path, true)
		} else if err := t.add(ev); err != nil {
			return nil, err
		} else if beginsPass(ev) {
			t.pass++
		}
	}
	return slices.DeleteFunc(t.writes, func(w *write) bool { return !t.strays || w.gone || t.repeated[w.hash] }), nil
}

// beginsPass reports whether ev is the last of the lines that a retry begins with.
func beginsPass(ev *journal.Event) bool { return ev.Type == journal.RetryEvent && ev.Entry.Epoch > 0 }

func (t *tally) add(ev *journal.Event) error {
	e := &ev.Entry
	if strings.Contains(ev.Path, "/"+slotUndo) {
		return nil
	}
	switch ev.Type {
	case journal.StepEvent:
		if e.Input != "" {
			input := hashOf("", e.Input)
			if old, known := t.inputs[ev.Path]; known && old != input {
				t.release(ev.Path, false)
			}
			t.inputs[ev.Path] = input
		}
	case journal.UndoneEvent:
		t.strays = true
		t.release(ev.Path, true)
	case journal.RetryEvent:
		pass, known := t.failedIn[ev.Path] // an older failure has been gone on from
		t.strays = t.strays || e.ID != "" || known && pass < t.pass
		delete(t.failedIn, ev.Path)
		for path := ev.Path; path != ""; path = parentPath(path) {
			if fn, n, ok := effectAt(path); ok && t.failed[fn] == n {
				delete(t.failed, fn)
			}
		}
	case journal.ReachedEvent:
		if w := t.byID[t.idOf(ev)]; w != nil && !w.gone {
			t.hold(ev.Path, w, true)
		}
	case journal.EffectEvent, journal.AttemptEvent, journal.MarkEvent:
		if e.Kind == "child" && e.State == journal.Placed {
			return t.addChild(e.ID)
		}
		if e.Write && e.Kind != "child" {
			t.addWrite(ev)
		}
		if fn, n, ok := effectAt(ev.Path); ok && e.Fault != nil && (e.State == journal.Failed || e.State == journal.Contained) {
			if e.State == journal.Failed {
				t.failedIn[ev.Path] = t.pass
			}
			if first, known := t.failed[fn]; !known || n < first {
				t.failed[fn] = n
			}
		}
	}
	return nil
}

// addChild reads what a placed child did the next time that it was sent.
func (t *tally) addChild(id string) (err error) {
	events, known := t.children[id]
	if !known {
		if events, err = t.x.eng.history(t.x.live, id); err != nil {
			return err
		}
	}
	for over := false; len(events) > 0 && !over; events = events[1:] {
		if err := t.add(&events[0]); err != nil {
			return err
		}
		over = beginsPass(&events[0])
	}
	if t.children[id] = events; len(events) == 0 {
		t.children[id] = nil
	}
	return nil
}

func (t *tally) idOf(ev *journal.Event) writeID {
	return writeID{keyOf(t.x.spec.Seed, ev.Path, ev.Entry.Epoch), ev.Entry.Hash}
}

func (t *tally) addWrite(ev *journal.Event) {
	e, id := &ev.Entry, t.idOf(ev)
	w := t.byID[id]
	// A repeatable write that failed may have arrived, as nobody was asked.
	switch {
	case e.State == journal.Done || e.State == journal.Unknown || !e.Unsafe && e.Fault != nil:
		if w == nil {
			w = &write{writeID: id, label: e.Label, pass: -1}
			t.byID[id], t.writes = w, append(t.writes, w)
		}
		w.gone, t.strays = false, t.strays || t.followsFailure(ev.Path)
		t.hold(ev.Path, w, e.State == journal.Done)
	case e.State == journal.Failed && w != nil:
		w.gone = true
	}
}

func (t *tally) hold(path string, w *write, finished bool) {
	if t.held[t.top.reach(path)] = w; !finished {
		return
	}
	if like := t.latest[w.hash]; like != nil && like != w && like.pass == t.pass && !like.gone {
		t.repeated[w.hash] = true
	}
	w.pass, t.latest[w.hash] = t.pass, w
}

// release lets go of the writes at or below an address.
func (t *tally) release(path string, gone bool) {
	f := t.top.find(path)
	f.walk(func(d *frame) bool {
		if w := t.held[d]; w != nil {
			w.gone = w.gone || gone
			delete(t.held, d)
		}
		return true
	})
	if f != nil {
		f.kids = nil
	}
}

// followsFailure reports whether an address is in an on_error flow, or in a function that went on from a failure.
func (t *tally) followsFailure(path string) bool {
	for ; path != ""; path = parentPath(path) {
		fn, n, ok := effectAt(path)
		if first, known := t.failed[fn]; ok && known && first < n || baseName(path) == slotHandler {
			return true
		}
	}
	return false
}

// effectAt reads the address of a function's effect, or of the failure that one ended with.
func effectAt(path string) (fn string, n int, ok bool) {
	path = strings.TrimSuffix(path, "/"+slotCaught)
	n, err := strconv.Atoi(baseName(path))
	return parentPath(path), n, err == nil
}

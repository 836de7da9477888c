package interp

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// A probe watches a replay that makes no effects and stores nothing.
type probe struct {
	// mending is set for a run that is undoing. It cannot do a step again, so it may read differently.
	mending bool

	mu      sync.Mutex
	refusal error
}

func (p *probe) mismatch(e *journal.Entry) error {
	advice := "to do it again, add --from " + baseName(e.Step)
	if p.mending {
		if advice = "leave that, and the requests before it, as they were"; !mattersTo(e) {
			return &parked{}
		}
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
	f.walk(func(d *frame) bool {
		if e := d.entry; e != nil && !d.visited && mattersTo(e) {
			_ = p.mismatch(e) // kept in p
		}
		return d.slot(slotCaught) == nil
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

// tryOut replays a run on the program that mail names, and reports finished work
// that the program would not do the same way.
func (e *Engine) tryOut(row stores.Run, m *journal.Mail) error {
	x := e.newExecution(row)
	defer x.halt(nil)
	defer x.stop()
	x.probe = new(probe)
	if err := x.load(); err != nil {
		return err
	}
	if m.Spec == nil && !row.Status.Ended() && x.windingUp() {
		return errors.New("it is in the middle of stopping or undoing steps; settle that first")
	}
	check := x.probe
	x.probe = new(probe) // the old frontier is dropped unvisited
	if err := x.rebuild(m); err != nil {
		return err
	}
	x.ctx, x.probe, x.row.Program, x.row.Crashes = x.live, check, m.Program, 0
	if _, _, err := x.pass(); isHalted(err) {
		return err
	}
	// Past a step that is to be redone the replay cannot go, so there it is enough
	// that each step which wrote is still there.
	redoing := false
	x.top.walk(func(f *frame) bool {
		redoing = redoing || f.slot(slotEpoch) != nil
		return true
	})
	x.top.walk(func(f *frame) bool {
		if en := f.entry; en != nil && !f.visited && mattersTo(en) && (!redoing && !inIdleHandler(f) || x.prog.Node(en.Step) == nil) {
			_ = check.mismatch(en) // kept in check
		}
		return f.slot(slotCaught) == nil || f == x.top
	})
	return check.refusal
}

package interp

import (
	"slices"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// waitFor gives the oldest signal of a name that nothing has taken yet.
func (c *Context) waitFor(name string, t *dsl.Type, timeout time.Duration) (starlark.Value, error) {
	x, s := c.x, c.s
	f, err := c.nextWait("signal", name)
	if err != nil {
		return nil, err
	}
	if x.entry(f) == nil {
		if err := x.open(s, f, "signal", Question{Name: name, Decision: t, Timeout: timeout}); err != nil {
			return nil, err
		}
	}
	if e := x.entry(f); e.State == journal.Open && e.At != 0 && e.At <= x.now() {
		if err := x.readMail(); err != nil { // one that was sent in time counts
			return nil, err
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if e := *f.entry; e.State == journal.Open {
		if e.Value = x.takeSignalLocked(s, &e, t); e.Value != "" {
			e.State = journal.Done
		} else if e.At != 0 && e.At <= x.now() {
			e.State, e.Fault = journal.Failed, withRedo(faultf("signal.expired", "the signal %s did not come within %s", name, timeout), f.path)
		} else {
			x.listeners[f] = name
			return nil, &parked{wake: e.At}
		}
		delete(x.listeners, f)
		x.closePauseLocked(e.ID)
		e.At = x.now()
		x.settleLocked(journal.EffectEvent, f, &e)
	}
	if f.entry.State == journal.Failed {
		return nil, f.entry.Fault
	}
	return t.FromJSON([]byte(f.entry.Value))
}

// takeSignalLocked removes and gives the JSON of the signal that wait should get.
// A signal of the wrong type, sent before anything could check it, is logged and dropped.
func (x *execution) takeSignalLocked(s *scope, wait *journal.Entry, t *dsl.Type) string {
	for _, d := range x.signalsLocked() {
		if e := d.entry; e.Label != wait.Label || e.ID != s.run.id && e.ID != x.row.ID || wait.At != 0 && e.At > wait.At {
			continue
		}
		value := d.entry.Value
		x.dropLocked(d)
		_, err := t.FromJSON([]byte(value))
		if err == nil {
			return value
		}
		text := "dropped the signal " + wait.Label + " " + value + ": " + messageOf(err)
		x.logLocked(journal.LogEvent, d.path, &journal.Entry{Label: text, At: x.now()})
		x.emit(s, Event{Type: Printed, Text: text}, d)
	}
	return ""
}

// signalsLocked lists the signals that nothing has taken yet, oldest first.
func (x *execution) signalsLocked() (kept []*frame) {
	x.top.kid(slotSignals).walk(func(d *frame) bool {
		if d.entry != nil {
			kept = append(kept, d)
		}
		return true
	})
	slices.SortFunc(kept, func(a, b *frame) int { return a.entry.N - b.entry.N })
	return kept
}

// passOnSignals gives each open wait in a placed child one of the signals that were sent
// to the root, oldest to oldest. The root alone does this, so no wait gets two.
func (x *execution) passOnSignals() error {
	x.mu.Lock()
	idle := x.row.Parent != "" || x.probe != nil || len(x.signalsLocked()) == 0
	x.mu.Unlock()
	if idle {
		return nil
	}
	open, err := x.eng.pauses(x.live, stores.PauseFilter{Root: x.row.ID})
	if err != nil {
		return &halted{err}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	byName := map[string][]*frame{}
	for _, d := range x.signalsLocked() {
		if d.entry.ID == x.row.ID {
			byName[d.entry.Label] = append(byName[d.entry.Label], d)
		}
	}
	served, stillOpen := x.top.grow(slotServed), map[string]bool{}
	for _, p := range open {
		name := keyOf("", p.ID, 0)
		stillOpen[name] = true
		next := byName[p.Name]
		if !p.signal || len(next) == 0 || served.slot(name) != nil || !p.Expires.IsZero() && p.Expires.UnixMicro() < next[0].entry.At {
			continue
		}
		if byName[p.Name] = next[1:]; p.host != x.row.ID {
			x.sendSignalLocked(next[0], p.host)
			x.setLocked(served.grow(name), &journal.Entry{State: journal.Begun})
			x.flushSoonLocked()
		}
	}
	for name, f := range served.kids {
		if !stillOpen[name] {
			x.dropLocked(f)
		}
	}
	return nil
}

// kindPassedOn marks a signal that the root has passed to a placed child.
const kindPassedOn = "passed on"

// sendSignalLocked moves a kept signal to another run of the same root.
func (x *execution) sendSignalLocked(d *frame, to string) {
	m := journal.Mail{Type: journal.SignalMail, Entry: *d.entry}
	m.Entry.ID, m.Entry.Kind = to, kindPassedOn
	x.next.mail = append(x.next.mail, stores.Mail{Run: to, Body: journal.Marshal(&m)})
	x.dropLocked(d)
}

// returnSignalsLocked gives the root back what it passed on for a wait that closed without it.
func (x *execution) returnSignalsLocked() {
	for _, d := range x.signalsLocked() {
		if d.entry.Kind == kindPassedOn {
			x.sendSignalLocked(d, x.row.Root)
		}
	}
}

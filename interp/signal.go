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
		x.closePauseLocked(&e)
		e.At = x.now()
		x.settleLocked(journal.EffectEvent, f, &e)
	}
	if f.entry.State == journal.Failed {
		return nil, f.entry.Fault
	}
	return t.FromJSON([]byte(f.entry.Value))
}

// takeSignalLocked removes and gives the JSON of the signal that wait should get.
func (x *execution) takeSignalLocked(s *scope, wait *journal.Entry, t *dsl.Type) string {
	if wait.Value != "" { // the root's offer
		return wait.Value
	}
	for _, d := range x.signalsLocked() {
		e := *d.entry
		if e.Label != wait.Label || e.Step != "" || e.ID != s.run.id && e.ID != x.row.ID || wait.At != 0 && e.At > wait.At {
			continue
		}
		if x.fitsLocked(s, d, t) {
			x.dropLocked(d)
			return e.Value
		}
	}
	return ""
}

// fitsLocked reports whether the signal at d has the type t. One that has not was sent
// before anything could check it, and is logged and dropped.
func (x *execution) fitsLocked(s *scope, d *frame, t *dsl.Type) bool {
	_, err := t.FromJSON([]byte(d.entry.Value))
	if err != nil {
		text := "dropped the signal " + d.entry.Label + " " + d.entry.Value + ": " + messageOf(err)
		x.dropLocked(d)
		x.logLocked(journal.LogEvent, d.path, &journal.Entry{Label: text, At: x.now()})
		x.emit(s, Event{Type: Printed, Text: text}, d)
	}
	return err == nil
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

// A signal that is sent to the root stays there until a wait has taken it. To a wait in a
// placed child the root only offers it, noting the wait's id as the signal's Step, and the
// child says how each of its waits has closed. So none is lost or given twice, however late the offer.

// offerSignals offers the root's signals to the open waits in its placed children, oldest
// to oldest. The caller keeps mail from being read meanwhile.
func (x *execution) offerSignals() error {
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
	free, served := map[string][]*frame{}, map[string]bool{}
	for _, d := range x.signalsLocked() {
		if e := d.entry; e.Step != "" {
			served[e.Step] = true
		} else if e.ID == x.row.ID {
			free[e.Label] = append(free[e.Label], d)
		}
	}
	for _, p := range open {
		if p.signal && !served[p.ID] {
			free[p.Name] = x.offerLocked(&p, free[p.Name])
		}
	}
	return nil
}

// offerLocked sets aside for a wait the first of the signals that it can take, and gives the rest.
func (x *execution) offerLocked(wait *Pause, signals []*frame) []*frame {
	for ; len(signals) > 0; signals = signals[1:] {
		d := signals[0]
		e := *d.entry
		if !wait.Expires.IsZero() && wait.Expires.UnixMicro() < e.At {
			break
		}
		if wait.host == x.row.ID { // it takes its own, unless it has closed since the last commit
			if f := x.top.find(x.rel(wait.path)); f == nil || f.entry == nil || f.entry.State != journal.Open {
				break
			}
			return signals[1:]
		}
		if x.flushSoonLocked(); x.fitsLocked(&scope{run: &runScope{id: wait.RunID}, step: wait.Step}, d, wait.Decision) {
			e.Step = wait.ID
			x.setLocked(d, &e)
			offer := journal.Mail{Type: journal.OfferMail, Path: wait.path, Entry: journal.Entry{ID: wait.ID, Value: e.Value}}
			x.next.mail = append(x.next.mail, stores.Mail{Run: wait.host, Body: journal.Marshal(&offer)})
			return signals[1:]
		}
	}
	return signals
}

// tellWaitClosedLocked tells the root whether a placed child's wait has taken an offer.
func (x *execution) tellWaitClosedLocked(wait *journal.Entry) {
	m := journal.Mail{Type: journal.ClosedMail, Entry: journal.Entry{ID: wait.ID}}
	if wait.State == journal.Done {
		m.Entry.N = wait.N
	}
	x.next.mail = append(x.next.mail, stores.Mail{Run: x.row.Root, Body: journal.Marshal(&m)})
}

// waitClosedLocked drops the signal that was offered to a wait, or if that was not taken, frees it for another.
func (x *execution) waitClosedLocked(wait string, taken bool) {
	for _, d := range x.signalsLocked() {
		switch e := *d.entry; {
		case e.Step != wait:
		case taken:
			x.dropLocked(d)
		default:
			e.Step = ""
			x.setLocked(d, &e)
			x.wakeListenersLocked(e.Label)
		}
	}
}

func (x *execution) wakeListenersLocked(signal string) {
	for waiting, name := range x.listeners {
		if name == signal {
			x.wakeLocked(waiting.path)
		}
	}
}

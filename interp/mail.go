package interp

import (
	"strconv"
	"strings"
	"time"

	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// checkMail reads mail for a run that is at work.
func (x *execution) checkMail() {
	if err := x.readMail(); err != nil {
		x.halt(err)
	}
}

// pollMail backs up the store's notices for a run that is long at work without a commit.
func (x *execution) pollMail() (stop func() bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(pollEvery, func() {
		x.checkMail()
		x.mu.Lock()
		defer x.mu.Unlock()
		if !x.closed {
			timer.Reset(pollEvery)
		}
	})
	return timer.Stop
}

func (x *execution) readMail() error { return x.read(false) }

// read applies unread mail to the frontier. The count of what was read is stored
// in the same commit as its consequences, so each piece acts once.
func (x *execution) read(atStart bool) error {
	x.mailMu.Lock()
	defer x.mailMu.Unlock()
	x.mu.Lock()
	seen, skip := x.sum.Seen, x.closed || x.probe != nil || !atStart && !x.loaded
	x.mailDue = x.mailDue || skip && x.probe == nil
	x.mu.Unlock()
	if skip {
		return nil
	}
	records, err := x.eng.session.Records(x.live, x.row.ID, stores.Range{Prefix: stores.MailPrefix, From: stores.MailKey(seen + 1)})
	if err != nil {
		return &halted{err}
	}
	for _, r := range records {
		m, err := journal.Unmarshal[journal.Mail](r.Value)
		if err != nil {
			return &halted{err}
		}
		if !atStart && (m.Type == journal.RetryMail || m.Type == journal.MendMail) {
			x.stop() // it replaces the frontier or the code, so it waits for the next turn
			return nil
		}
		if m.Type == journal.RetryMail {
			if err := x.restart(m); err != nil {
				return &halted{err}
			}
		}
		x.mu.Lock()
		x.sum.Seen++
		x.sumChanged = true
		x.applyLocked(m)
		x.mu.Unlock()
	}
	if atStart || len(records) == 0 {
		return nil
	}
	return x.offerSignals()
}

func (x *execution) applyLocked(m *journal.Mail) {
	f := x.top.find(x.rel(m.Path))
	var e journal.Entry
	if f != nil && f.entry != nil {
		e = *f.entry
	}
	switch m.Type {
	case journal.CancelMail:
		x.cancelLocked(m.Entry.Fault)
	case journal.SignalMail:
		m.Entry.State, m.Entry.N = journal.Begun, int(x.sum.Seen)
		x.setLocked(x.top.grow(slotSignals).grow(strconv.Itoa(m.Entry.N)), &m.Entry)
		x.wakeListenersLocked(m.Entry.Label)
	case journal.OfferMail:
		if e.State == journal.Open && e.ID == m.Entry.ID {
			e.Value, e.N = m.Entry.Value, 1
			x.setLocked(f, &e)
		}
	case journal.ClosedMail:
		x.waitClosedLocked(m.Entry.ID, m.Entry.N == 1)
	case journal.MendMail:
		x.row.Program, x.next.program = m.Program, m.Program
		fallthrough
	case journal.AnswerMail:
		if e.State == journal.Open && e.ID == m.Entry.ID {
			e.State, e.Value, e.At = journal.Done, m.Entry.Value, m.Entry.At
			x.settleLocked(journal.EffectEvent, f, &e)
		}
	case journal.IdleMail:
		if e.State == journal.Placed {
			e.State = journal.Idle
			x.setLocked(f, &e)
		}
	case journal.ReturnMail:
		x.addSpendLocked(m.Spend)
		spent := totalOf(m.Spend)
		x.attributeLocked(m.Path, spent)
		if outstanding(&e) {
			if spent > 0 {
				e.Charge = &journal.Charge{Amount: int64(charged(&e) + spent)}
			}
			r := m.Entry
			e.State, e.N, e.Value, e.Fault, e.Undos, e.At = journal.Returned, r.N, r.Value, r.Fault, r.Undos, r.At
			e.Quiet, x.sum.Quiet = r.Quiet, x.sum.Quiet && r.Quiet
			x.settleLocked(journal.EffectEvent, f, &e)
		}
	}
	if m.Path != "" {
		x.wakeLocked(m.Path)
	}
}

// cancelLocked stops the run: for good, or with the fault that its parent recalls it with.
func (x *execution) cancelLocked(recall *journal.Fault) {
	x.woken = true
	if recall != nil {
		if x.sum.Recall = recall; x.loaded {
			x.recall(recall)
		}
		return
	}
	if x.sum.Cancel = true; x.loaded {
		x.cancel(cancelled())
		if x.sum.Recall != nil {
			x.stop() // its contexts keep the recall as their cause, so it takes another turn
		}
	}
}

// wakeLocked has the work at an address entered again: by the fan-outs above it
// that are still at work, or else from the top.
func (x *execution) wakeLocked(path string) {
	x.woken = true
	rel := x.rel(path)
	// An undo runs in the branch that its step ran in, and may have branches of its own.
	for _, rel := range []string{rel, strings.TrimPrefix(rel, "/"+slotUndo)} {
		f := x.top
		for name := range segments(rel) {
			k := f.kid(name)
			if k == nil {
				break
			}
			if f.fan != nil {
				f.fan.woken = append(f.fan.woken, k)
				f.fan.poke()
			}
			f = k
		}
	}
}

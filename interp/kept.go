package interp

import (
	"strings"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// Work elsewhere may spend its share of a budget for as long as it lasts, which can be days
// past the request that began it. So what that request did not spend stays reserved, kept
// on the handler's pledge, and later requests of the handler are charged out of it.

// Ended says that this reply shows the pledged work to have ended, or never to have
// begun. As the reply is stored, the pledge is discharged and the rest of its share goes back.
func (a *Attempt) Ended() { a.ended = true }

// keptCounter counts how much of a budget's counter is shares, in flight or kept, and so may come back.
func keptCounter(c journal.Counter) journal.Counter {
	c.Key = "kept/" + c.Key
	return c
}

// Reentered is set in the Meta of a run that was begun, through other services, by a run of
// the same app. It waits for no money that other runs keep, since they may be waiting for it.
const Reentered = "reentered"

// standing gives how much of a budget is spent or reserved, and how much of that is kept and worth waiting for.
// If a share goes back between the two reads, the caller waits once more rather than fail.
func (x *execution) standing(l limit) (used, kept dsl.Money, err error) {
	if x.spec.Meta[Reentered] == "" || x.perRun(l) {
		kept, err = x.used(limit{counter: keptCounter(l.counter)})
	}
	if err == nil {
		used, err = x.used(l)
	}
	return used, kept, err
}

func (x *execution) countKeptLocked(counters []journal.Counter, delta int64) {
	for _, c := range counters {
		if delta != 0 {
			x.next.cells = append(x.next.cells, counterChange(stores.Add, keptCounter(c), delta))
		}
	}
}

// landLocked replaces the reservation of the request at f with the ledger row for what it spent, if anything.
func (x *execution) landLocked(f *frame, reserved, row *journal.Charge, ended bool) {
	if reserved.Share {
		x.countKeptLocked(reserved.Counters, -reserved.Amount)
	}
	var u *frame
	if reserved.Share || reserved.Metered && reserved.Amount == 0 {
		u = x.pledgeOverLocked(f.parent)
	}
	if u != nil && reserved.Share {
		x.grantLocked(f, reserved)
	}
	if reserved.Metered {
		x.drawLocked(f.parent, row)
	}
	if u != nil && reserved.Share && !ended {
		x.keepLocked(u, &journal.Charge{Key: reserved.Key, Amount: reserved.Amount, Counters: reserved.Counters})
	} else if u == nil || reserved.Share || u.entry.Charge == nil {
		x.spendLocked(f.path, reserved, row)
		return
	}
	rest := *u.entry.Charge
	drawn := journal.Charge{Counters: rest.Counters}
	if row != nil {
		drawn.Amount = min(row.Amount, rest.Amount)
	}
	rest.Amount -= drawn.Amount
	x.spendLocked(f.path, &drawn, row)
	x.keepLocked(u, &rest)
	if ended {
		x.freeKeptLocked(u, false)
	}
}

// keepLocked makes share all that the pledge at u keeps.
func (x *execution) keepLocked(u *frame, share *journal.Charge) {
	e := *u.entry
	if e.Charge != nil && share != nil && e.Charge.Amount == share.Amount {
		return
	}
	if e.Charge != nil {
		x.countKeptLocked(e.Charge.Counters, -e.Charge.Amount)
	}
	if e.Charge = share; share != nil {
		x.countKeptLocked(share.Counters, share.Amount)
	}
	x.setLocked(u, &e)
}

// freeKeptLocked gives back what the pledge at u keeps. If its work may still be going
// on, the rest of its share is charged as an estimate instead.
func (x *execution) freeKeptLocked(u *frame, unknown bool) {
	share := u.entry.Charge
	if share == nil {
		return
	}
	var row *journal.Charge
	if unknown && share.Amount > 0 {
		row = &journal.Charge{Key: share.Key, Amount: share.Amount, Estimated: true}
		x.drawLocked(u, row)
	}
	x.spendLocked(strings.TrimSuffix(x.undoneStep(u), "/"+slotPledge), share, row)
	x.keepLocked(u, nil)
	for f := range x.short {
		x.wakeLocked(f.path)
	}
	clear(x.short)
}

// awaitKept parks the request at f, which needs money that is kept for work elsewhere.
// It holds its place in a fan-out, so that no more items come to wait beside it.
func (x *execution) awaitKept(s *scope, f *frame, kept dsl.Money) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.interruptedLocked(s, nil); err != nil {
		return err
	}
	now, since := x.now(), f.slot(slotShort)
	if since == nil {
		text := "waiting for a budget: " + kept.String() + " of it is reserved for calls to other services that have not ended"
		since = &journal.Entry{State: journal.Begun, Label: text, Step: s.step, At: now}
		x.settleLocked(journal.LogEvent, f.grow(slotShort), since)
		x.emit(s, Event{Type: Printed, Text: text}, f)
	}
	if x.short == nil {
		x.short = map[*frame]bool{}
	}
	x.short[f] = true
	// Another run that gives money back tells nobody, so look again, less and less often.
	return &parked{wake: now + min(max((now-since.At)/8, time.Second.Microseconds()), shortWait.Microseconds()), busy: true}
}

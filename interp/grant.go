package interp

import (
	"strconv"
	"strings"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// Work elsewhere that has failed or been called off can be retried there, under the cap that it
// was first given. Its pledge is gone by then, so the history keeps a grant: that cap, and what
// the work has cost. A retry of this run that finds the work going on reserves the difference.

// Charged is what the ledger holds, through all retries of the run, for the work that the handler gave a share.
func (a *Attempt) Charged() dsl.Money {
	x := a.c.x
	x.mu.Lock()
	defer x.mu.Unlock()
	if a.bound {
		return charged(x.grantOfLocked(a.f))
	}
	return charged(x.handlerOf(a.c.f).slot(slotGrant))
}

// handlerOf gives f, or for a frame of a withdrawal, that of the handler which made the pledge, or nil.
func (x *execution) handlerOf(f *frame) *frame {
	for u := f; u.parent != nil; u = u.parent {
		if u.name == slotUndo && u.parent.name == slotPledge {
			return x.top.find(x.rel(strings.TrimSuffix(x.undoneStep(u), "/"+slotPledge)))
		}
	}
	return f
}

// grantOfLocked gives the grant of the work that an earlier attempt of the request at f began, or nil.
func (x *execution) grantOfLocked(f *frame) *journal.Entry {
	if grant := f.parent.slot(slotGrant); grant != nil && grant.ID == keyOf(x.spec.Seed, f.path, x.epochLocked(f)) {
		return grant
	}
	return nil
}

// grantLocked notes the share of the request at f, which may have arrived. A repeat of it joins the same work.
func (x *execution) grantLocked(f *frame, share *journal.Charge) {
	if x.grantOfLocked(f) == nil {
		grant := &journal.Entry{State: journal.Begun, ID: keyOf(x.spec.Seed, f.path, x.epochLocked(f)), Label: share.Key, Cap: share.Amount}
		x.settleLocked(journal.MarkEvent, f.parent.grow(slotGrant), grant)
	}
}

// drawLocked counts a ledger row against the grant of the handler that f belongs to, if it has one.
func (x *execution) drawLocked(f *frame, row *journal.Charge) {
	slot := x.handlerOf(f).kid(slotGrant)
	if slot == nil || slot.entry == nil || row == nil || row.Amount == 0 {
		return
	}
	e := *slot.entry
	e.Charge = &journal.Charge{Amount: int64(charged(&e)) + row.Amount}
	x.settleLocked(journal.MarkEvent, slot, &e)
}

func unspent(grant *journal.Entry) dsl.Money { return max(dsl.Money(grant.Cap)-charged(grant), 0) }

// renew has the handler's pledge keep what is left of its grant, if it keeps nothing.
func (c *Context) renew() error {
	x := c.x
	x.mu.Lock()
	u, grant := x.pledgeOverLocked(c.f), c.f.slot(slotGrant)
	if x.probe != nil || u.entry.Charge != nil || grant == nil || unspent(grant) == 0 || c.hearsMoreLocked() {
		x.mu.Unlock()
		return nil
	}
	e := *u.entry
	e.Charge = &journal.Charge{Key: grant.Label, Amount: int64(unspent(grant))}
	err := x.reserveLocked(c.s, u, &e)
	x.mu.Unlock()
	if err != nil {
		return x.classify(c.s, c.f, err)
	}
	x.landed(e.Charge)
	return nil
}

// hearsMoreLocked reports whether the handler is being replayed, and a later request of its has had a reply.
func (c *Context) hearsMoreLocked() bool {
	for n := c.n; ; n++ {
		if e := c.f.slot(strconv.Itoa(n)); e == nil || e.State == journal.Done && e.Hash != 0 {
			return e != nil
		}
	}
}

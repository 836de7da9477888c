package interp

import (
	"context"
	"slices"
	"sync"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// Share is what was reserved for an attempt of an Effect that asks for a share. bound is
// false if no budget binds it.
func (a *Attempt) Share() (amount dsl.Money, bound bool) { return a.share, a.bound }

// shares holds what an engine's requests in flight have taken of each budget.
type shares struct {
	mu    sync.Mutex
	held  map[journal.Counter]dsl.Money
	freed chan struct{} // closed, and replaced, when a share is given back
}

func (s *shares) add(limits []limit, amount dsl.Money) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == nil {
		s.held = map[journal.Counter]dsl.Money{}
	}
	for _, l := range limits {
		if s.held[l.counter] += amount; s.held[l.counter] == 0 {
			delete(s.held, l.counter)
		}
	}
	if amount < 0 && s.freed != nil {
		close(s.freed)
		s.freed = nil
	}
}

func (s *shares) read(limits []limit) (held []dsl.Money, freed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range limits {
		held = append(held, s.held[l.counter])
	}
	if s.freed == nil {
		s.freed = make(chan struct{})
	}
	return held, s.freed
}

// announceShare is announce for a request that reserves its part of what is left. Call
// giveBack once the attempt has been concluded.
func (c *Context) announceShare(e *journal.Entry, effect *Effect, a *Attempt) (giveBack func(), _ error) {
	x := c.x
	limits, err := x.limits(c.s)
	if err != nil {
		return nil, err
	}
	sized := *effect
	x.mu.Lock()
	if u := x.pledgeOverLocked(c.f); u != nil && u.entry.Charge != nil { // an earlier attempt may have arrived
		a.share, a.bound, sized.Cost = dsl.Money(u.entry.Charge.Amount), true, 0
	}
	grant := x.grantOfLocked(a.f)
	x.mu.Unlock()
	if !a.bound && grant != nil && len(limits) > 0 { // before a retry of the run, and its work has the cap that it was given then
		a.share, a.bound, sized.Cost = dsl.Money(grant.Cap), true, unspent(grant)
		return func() {}, c.announce(a.f, e, &sized)
	}
	if a.bound || len(limits) == 0 {
		sized.Share = false
		return func() {}, c.announce(a.f, e, &sized)
	}
	// The wait has an end, since those who hold the rest may be waiting for this very work.
	patience, stop := context.WithTimeout(c.s.ctx, shortWait)
	defer stop()
	x.sharing.Lock()
	defer x.sharing.Unlock()
	for {
		x.returning.Lock()
		held, freed := x.eng.shares.read(limits)
		amount, wanted, kept, err := c.share(a.f, limits, held)
		x.returning.Unlock()
		if err != nil {
			return nil, err
		}
		// What others hold is seldom spent, so wait for it rather than go with far too little.
		short := amount < wanted/2 || amount < effect.Cost
		if short && slices.Max(held) > 0 && patience.Err() == nil && x.stopping.Err() == nil {
			select {
			case <-freed:
			case <-patience.Done():
			case <-x.stopping.Done():
			}
			continue
		}
		if amount < wanted/2 && kept > 0 {
			return nil, x.awaitKept(c.s, a.f, kept)
		}
		sized.Cost = max(amount, effect.Cost)
		x.eng.shares.add(limits, sized.Cost)
		free := func() { x.eng.shares.add(limits, -sized.Cost) }
		if err = c.announce(a.f, e, &sized); err == nil {
			a.share, a.bound = sized.Cost, true
			return sync.OnceFunc(func() {
				_ = x.sync() // those who wait must find it in the store; a failure halts the run
				free()
			}), nil
		}
		free()
		if f := asFault(err); f == nil || f.Code != codeBudget || amount <= effect.Cost || c.s.ctx.Err() != nil {
			return nil, err
		} // otherwise another run has just taken some
	}
}

// share gives what a request at f can have now, what would be its due, and the most that pledges and other workers keep of one budget.
func (c *Context) share(f *frame, limits []limit, held []dsl.Money) (amount, wanted, mostKept dsl.Money, _ error) {
	x := c.x
	if err := x.sync(); err != nil { // what was reserved and not spent is given back first
		return 0, 0, 0, err
	}
	for i, l := range limits {
		used, kept, err := x.standing(l)
		if err != nil {
			return 0, 0, 0, err
		}
		left := max(l.amount-used, 0)
		kept = max(kept-held[i], 0) // the store counts both
		due := min(left+held[i]+kept, l.amount)
		if !x.perRun(l) { // other runs need some too
			due = max(min(due, dsl.Dollar), (due-kept)/8)
		}
		due = x.part(f, l, due)
		if i == 0 {
			amount, wanted = left, due
		}
		amount, wanted, mostKept = min(amount, left, due), min(wanted, due), max(mostKept, kept)
	}
	return amount, wanted, mostKept, context.Cause(x.live)
}

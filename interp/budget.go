package interp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// bind gives a copy of s in which budgets bind the work at owner too.
func (s *scope) bind(budgets []*dsl.Budget, owner *frame) *scope {
	return s.bindIn(s.run, budgets, owner)
}

func (s *scope) bindIn(run *runScope, budgets []*dsl.Budget, owner *frame) *scope {
	inner := *s
	inner.run = run
	for _, b := range budgets {
		bound := journal.Bound{Key: b.Key, Run: run.id, Owner: owner.path}
		inner.budgets = append(slices.Clip(inner.budgets), bound)
	}
	return &inner
}

// A limit is a budget in force at this moment.
type limit struct {
	counter journal.Counter
	amount  dsl.Money
	owner   string
	name    string
}

// limits lists the budgets that bind s, with their sizes in the app as it is now.
func (x *execution) limits(s *scope) ([]limit, error) {
	if s.undoing {
		return nil, nil
	}
	current := x.eng.Program()
	bounds := s.budgets
	for _, b := range current.AppBudgets() {
		bounds = append(slices.Clip(bounds), journal.Bound{Key: b.Key, Run: x.row.Root, Owner: topOwner})
	}
	var limits []limit
	for _, bound := range bounds {
		l := limit{amount: dsl.Money(bound.Cap), owner: bound.Owner, name: "the budget that the caller gave this run"}
		l.counter = journal.Counter{Space: stores.RunSpace(x.row.Root).Name, Key: "budget/" + bound.Run + "/" + bound.Key}
		if bound.Key != "" {
			b := current.Budget(bound.Key)
			if b == nil {
				return nil, ConfigChanged("the app no longer has the budget " + bound.Key)
			}
			l.amount, l.name = b.Limit, fmt.Sprintf("the per-%s budget of %s (%s)", b.Per, b.Binds, b.Pos)
			switch b.Per {
			case "tenant":
				l.counter = journal.Counter{Tenant: x.row.Tenant, Space: "budget", Key: b.Key}
			case "app":
				l.counter = journal.Counter{Space: "budget", Key: b.Key}
			}
			if period := b.Period.Microseconds(); period > 0 {
				n := x.now() / period
				if l.counter.Key += "@" + strconv.FormatInt(n, 10); l.counter.Space == "budget" {
					l.counter.Space = stores.DatedSpace("", time.UnixMicro((n+1)*period)).Name
				}
			}
		}
		// In recursion, one budget is met once at each level.
		if !slices.ContainsFunc(limits, func(m limit) bool { return m.counter == l.counter }) {
			limits = append(limits, l)
		}
	}
	return limits, nil
}

func counterChange(op stores.CellOp, c journal.Counter, delta int64) stores.Change {
	return stores.Change{Op: op, Space: stores.Space{Tenant: c.Tenant, Name: c.Space}, Key: c.Key, Delta: delta}
}

// reserveLocked stores an intent together with the reservation of its Charge, or
// neither. Where the run's own requests in flight hold what is missing, it waits
// for them, since they rarely cost their worst.
func (x *execution) reserveLocked(s *scope, f *frame, intent *journal.Entry) error {
	for {
		limits, err := x.limits(s)
		if err != nil {
			return err
		}
		charge := *intent.Charge
		charge.Counters, intent.Charge = nil, &charge
		// A request that can only learn what was spent is never held up by a budget.
		if charge.Metered && charge.Amount == 0 && !charge.Share {
			for _, l := range limits {
				charge.Counters = append(charge.Counters, l.counter)
			}
			if len(limits) > 0 {
				x.inFlight++
			}
			limits = nil
		}
		if len(limits) == 0 {
			x.setLocked(f, intent)
			return x.syncLocked()
		}
		t := &trial{frame: f, entry: intent}
		for _, l := range limits {
			change := counterChange(stores.Reserve, l.counter, charge.Amount)
			change.Limit = int64(l.amount)
			t.Cells, charge.Counters = append(t.Cells, change), append(charge.Counters, l.counter)
			if intent.Kind == kindPledge || charge.Share {
				t.Cells = append(t.Cells, counterChange(stores.Add, keptCounter(l.counter), charge.Amount))
			}
		}
		landings := x.landings
		t.onApply = func() { x.inFlight++ }
		if ok, err := x.tryLocked(t); ok || err != nil {
			return err
		}
		for x.inFlight > 0 && x.landings == landings && x.live.Err() == nil {
			x.landing.Wait()
		}
		if err := x.interruptedLocked(s, nil); err != nil {
			return err
		}
		if x.landings == landings {
			x.mu.Unlock()
			err := x.overBudget(s, f, limits, &charge)
			x.mu.Lock()
			if err != nil {
				return err
			}
		}
	}
}

// landed says that a reservation of this execution is no longer in flight.
func (x *execution) landed(reserved *journal.Charge) {
	if reserved == nil || len(reserved.Counters) == 0 {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.inFlight--
	x.landings++
	x.landing.Broadcast()
}

// overBudget explains a refused reservation, or parks where the money may come back.
// It gives nil if there is room by now.
func (x *execution) overBudget(s *scope, f *frame, limits []limit, charge *journal.Charge) error {
	var awaited dsl.Money
	for _, l := range limits {
		used, kept, err := x.standing(l)
		if err != nil {
			return err
		}
		if used+dsl.Money(charge.Amount) <= l.amount {
			continue
		}
		if used -= kept; used+dsl.Money(charge.Amount) <= l.amount {
			awaited = kept
			continue
		}
		fault := faultf(codeBudget, "%s needs up to %s, but %s of %s is spent under %s",
			charge.Key, dsl.Money(charge.Amount), used, l.amount, l.name)
		fault.Owner = l.owner
		x.mu.Lock()
		defer x.mu.Unlock()
		var spent []string
		for _, key := range slices.Sorted(maps.Keys(x.sum.Spend)) {
			spent = append(spent, dsl.Money(x.sum.Spend[key].Total).String()+" on "+key)
		}
		if len(spent) > 0 {
			fault.Message += "; this run spent " + strings.Join(spent, ", ")
		}
		return fault
	}
	if awaited > 0 {
		return x.awaitKept(s, f, awaited)
	}
	return nil
}

func (x *execution) used(l limit) (dsl.Money, error) {
	cell, err := x.cell(stores.Space{Tenant: l.counter.Tenant, Name: l.counter.Space}, l.counter.Key)
	return dsl.Money(cell.Count), err
}

// spendLocked replaces a reservation with the ledger row for what was spent, if anything.
func (x *execution) spendLocked(path string, reserved, row *journal.Charge) {
	delta := -reserved.Amount
	if row != nil {
		delta += row.Amount
		line := journal.Charge{Key: row.Key, Amount: row.Amount, Unpriced: row.Unpriced, Estimated: row.Estimated}
		x.logLocked(journal.SpendEvent, path, &journal.Entry{Charge: &line, At: x.now()})
		if x.monitored() {
			x.eng.monitor.Spent(row.Key, dsl.Money(row.Amount), !row.Unpriced)
		}
		if len(reserved.Counters) > 0 {
			x.attributeLocked(path, dsl.Money(row.Amount))
		}
		x.addSpendLocked(journal.Spend{row.Key: {Total: row.Amount, Unpriced: row.Unpriced, Estimated: row.Estimated}})
	}
	if delta != 0 {
		for _, c := range reserved.Counters {
			x.next.cells = append(x.next.cells, counterChange(stores.Add, c, delta))
		}
	}
}

func (x *execution) addSpendLocked(spend journal.Spend) {
	x.sum.Spend = x.sum.Spend.Add(spend)
	if x.row.Parent != "" {
		x.sum.Unreported = x.sum.Unreported.Add(spend)
	}
	x.sumChanged = true
}

// charge spends a known amount, once, as the only effect in f.
func (x *execution) charge(s *scope, f *frame, ledger string, amount dsl.Money) error {
	_, err := x.enter(s, f, func(c *Context) (starlark.Value, error) { return starlark.None, c.Charge(ledger, amount) })
	return err
}

// Charge spends a known amount. It is the error limit.budget if that does not fit.
func (c *Context) Charge(ledger string, amount dsl.Money) error {
	_, err := c.Do(Effect{
		Kind: kindCharge, Label: "charge " + amount.String() + " to " + ledger, Args: ledger + " " + amount.String(),
		Ledger: ledger, Cost: amount,
		Run: func(*Attempt) (starlark.Value, error) { return starlark.None, nil },
	})
	return err
}

// kindCharge is the effect whose intent is all there is to it.
const kindCharge = "charge"

// Remaining is the least that any budget has left for this work; ok is false if
// none binds it. It changes as others spend, so read it in an Effect's Before.
func (c *Context) Remaining(ctx context.Context) (left dsl.Money, ok bool, err error) {
	limits, err := c.x.limits(c.s)
	if err != nil || len(limits) == 0 {
		return 0, false, err
	}
	if err := c.x.sync(); err != nil { // what was reserved and not spent is given back first
		return 0, false, err
	}
	for i, l := range limits {
		used, err := c.x.used(l)
		if err != nil {
			return 0, false, err
		}
		if i == 0 || l.amount-used < left {
			left = max(l.amount-used, 0)
		}
	}
	return left, true, ctx.Err()
}

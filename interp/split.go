package interp

import (
	"slices"
	"strings"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// A split is what the unfinished branches of a fan-out have spent under budgets. A branch's
// spend comes out of its own part, so the parts do not depend on which branch is quickest.
// The execution's mutex guards it.
type split struct {
	spent    dsl.Money
	spenders int
}

func spentBy(branch *frame) dsl.Money { return charged(branch.slot(slotSpent)) }

func charged(e *journal.Entry) dsl.Money {
	if e == nil || e.Charge == nil {
		return 0
	}
	return dsl.Money(e.Charge.Amount)
}

func tallied(amount dsl.Money) *journal.Entry {
	return &journal.Entry{State: journal.Begun, Charge: &journal.Charge{Amount: int64(amount)}}
}

func totalOf(spend journal.Spend) (total dsl.Money) {
	for _, a := range spend {
		total += dsl.Money(a.Total)
	}
	return total
}

// count adds a branch's spend, or with the sign -1 takes it away.
func (s *split) count(branch *frame, sign int) {
	if spent := spentBy(branch); spent > 0 {
		s.spent += dsl.Money(sign) * spent
		s.spenders += sign
	}
}

// attributeLocked notes what was spent at path against each unfinished branch that holds it.
func (x *execution) attributeLocked(path string, amount dsl.Money) {
	if amount <= 0 {
		return
	}
	f := x.top
	for name := range segments(x.rel(path)) {
		if pools := f.kid(slotPool); pools != nil {
			for _, gone := range pools.kids {
				x.setLocked(gone, tallied(charged(gone.entry)+amount))
			}
		}
		fan := f.fan
		if f = f.kid(name); f == nil {
			return
		}
		if !strings.HasPrefix(name, branchPrefix) || f.entry != nil {
			continue
		}
		if fan != nil {
			fan.split.count(f, -1)
		}
		x.setLocked(f.grow(slotSpent), tallied(spentBy(f)+amount))
		if fan != nil {
			fan.split.count(f, 1)
		}
	}
}

// reattributeLocked gives the branches of a frontier that a retry has made what they had spent.
func (x *execution) reattributeLocked(events []journal.Event) {
	children := map[string]dsl.Money{}
	for _, ev := range events {
		if ev.Type == journal.SpendEvent {
			x.attributeLocked(ev.Path, charged(&ev.Entry))
		} else if ev.Entry.Kind == "child" {
			children[ev.Path] = charged(&ev.Entry)
		}
	}
	for path, spent := range children {
		x.attributeLocked(path, spent)
	}
}

// branchesOver lists the branches of running fan-outs that hold f, under the address owner, outermost first.
func branchesOver(f *frame, owner string) (branches []*frame) {
	for ; f.parent != nil && (owner == topOwner || under(f.parent.path, owner)); f = f.parent {
		if f.parent.fan != nil {
			branches = append(branches, f)
		}
	}
	slices.Reverse(branches)
	return branches
}

func (x *execution) perRun(l limit) bool { return l.counter.Space == stores.RunSpace(x.row.Root).Name }

// inherited gives the part of l that this run was placed with, if any.
func (x *execution) inherited(l limit) *journal.Part {
	if i := slices.IndexFunc(x.spec.Parts, func(p journal.Part) bool { return p.Counter == l.counter }); i >= 0 {
		return &x.spec.Parts[i]
	}
	return nil
}

// partLocked gives what is left of the equal part of l that belongs to the work at f, and how many
// such parts can be in use at once. pool is what all the work under l has left.
//
// Placed children spend unseen until they end, so where there are any, the parts are cut
// from what the pool was before the first of them, less the spend that is known here.
func (x *execution) partLocked(f *frame, l limit, pool dsl.Money) (equal dsl.Money, width int64) {
	branches := branchesOver(f, l.owner)
	equal, width = pool, 1
	if p := x.inherited(l); p != nil {
		equal, width = dsl.Money(p.Amount)-totalOf(x.sum.Unreported), p.Width
	} else if len(branches) > 0 && x.perRun(l) {
		if gone := branches[0].parent.kid(slotPool).slot(escape(l.counter.Key)); gone != nil {
			equal = l.amount - charged(gone)
		}
	}
	for _, branch := range branches {
		fan, own := branch.parent.fan, spentBy(branch)
		claims := fan.split.spenders
		if own == 0 {
			claims++
		}
		claims = max(claims, min(fan.limit, fan.count-len(fan.won)-fan.lost))
		equal = (equal+fan.split.spent)/dsl.Money(claims) - own
		width = min(width*int64(min(fan.limit, fan.count)), 1<<32)
	}
	return equal, width
}

// part is how much of pool is due to a request at f. A branch that has nearly used up
// its equal part gets some of the rest instead, as the others may never want theirs.
func (x *execution) part(f *frame, l limit, pool dsl.Money) dsl.Money {
	x.mu.Lock()
	defer x.mu.Unlock()
	equal, width := x.partLocked(f, l, pool)
	if some := pool / dsl.Money(width); !x.perRun(l) || equal < some/2 {
		return some
	}
	return min(equal, pool)
}

// notePools has the outermost fan-out over f under each per-run budget remember how much of that is gone.
func (x *execution) notePools(f *frame, limits []limit) error {
	for _, l := range limits {
		x.mu.Lock()
		branches := branchesOver(f, l.owner)
		key := escape(l.counter.Key)
		known := len(branches) == 0 || !x.perRun(l) || x.inherited(l) != nil || branches[0].parent.kid(slotPool).slot(key) != nil
		x.mu.Unlock()
		if known {
			continue
		}
		gone, err := x.spentOf(l)
		if err != nil {
			return err
		}
		x.mu.Lock()
		if slot := branches[0].parent.grow(slotPool).grow(key); slot.entry == nil {
			x.setLocked(slot, tallied(gone))
		}
		x.mu.Unlock()
	}
	return nil
}

// spentOf gives how much of a budget is gone, leaving out the shares that may come back.
func (x *execution) spentOf(l limit) (dsl.Money, error) {
	x.returning.Lock()
	defer x.returning.Unlock()
	if err := x.sync(); err != nil {
		return 0, err
	}
	used, kept, err := x.standing(l)
	return max(used-kept, 0), err
}

// partsLocked gives the parts of a child that is placed at f.
func (x *execution) partsLocked(f *frame, limits []limit) (parts []journal.Part) {
	for _, l := range limits {
		if equal, width := x.partLocked(f, l, 0); x.inherited(l) != nil || len(branchesOver(f, l.owner)) > 0 {
			parts = append(parts, journal.Part{Counter: l.counter, Amount: int64(equal), Width: width})
		}
	}
	return parts
}

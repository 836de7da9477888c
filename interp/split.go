package interp

import (
	"slices"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// A split is what the unfinished branches of a fan-out have spent under budgets. A branch's
// spend comes out of its own part, so the parts do not depend on which branch is quickest.
// The execution's mutex guards it.
type split struct {
	spent    dsl.Money
	spenders int
}

func spentBy(branch *frame) dsl.Money {
	if e := branch.slot(slotSpent); e != nil {
		return dsl.Money(e.Charge.Amount)
	}
	return 0
}

// count adds a branch's spend, or with the sign -1 takes it away.
func (s *split) count(branch *frame, sign int) {
	if spent := spentBy(branch); spent > 0 {
		s.spent += dsl.Money(sign) * spent
		s.spenders += sign
	}
}

// attributeLocked notes what was spent at path against each unfinished branch that holds it.
func (x *execution) attributeLocked(path string, amount int64) {
	f := x.top
	for name := range segments(x.rel(path)) {
		fan := f.fan
		if f = f.kid(name); f == nil {
			return
		}
		if fan != nil && f.entry == nil {
			fan.split.count(f, -1)
			total := &journal.Charge{Amount: int64(spentBy(f)) + amount}
			x.setLocked(f.grow(slotSpent), &journal.Entry{State: journal.Begun, Charge: total})
			fan.split.count(f, 1)
		}
	}
}

// part is how much of pool is due to a request at f, among the branches under the address owner.
// A branch that has used up its equal part still gets some, as the others may never want theirs.
func (x *execution) part(f *frame, owner string, pool dsl.Money) dsl.Money {
	x.mu.Lock()
	defer x.mu.Unlock()
	var branches []*frame
	for ; f.parent != nil && (owner == topOwner || under(f.parent.path, owner)); f = f.parent {
		if f.parent.fan != nil {
			branches = append(branches, f)
		}
	}
	equal, least := pool, pool
	for _, branch := range slices.Backward(branches) {
		fan, own := branch.parent.fan, spentBy(branch)
		claims := fan.split.spenders
		if own == 0 {
			claims++
		}
		claims = max(claims, min(fan.limit, fan.count-len(fan.won)-fan.lost))
		equal = (equal+fan.split.spent)/dsl.Money(claims) - own
		least /= dsl.Money(min(fan.limit, fan.count))
	}
	return max(equal, least)
}

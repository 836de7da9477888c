package interp

import (
	"slices"
	"time"
)

// lingerFor is how long a fan-out waits in memory for its next placed child.
// Parking for each one would read the whole fan-out back each time.
const lingerFor = 250 * time.Millisecond

func (o *fanOut) poke() { poke(o.nudge) }

func (o *fanOut) collectWoken() {
	o.x.mu.Lock()
	woken := o.woken
	o.woken = nil
	o.x.mu.Unlock()
	for _, f := range woken {
		if i, ok := o.index[f]; !ok {
			continue
		} else if _, running := o.running[i]; running {
			o.running[i] = true
		} else {
			o.unpark(i)
		}
	}
	if now := o.x.now(); o.wakeAt != 0 && o.wakeAt <= now {
		o.wake(func(p *parked) bool { return p.wake != 0 && p.wake <= now })
	}
}

func (o *fanOut) wake(due func(*parked) bool) {
	o.wakeAt = 0
	for i, p := range o.waiting {
		if due(p) {
			o.unpark(i)
		} else {
			o.wakeAt = earliest(o.wakeAt, p.wake)
		}
	}
	slices.Sort(o.ready)
}

func (o *fanOut) unpark(i int) {
	if p := o.waiting[i]; p != nil {
		delete(o.waiting, i)
		if p.busy {
			o.busy--
		}
		o.ready = append(o.ready, i)
	}
}

// linger waits a little for a placed child, without a slot, and reports whether
// there is now a branch to enter.
func (o *fanOut) linger() bool {
	if o.collectWoken(); len(o.ready) > 0 && o.busy < o.limit {
		return true
	}
	x, children := o.x, false
	for _, p := range o.waiting {
		if children = p.child; children {
			break
		}
	}
	// A placed parent's lease counts against max_concurrent_executions, so it
	// lingers only where reading it back would cost more.
	if !children || x.probe != nil || o.s.ctx.Err() != nil || x.row.Parent != "" && (o.count < 256 || cap(x.permits) < 8) || x.sync() != nil {
		return false
	}
	defer x.lendSlot()()
	timer := time.NewTimer(lingerFor)
	defer timer.Stop()
	select {
	case <-o.nudge:
		return true
	case <-o.s.ctx.Done():
		return true
	case <-timer.C:
	case <-x.stopping.Done():
	}
	return false
}

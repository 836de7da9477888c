package interp

import (
	"context"
	"time"

	"github.com/agrun/agrun/interp/internal/journal"
)

// Sleep waits for a time. The timer survives restarts, and a long one holds nothing.
func (c *Context) Sleep(d time.Duration) error {
	x := c.x
	f, err := c.nextWait("sleep", "sleep")
	if err != nil {
		return err
	}
	e := x.entry(f)
	if e == nil {
		timer := noted(c.s, "sleep", "sleep")
		timer.State, timer.Start = journal.Sleeping, x.now()
		timer.At, e = timer.Start+d.Microseconds(), &timer
		x.settle(journal.EffectEvent, f, e)
	}
	if e.State == journal.Done {
		return nil
	}
	if err := x.wait(c.s, e.At, 100*time.Millisecond); err != nil {
		return err
	}
	done := *e
	done.State = journal.Done
	x.settle(journal.EffectEvent, f, &done)
	return nil
}

// shortWait is the longest wait through which a branch keeps its place in a fan-out.
const shortWait = time.Minute

// wait returns once the time at has come. It parks unless that is within inPlace,
// where parking and replaying would cost more than the goroutine does.
func (x *execution) wait(s *scope, at int64, inPlace time.Duration) error {
	left := time.Duration(at-x.now()) * time.Microsecond
	if left <= 0 {
		return nil
	}
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	if left <= inPlace && x.probe == nil {
		due := make(chan struct{})
		defer x.eng.clock.At(time.UnixMicro(at), func() { close(due) })()
		select {
		case <-due:
			return nil
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		case <-x.stopping.Done():
		}
	}
	return &parked{wake: at, sleep: at, busy: left <= shortWait}
}

package interp

import "time"

// A Clock is where an engine's time comes from: timers, timeouts, budgets'
// periods and what scripts read. Leases follow the store's clock instead.
type Clock interface {
	Now() time.Time
	// At calls f in a goroutine of its own once t has come, unless stop is called first.
	At(t time.Time, f func()) (stop func() bool)
}

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) At(t time.Time, f func()) func() bool {
	return time.AfterFunc(time.Until(t), f).Stop
}

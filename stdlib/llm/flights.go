package llm

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// flights knows, by root run, the requests under a budget that are in flight.
type flights struct {
	mu    sync.Mutex
	byRun map[string]*flight
}

type flight struct {
	// gate is held from a request's look at the budget until its reservation is made,
	// so that no two requests count on the same money.
	gate    *semaphore.Weighted
	seats   *semaphore.Weighted
	members int
}

const allSeats = 1 << 30

// A seat is one request's place among its run's. Its methods do nothing on nil.
type seat struct {
	*flight
	leave          func()
	atGate, seated bool
}

// enter gives a seat, whose land must be called.
func (f *flights) enter(run string) *seat {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byRun == nil {
		f.byRun = map[string]*flight{}
	}
	own := cmp.Or(f.byRun[run], &flight{gate: semaphore.NewWeighted(1), seats: semaphore.NewWeighted(allSeats)})
	f.byRun[run] = own
	own.members++
	return &seat{flight: own, leave: func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if own.members--; own.members == 0 {
			delete(f.byRun, run)
		}
	}}
}

// board reports whether the budget is short. What the run's other requests have
// reserved mostly comes back, so it believes that only once they have all landed.
func (s *seat) board(ctx context.Context, short func() (bool, error)) (bool, error) {
	if err := s.gate.Acquire(ctx, 1); err != nil {
		return false, err
	}
	s.atGate = true
	isShort, err := short()
	if err != nil {
		return false, err
	}
	seats := int64(1)
	if isShort {
		seats = allSeats
	}
	if err := s.seats.Acquire(ctx, seats); err != nil {
		return false, err
	}
	s.seated = true
	if !isShort {
		return false, nil
	}
	s.seats.Release(allSeats - 1)
	return short()
}

// takeOff says that the reservation is made.
func (s *seat) takeOff() {
	if s != nil && s.atGate {
		s.atGate = false
		s.gate.Release(1)
	}
}

// land says that the reservation is settled, or was never made.
func (s *seat) land() {
	if s == nil {
		return
	}
	if s.takeOff(); s.seated {
		s.seats.Release(1)
	}
	s.leave()
}

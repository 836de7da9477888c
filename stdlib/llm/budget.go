package llm

import (
	"cmp"
	"context"
	"sort"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// leastReply is as far as a reply's token limit is lowered to fit a budget.
const leastReply = 256

// cost sets the effect's worst cost, and the token limit that it rests on.
func (x *exchange) cost(ctx context.Context, e *interp.Effect, worstPrompt int64) error {
	left, bound, err := x.c.Remaining(ctx)
	p := x.to.price
	if e.Unpriced = p == nil; err != nil || e.Unpriced && !bound {
		return err
	}
	if e.Unpriced {
		return dsl.Errorf("limit.budget", "the price of %s is not known, so a budget cannot be kept; %s", x.name, x.pricingHint())
	}
	if p.Output > 0 { // a reply that costs money needs a bound
		x.req.MaxTokens = cmp.Or(x.req.MaxTokens, model.DefaultMaxTokens)
	}

	tooDear := func(output int) bool { return p.Worst(worstPrompt, int64(output)) > int64(left) }
	full := int(x.req.MaxTokens)
	if bound {
		// What the run's other requests have reserved mostly comes back, so wait for it.
		short := x.elastic && p.Output > 0 && tooDear(full)
		var alone func()
		var unread error
		if short {
			alone = func() { left, _, unread = x.c.Remaining(ctx) }
		}
		x.land, err = x.pool.flights.join(ctx, x.c.Info().RootID, alone)
		if err = cmp.Or(err, unread); err != nil {
			return err
		}
		if x.lowered = short && tooDear(full); x.lowered {
			x.req.MaxTokens = int64(max(sort.Search(full, tooDear)-1, leastReply))
		}
	}
	e.Cost = dsl.Money(p.Worst(worstPrompt, x.req.MaxTokens))
	e.Estimate = min(e.Cost, dsl.Money(p.Cost(model.Usage{Input: x.prompt, Output: leastReply})))
	return nil
}

// flights knows, by root run, the requests under a budget that are in flight.
type flights struct {
	mu    sync.Mutex
	byRun map[string]*flight
}

type flight struct {
	seats   *semaphore.Weighted
	members int
}

const allSeats = 1 << 30

// join counts a request as in flight until land is called, which it must be even
// after an error. Given alone, it waits for those before it to land, and calls
// alone before any other may take off.
func (f *flights) join(ctx context.Context, run string, alone func()) (land func(), err error) {
	f.mu.Lock()
	if f.byRun == nil {
		f.byRun = map[string]*flight{}
	}
	own := cmp.Or(f.byRun[run], &flight{seats: semaphore.NewWeighted(allSeats)})
	f.byRun[run] = own
	own.members++
	f.mu.Unlock()

	if alone == nil {
		err = own.seats.Acquire(ctx, 1)
	} else if err = own.seats.Acquire(ctx, allSeats); err == nil {
		alone()
		own.seats.Release(allSeats - 1)
	}
	return func() {
		if err == nil {
			own.seats.Release(1)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if own.members--; own.members == 0 {
			delete(f.byRun, run)
		}
	}, err
}

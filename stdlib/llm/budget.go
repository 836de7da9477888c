package llm

import (
	"cmp"
	"context"
	"sort"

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
		short := func() (bool, error) {
			if !x.elastic || p.Output == 0 {
				return false, nil
			}
			left, _, err = x.c.Remaining(ctx)
			return tooDear(full), err
		}
		x.seat = x.pool.flights.enter(x.c.Info().RootID)
		if x.lowered, err = x.seat.board(ctx, short); err != nil {
			return err
		}
		if x.lowered {
			x.req.MaxTokens = int64(max(sort.Search(full, tooDear)-1, leastReply))
		}
	}
	e.Cost = dsl.Money(p.Worst(worstPrompt, x.req.MaxTokens))
	e.Estimate = min(e.Cost, dsl.Money(p.Cost(model.Usage{Input: x.prompt, Output: leastReply})))
	return nil
}

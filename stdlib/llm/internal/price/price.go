// Package price turns token counts into money, in billionths of a dollar, and knows
// the list prices of common models. It leaves budgets to the engine.
//
// The list comes from github.com/pydantic/genai-prices (MIT licence); generate.cjs
// brings it up to date.
package price

import (
	"math"
	"math/bits"

	"github.com/agrun/agrun/stdlib/llm/model"
)

// Rates are billionths of a dollar per million tokens. None is negative.
type Rates struct {
	Input, Cached, CacheWrite, Output int64
}

// A Price is what a model costs.
type Price struct {
	Rates
	// Long applies to the whole of a request whose prompt has more than LongAbove
	// tokens, if that is not zero.
	Long      Rates
	LongAbove int64
	Window    int64 // the longest prompt, or zero if it is not known
}

func (p *Price) at(prompt int64) Rates {
	if p.LongAbove > 0 && prompt > p.LongAbove {
		return p.Long
	}
	return p.Rates
}

// Cost returns the cost of u, rounded up to a billionth of a dollar.
func (p *Price) Cost(u model.Usage) int64 {
	r := p.at(u.Prompt())
	return sum([2]int64{u.Input, r.Input}, [2]int64{u.Cached, r.Cached},
		[2]int64{u.CacheWrite, r.CacheWrite}, [2]int64{u.Output, r.Output})
}

// Worst returns the most that a request can cost if it has no more than the given
// numbers of tokens, however the cache treats it.
func (p *Price) Worst(prompt, output int64) int64 {
	if p.Window > 0 {
		prompt = min(prompt, p.Window)
	}
	r := p.at(prompt)
	return sum([2]int64{prompt, max(r.Input, r.Cached, r.CacheWrite)}, [2]int64{output, r.Output})
}

// sum adds up tokens times rates. An absurd count from a server gives a cost of
// about a billion dollars, and never wraps round to a small or negative one.
func sum(terms ...[2]int64) int64 {
	const million, ceiling = 1_000_000, math.MaxInt64 / 8
	var hi, lo uint64 = 0, million - 1
	for _, t := range terms {
		h, l := bits.Mul64(uint64(t[0]), uint64(t[1]))
		var carry uint64
		lo, carry = bits.Add64(lo, l, 0)
		hi += h + carry
	}
	if hi >= million {
		return ceiling
	}
	cost, _ := bits.Div64(hi, lo, million)
	return int64(min(cost, ceiling))
}

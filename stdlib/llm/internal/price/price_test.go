package price

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/agrun/agrun/stdlib/llm/model"
)

func day(s string) time.Time {
	t, _ := time.Parse(time.DateOnly, s)
	return t
}

func TestListedCosts(t *testing.T) {
	usage := model.Usage{Input: 1000, Cached: 2000, CacheWrite: 400, Output: 500, Reasoning: 100}
	long := model.Usage{Input: 300_000, Output: 1000}
	for _, c := range []struct {
		name, day string
		usage     model.Usage
		want      int64
	}{
		{"anthropic/claude-sonnet-4-6", "2026-12-01", usage, 12_600_000},
		{"anthropic/Claude-Sonnet-4-6-20260217", "2026-12-01", usage, 12_600_000},
		{"anthropic/claude-sonnet-4-6", "2026-12-01", long, 915_000_000},
		{"anthropic/claude-sonnet-4-6", "2026-03-01", long, 1_822_500_000},
		{"openai/gpt-5.4", "2026-12-01", long, 1_522_500_000},
		{"openrouter/moonshotai/kimi-k2.6", "2026-12-01", model.Usage{Input: 1e6}, 680_000_000},
	} {
		p, ok := Listed(c.name, day(c.day))
		if !ok {
			t.Errorf("%s is not listed", c.name)
		} else if got := p.Cost(c.usage); got != c.want {
			t.Errorf("%s on %s costs %d, want %d", c.name, c.day, got, c.want)
		}
	}
	for _, name := range []string{"anthropic/claude-sonnet-4-60", "openai/gpt", "mine/gpt-5.4", ""} {
		if _, ok := Listed(name, day("2026-12-01")); ok {
			t.Errorf("%q has a price", name)
		}
	}
}

func TestWorstBoundsEveryListedCost(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for row := range strings.Lines(table) {
		if strings.HasPrefix(row, "#") {
			continue
		}
		name, _, _ := strings.Cut(row, "\t")
		p, ok := Listed(name, day("2100-01-01"))
		if !ok {
			t.Fatalf("%s is in the table and cannot be found", name)
		}
		if p.Output == 0 && p.Input > 0 {
			t.Errorf("%s has free output", name)
		}
		part := max(p.Window/3, 1)
		u := model.Usage{Input: r.Int64N(part), Cached: r.Int64N(part), CacheWrite: r.Int64N(part), Output: r.Int64N(9000)}
		if cost, worst := p.Cost(u), p.Worst(u.Prompt(), u.Output); cost > worst {
			t.Errorf("%s: %+v costs %d, above the worst case of %d", name, u, cost, worst)
		}
	}
}

func TestCostRoundsUpAndNeverWraps(t *testing.T) {
	p := Price{Rates: Rates{Input: 1, Output: 75e9}}
	if got := p.Cost(model.Usage{Input: 1}); got != 1 {
		t.Errorf("a tiny cost is %d, want 1", got)
	}
	if got := p.Cost(model.Usage{Output: math.MaxInt64}); got < 1e18 {
		t.Errorf("a huge cost is %d", got)
	}
}

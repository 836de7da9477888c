package interp_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

func TestLimitsOfANode(t *testing.T) {
	r := newRig(t, `
def spin(_):
    while True:
        attempt(lambda: [n for n in range(100)])
def nest(depth):
    v = []
    for _ in range(depth):
        v = [v]
    return v
tool(spin)
tool(nest)
tool(lambda n: "x" * n, name = "big")`)
	r.options.Limits = interp.Limits{Steps: 10_000, ValueSize: 1000}
	r.open()
	r.wantCode(r.run(interp.Request{Start: "spin"}), "limit.steps")
	r.wantCode(r.run(interp.Request{Start: "nest", Input: 200}), "limit.size")
	r.wantCode(r.run(interp.Request{Start: "big", Input: 1001}), "limit.size")
	r.check(r.run(interp.Request{Start: "big", Input: 900}).Err())
	if _, err := r.Run(t.Context(), interp.Request{Start: "big", Input: strings.Repeat("x", 1001)}); !errors.Is(err, interp.ErrInvalid) {
		t.Errorf("a large input gave %v", err)
	}
}

// A gauge is a tool that notes how many of its calls overlap. The first ones wait
// until the limit is reached, so a limit that is too low hangs the test.
type gauge struct {
	now, most atomic.Int64
	full      chan struct{}
	once      sync.Once
}

func (g *gauge) tool(limit int64) dsl.Module {
	g.full = make(chan struct{})
	return write("work", func(_ context.Context, n int) (int, error) {
		now := g.now.Add(1)
		defer g.now.Add(-1)
		for most := g.most.Load(); now > most && !g.most.CompareAndSwap(most, now); most = g.most.Load() {
		}
		if now == limit {
			g.once.Do(func() { close(g.full) })
		}
		<-g.full
		return n, nil
	})
}

func TestConcurrencyLimits(t *testing.T) {
	for _, flow := range []string{
		`flow = each(work, max_concurrency = 3)`,
		`flow = each(work, max_concurrency = 3, placement = "any")`,
		`flow = each(child, max_concurrency = 40), max_concurrent_executions = 3`,
		`flow = each(child, max_concurrency = 40, placement = "any"), max_concurrent_executions = 3`,
	} {
		t.Run(flow, func(t *testing.T) {
			g := new(gauge)
			r := newRig(t, `child = workflow("child", [work, work])`+"\n"+`workflow("main", `+flow+`)`, g.tool(3)).open()
			if r.check(r.run(interp.Request{Input: make([]int, 40)}).Err()); g.most.Load() != 3 {
				t.Errorf("%d ran at once, want 3", g.most.Load())
			}
		})
	}
}

func TestRecursionOnOneSlot(t *testing.T) {
	r := newRig(t, `workflow("down", max_depth = 30, max_concurrent_executions = 1, flow = switch(
    {True: lambda _: run.depth, False: step(this_workflow, placement = "any")}, by = lambda _: run.depth == 30))`)
	r.options.Slots = 1
	r.wantOutput(r.open().run(interp.Request{}), "30")
}

// Each call reserves $0.10 and costs $0.01, so refusals while others are in flight would be false.
func TestBudgetWaitsForReservationsToSettle(t *testing.T) {
	var calls atomic.Int64
	paid := handler("paid", func(c *interp.Context, _ starlark.Value) (starlark.Value, error) {
		return c.Do(interp.Effect{Kind: "paid", Ledger: "model:m", Cost: dsl.Dollar / 10, Run: func(a *interp.Attempt) (starlark.Value, error) {
			calls.Add(1)
			a.Charge(dsl.Dollar / 100)
			return starlark.None, nil
		}})
	})
	r := newRig(t, `workflow("main", each(paid, max_concurrency = 64), budget = budget(1))`, paid).open()
	run := r.run(interp.Request{Input: make([]int, 64)})
	if r.check(run.Err()); run.Spend.Total.String() != "$0.64" {
		t.Errorf("spent %s, want $0.64", run.Spend.Total)
	}
	calls.Store(0)
	run = r.run(interp.Request{Input: make([]int, 200)})
	if r.wantCode(run, "limit.budget"); run.Spend.Total.String() != "$0.91" || calls.Load() != 91 {
		t.Errorf("spent %s on %d calls, want $0.91 on 91", run.Spend.Total, calls.Load())
	}
	run = r.run(interp.Request{Input: make([]int, 64), Budget: new(dsl.Dollar / 5)})
	if r.wantCode(run, "limit.budget"); run.Spend.Total.String() != "$0.11" {
		t.Errorf("spent %s under a caller's cap, want $0.11", run.Spend.Total)
	}
}

func TestLockServesInOrderAndIsFreedByCancel(t *testing.T) {
	turn := handler("turn", func(c *interp.Context, input starlark.Value) (starlark.Value, error) {
		return input, c.Lock("thread", func() error {
			_, err := c.Pause(interp.Question{Name: "go"})
			return err
		})
	})
	r := newRig(t, `workflow("main", turn)`, turn).open()
	r.run(interp.Request{ID: "0", Input: 0})
	for i := 1; i <= 3; i++ {
		if run := r.run(interp.Request{ID: fmt.Sprint(i), Input: i}); run.Behind != "0" {
			t.Fatalf("run %d is %s behind %q, want it behind 0", i, run.Status, run.Behind)
		}
	}
	r.open()
	for _, id := range []string{"2", "0"} { // one in line, and the holder
		r.check(r.Cancel(t.Context(), id))
		r.wantCode(r.wait(id), "run.cancelled")
	}
	for _, id := range []string{"1", "3"} {
		r.wait(id)
		r.wantOutput(r.approve(id), id)
	}
}

func TestStalledObserverHoldsNothingUp(t *testing.T) {
	r := newRig(t, `workflow("main", loop(lambda n: n + 1, until = lambda n: n == 20000, max = 20000))`).open()
	stalled, dropped := make(chan struct{}), false
	stop := r.Observe("", func(ev interp.Event) {
		<-stalled
		dropped = dropped || ev.Type == interp.Dropped
	})
	r.wantOutput(r.run(interp.Request{Input: 0}), "20000")
	close(stalled)
	if stop(); !dropped {
		t.Error("the observer was not told that it missed events")
	}
}

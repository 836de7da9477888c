package interp_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
)

func TestOneSyncBeforeEachWriteAndNoneForPureSteps(t *testing.T) {
	var syncs, unsynced atomic.Int64
	var seen []int64
	r := newRig(t, `
inc = lambda n: n + 1
workflow("pure", [inc] * 200)
workflow("writes", [pay, inc, inc] * 50)`,
		write("pay", func(_ context.Context, n int) (int, error) {
			if unsynced.Load() > 0 {
				t.Error("a write left while the log had unsynced bytes")
			}
			seen = append(seen, syncs.Load())
			return n, nil
		}))
	r.disk.Fault = func(op, path string) error {
		if !strings.HasPrefix(filepath.Base(path), "redo") {
			return nil
		}
		if unsynced.Add(1); op == "sync" {
			syncs.Add(1)
			unsynced.Store(0)
		}
		return nil
	}
	r.open()
	r.wantOutput(r.run(interp.Request{Start: "pure", Input: 0}), "200")

	// A stall of milliseconds lets the timer flush, and the log's growth costs a
	// sync, so these bounds have slack. Two syncs a step would be far outside them.
	before := syncs.Load()
	r.wantOutput(r.run(interp.Request{Start: "pure", Input: 0}), "200")
	if n := syncs.Load() - before; n < 1 || n > 3 {
		t.Errorf("200 pure steps took %d syncs, want the one that ends the run", n)
	}
	before = syncs.Load()
	r.wantOutput(r.run(interp.Request{Start: "writes", Input: 0}), "100")
	if n := syncs.Load() - before; n < 51 || n > 70 {
		t.Errorf("50 writes took %d syncs, want 51", n)
	}
	for i, n := range seen {
		if n <= before {
			t.Errorf("no sync came between write %d and the one before it", i)
		}
		before = n
	}
}

func TestDiskTroubleStopsTheRunAndLosesNothing(t *testing.T) {
	for op, cause := range map[string]syscall.Errno{"write": syscall.ENOSPC, "sync": syscall.EIO} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprint(op, restart), func(t *testing.T) {
				var broken atomic.Bool
				var paid atomic.Int64
				r := newRig(t, `workflow("main", [pay] * 6)`, write("pay", func(_ context.Context, n int) (int, error) {
					broken.Store(paid.Add(1) == 3)
					return n + 1, nil
				}))
				r.disk.Fault = func(faulty, _ string) error {
					if faulty == op && broken.Load() {
						return cause
					}
					return nil
				}
				_, err := r.open().Run(t.Context(), interp.Request{ID: "r", Input: 0})
				if err == nil || !strings.Contains(err.Error(), cause.Error()) || !strings.Contains(err.Error(), "run r cannot save") || paid.Load() != 3 {
					t.Fatalf("after %d payments got the error %v", paid.Load(), err)
				}
				if restart {
					r.stop()
				}
				broken.Store(false)
				if restart {
					r.open()
				}
				run, err := r.Wait(t.Context(), "r")
				for err != nil && !restart && strings.Contains(err.Error(), cause.Error()) { // news of an attempt that was under way
					run, err = r.Wait(t.Context(), "r")
				}
				r.check(err)
				if restart && run.Status == stores.Paused { // a result went with the process, or an intent was stored after all
					answer := map[string]any{"action": "result", "value": 3}
					if history, _ := r.History(t.Context(), "r"); len(history[0].Steps) == 4 {
						answer = map[string]any{"action": "retry"}
					}
					_, err = r.Resume(t.Context(), "r", answer)
					r.check(err)
					run = r.wait("r")
				}
				if r.wantOutput(run, "6"); paid.Load() != 6 {
					t.Errorf("paid %d times, want 6", paid.Load())
				}
			})
		}
	}
}

// expression writes a random Starlark value.
func expression(r *rand.Rand, depth int) string {
	leaves := []string{
		"None", "True", "0", "-7", "1 << 80", "-(1 << 80)", "0.1", "1.0", "-0.0", "1e300", `float("inf")`, `""`, `"é\n"`, `"é"[:1]`, `b"\xff\x00"`,
		`"x" * 3000`,
	}
	if depth == 0 || r.IntN(5) == 0 {
		return leaves[r.IntN(len(leaves))]
	}
	var items, entries string
	for _, key := range r.Perm(6)[:r.IntN(4)] {
		item := expression(r, depth-1)
		items += item + ", "
		entries += []string{`"z"`, `"a"`, "3", "(1, 2)", `b"k"`, "None"}[key] + ": " + item + ", "
	}
	return []string{"[" + items + "]", "(" + items + ")", "{" + entries + "}", "Box(inner = Box(inner = [" + items + "]))"}[r.IntN(4)]
}

func TestValuesSurviveARestart(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	var values strings.Builder
	for range 300 {
		values.WriteString("        " + expression(random, 4) + ",\n")
	}
	r := newRig(t, `
Box = record("Box", inner = any)
def make(_):
    return [
`+values.String()+`    ]
def compare(stored):
    called = echo(make(None))
    pause("restart")
    for i, fresh in enumerate(make(None)):
        for got in (stored[i], called[i]):
            if got != fresh or repr(got) != repr(fresh):
                fail("%r came back as %r" % (fresh, got))
    return len(stored)
echo = tool(lambda v: v, name = "echo")
workflow("main", [make, compare])`).open()
	id := r.run(interp.Request{}).ID
	r.wantOutput(r.open().approve(id), "300")
}

func TestClosingParksAndCancelsNothing(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	var paid atomic.Int64
	r := newRig(t, `workflow("main", [pay, pay])`, write("pay", func(ctx context.Context, n int) (int, error) {
		if paid.Add(1) == 1 {
			close(entered)
			<-release
		}
		return n + 1, ctx.Err()
	})).open()
	id, err := r.Start(t.Context(), interp.Request{Input: 0})
	r.check(err)
	<-entered
	go func() {
		for _, err := r.Start(t.Context(), interp.Request{Input: "refused"}); err != interp.ErrClosed; { //nolint:errorlint // exactly it
			_, err = r.Start(t.Context(), interp.Request{Input: "refused"})
		}
		close(release)
	}()
	if r.stop(); paid.Load() != 1 {
		t.Fatalf("%d writes were made before the engine closed, want the 1 in flight", paid.Load())
	}
	r.wantOutput(r.open().wait(id), "2")
}

func TestAnIDIsStoredBeforeItIsGivenOut(t *testing.T) {
	r := newRig(t, `workflow("main", lambda v: len([0 for _ in range(20000)]))`).open()
	late, cancel := context.WithCancel(t.Context())
	cancel()
	for range 50 {
		run, _ := r.Run(late, interp.Request{Input: ""})
		_, err := r.Get(t.Context(), run.ID)
		r.check(err)
	}
}

package interp_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt"
)

// A tapped store shows each commit to a function first.
type tapped struct {
	stores.Store
	tap func(*stores.Commit)
}

type tappedSession struct {
	stores.Session
	tap func(*stores.Commit)
}

func (s tapped) Join(ctx context.Context, w stores.Worker) (stores.Session, error) {
	session, err := s.Store.Join(ctx, w)
	return tappedSession{session, s.tap}, err
}

func (s tappedSession) Commit(ctx context.Context, c *stores.Commit) (stores.Outcome, error) {
	s.tap(c)
	return s.Session.Commit(ctx, c)
}

func TestLargeResultsOfAWideFanOutShareNoHugeCommit(t *testing.T) {
	const width, most = 24, 8 // results of 2 MiB
	var called sync.WaitGroup
	called.Add(width)
	large := strings.Repeat("x", 2<<20)
	r := newRig(t, `workflow("main", [lambda n: list(range(n)), each([fetch, len], max_concurrency = 24), len])`,
		interp.Tool("fetch", func(context.Context, int) (string, error) {
			called.Done()
			called.Wait()
			return large, nil
		}, interp.ToolOptions{}))
	store, err := bolt.Open(r.dir, r.disk)
	r.check(err)
	var seen atomic.Int64
	r.Engine, err = interp.Open(t.Context(), tapped{store, func(c *stores.Commit) {
		results := 0
		for i := 0; c.Update != nil && i < len(c.Update.Records); i++ {
			if record := c.Update.Records[i]; record.Key == journal.HistoryKey(c.Update.Seq, 0) {
				events, _ := journal.Unmarshal[[]journal.Event](record.Value)
				for _, ev := range *events {
					if ev.Type == journal.EffectEvent && ev.Entry.ValueBlob != 0 {
						results++
					}
				}
			}
		}
		if seen.Add(int64(results)); results > most {
			t.Errorf("one commit holds %d results", results)
		}
	}}, r.program, r.options)
	r.check(err)
	r.stop = func() { _, _ = r.Close(context.Background()), store.Close() }
	r.wantOutput(r.run(interp.Request{Input: width}), "24")
	if seen.Load() != width {
		t.Errorf("the commits hold %d results, want %d", seen.Load(), width)
	}
}

func TestRunThatCannotBeStoredAtAllIsRefused(t *testing.T) {
	var full atomic.Bool
	var paid atomic.Int64
	r := newRig(t, `workflow("main", pay)`, write("pay", func(context.Context, int) (int, error) { return int(paid.Add(1)), nil }))
	r.disk.Fault = func(string, string) error {
		if full.Load() {
			return syscall.ENOSPC
		}
		return nil
	}
	r.open().wantOutput(r.run(interp.Request{Input: 0}), "1")
	full.Store(true)
	if run, err := r.Run(t.Context(), interp.Request{Input: 0}); run != nil || !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("on a full disk got %v, %v", run, err)
	}
	full.Store(false)
	r.wantOutput(r.run(interp.Request{Input: 0}), "2")
}

func TestAddressesStayWithinAStoresKeys(t *testing.T) {
	const source = `
def nest(flow, depth):
    for _ in range(depth):
        flow = parallel({"?" * %d: flow}, quorum = 1)
    return flow
workflow("main", [nest(lambda n: kv.set("k", n), %d), lambda _: "done"])`
	r := newRig(t, fmt.Sprintf(source, 200, 24)).open()
	r.wantOutput(r.run(interp.Request{Input: 1}), `"done"`)
	r = newRig(t, fmt.Sprintf(source, 200, 40)).open()
	if run := r.run(interp.Request{Input: 1}); run.Error == nil || !strings.Contains(run.Error.Message, "nested too deeply") {
		t.Errorf("a long address gave %v", run.Err())
	}
	_, err := interp.Load(fstest.MapFS{"app.star": {Data: fmt.Appendf(nil, source, 201, 1)}}, "app.star", dsl.Options{})
	if err == nil || !strings.Contains(err.Error(), "has 201 bytes, and the most is 200") {
		t.Errorf("a long name gave %v", err)
	}
}

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/agrun/agrun/bench/peer"
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
)

// scaleSuite measures how the engine's costs grow.
func scaleSuite(b *bench) {
	header("Scale", "Small", "Large", "Ratio")
	b.resuming()
	b.fanningOut()
	b.waiting()
}

func writeTool() dsl.Module {
	next, _ := payloads(200)
	return interp.Tool("write", func(context.Context, any) (string, error) { return next(), nil }, interp.ToolOptions{})
}

// resuming times a new engine, from opening the store to the end of a run that had
// paused after so many durable steps, each a node of its own.
func (b *bench) resuming() {
	side := func(steps int) func() time.Duration {
		source, dir := fmt.Sprintf(`workflow("main", [write] * %d + [lambda _: [pause("go") for _ in range(%d)]])`, steps, b.rounds), b.dir()
		engine, stop := openEngine(openBolt(dir), source, writeTool())
		id, program := must(engine.Run(context.Background(), interp.Request{})).ID, engine.Program()
		stop()
		return func() time.Duration {
			ctx, began := context.Background(), time.Now()
			store := openBolt(dir)
			engine := must(interp.Open(ctx, store, program, interp.Options{}))
			must(engine.Resume(ctx, id, map[string]bool{"approved": true}))
			run := must(engine.Wait(ctx, id))
			took := time.Since(began)
			if run.Status != stores.Paused {
				check(run.Err())
			}
			check(engine.Close(ctx))
			check(store.Close())
			return took
		}
	}
	t := b.medians(side(10), side(100_000))
	row("resuming after 10 and 100,000 durable steps", millis(t[0]), millis(t[1]), ratio(t[1], t[0]))
}

func (b *bench) fanningOut() {
	var disk [2]int64
	side := func(i, items int) func() time.Duration {
		return b.inDir(func(dir string) time.Duration {
			source := fmt.Sprintf("workflow(\"main\", [lambda _: list(range(%d)), each(write, max_concurrency = %d), lambda v: len(v)])", items, peer.Width)
			engine, stop := openEngine(openBolt(dir), source, writeTool())
			took := timed(func() { check(finish(engine, nil)) })
			stop()
			disk[i] = dirSize(dir)
			return took
		})
	}
	t := b.medians(side(0, 10_000), side(1, 100_000))
	row("`each` over 10,000 and 100,000 durable items: time", millis(t[0]), millis(t[1]), ratio(t[1], t[0]))
	row("the same: disk", megabytes(disk[0]), megabytes(disk[1]), fmt.Sprintf("%.2f×", float64(disk[1])/float64(disk[0])))
}

// dirSize is the size of a closed state directory's files.
func dirSize(dir string) (size int64) {
	for _, name := range must(filepath.Glob(filepath.Join(dir, "*"))) {
		size += must(os.Stat(name)).Size()
	}
	return size
}

func megabytes(size int64) string { return fmt.Sprintf("%.1f MB", float64(size)/1e6) }

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func (b *bench) waiting() {
	const runs, source = 100_000, `workflow("main", lambda n: pause("go", n, timeout = "30d"))`
	ctx, dir, before := context.Background(), b.dir(), liveHeap()
	engine, stop := openEngine(openBolt(dir), source)
	check(peer.Spread(runs, func() error {
		_, err := engine.Run(ctx, interp.Request{Input: 1})
		return err
	}))
	heap := liveHeap() - before
	want(len(must(engine.Pauses(ctx, stores.PauseFilter{}))), runs)
	stop()
	t := b.medians(func() time.Duration {
		began := time.Now()
		engine, stop := openEngine(openBolt(dir), source)
		defer stop()
		go engine.Work(ctx)
		first := must(engine.Pauses(ctx, stores.PauseFilter{Limit: 1}))[0]
		must(engine.Resume(ctx, first.ID, map[string]bool{"approved": true}))
		check(must(engine.Wait(ctx, first.RootID)).Err())
		return time.Since(began)
	})
	fmt.Printf("\n100,000 paused runs hold %s of heap. A restart over them has answered one and finished it after %s.\n", megabytes(heap), millis(t[0]))
}

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing/fstest"
	"time"

	"github.com/cloudwego/eino/compose"
	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/agrun/agrun/bench/peer"
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt"
)

// A workload is some runs of some durable steps each, or one run of children with one step each.
type workload struct {
	runs, steps, children int
	size                  int // of each step's result
}

func (w workload) writes() int { return w.runs*w.steps + w.children }

func (w workload) String() string {
	name := fmt.Sprintf("%d runs of %d steps", w.runs, w.steps)
	if w.children > 0 {
		name = fmt.Sprintf("%d children", w.children)
	} else if w.runs == 1 {
		name = fmt.Sprintf("one run of %d steps", w.steps)
	}
	if w.size > 1000 {
		name += fmt.Sprintf(", %d KB each", w.size/1000)
	}
	return name
}

func (b *bench) workloads() []workload {
	sized := func(n, size int) []workload {
		return []workload{{runs: 1, steps: n, size: size}, {runs: n, steps: 10, size: size}, {children: n, size: size}}
	}
	if !b.large {
		return sized(500, 200)
	}
	return append(append(sized(500, 200), sized(5000, 200)...), sized(500, 50_000)...)
}

// source is the workload as an app, given a flow node named write. As on the
// peer's side, a run gives only the size of its last result.
func (w workload) source() string {
	if w.children > 0 {
		return fmt.Sprintf(`child = workflow("child", [write, size])
workflow("main", [lambda _: [""] * %d, each(child, max_concurrency = %d), size])`, w.children, peer.Width)
	}
	return fmt.Sprintf(`chain = workflow("chain", [write] * %d + [size])`, w.steps)
}

const sizeSource = "def size(v):\n    return len(v)\n"

// payloads gives a different result of one size each time, so that nothing can share them.
func payloads(size int) (next func() string, count *atomic.Int64) {
	count = new(atomic.Int64)
	filler := strings.Repeat("lorem ipsum dolor sit amet ", size/27+1)[:size-10]
	return func() string { return fmt.Sprintf("%010d%s", count.Add(1), filler) }, count
}

func (w workload) counted(count *atomic.Int64) {
	if int(count.Load()) != w.writes() {
		check(fmt.Errorf("%v made %d writes, want %d", w, count.Load(), w.writes()))
	}
}

func openEngine(store stores.Store, source string, modules ...dsl.Module) (*interp.Engine, func()) {
	program := must(interp.Load(fstest.MapFS{"app.star": {Data: []byte(source)}}, "app.star", dsl.Options{Modules: modules}))
	engine := must(interp.Open(context.Background(), store, program, interp.Options{}))
	return engine, func() {
		check(engine.Close(context.Background()))
		check(store.Close())
	}
}

func openBolt(dir string) stores.Store { return must(bolt.Open(dir, bolt.Options{})) }

func finish(engine *interp.Engine, input any) error {
	run, err := engine.Run(context.Background(), interp.Request{Input: input})
	if err != nil {
		return err
	}
	return run.Err()
}

// onAgrun times a workload through the Go API.
func (w workload) onAgrun(store stores.Store) time.Duration {
	next, count := payloads(w.size)
	write := interp.Tool("write", func(context.Context, string) (string, error) { return next(), nil }, interp.ToolOptions{})
	engine, stop := openEngine(store, `app("bench")`+"\n"+sizeSource+w.source(), write)
	defer stop()
	defer w.counted(count)
	return timed(func() { check(peer.Spread(max(w.runs, 1), func() error { return finish(engine, "") })) })
}

func (w workload) onDBOS(config dbos.Config) time.Duration {
	next, count := payloads(w.size)
	d := must(peer.Launch(config, func(context.Context) (string, error) { return next(), nil }))
	defer func() { check(d.Close()) }()
	defer w.counted(count)
	return timed(func() {
		if w.children > 0 {
			check(d.Children(w.children))
		} else {
			check(d.Runs(w.runs, w.steps))
		}
	})
}

// inDir gives a side that works in a directory of its own each time.
func (b *bench) inDir(side func(dir string) time.Duration) func() time.Duration {
	return func() time.Duration {
		dir := b.dir()
		defer os.RemoveAll(dir) //nolint:errcheck // only scratch files
		return side(dir)
	}
}

func engineSuite(b *bench) {
	const appends = 500
	disk := b.medians(b.inDir(func(dir string) time.Duration {
		f := must(os.Create(filepath.Join(dir, "log")))
		defer f.Close() //nolint:errcheck // each write was synced
		return timed(func() {
			for range appends {
				must(f.Write(make([]byte, 200)))
				check(dataSync(f))
			}
		})
	}))
	fmt.Printf("\nThe disk allows %s appends of 200 bytes, each synced.\n", rate(appends, disk[0]))

	header("Durable steps, Go API", "agrun", "DBOS, synced", "Ratio", "DBOS, default (not synced)")
	for _, w := range b.workloads() {
		t := b.medians(
			b.inDir(func(dir string) time.Duration { return w.onAgrun(openBolt(dir)) }),
			b.inDir(func(dir string) time.Duration { return w.onDBOS(must(peer.Synced(dir))) }),
			b.inDir(func(dir string) time.Duration { return w.onDBOS(must(peer.Default(dir))) }),
		)
		row(w.String(), rate(w.writes(), t[0]), rate(w.writes(), t[1]), ratio(t[1], t[0]), rate(w.writes(), t[2]))
	}

	header("Pure steps", "agrun", "Eino", "Ratio")
	for _, steps := range []int{500, 5000} {
		const runs = 10
		t := b.medians(
			b.inDir(func(dir string) time.Duration { return pureOnAgrun(dir, runs, steps) }),
			func() time.Duration { return pureOnEino(runs, steps) },
		)
		row(fmt.Sprintf("a chain of %d", steps), rate(runs*steps, t[0]), rate(runs*steps, t[1]), ratio(t[1], t[0]))
	}
}

// pureOnAgrun includes storing each run, with every step's values.
func pureOnAgrun(dir string, runs, steps int) time.Duration {
	engine, stop := openEngine(openBolt(dir), fmt.Sprintf("def add(n):\n    return n + 1\nworkflow(\"main\", [add] * %d)", steps))
	defer stop()
	return timed(func() {
		for range runs {
			var n int
			check(must(engine.Run(context.Background(), interp.Request{Input: 0})).Decode(&n))
			want(n, steps)
		}
	})
}

func pureOnEino(runs, steps int) time.Duration {
	chain := compose.NewChain[int, int]()
	for range steps {
		chain.AppendLambda(compose.InvokableLambda(func(_ context.Context, n int) (int, error) { return n + 1, nil }))
	}
	compiled := must(chain.Compile(context.Background()))
	return timed(func() {
		for range runs {
			want(must(compiled.Invoke(context.Background(), 0)), steps)
		}
	})
}

func want(got, wanted int) {
	if got != wanted {
		check(fmt.Errorf("got %d, want %d", got, wanted))
	}
}

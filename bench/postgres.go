package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/agrun/agrun/bench/peer"
	"github.com/agrun/agrun/internal/pgtest"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/postgres"
)

func openPostgres(url string) stores.Store {
	return must(postgres.Open(context.Background(), url, postgres.Options{}))
}

// postgresSuite gives each side a new database each time, on one server that syncs as it does by default.
func postgresSuite(b *bench) {
	server := must(pgtest.Start())
	defer server.Close()
	database := func() string { return must(server.NewDatabase()) }

	header("Durable steps, Go API", "agrun", "DBOS", "Ratio")
	for _, w := range b.workloads() {
		t := b.medians(
			func() time.Duration { return w.onAgrun(openPostgres(database())) },
			func() time.Duration { return w.onDBOS(dbos.Config{DatabaseURL: database()}) },
		)
		row(w.String(), rate(w.writes(), t[0]), rate(w.writes(), t[1]), ratio(t[1], t[0]))
	}

	const children = 2000
	header("Placed children, through the queue", "Rate")
	for _, workers := range []int{1, 3} {
		t := b.medians(func() time.Duration { return placedChildren(database(), workers, children) })
		row(fmt.Sprintf("%d children, %d workers", children, workers), rate(children, t[0]))
	}

	header("From placing a child to its first step on an idle worker", "p50", "p95")
	delays := pickUps(database(), 200)
	row(fmt.Sprintf("%d children, one at a time", len(delays)), millis(quantile(delays, 0.5)), millis(quantile(delays, 0.95)))

	finished := 100_000
	if b.large {
		finished = 1_000_000
	}
	empty, full := database(), database()
	addFinished(full, finished)
	t := b.medians(func() time.Duration { return claimTime(empty) }, func() time.Duration { return claimTime(full) })
	header("One claim", "No finished runs", fmt.Sprintf("%d finished runs", finished), "Ratio")
	row("median", millis(t[0]), millis(t[1]), ratio(t[1], t[0]))
}

// startWorkers opens engines that each have their own connections, as processes would.
func startWorkers(url string, n int, source string, step func(string) string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	for range n {
		engine, closeEngine := placingEngine(url, source, step)
		wg.Go(func() { engine.Work(ctx); closeEngine() })
	}
	return func() { cancel(); wg.Wait() }
}

func placingEngine(url, source string, step func(string) string) (*interp.Engine, func()) {
	write := interp.Tool("write", func(_ context.Context, in string) (string, error) { return step(in), nil }, interp.ToolOptions{})
	return openEngine(openPostgres(url), `app("bench")`+"\n"+sizeSource+source, write)
}

func placedChildren(url string, workers, children int) time.Duration {
	source := fmt.Sprintf(`child = workflow("child", [write, size])
workflow("main", [lambda _: [""] * %d, each(child, max_concurrency = %d, placement = "any"), size])`, children, peer.Width)
	next, count := payloads(200)
	step := func(string) string { return next() }
	defer startWorkers(url, workers-1, source, step)()
	engine, stop := placingEngine(url, source, step)
	defer stop()
	defer workload{children: children}.counted(count)
	return timed(func() { check(finish(engine, "")) })
}

// pickUps times children from the step before they are placed. The engine that
// places them takes no work, so each goes to the other one.
func pickUps(url string, n int) (delays []time.Duration) {
	const source = `workflow("main", [write, step(workflow("child", write), placement = "any")])`
	moments := make(chan time.Time, 2)
	step := func(in string) string { moments <- time.Now(); return in }
	defer startWorkers(url, 1, source, step)()
	engine, stop := placingEngine(url, source, step)
	defer stop()
	for range n {
		id := must(engine.Start(context.Background(), interp.Request{Input: ""}))
		placed := <-moments
		delays = append(delays, (<-moments).Sub(placed))
		for must(engine.Get(context.Background(), id)).Status != stores.Finished {
			time.Sleep(time.Millisecond)
		}
	}
	return delays
}

// addFinished fills the tables with rows as finished runs leave them.
func addFinished(url string, n int) {
	check(openPostgres(url).Close())
	check(pgtest.Exec(url, fmt.Sprintf(`
		WITH made AS (
			INSERT INTO agrun.runs (number, token, seq, created, updated, ended, id, app, status, root, tenant, owner, start, program, digest, state)
			SELECT nextval('agrun.numbers'), 1, 2, now(), now(), now(), md5(i::text), 'bench', 'finished', md5(i::text), '', '', 'main', 'p', '', 'state'
			FROM generate_series(1, %d) i RETURNING number)
		INSERT INTO agrun.records SELECT number, 'h', '', '', repeat('x', 200)::bytea FROM made`, n)))
	check(pgtest.Exec(url, "CHECKPOINT"))
}

// claimTime is the median time to claim one of some queued runs.
func claimTime(url string) time.Duration {
	const queued = 300
	ctx, store := context.Background(), openPostgres(url)
	session := must(store.Join(ctx, stores.Worker{App: "bench"}))
	defer func() { check(session.Close()); check(store.Close()) }()
	c := stores.Commit{Cells: []stores.Change{{Space: stores.ProgramSpace(), Key: "p", Value: []byte("source")}}}
	for i := range queued {
		c.Create = append(c.Create, stores.Create{Run: stores.Run{ID: fmt.Sprintf("%x%d", i, time.Now().UnixNano()), Program: "p"}})
	}
	must(session.Commit(ctx, &c))
	var times []time.Duration
	for range queued {
		var runs []stores.Run
		times = append(times, timed(func() { runs = must(session.Claim(ctx, stores.Claim{Now: time.Now(), Max: 1})).Runs }))
		want(len(runs), 1)
		end := stores.Update{Run: runs[0].ID, Token: runs[0].Token, Seq: 1, Release: &stores.Release{Status: stores.Finished}}
		must(session.Commit(ctx, &stores.Commit{Update: &end}))
	}
	return quantile(times, 0.5)
}

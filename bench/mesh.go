package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing/fstest"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/a2a"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stdlib/serve"
	"github.com/agrun/agrun/stores"
)

func meshSuite(b *bench) {
	header("A durable hop over A2A, both services in one process", "Signed and deduplicated", "Unsigned, deduplicated", "Ratio", "Unsigned, not deduplicated", "Ratio")
	for _, load := range []struct{ callers, calls, bytes int }{{1, 300, 200}, {64, 1_920, 200}, {64, 320, 100_000}} {
		var sides []func() time.Duration
		for _, way := range []hop{{signed: true, keyed: true}, {keyed: true}, {}} {
			sides = append(sides, func() time.Duration { return way.time(b, load.callers, load.calls, load.bytes) })
		}
		m := b.medians(sides...)
		row(fmt.Sprintf("%d at once, %d bytes", load.callers, load.bytes),
			rate(load.calls, m[0]), rate(load.calls, m[1]), ratio(m[1], m[0]), rate(load.calls, m[2]), ratio(m[2], m[0]))
	}
	b.federating()
}

// A hop is a run in one service that calls, and waits for, a run in another. Each has its own store.
type hop struct{ signed, keyed bool }

func (h hop) time(b *bench, callers, calls, bytes int) time.Duration {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	secrets := map[string]string{}
	for _, name := range []string{"shop", "bank"} {
		var err error
		secrets[name], secrets[name+"_public"], err = mesh.GenerateKey()
		check(err)
	}
	open := func(name, peer, source string) (*interp.Engine, func()) {
		if source = fmt.Sprintf("app(%q)\n%s\n", name, source); h.signed {
			source += fmt.Sprintf("mesh.config(signing_key = secret(%q), peers = {%q: secret(%q)})", name, peer, peer+"_public")
		}
		store := openBolt(b.dir())
		engine := must(interp.Open(ctx, store, must(interp.Load(fstest.MapFS{"app.star": {Data: []byte(source)}}, "app.star", dsl.Options{
			Modules:   []dsl.Module{a2a.Module(), auth.Module(), mesh.Module()},
			LookupEnv: func(name string) (string, bool) { return secrets[name], secrets[name] != "" },
		})), interp.Options{}))
		return engine, func() {
			check(engine.Close(context.Background()))
			check(store.Close())
		}
	}
	caller, headers := "auth.anyone()", `{"Idempotency-Key": ""}`
	if h.signed {
		caller = "auth.mesh_peer()"
	}
	if h.keyed {
		headers = "{}"
	}
	bank, closeBank := open("bank", "shop", fmt.Sprintf(`a2a.expose(tool(lambda v: v, name = "echo", input = str), caller = %s)`, caller))
	defer closeBank()
	server := serve.New(bank, serve.Options{Rate: -1, Quiet: true})
	listener := must(server.Listen("127.0.0.1:0"))
	go server.Serve(ctx, listener) //nolint:errcheck // a call would fail
	shop, closeShop := open("shop", "bank", fmt.Sprintf(`a2a.remote("echo", url = "http://%s/a2a", application = "bank", output = str, headers = %s)`, listener.Addr(), headers))
	defer closeShop()

	input := strings.Repeat("x", bytes)
	run := must(shop.Run(ctx, interp.Request{Input: input}))
	check(run.Err())
	if _, reported := run.Spend.By["a2a:bank"]; reported != h.signed {
		check(fmt.Errorf("a report was verified: %t", reported))
	}
	var left atomic.Int64
	left.Store(int64(calls))
	took := timed(func() {
		var all sync.WaitGroup
		for range callers {
			all.Go(func() {
				for left.Add(-1) >= 0 {
					check(finish(shop, input))
				}
			})
		}
		all.Wait()
	})
	if ran := len(must(bank.List(ctx, stores.RunFilter{Statuses: []stores.Status{stores.Finished}}))); ran != calls+1 {
		check(fmt.Errorf("%d calls made %d runs", calls+1, ran))
	}
	return took
}

// meshService has five workflows, which call the five services before it. With BROKEN set, its output lacks a field.
const meshService = `
N = int(env("N"))
app("service%d" % N)
fields = {"field%d" % i: field(int, min = 0) if i % 2 else optional(str) for i in range(20)}
Line = record("Line", **fields)
Ask = record("Ask", lines = list_of(Line), kind = enum("a", "b"))
Done = record("Done", lines = list_of(Line), **({} if env("BROKEN", default = "") else {"total": int}))
Reply = one_of(Done, record("Refused", why = str))

def calls(i):
    if N <= i:
        return lambda ask: fail("not run")
    return a2a.remote("remote%d" % i, url = "http://service.test", application = "service%d" % (N - i - 1), start = "work%d" % i, input = Ask, output = Reply)

remotes = [calls(i) for i in range(5)]
a2a.expose([workflow("work%d" % i, lambda ask: [r(ask) for r in remotes][0], input = Ask, output = Reply) for i in range(5)], caller = auth.anyone())
`

// federating times the whole command. The first service is the one that breaks, and every other depends on it.
func (b *bench) federating() {
	const services = 200
	dir, app := b.dir(), filepath.Join(b.dir(), "app.star")
	check(os.WriteFile(app, []byte(meshService), 0o600))
	describe := func(n int, broken string) {
		cmd := exec.Command(b.agrun(), "describe", app, "--json")
		cmd.Env, cmd.Stderr = append(os.Environ(), fmt.Sprint("N=", n), "BROKEN="+broken), os.Stderr
		check(os.WriteFile(filepath.Join(dir, fmt.Sprint(n, ".json")), must(cmd.Output()), 0o600))
	}
	for n := range services {
		describe(n, "")
	}
	header("`check --federation`", "Snapshots", "Time", "Its last line")
	for status, broken := range []string{"", "yes"} {
		describe(0, broken)
		var lines []string
		took := b.medians(func() time.Duration {
			cmd := exec.Command(b.agrun(), "check", "--federation", dir)
			return timed(func() {
				out, err := cmd.Output()
				if lines = strings.Split(strings.TrimSpace(string(out)), "\n"); cmd.ProcessState.ExitCode() != status {
					check(fmt.Errorf("want status %d: %w: %s", status, err, lines[0]))
				}
			})
		})
		row([]string{"all agree", "one breaks all the rest"}[status], fmt.Sprintf("%d MB", dirSize(dir)>>20), millis(took[0]), lines[len(lines)-1])
	}
}

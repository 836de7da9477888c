package interp_test

import (
	"context"
	"log/slog"
	"testing"
	"testing/fstest"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores/bolt"
)

// A rig is an app on a state directory, which can be opened again and again.
type rig struct {
	testing.TB
	*interp.Engine
	dir     string
	program *dsl.Program
	options interp.Options
	disk    bolt.Options
	stop    func()
}

func newRig(t testing.TB, source string, modules ...dsl.Module) *rig {
	t.Helper()
	program, err := interp.Load(fstest.MapFS{"app.star": {Data: []byte(source)}}, "app.star", dsl.Options{Modules: modules})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{TB: t, dir: t.TempDir(), program: program, stop: func() {}, options: interp.Options{Log: slog.New(slog.DiscardHandler)}}
	t.Cleanup(func() { r.stop() })
	return r
}

// open starts an engine, in place of any that is open.
func (r *rig) open() *rig {
	r.Helper()
	r.stop()
	store, err := bolt.Open(r.dir, r.disk)
	r.check(err)
	engine, err := interp.Open(context.Background(), store, r.program, r.options)
	r.check(err)
	r.Engine, r.stop = engine, func() {
		_ = engine.Close(context.Background())
		_ = store.Close()
	}
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) run(req interp.Request) *interp.Run {
	r.Helper()
	run, err := r.Run(r.Context(), req)
	r.check(err)
	return run
}

func (r *rig) wait(id string) *interp.Run {
	r.Helper()
	run, err := r.Wait(r.Context(), id)
	r.check(err)
	return run
}

func (r *rig) approve(id string) *interp.Run {
	r.Helper()
	p, err := r.Resume(r.Context(), id, map[string]bool{"approved": true})
	r.check(err)
	return r.wait(p.RootID)
}

func (r *rig) wantOutput(run *interp.Run, want string) {
	r.Helper()
	if string(run.Output) != want {
		r.Fatalf("got %s (%v), want %s", run.Output, run.Err(), want)
	}
}

func (r *rig) wantCode(run *interp.Run, want string) {
	r.Helper()
	if run.Error == nil || run.Error.Code != want {
		r.Fatalf("got %s (%v), want the error %s", run.Output, run.Err(), want)
	}
}

// write gives a Go tool that is a write, from int to int.
func write(name string, fn func(ctx context.Context, n int) (int, error)) dsl.Module {
	return interp.Tool(name, fn, interp.ToolOptions{})
}

// handler gives a component that Go code runs.
func handler(name string, run handlerFunc) dsl.Module {
	c := &dsl.Component{Name: name, Kind: "tool", Input: dsl.Any, Output: dsl.Any, Impl: run}
	return dsl.Module{Name: name, Builtins: []*dsl.Builtin{{Name: name, Value: c.Value()}}}
}

type handlerFunc func(*interp.Context, starlark.Value) (starlark.Value, error)

func (h handlerFunc) Run(c *interp.Context, input starlark.Value) (starlark.Value, error) {
	return h(c, input)
}

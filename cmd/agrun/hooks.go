package main

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/scenario"
	"github.com/agrun/agrun/stores/bolt"
)

// testHooks sets up what a scenario asks for through the environment: a clock
// that it can advance, and a death at POINT[:STEP[:COUNT]].
func testHooks(o *interp.Options) (store bolt.Options, err error) {
	if file := os.Getenv(scenario.ClockVariable); file != "" {
		o.Clock = scenario.Clock(file)
	}
	spec := os.Getenv(scenario.KillVariable)
	if spec == "" {
		return store, nil
	}
	point, rest, _ := strings.Cut(spec, ":")
	step, count, counted := strings.Cut(rest, ":")
	nth := int64(1)
	if counted {
		if nth, err = strconv.ParseInt(count, 10, 64); err != nil {
			return store, usagef("%s: want POINT[:STEP[:COUNT]], got %q", scenario.KillVariable, spec)
		}
	}
	var seen atomic.Int64
	die := func() {
		if seen.Add(1) == nth {
			if runtime.GOOS == "windows" { // where a kill reads as exit status 1
				os.Exit(scenario.KilledStatus)
			}
			self, _ := os.FindProcess(os.Getpid())
			_ = self.Kill()
			select {}
		}
	}
	o.Crash = interp.Crash{Point: point, Step: step, Do: die}
	if strings.Contains(point, "checkpoint") {
		store.CheckpointBytes = 1
	}
	store.OnPoint = func(name string) {
		if "store/"+name == point {
			die()
		}
	}
	return store, nil
}

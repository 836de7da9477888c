package scenario

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/robustio"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agrun/agrun/dsl"
)

// ClockVariable names the file that holds how far a scenario has advanced the clock.
const ClockVariable = "AGRUN_CLOCK"

// A Clock is the system's clock, ahead by the duration in the file that it names.
// It is an interp.Clock that every process of a scenario shares.
type Clock string

func (c Clock) ahead() time.Duration {
	text, _ := robustio.ReadFile(string(c)) // no file, no advance
	d, _ := time.ParseDuration(string(text))
	return d
}

// Now gives the advanced time.
func (c Clock) Now() time.Time { return time.Now().Add(c.ahead()) }

// At calls f once the advanced time has come to t.
func (c Clock) At(t time.Time, f func()) (stop func() bool) {
	var over atomic.Bool
	go func() {
		for left := t.Sub(c.Now()); left > 0 && !over.Load(); left = t.Sub(c.Now()) {
			time.Sleep(min(left, 10*time.Millisecond))
		}
		if !over.Swap(true) {
			f()
		}
	}()
	return func() bool { return !over.Swap(true) }
}

func setUpClock(env *testscript.Env) {
	env.Setenv(ClockVariable, filepath.Join(env.WorkDir, ".clock"))
}

func advance(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 1 {
		ts.Fatalf("usage: advance DURATION")
	}
	d, err := dsl.ParseDuration(args[0])
	ts.Check(err)
	file := ts.Getenv(ClockVariable)
	ts.Check(os.WriteFile(file+".new", []byte((Clock(file).ahead() + d).String()), 0o600))
	ts.Check(robustio.Rename(file+".new", file))
}

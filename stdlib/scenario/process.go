package scenario

import (
	"errors"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// KillVariable has the agrun command kill itself at POINT[:STEP[:COUNT]].
const KillVariable = "AGRUN_KILL_AT"

// KilledStatus is how a process that obeys KillVariable exits on a system without signals.
const KilledStatus = 137

// patience is how long a scenario waits for something to come true.
const patience = 30 * time.Second

// status runs a program and gives its exit status, which is -1 if a signal ended it.
func status(ts *testscript.TestScript, args []string) int {
	err := ts.Exec(args[0], args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

// agrun is short for exec agrun.
func agrun(ts *testscript.TestScript, neg bool, args []string) {
	if len(args) > 0 && strings.HasPrefix(args[len(args)-1], "&") && strings.HasSuffix(args[len(args)-1], "&") {
		ts.Fatalf("to run it in the background, write exec agrun")
	}
	switch got := status(ts, append([]string{"agrun"}, args...)); {
	case got == 0 && neg:
		ts.Fatalf("agrun succeeded, and should not have")
	case got != 0 && !neg:
		ts.Fatalf("agrun exited with %d; if that is meant, write exits %[1]d agrun", got)
	}
}

func exits(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS PROGRAM [ARG...]")
	}
	if got := status(ts, args[1:]); strconv.Itoa(got) != args[0] {
		ts.Fatalf("%s exited with %d, want %s", args[1], got, args[0])
	}
}

func killAt(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: kill-at POINT[:STEP[:COUNT]] agrun [ARG...]")
	}
	ts.Setenv(KillVariable, args[0])
	defer ts.Setenv(KillVariable, "")
	if got := status(ts, args[1:]); got != -1 && got != KilledStatus {
		ts.Fatalf("%s exited with %d, and never came to %s", args[1], got, args[0])
	}
}

// await runs a program again and again, until its stdout matches.
func await(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: await REGEXP PROGRAM [ARG...]")
	}
	want, err := regexp.Compile("(?m)" + args[0])
	ts.Check(err)
	pause := time.Duration(0)
	matches := func() bool {
		time.Sleep(pause) // each try adds to the log
		pause = min(pause+5*time.Millisecond, time.Second)
		status(ts, args[1:])
		return want.MatchString(ts.ReadFile("stdout"))
	}
	if !eventually(matches) {
		ts.Fatalf("the output of %s did not match %s within %s", args[1], args[0], patience)
	}
}

func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

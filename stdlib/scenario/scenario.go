// Package scenario adds the commands that test an app to testscript: stubs for
// HTTP servers and models, a clock that can be advanced, deaths at named steps,
// and checks of JSON. [Run] runs one as `agrun test` does. A Go project gives
// [Params] to testscript.Run, and must have the agrun command on the scripts' PATH.
package scenario

import (
	"errors"
	"maps"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// A command is one of testscript's.
type command = func(ts *testscript.TestScript, neg bool, args []string)

// Params gives p with the scenario commands added, and the set-up that they need.
func Params(p testscript.Params) testscript.Params {
	commands := map[string]command{
		"advance": advance,
		"agrun":   agrun,
		"app":     appCommand,
		"await":   await,
		"calls":   calls,
		"exits":   exits,
		"json":    jsonCommand,
		"kill-at": killAt,
		"mcp":     mcpCommand,
		"model":   modelCommand,
		"record":  refuseRecord,
		"request": requestCommand,
		"serve":   serveCommand,
		"stub":    stub,
	}
	maps.Copy(commands, p.Cmds)
	p.Cmds = commands
	setup := p.Setup
	p.Setup = func(env *testscript.Env) error {
		env.Values[testKey{}] = env.T()
		setUpClock(env)
		setUpCopies(env, p)
		setUpServices(env)
		setUpMCP(env)
		if err := errors.Join(setUpStubs(env), setUpModel(env)); err != nil {
			return err
		}
		m := env.Values[(*scriptedModel)(nil)].(*scriptedModel)
		env.Defer(func() {
			if !m.used { // and so nothing else reports what it was asked
				fail(env.T(), m.problems())
			}
		})
		if setup == nil {
			return nil
		}
		return setup(env)
	}
	return p
}

type testKey struct{}

// failAtEnd fails a scenario from a deferred function, where ts.Fatalf cannot.
func failAtEnd(ts *testscript.TestScript, problems []string) {
	fail(ts.Value(testKey{}).(testscript.T), problems)
}

func fail(t testscript.T, problems []string) {
	if len(problems) > 0 {
		t.Log("FAIL: " + strings.Join(problems, "\nFAIL: "))
		t.FailNow()
	}
}

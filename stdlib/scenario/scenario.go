// Package scenario adds the commands that test an app to testscript: stubs for
// HTTP servers and models, a clock that can be advanced, deaths at named steps,
// and checks of JSON. The agrun command must be on the scripts' PATH.
package scenario

import (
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
		"await":   await,
		"calls":   calls,
		"exits":   exits,
		"json":    jsonCommand,
		"kill-at": killAt,
		"mcp":     mcpCommand,
		"model":   modelCommand,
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
		setUpStubs(env)
		setUpServices(env)
		setUpMCP(env)
		if err := setUpModel(env); err != nil {
			return err
		}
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
	if len(problems) > 0 {
		t := ts.Value(testKey{}).(testscript.T)
		t.Log("FAIL: " + strings.Join(problems, "\nFAIL: "))
		t.FailNow()
	}
}

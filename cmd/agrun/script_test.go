package main

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agrun/agrun/stdlib/scenario"
)

var update = flag.Bool("update", false, "rewrite the scenarios' golden files")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"agrun": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, scenario.Params(testscript.Params{Dir: "../../testdata/scripts", UpdateScripts: *update, Setup: setup}))
}

// setup lets scenarios find the examples, and spares each process the race detector's last second.
func setup(env *testscript.Env) error {
	examples, err := filepath.Abs("../../examples")
	env.Setenv("EXAMPLES", examples)
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	return err
}

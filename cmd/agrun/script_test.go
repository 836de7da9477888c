package main

import (
	"errors"
	"flag"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agrun/agrun/internal/pgtest"
	"github.com/agrun/agrun/stdlib/scenario"
)

var update = flag.Bool("update", false, "rewrite the scenarios' golden files")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"agrun": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, scenario.Params(testscript.Params{Dir: scripts, UpdateScripts: *update, Setup: setup, Condition: postgresIs(false)}))
}

const scripts = "../../testdata/scripts"

// TestPostgresScripts gives each scenario a database as its state, and as $POSTGRES.
func TestPostgresScripts(t *testing.T) {
	server := pgtest.New(t)
	testscript.Run(t, scenario.Params(testscript.Params{Dir: scripts, Condition: postgresIs(true), Setup: func(env *testscript.Env) error {
		url, err := server.NewDatabase()
		env.Setenv("AGRUN_STATE", url)
		env.Setenv("POSTGRES", url)
		env.Setenv("POSTGRES_ADDR", server.Addr)
		env.Setenv(ownDatabaseVariable, "1")
		return errors.Join(err, setup(env))
	}}))
}

// postgresIs answers the condition [postgres].
func postgresIs(on bool) func(string) (bool, error) {
	return func(name string) (bool, error) {
		if name != "postgres" {
			return false, errors.New("unknown condition")
		}
		return on, nil
	}
}

// setup lets scenarios find the examples, and spares each process the race detector's last second.
func setup(env *testscript.Env) error {
	examples, err := filepath.Abs("../../examples")
	env.Setenv("EXAMPLES", examples)
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	return err
}

package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agrun/agrun/internal/peers"
	"github.com/agrun/agrun/stdlib/scenario"
)

// TestA2APeers runs the scenarios in which the other side is the official A2A client, or another JOSE library.
func TestA2APeers(t *testing.T) {
	dir := peers.Dir(t)
	files := []string{filepath.Join(dir, "a2a_sdk.txtar"), filepath.Join(dir, "a2a_jose.txtar")}
	testscript.Run(t, scenario.Params(testscript.Params{Files: files, Setup: func(env *testscript.Env) error {
		env.Setenv("PEERS", dir)
		return setup(env)
	}}))
}

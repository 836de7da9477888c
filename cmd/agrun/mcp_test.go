package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agrun/agrun/internal/peers"
	"github.com/agrun/agrun/stdlib/scenario"
)

// TestMCPPeers runs the scenarios in which the other side is the protocol's official SDK, servers or suite.
func TestMCPPeers(t *testing.T) {
	dir := peers.Dir(t)
	files, err := filepath.Glob(filepath.Join(dir, "mcp_*.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, scenario.Params(testscript.Params{Files: files, Setup: func(env *testscript.Env) error {
		env.Setenv("PEERS", dir)
		return setup(env)
	}}))
}

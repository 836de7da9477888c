package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agrun/agrun/stdlib/scenario"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"returns": main})
}

// TestScenarios has the commands of `agrun test`, and this service as the program "returns".
func TestScenarios(t *testing.T) {
	testscript.Run(t, scenario.Params(testscript.Params{Dir: "testdata"}))
}

package main

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func TestExampleScenarios(t *testing.T) {
	apps, _ := filepath.Glob("../../examples/*")
	for _, dir := range apps {
		if exists(filepath.Join(dir, "main.go")) {
			continue // its scenario needs its own program, and so runs from its own tests
		}
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			if out, err := exec.CommandContext(t.Context(), "agrun", "test", dir).CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/agrun/agrun/cmd/agrun/internal/reference"
)

func TestReferenceIsCurrent(t *testing.T) {
	const file = "../../docs/reference.md"
	want := []byte(reference.Markdown(builtinSections()))
	if *update {
		if err := os.WriteFile(file, want, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(file)
	if changes := diff.Diff(file, got, "the builtins", want); err != nil || changes != nil {
		t.Errorf("run go test ./cmd/agrun -run Reference -update (%v)\n%s", err, changes)
	}
}

func TestEveryBuiltinIsDescribed(t *testing.T) {
	for _, e := range reference.All(builtinSections()) {
		if e.Doc == "" {
			t.Errorf("%s has no description", e.Name)
		}
	}
}

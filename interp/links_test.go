package interp_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheEngineLinksNoModule(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "../stores/bolt").Output()
	if err != nil || !strings.Contains(string(out), "bbolt") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for _, unwanted := range []string{"bleve/v2", "zapx", "jackc", "openai", "anthropic", "mcp-go", "a2a", "agrun/stdlib"} {
		if strings.Contains(string(out), unwanted) {
			t.Errorf("a program with only the engine and bbolt links %s", unwanted)
		}
	}
}

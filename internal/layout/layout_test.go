// Package layout_test holds the packages to the order in which they may import each other.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/agrun/agrun/"

func within(path, top string) bool { return path == top || strings.HasPrefix(path, top+"/") }

// forbidden says why one package may not import another, or is empty.
func forbidden(from, to string) string {
	own, ours := strings.CutPrefix(to, module)
	outside := func(parts ...string) bool {
		return !ours && slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(to, part) })
	}
	switch {
	case within(from, "stores") && (outside("starlark") || ours && !within(own, "stores") && !within(own, "internal")):
		return "a store knows nothing of the language or the engine"
	case within(from, "dsl") && ours && !within(own, "dsl") && !within(own, "internal"):
		return "the language knows nothing of runs or stores"
	case within(from, "interp") && ours && !within(own, "interp") && own != "dsl" && own != "stores":
		return "the engine knows the language and the store contract alone"
	case within(from, "interp") && outside("net/http", "bleve", "mcp", "a2a", "openai", "anthropic"):
		return "the engine knows no protocol"
	case strings.HasPrefix(from, "stdlib/") && ours && (own == "stdlib" || strings.HasPrefix(own, "stores/") || within(own, "cmd")):
		return "a module uses only what an embedder has"
	}
	return ""
}

func TestImportsRunOneWay(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil || !strings.Contains(string(out), module+"interp ") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		from := strings.TrimPrefix(paths[0], module)
		for _, to := range paths[1:] {
			if why := forbidden(from, to); why != "" {
				t.Errorf("%s imports %s, but %s", from, to, why)
			}
		}
	}
}

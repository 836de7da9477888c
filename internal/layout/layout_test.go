// Package layout_test holds the packages to the order in which they may import each other.
package layout_test

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agrun/agrun/internal/expect"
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
	case within(from, "interp") && ours && !within(own, "interp") && !within(own, "internal") && own != "dsl" && own != "stores":
		return "the engine knows the language and the store contract alone"
	case within(from, "interp") && outside("net/http", "bleve", "mcp", "a2a", "openai", "anthropic"):
		return "the engine knows no protocol"
	case strings.HasPrefix(from, "stdlib/") && ours && (own == "stdlib" || strings.HasPrefix(own, "stores/") || within(own, "cmd")):
		return "a module uses only what an embedder has"
	case ours && within(own, "cmd") && !within(from, "cmd"):
		return "nothing knows the command"
	case within(from, "internal") && ours && (within(own, "stdlib") || strings.HasPrefix(own, "stores/")):
		return "shared plumbing knows no module and no particular store"
	}
	return ""
}

func TestImportsRunOneWay(t *testing.T) {
	noteSources(t)
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil || !strings.Contains(string(out), module+"interp ") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	imports := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		imports[paths[0]] = paths[1:]
	}
	// Shared plumbing is no way round a rule: what it imports counts for whoever imports it.
	var check func(from, through string)
	check = func(from, through string) {
		for _, to := range imports[through] {
			if why := forbidden(from, to); why != "" {
				t.Errorf("%s reaches %s by an import in %s, but %s", from, to, strings.TrimPrefix(through, module), why)
			} else if within(to, module+"internal") {
				check(from, to)
			}
		}
	}
	for path := range imports {
		check(strings.TrimPrefix(path, module), path)
	}
}

// noteSources lists the tree, so that go test keeps no result from before an edit.
// It cannot see what go list reads.
func noteSources(t *testing.T) {
	expect.OK(t, filepath.WalkDir("../..", func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && (d.Name() == ".git" || d.Name() == "node_modules") {
			return fs.SkipDir
		}
		return err
	}))
}

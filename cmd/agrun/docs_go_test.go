package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// TestDocsGo type-checks each block beside the declarations of prelude.go. A block
// mixes declarations with statements, leaves out its imports, and may ignore its results.
func TestDocsGo(t *testing.T) {
	c := newGoChecker(t)
	for _, p := range readManual(t) {
		var prelude string
		for _, f := range p.context(t) {
			if f.Name == "prelude.go" {
				prelude += string(f.Data)
			}
		}
		for _, b := range p.in("go") {
			if err := c.check(prelude, b.text); err != nil {
				t.Errorf("%s does not compile; names that it takes for granted go in testdata/docs\n%v", b.place, err)
			}
		}
	}
	for _, wrong := range []string{`bolt.Open(1, bolt.Options{})`, `interp.Missing()`} {
		if c.check("", wrong) == nil {
			t.Errorf("%s compiles", wrong)
		}
	}
}

type goChecker struct {
	files    *token.FileSet
	importer types.Importer
	paths    map[string][]string // by package name, the project's own first
}

func newGoChecker(t *testing.T) *goChecker {
	t.Helper()
	args := []string{"list", "-export", "-deps", "-f", "{{.Name}}\t{{.ImportPath}}\t{{.Export}}"}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race") // which the build cache holds already
	}
	list := exec.CommandContext(t.Context(), "go", append(args, "./stdlib/...", "./stores/...", "embed")...)
	list.Dir, list.Stderr = repository, os.Stderr
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	c, exports := &goChecker{files: token.NewFileSet(), paths: map[string][]string{}}, map[string]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		name, path := fields[0], fields[1]
		switch exports[path] = fields[2]; {
		case slices.Contains(strings.Split(path, "/"), "internal"):
		case strings.Contains(path, "/agrun/"):
			c.paths[name] = slices.Insert(c.paths[name], 0, path)
		default:
			c.paths[name] = append(c.paths[name], path)
		}
	}
	c.importer = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	return c
}

func (c *goChecker) check(prelude, block string) error {
	declaration := regexp.MustCompile(`(?m)^(?:func|type) .*(?:\{\n(?s:.*?)^\}|\S)$|^//go:embed .*\nvar .*$`)
	body := strings.Join(declaration.FindAllString(block, -1), "\n") + "\nfunc _() {\n" + declaration.ReplaceAllString(block, "") + "\n}\n"
	var files []*ast.File
	for _, source := range []string{prelude, body} {
		if source == "" {
			continue
		}
		file, err := parser.ParseFile(c.files, "", "package example\n"+c.imports(source)+source, 0)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	var problems []error
	config := types.Config{Importer: c.importer, Error: func(err error) {
		if !strings.HasSuffix(err.Error(), "and not used") && !strings.Contains(err.Error(), "declared and not used") {
			problems = append(problems, err)
		}
	}}
	_, _ = config.Check("example", c.files, files, nil) // problems has them all
	return errors.Join(problems...)
}

// imports finds, for each name.Member, a package of that name with such a member.
func (c *goChecker) imports(source string) (lines string) {
	found := map[string]bool{}
	for _, use := range regexp.MustCompile(`\b([a-z]\w*)\.([A-Z]\w*)`).FindAllStringSubmatch(source, -1) {
		for _, path := range c.paths[use[1]] {
			if pkg, err := c.importer.Import(path); err == nil && !found[use[1]] && pkg.Scope().Lookup(use[2]) != nil {
				found[use[1]] = true
				lines += fmt.Sprintf("import %q\n", path)
			}
		}
	}
	return lines
}

package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"
	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib"
)

// TestDocsStarlark loads each block, after those definitions of prelude.star that it
// uses and does not make itself. One that can only stand in a run is put in a step.
func TestDocsStarlark(t *testing.T) {
	for _, p := range readManual(t) {
		files := p.context(t)
		for _, b := range p.in("python") {
			if b.note == "foreign" { // real Python, for comparison
				continue
			}
			if script, err := loadBlock(files, b.text); err != nil {
				t.Errorf("%s does not load; names that it takes for granted go in testdata/docs\n%v\n%s", b.place, err, script)
			}
		}
	}
}

func TestDocsStarlarkCanFail(t *testing.T) {
	files := (&manualPage{name: "README.md"}).context(t)
	for _, wrong := range []string{`step(pay, retries = 1)`, `http.psot(SHOP)`, "sleep(\"1s\")\nnobody()", `format(1.5, "d")`, `f"{x}"`} {
		if _, err := loadBlock(files, wrong+"\n"); err == nil {
			t.Errorf("%s loads", wrong)
		}
	}
}

func loadBlock(files []txtar.File, block string) (script string, err error) {
	var prelude string
	fsys, definitions := fstest.MapFS{}, map[string]string{}
	for _, f := range files {
		fsys[f.Name] = &fstest.MapFile{Data: f.Data}
		if f.Name != "prelude.star" {
			continue
		}
		lines := strings.SplitAfter(string(f.Data), "\n")
		for _, stmt := range parseStarlark(string(f.Data)).Stmts {
			start, end := stmt.Span()
			text := strings.Join(lines[start.Line-1:end.Line], "")
			if callee, _, _ := strings.Cut(text, "("); definedBy(stmt) != "" {
				definitions[definedBy(stmt)] = text
			} else if !strings.Contains(block, callee+"(") {
				prelude += text
			}
		}
	}
	prelude += preludeFor(block, definitions)
	load := func(body string) error {
		script = prelude + body
		fsys["example.star"] = &fstest.MapFile{Data: []byte(script)}
		_, err := interp.Load(fsys, "example.star", dsl.Options{Modules: stdlib.All(), LookupEnv: func(name string) (string, bool) {
			return "https://service.example", strings.HasSuffix(name, "_URL")
		}})
		return err
	}
	needsRun := regexp.MustCompile(`while the app loads|not within a function`).MatchString
	if err = load(block); err != nil && (strings.HasPrefix(block, "fail(") || needsRun(err.Error())) {
		err = load(fmt.Sprintf("def example(_):\n    %s\nworkflow(\"example\", example)\n", strings.ReplaceAll(block, "\n", "\n    ")))
	}
	return script, err
}

func parseStarlark(source string) *syntax.File {
	file, err := (&syntax.FileOptions{}).Parse("example.star", source, 0)
	if err != nil {
		return &syntax.File{Options: &syntax.FileOptions{}} // loading says why
	}
	return file
}

func definedBy(stmt syntax.Stmt) string {
	switch stmt := stmt.(type) {
	case *syntax.DefStmt:
		return stmt.Name.Name
	case *syntax.AssignStmt:
		if id, ok := stmt.LHS.(*syntax.Ident); ok {
			return id.Name
		}
	}
	return ""
}

// preludeFor takes from definitions those that source needs, each after the ones that it needs in turn.
func preludeFor(source string, definitions map[string]string) (prelude string) {
	file := parseStarlark(source)
	for _, stmt := range file.Stmts {
		delete(definitions, definedBy(stmt))
	}
	_ = resolve.File(file, func(free string) bool { // loading reports what does not resolve
		if definition, ok := definitions[free]; ok {
			prelude += preludeFor(definition, definitions) + definition
		}
		return true
	}, starlark.Universe.Has)
	return prelude
}

// Package rag is the module of knowledge bases: components that take a question
// and give the passages that answer it.
//
// A knowledge base searches a folder, whose index keeps itself up to date, or
// asks a connector written in Starlark or Go. In a run, each retrieval is
// journalled. Outside one, a [Handle] searches, indexes and evaluates. Showing
// passages to a model is left to package agent.
package rag

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/rag/internal/analysis"
	"github.com/agrun/agrun/stdlib/rag/internal/folder"
	"github.com/agrun/agrun/stdlib/rag/internal/index"
)

// maxTopK is the most passages that one search gives.
const maxTopK = 10_000

const (
	kind     = "rag"
	inMemory = ":memory:"
)

// Module returns the module that predeclares rag.
func Module() dsl.Module {
	patterns := dsl.OneOf(dsl.ListOf(dsl.Str), dsl.Str)
	return dsl.Module{
		Name: kind, Doc: "Knowledge bases.", Records: []*dsl.Type{hitType},
		Builtins: []*dsl.Builtin{{
			Name: "rag", Kind: dsl.Declaration,
			Doc: "Declares a knowledge base: a component that takes a question and gives a list of hits, best first, " +
				"each with `.source`, `.text` and `.score`. It searches a folder, whose index keeps itself up to date, or calls `retrieve`.",
			Example: `policy = rag("policy", top_k = 4, description = "The refund policy", folder = "policy")`,
			Params: []dsl.Param{
				{Name: "name", Type: dsl.Str, Doc: "The component's name."},
				{Name: "top_k", Type: dsl.Int, Doc: "The most hits to give."},
				{Name: "description", Type: dsl.Str, Optional: true, Doc: "What it holds, for a model that is choosing a tool."},
				{Name: "folder", Type: dsl.Str, Optional: true, Doc: "The folder of documents, relative to this file."},
				{Name: "retrieve", Optional: true, Doc: "In place of a folder: a function of `(query, top_k)` that gives a list of `{source, text, score}`, or a Go connector."},
				{Name: "index", Optional: true, Doc: "With `retrieve`: a function of no arguments, which `agrun rag index` calls."},
				{Name: "db", Type: dsl.Str, Optional: true, Doc: "A folder for the index, or `\":memory:\"`. The default is in the state directory."},
				{Name: "include", Type: patterns, Optional: true, Doc: "Patterns, as in a .gitignore, of the only files to index."},
				{Name: "exclude", Type: patterns, Optional: true, Doc: "Patterns of files to leave out."},
				{Name: "language", Type: dsl.Str, Default: starlark.String("english"), Doc: "Whose stemmer and stop words to use, or `\"none\"`."},
				{Name: "chunk_size", Type: dsl.Int, Default: starlark.MakeInt(index.DefaultChunkSize), Doc: "The most characters in a passage, beside its headings."},
				{Name: "expand", Type: dsl.Bool, Default: starlark.False, Doc: "Whether to add words from the best passages to the question, and search again."},
			},
			Fn: declare,
		}},
	}
}

// A Base is a declared knowledge base. It is immutable.
type Base struct {
	Name string
	TopK int
	// Folder is the path of the documents. It is empty for a connector.
	Folder string

	language *analysis.Language

	// For a folder:
	options index.Options // Dir is empty unless db named one
	memory  bool
	expand  bool
	// rules spells out options.Rules, which cannot be compared.
	rules string

	// For a connector, in Starlark or in Go:
	retrieve, index starlark.Callable
	connector       *connector
}

func declare(c *dsl.Call) (starlark.Value, error) {
	b := &Base{Name: c.String("name"), TopK: c.Int("top_k")}
	if b.TopK < 1 || b.TopK > maxTopK {
		return nil, c.Errorf("top_k", "want 1 to %d, got %s", maxTopK, c.Value("top_k"))
	}
	var err error
	if b.language, err = analysis.Lookup(c.String("language")); err != nil {
		return nil, c.Errorf("language", "%w", err)
	}
	switch {
	case c.Has("folder") == c.Has("retrieve"):
		err = errors.New("rag needs either folder or retrieve\n" + `give folder = "docs" to search files, or retrieve = a function of (query, top_k)`)
	case c.Has("folder"):
		err = b.declareFolder(c)
	default:
		err = b.declareConnector(c)
	}
	if err != nil {
		return nil, err
	}
	return c.Component(&dsl.Component{
		Name: b.Name, Kind: kind, Input: dsl.Str, Output: dsl.ListOf(hitType), Impl: b,
		Description: cmp.Or(c.String("description"), "Searches the knowledge base "+b.Name+"."),
	})
}

func (b *Base) declareFolder(c *dsl.Call) error {
	if c.Has("index") {
		return c.Errorf("index", "a folder is indexed by itself\nleave index out, or give retrieve in place of folder")
	}
	for _, name := range []string{"folder", "db"} {
		if c.Has(name) && strings.TrimSpace(c.String(name)) == "" {
			return c.Errorf(name, "want a path, got %s", c.Value(name))
		}
	}
	size := c.Int("chunk_size")
	if size < index.MinChunkSize || size > index.MaxChunkSize {
		return c.Errorf("chunk_size", "want %d to %d characters, got %s", index.MinChunkSize, index.MaxChunkSize, c.Value("chunk_size"))
	}
	include, exclude := c.Strings("include"), c.Strings("exclude")
	rules, err := folder.NewRules(include, exclude)
	if err != nil {
		return fmt.Errorf("rag: %w", err)
	}
	b.options = index.Options{Rules: rules, Language: b.language, ChunkSize: size}
	b.rules, b.expand = fmt.Sprintf("%q %q", include, exclude), c.Bool("expand")

	if written := c.String("folder"); c.Program().Dir() == "" && !filepath.IsAbs(written) {
		// The app is in a file system of its own, such as an embed.FS.
		b.options.FS = c.Program().FS()
		b.Folder, err = c.Path(written)
	} else {
		b.Folder, err = locate(c, written)
	}
	if err != nil {
		return c.Errorf("folder", "%w", err)
	}
	b.options.Folder = b.Folder
	if b.memory = c.String("db") == inMemory; c.Has("db") && !b.memory {
		b.options.Dir, err = locate(c, c.String("db"))
	}
	return err
}

// locate gives the absolute form of a path that the calling file wrote.
func locate(c *dsl.Call, written string) (string, error) {
	if filepath.IsAbs(written) {
		return filepath.Clean(written), nil
	}
	return filepath.Abs(filepath.Join(c.Program().Dir(), filepath.FromSlash(path.Dir(c.Pos().Filename())), written))
}

func (b *Base) declareConnector(c *dsl.Call) (err error) {
	for _, name := range []string{"db", "include", "exclude", "language", "chunk_size", "expand"} {
		if c.Has(name) {
			return c.Errorf(name, "this applies to a folder, and retrieve does its own searching\nleave %s out", name)
		}
	}
	if b.connector, _ = c.Value("retrieve").(*connector); b.connector == nil {
		if b.retrieve, err = function(c, "retrieve", "query", "top_k"); err != nil {
			return err
		}
	}
	b.index, err = function(c, "index")
	return err
}

// function returns an argument that can be called with the given parameters.
func function(c *dsl.Call, name string, params ...string) (starlark.Callable, error) {
	callable, err := c.Func(name)
	fn, inScript := callable.(*starlark.Function)
	if err != nil || !inScript {
		return callable, err
	}
	positional := fn.NumParams() - fn.NumKwonlyParams()
	for _, has := range []bool{fn.HasVarargs(), fn.HasKwargs()} {
		if has {
			positional--
		}
	}
	if positional < len(params) && !fn.HasVarargs() || positional > len(params) && fn.ParamDefault(len(params)) == nil {
		return nil, c.Errorf(name, "%s has the wrong parameters\nwrite def %[1]s(%s):", fn.Name(), strings.Join(params, ", "))
	}
	return fn, nil
}

// Bases lists a program's knowledge bases, in the order of their declaration.
func Bases(prog *dsl.Program) []*Base {
	var bases []*Base
	for _, c := range prog.Components() {
		if b, ok := c.Impl.(*Base); ok {
			bases = append(bases, b)
		}
	}
	return bases
}

// find returns the knowledge base of a name. The error lists those that there are.
func find(prog *dsl.Program, name string) (*Base, error) {
	var names []string
	for _, b := range Bases(prog) {
		if b.Name == name {
			return b, nil
		}
		names = append(names, b.Name)
	}
	if len(names) == 0 {
		return nil, errors.New(`the app has no knowledge base; declare one with rag("docs", top_k = 4, folder = "docs")`)
	}
	return nil, fmt.Errorf("the app has no knowledge base named %s; it has %s", name, strings.Join(names, ", "))
}

// Package helpers holds the small modules that scripts compute with: json, yaml,
// csv, time, math, re, hash, base64, url, uuid, random, a few functions for numbers and
// text, and folder.
//
// Most are pure. The clock, ids, random numbers and files go through the
// engine's journal, so that a replay sees what the first pass saw.
package helpers

import (
	"fmt"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

// Module returns the helpers.
func Module() dsl.Module {
	match, address := newMatchType(), newURLType()
	return dsl.Module{
		Name: "helpers",
		Doc:  "JSON, YAML, CSV, time, numbers, text, hashes, encodings, ids and files.",
		Builtins: slices.Concat(
			jsonBuiltins(), yamlBuiltins(), csvBuiltins(), timeBuiltins(), mathBuiltins(), regexpBuiltins(match),
			hashBuiltins(), base64Builtins(), urlBuiltins(address), randomBuiltins(), textBuiltins(),
			[]*dsl.Builtin{formatBuiltin(), folderBuiltin()}),
		Records: []*dsl.Type{match, address},
	}
}

func param(name string, t *dsl.Type, doc string) dsl.Param {
	return dsl.Param{Name: name, Type: t, Doc: doc}
}

func option(name string, t *dsl.Type, fallback starlark.Value, doc string) dsl.Param {
	return dsl.Param{Name: name, Type: t, Default: fallback, Optional: true, Doc: doc}
}

// recorded gives what produce gave when the run first came here. A function
// that is not part of a run is never replayed, and gets a fresh value.
func recorded(c *dsl.Call, produce func() starlark.Value) (starlark.Value, error) {
	if run := interp.From(c); run != nil {
		return run.Record(c.Name(), produce)
	}
	return produce(), nil
}

// failed puts the builtin's name before an error.
func failed(c *dsl.Call, err error) error { return fmt.Errorf("%s: %w", c.Name(), err) }

func stringList(texts []string) *starlark.List {
	values := make([]starlark.Value, len(texts))
	for i, text := range texts {
		values[i] = starlark.String(text)
	}
	return starlark.NewList(values)
}

// A joiner builds text from pieces. The result is a secret if any piece is one.
type joiner struct {
	head starlark.Value // up to the last secret
	tail []byte
}

func (j *joiner) text(s string) { j.tail = append(j.tail, s...) }

func (j *joiner) secret(s *dsl.Secret) {
	j.head, _ = starlark.Binary(syntax.PLUS, j.value(), s) // strings and secrets always join
	j.tail = j.tail[:0]
}

func (j *joiner) value() starlark.Value {
	if j.head == nil {
		return starlark.String(j.tail)
	}
	v, _ := starlark.Binary(syntax.PLUS, j.head, starlark.String(j.tail))
	return v
}

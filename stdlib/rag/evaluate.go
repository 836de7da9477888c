package rag

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/agrun/agrun/stdlib/rag/internal/beir"
	"github.com/agrun/agrun/stdlib/rag/internal/folder"
	"github.com/agrun/agrun/stdlib/rag/internal/index"
)

// Scores say how well a knowledge base ranks, and how fast.
type Scores = beir.Scores

// Evaluate ranks documents for the questions and judgements in two files, in the
// layout of BEIR. An error in those is an interp.ErrInvalid. If they are in the
// knowledge base's folder they are left out, or each question would find itself.
func (h *Handle) Evaluate(ctx context.Context, queriesPath, qrelsPath string) (Scores, Report, error) {
	questions, err := parseFile(queriesPath, beir.ReadQuestions)
	if err != nil {
		return Scores{}, Report{}, err
	}
	judgements, err := parseFile(qrelsPath, beir.ReadJudgements)
	if err != nil {
		return Scores{}, Report{}, err
	}
	if questions = judgements.Judged(questions); len(questions) == 0 {
		return Scores{}, Report{}, invalid{errors.New("no query has a relevant document; the first column of the qrels must hold the _id of a query")}
	}
	var indexed Result
	if h.index != nil {
		if dir := filepath.Dir(qrelsPath); filepath.Base(dir) == "qrels" {
			qrelsPath = dir // BEIR keeps the judgements of its other splits there.
		}
		h = h.without(queriesPath, qrelsPath)
		defer h.Close()
		if indexed, err = h.Index(ctx); err != nil {
			return Scores{}, Report{}, err
		}
	}
	scores, err := beir.Evaluate(questions, judgements, func(question string, k int) ([]string, error) {
		result, err := h.Search(ctx, question, k)
		sources := make([]string, len(result.Hits))
		for i, hit := range result.Hits {
			sources[i] = hit.Source
		}
		return sources, err
	})
	return scores, indexed.Report, err
}

func parseFile[T any](path string, parse func(io.Reader) (T, error)) (parsed T, err error) {
	f, err := os.Open(path)
	if err == nil {
		defer f.Close() //nolint:errcheck // It was only read.
		parsed, err = parse(f)
	}
	if err != nil {
		return parsed, invalid{fmt.Errorf("%s: %s", path, folder.Cause(err))}
	}
	return parsed, nil
}

// without returns a new Handle on the folder, less those of paths that are in it.
func (h *Handle) without(paths ...string) *Handle {
	resolve := func(path string) string {
		path, _ = filepath.Abs(path)
		path, _ = filepath.EvalSymlinks(path) // What cannot be resolved is not indexed.
		return path
	}
	o := h.base.indexOptions(h.app, h.options.StateDir)
	for _, path := range paths {
		if inside, err := filepath.Rel(resolve(o.Folder), resolve(path)); err == nil && o.FS == nil && filepath.IsLocal(inside) {
			o.Rules = o.Rules.Without(filepath.ToSlash(inside))
		}
	}
	other := *h
	other.index = index.New(o)
	return &other
}

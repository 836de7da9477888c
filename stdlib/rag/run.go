package rag

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/rag/internal/index"
)

// What a Handle puts in the Meta of a run that it starts at a connector.
const (
	metaTopK  = "rag.top_k"
	metaIndex = "rag.index"
)

// Run implements [interp.Handler].
func (b *Base) Run(c *interp.Context, input starlark.Value) (starlark.Value, error) {
	query, _ := starlark.AsString(input)
	topK := b.TopK
	if meta := c.Info().Meta; meta[metaIndex] == b.Name && query == "" {
		return hitList(nil), b.runIndex(c)
	} else if asked, err := strconv.Atoi(meta[metaTopK+"."+b.Name]); err == nil {
		topK = asked
	}
	switch {
	case strings.TrimSpace(query) == "":
		return hitList(nil), nil
	case b.connector != nil:
		return b.askConnector(c, query, topK)
	case b.retrieve != nil:
		return b.askFunction(c, query, topK)
	}
	effect := b.effect(query, topK)
	effect.Run = func(a *interp.Attempt) (starlark.Value, error) { return b.searchFolder(a, c.Engine(), query, topK) }
	return c.Do(effect)
}

// indexOptions completes the options of a folder's index.
func (b *Base) indexOptions(app, stateDir string) index.Options {
	o := b.options
	if o.Dir == "" && !b.memory && stateDir != "" {
		o.Dir = filepath.Join(stateDir, "rag", url.QueryEscape(app+"."+b.Name))
	}
	return o
}

// A sharedIndex is the index that an engine keeps for all runs with the same
// folder and settings, whichever version of the app they are on.
type sharedIndex struct {
	index *index.Index

	mu     sync.Mutex
	warned []string
}

type indexKey struct {
	folder, dir, rules, language string
	chunkSize                    int
}

func (s *sharedIndex) Close() error {
	s.index.Close()
	return nil
}

// unheard returns the warnings that did not come with the last search too.
func (s *sharedIndex) unheard(warnings []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Equal(warnings, s.warned) {
		return nil
	}
	heard := s.warned
	s.warned = warnings
	return slices.DeleteFunc(slices.Clone(warnings), func(w string) bool { return slices.Contains(heard, w) })
}

func (b *Base) searchFolder(a *interp.Attempt, e *interp.Engine, query string, topK int) (starlark.Value, error) {
	o := b.indexOptions(e.Program().App.Name, e.StateDir())
	shared, err := interp.Shared(e, indexKey{o.Folder, o.Dir, b.rules, o.Language.Name, o.ChunkSize}, func() (*sharedIndex, error) {
		return &sharedIndex{index: index.New(o)}, nil
	})
	if err != nil {
		return nil, err
	}
	told := time.Now()
	hits, report, err := b.search(a, shared.index, query, topK, func(p Progress) {
		if time.Since(told) < time.Second {
			return
		}
		if told = time.Now(); p.Waiting {
			a.Emit(interp.Progress, "waiting for another process to index "+b.Name)
		} else {
			a.Emit(interp.Progress, fmt.Sprintf("indexing %s: %d%%", b.Name, 100*p.Done/max(p.Total, 1)))
		}
	})
	if err != nil {
		return nil, b.failure(a, err)
	}
	if report.Updated() {
		a.Emit(interp.Progress, "indexed "+b.Name+": "+report.String())
	}
	for _, warning := range shared.unheard(report.Warnings) {
		e.Log().Warn(b.Name + ": " + warning)
	}
	return hitList(hits), nil
}

package rag

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/rag/internal/analysis"
	"github.com/agrun/agrun/stdlib/rag/internal/index"
	"github.com/agrun/agrun/stores"
)

// Options say how to use a knowledge base outside a run.
type Options struct {
	// StateDir is as in [interp.Options]; given the same one, runs share the index.
	StateDir string
	// Engine gives the engine that runs a connector. It is never called for a
	// folder, which needs no store.
	Engine func() (*interp.Engine, error)
	// Progress, if not nil, is told how indexing is going, by one goroutine at a time.
	Progress func(Progress)
	// Observe, if not nil, is given the events of a connector's runs.
	Observe func(interp.Event)
}

// A Handle is a knowledge base in use outside a run. It is safe for concurrent use.
type Handle struct {
	base    *Base
	app     string
	options Options
	index   *index.Index // nil for a connector
}

// Open returns a Handle on the knowledge base of a name. It reads nothing yet.
func Open(prog *dsl.Program, name string, o Options) (*Handle, error) {
	b, err := find(prog, name)
	if err != nil {
		return nil, invalid{err}
	}
	h := &Handle{base: b, app: prog.App.Name, options: o}
	if b.Folder != "" {
		h.index = index.New(b.indexOptions(h.app, o.StateDir))
	}
	return h, nil
}

// Base returns the declaration.
func (h *Handle) Base() *Base { return h.base }

// Close frees the index.
func (h *Handle) Close() {
	if h.index != nil {
		h.index.Close()
	}
}

// A Result is what a Handle found or did.
type Result struct {
	Hits  []Hit        `json:"hits"`
	Spend interp.Spend `json:"spend"`
	// Report is empty for a connector.
	Report Report `json:"-"`
}

func freeResult(hits []Hit, report Report) Result {
	return Result{hits, interp.Spend{Total: new(dsl.Money), By: map[string]*dsl.Money{}}, report}
}

// Search gives at most topK passages, or as many as the declaration says if topK
// is 0. For a connector it starts a run, whose failure is a *[RunError].
func (h *Handle) Search(ctx context.Context, query string, topK int) (Result, error) {
	if topK == 0 {
		topK = h.base.TopK
	}
	if topK < 1 || topK > maxTopK {
		return Result{}, invalid{fmt.Errorf("a search gives 1 to %d hits, not %d", maxTopK, topK)}
	}
	if h.index == nil {
		return h.run(ctx, query, metaTopK+"."+h.base.Name, strconv.Itoa(topK))
	}
	hits, report, err := h.base.search(ctx, h.index, query, topK, h.options.Progress)
	return freeResult(hits, report), err
}

func (b *Base) search(ctx context.Context, ix *index.Index, query string, topK int, progress func(Progress)) ([]Hit, Report, error) {
	found, report, err := ix.Search(ctx, index.Query{Text: query, TopK: topK, Expand: b.expand, Progress: progress})
	if err != nil {
		return nil, Report{}, err
	}
	hits := make([]Hit, len(found))
	for i, hit := range found {
		hits[i] = Hit(hit)
	}
	return hits, b.report(report), nil
}

// Index brings a folder's index up to date and checks it for damage, or runs a
// connector's index function. No search needs it to have been called.
func (h *Handle) Index(ctx context.Context) (Result, error) {
	switch {
	case !h.base.CanIndex():
		return freeResult(nil, Report{}), nil
	case h.index == nil:
		return h.run(ctx, "", metaIndex, h.base.Name)
	}
	report, err := h.index.Update(ctx, h.options.Progress)
	if err != nil {
		return Result{}, err
	}
	return freeResult(nil, h.base.report(report)), nil
}

func (h *Handle) run(ctx context.Context, query, key, value string) (Result, error) {
	if h.options.Engine == nil {
		return Result{}, fmt.Errorf("%s is a connector, so its Handle needs Options.Engine", h.base.Name)
	}
	e, err := h.options.Engine()
	if err != nil {
		return Result{}, err
	}
	run, err := e.Run(ctx, interp.Request{Start: h.base.Name, Input: query, Meta: map[string]string{key: value}, Observe: h.options.Observe})
	if err != nil {
		return Result{}, err
	}
	result := Result{Spend: run.Spend}
	if run.Status != stores.Finished {
		return result, &RunError{run}
	}
	return result, json.Unmarshal(run.Output, &result.Hits)
}

// A RunError holds a connector's run that has failed or is waiting.
type RunError struct{ Run *interp.Run }

// Error gives the text of the run's error.
func (e *RunError) Error() string { return e.Run.Err().Error() }

// Unwrap gives the run's error.
func (e *RunError) Unwrap() error { return e.Run.Err() }

// A Span is a range of bytes in a passage.
type Span = analysis.Span

// Matches returns, in order, the words of text that a question finds. It works
// after Close too.
func (h *Handle) Matches(query, text string) []Span { return h.base.matches(query, text) }

// Pieces cuts text so that every second piece is a word that a question finds.
func (b *Base) Pieces(query, text string) (pieces []string) {
	at := 0
	for _, span := range b.matches(query, text) {
		pieces, at = append(pieces, text[at:span.Start], text[span.Start:span.End]), span.End
	}
	return append(pieces, text[at:])
}

func (b *Base) matches(query, text string) []Span {
	a := analysis.New(b.language)
	return a.Matches(a.Query(query), text)
}

// invalid marks an error as interp.ErrInvalid, and keeps its wording.
type invalid struct{ error }

func (invalid) Is(target error) bool { return target == interp.ErrInvalid }

package ui

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

type startArgs struct {
	Start, Thread string
	Input         json.RawMessage
	Text          *string // a line of chat, in place of Input
}

func start(r *request, a *startArgs) (any, error) {
	c, err := r.component(a.Start)
	if err != nil {
		return nil, err
	}
	req := interp.Request{Start: c.Name, Thread: a.Thread}
	if a.Text != nil {
		req.Input = c.Input.TextInput(*a.Text)
	} else if a.Input != nil {
		req.Input = a.Input
	}
	r.Stamp(&req)
	id, err := r.engine.Start(r.Context(), req)
	return parts{"id": id}, err
}

// component finds what the viewer may start.
func (r *request) component(name string) (*dsl.Component, error) {
	c, err := interp.Find(r.engine.Program(), name)
	return c, absent(err, err == nil && r.mayStart(c), "there is no component named "+name+" that you may start")
}

type runArgs struct {
	ID     string          // of a run, or for an answer of a pause
	Name   string          // of a signal
	Value  json.RawMessage // an answer or a signal
	From   string
	Latest bool
}

func answer(r *request, a *runArgs) (any, error) {
	const closed = "this pause is not open: it was answered, has expired, or its run has ended"
	p, err := r.engine.FindPause(r.Context(), a.ID)
	if err != nil && !refused(err) {
		return nil, err
	}
	// A run's id would stand for whichever pause is open now, which the viewer may not have read.
	if err != nil || p.ID != a.ID || !r.Answers(p) {
		return nil, refusal{interp.ErrNotFound, closed}
	}
	if _, err := r.run(p.RootID); err != nil {
		return nil, absent(err, false, closed)
	}
	if _, err = r.engine.Resume(r.Context(), p.ID, a.Value); err == nil {
		r.engine.Log().Info("a pause was answered on the page", "run", p.RootID, "pause", p.Name, "tenant", r.Tenant, "owner", r.Owner)
	}
	return parts{}, err
}

func refused(err error) bool {
	return errors.Is(err, interp.ErrNotFound) || errors.Is(err, interp.ErrInvalid) || errors.Is(err, interp.ErrConflict)
}

func cancel(r *request, a *runArgs) (any, error) {
	if _, err := r.run(a.ID); err != nil {
		return nil, err
	}
	return parts{}, r.engine.Cancel(r.Context(), a.ID)
}

func signal(r *request, a *runArgs) (any, error) {
	if _, err := r.run(a.ID); err != nil || !r.Operator {
		return nil, cmp.Or(err, r.mustOperate())
	}
	return parts{}, r.engine.Signal(r.Context(), a.ID, a.Name, a.Value)
}

func retry(r *request, a *runArgs) (any, error) {
	if _, err := r.run(a.ID); err != nil || !r.Operator {
		return nil, cmp.Or(err, r.mustOperate())
	}
	return parts{}, r.engine.Retry(r.Context(), a.ID, interp.RetryOptions{From: a.From, Latest: a.Latest})
}

type searchArgs struct{ Name, Query string }

// knowledgeBase is what package rag declares, which a service that has none does not link.
type knowledgeBase interface {
	Pieces(query, text string) []string
}

type hit struct {
	Source string  `json:"source"`
	Text   string  `json:"text"`
	Score  float64 `json:"score"`
	// Pieces are the text, cut so that every second piece is a word that matched.
	Pieces []string `json:"pieces"`
}

// search asks a knowledge base in a run, so that it gives what an agent would get, within the same budgets.
func search(r *request, a *searchArgs) (any, error) {
	c, err := r.component(a.Name)
	if err != nil {
		return nil, err
	}
	base, ok := c.Impl.(knowledgeBase)
	if !ok {
		return nil, refusal{interp.ErrInvalid, c.Name + " is no knowledge base"}
	}
	req := interp.Request{Start: c.Name, Input: a.Query}
	r.Stamp(&req)
	run, err := r.engine.Run(r.Context(), req)
	if err != nil {
		return nil, err
	}
	hits := []hit{}
	if err := run.Decode(&hits); err != nil {
		return nil, refusal{interp.ErrConflict, err.Error()}
	}
	for i := range hits {
		hits[i].Pieces = base.Pieces(a.Query, hits[i].Text)
	}
	return parts{"hits": hits, "run": run.ID, "spend": run.Spend.Total}, nil
}

package interp

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stores"
)

const cachedPrograms = 16

// A programCache holds the programs that runs were last seen to need.
type programCache struct {
	mu     sync.Mutex
	recent []*dsl.Program
}

func (c *programCache) add(p *dsl.Program) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = slices.DeleteFunc(c.recent, func(q *dsl.Program) bool { return q.Hash() == p.Hash() })
	c.recent = slices.Insert(c.recent[:min(len(c.recent), cachedPrograms-1)], 0, p)
}

func (c *programCache) find(hash string) *dsl.Program {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.recent, func(p *dsl.Program) bool { return p.Hash() == hash }); i >= 0 {
		return c.recent[i]
	}
	return nil
}

// pinned gives the program that has a hash, loading it from the store if need be.
func (e *Engine) pinned(ctx context.Context, hash string) (*dsl.Program, error) {
	if p := e.Program(); p.Hash() == hash {
		return p, nil
	}
	if p := e.programs.find(hash); p != nil {
		return p, nil
	}
	cells, err := e.session.Cells(ctx, stores.ProgramSpace(), stores.Range{Prefix: hash, Limit: 1})
	if err != nil {
		return nil, &halted{err}
	}
	if len(cells) == 0 {
		return nil, stores.ErrNoProgram
	}
	p, err := e.Program().Restore(cells[0].Value)
	if err == nil {
		e.programs.add(p)
	}
	return p, err
}

func programCell(p *dsl.Program) stores.Change {
	return stores.Change{Op: stores.Put, Space: stores.ProgramSpace(), Key: p.Hash(), Value: p.Snapshot()}
}

// commit sends c, with prog's sources if the store turns out to lack them.
func (e *Engine) commit(ctx context.Context, c *stores.Commit, prog *dsl.Program) (stores.Outcome, error) {
	out, err := e.session.Commit(ctx, c)
	if errors.Is(err, stores.ErrNoProgram) && prog != nil {
		c.Cells = append(c.Cells, programCell(prog))
		return e.session.Commit(ctx, c)
	}
	return out, err
}

// ProgramOf gives the code that a run began with, or was moved to by a retry.
func (e *Engine) ProgramOf(ctx context.Context, run *Run) (*dsl.Program, error) {
	return e.pinned(ctx, run.Program)
}

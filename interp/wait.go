package interp

import (
	"context"
	"time"

	"github.com/agrun/agrun/stores"
)

// Wait works on a run and its children until it has ended, or can go no further
// without an answer or a signal. It sits through a sleep; while something else
// waits for an answer, only through one that ends within a minute. If ctx ends,
// the run goes on without the caller.
func (e *Engine) Wait(ctx context.Context, id string) (*Run, error) {
	return e.await(ctx, id, false)
}

// WaitEnd is Wait that sits through pauses and signals too.
func (e *Engine) WaitEnd(ctx context.Context, id string) (*Run, error) {
	return e.await(ctx, id, true)
}

func (e *Engine) await(ctx context.Context, id string, toEnd bool) (*Run, error) {
	row, err := e.leasable(ctx, id)
	if err != nil {
		return nil, err
	}
	w, unwatch := e.watch(row.Root)
	defer unwatch()
	return e.wait(ctx, id, row.Root, w, toEnd)
}

func (e *Engine) wait(ctx context.Context, id, root string, w *watcher, toEnd bool) (*Run, error) {
	for {
		e.mu.Lock()
		ended, err, alone, atWork := w.ended, w.err, e.workers == 0, e.active[id] != nil
		output := w.output
		e.mu.Unlock()
		if err != nil {
			return nil, err
		}
		if ended != nil && id == root {
			return e.viewWith(ctx, ended, output)
		}
		var next time.Time
		if alone {
			if next, err = e.claim(ctx, root); err != nil {
				return nil, err
			}
		}
		if !atWork {
			if run, err := e.settled(ctx, id, toEnd); run != nil || err != nil {
				return run, err
			}
		}
		if err := e.idle(ctx, w.nudge, next); err != nil {
			return nil, err
		}
	}
}

// settled gives the run if there is nothing more to wait for, and otherwise nil.
func (e *Engine) settled(ctx context.Context, id string, toEnd bool) (*Run, error) {
	row, err := e.leasable(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case row.Status.Ended():
		return e.view(ctx, row)
	case toEnd || row.Status == stores.Running:
		return nil, nil
	}
	if busy, err := e.session.Runs(ctx, stores.RunFilter{Root: row.Root, Statuses: []stores.Status{stores.Running}, Limit: 1}); err != nil || len(busy) > 0 {
		return nil, err
	}
	run, err := e.view(ctx, row)
	if err != nil {
		return nil, err
	}
	// Read last, and at one moment: if nothing runs now, those pauses are what it waits for.
	tree, err := e.unended(ctx, row.Root)
	if err != nil {
		return nil, err
	}
	now, same := e.clock.Now(), false
	for i := range tree {
		r := &tree[i]
		sum, err := summaryOf(r)
		if err != nil {
			return nil, err
		}
		due := !r.Wake.IsZero() && !r.Wake.After(now)
		if r.Status == stores.Running || due || sum.Sleep != 0 && time.UnixMicro(sum.Sleep).Sub(now) <= shortWait {
			return nil, nil
		}
		if sum.Lock != "" && run.Behind == "" {
			if run.Behind, err = e.behind(ctx, r, sum.Lock); err != nil {
				return nil, err
			}
		}
		same = same || r.ID == id && r.Seq == row.Seq && r.Status == row.Status
	}
	if len(run.Pauses)+len(run.Signals) == 0 && run.Behind == "" {
		return nil, nil
	}
	if !same {
		return e.settled(ctx, id, toEnd)
	}
	return run, nil
}

// behind gives the run whose pause keeps r from its lock, if any. A holder that
// has lost its worker is carried on here, or r would wait for ever.
func (e *Engine) behind(ctx context.Context, r *stores.Run, lock string) (string, error) {
	holder, err := e.holderOf(ctx, r.Tenant, lock)
	if holder == nil || holder.ID == r.Root {
		return "", err
	}
	if holder.Status == stores.Paused && (holder.Wake.IsZero() || holder.Wake.After(e.clock.Now())) {
		return holder.ID, nil
	}
	_, err = e.claim(ctx, holder.ID)
	return "", err
}

func (e *Engine) unended(ctx context.Context, root string) ([]stores.Run, error) {
	return e.session.Runs(ctx, stores.RunFilter{Root: root, Statuses: []stores.Status{stores.Running, stores.Waiting, stores.Paused}})
}

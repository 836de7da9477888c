package interp

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/agrun/agrun/stores"
)

const (
	// pollEvery backs up the store's notices, which may be lost.
	pollEvery  = time.Second
	pruneEvery = 10 * time.Minute
)

// Work takes any runnable run of the app, and prunes those past its retention,
// until ctx ends or the engine is closed. Runs that it took go on until Close.
func (e *Engine) Work(ctx context.Context) {
	e.mu.Lock()
	e.workers++
	e.mu.Unlock()
	defer func() {
		e.mu.Lock()
		e.workers--
		e.mu.Unlock()
		e.nudge("")
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go e.keepPruning(ctx)
	for {
		next, err := e.claim(ctx, "")
		if err != nil && ctx.Err() == nil && !e.isClosing() {
			e.log.Error("cannot look for work", "error", err)
		}
		if e.idle(ctx, e.work, next) != nil {
			return
		}
	}
}

// idle waits for a nudge, for the time next, or for the next poll.
func (e *Engine) idle(ctx context.Context, nudge chan struct{}, next time.Time) error {
	if !next.IsZero() {
		defer e.clock.At(next, func() { poke(nudge) })()
	}
	poll := time.NewTimer(pollEvery)
	defer poll.Stop()
	select {
	case <-nudge:
	case <-poll.C:
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-e.closing:
		return ErrClosed
	}
	return nil
}

func poke(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (e *Engine) keepPruning(ctx context.Context) {
	for {
		if _, err := e.Prune(ctx, e.Program().App.Retention); err != nil && ctx.Err() == nil && !e.isClosing() {
			e.log.Error("cannot prune", "error", err)
		}
		select {
		case <-time.After(min(pruneEvery, max(e.Program().App.Retention, time.Second))):
		case <-ctx.Done():
			return
		}
	}
}

// claim starts on runnable runs, of one root or of any, while there are slots. It
// gives the time of the next timer.
func (e *Engine) claim(ctx context.Context, root string) (time.Time, error) {
	const atOnce = 32
	for {
		n := e.takeSlots(atOnce)
		if n == 0 {
			return time.Time{}, nil
		}
		// A claim that was cut off might leave leases that nobody knows of.
		found, err := e.session.Claim(e.life, stores.Claim{Now: e.clock.Now(), Max: n, Root: root})
		for _, row := range found.Runs {
			e.launch(e.newExecution(row))
		}
		e.giveSlots(n - len(found.Runs))
		if err != nil || len(found.Runs) < n || ctx.Err() != nil {
			return found.Next, err
		}
	}
}

// launch runs x on a slot that the caller has taken.
func (e *Engine) launch(x *execution) {
	id, root := x.row.ID, x.row.Root
	e.mu.Lock()
	if old := e.active[id]; old != nil {
		old.halt(&halted{stores.ErrFenced})
	}
	if e.active[id] = x; e.isClosing() {
		x.stop()
	}
	e.mu.Unlock()
	go func() {
		defer e.wg.Done()
		growStack(0)
		left, err := x.run()
		if err != nil && !e.isClosing() {
			if !errors.Is(err, stores.ErrFenced) {
				e.trouble(root, err)
			}
			go e.giveBack(x.row) // a run that was claimed just after the leases were lost is halted with the rest
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.active[id] == x {
			delete(e.active, id)
		}
		e.freeLocked(1)
		if left != nil && id == root && left.Status.Ended() {
			for _, w := range e.watchers[root] {
				if w.since < x.ending {
					w.ended, w.output, x.output = left, x.output, nil // no two may share it
				}
				poke(w.nudge)
			}
			return
		}
		e.nudgeLocked(root)
	}()
}

// growStack gives a new goroutine at once the stack that a step and its commit will need.
// Doubling it on the way down costs a twentieth of a short run, since each copy adjusts every frame.
//
//go:noinline
func growStack(i int) byte {
	var room [20 << 10]byte
	return room[i]
}

// giveBack frees the lease of a run that this worker could not go on with, and has
// it tried again shortly.
func (e *Engine) giveBack(row stores.Run) {
	const later = 5 * time.Second
	for seq := row.Seq + 1; ; {
		now := e.clock.Now()
		release := &stores.Release{Status: stores.Waiting, Wake: now.Add(later), Seen: math.MaxInt64}
		out, err := e.session.Commit(e.life, &stores.Commit{Now: now, Update: &stores.Update{Run: row.ID, Token: row.Token, Seq: seq, Release: release}})
		switch {
		case err == nil && out.Status == stores.Running: // the answer to a commit that had gone through after all
			seq++
		case err == nil || errors.Is(err, stores.ErrFenced) || e.isClosing():
			return
		default:
			time.Sleep(time.Second)
		}
	}
}

var errNotRenewed = errors.New("this worker could not renew its leases")

// renew keeps the leases alive. A worker that cannot stops its effects before they end.
func (e *Engine) renew() {
	lapse := time.AfterFunc(e.lease*5/6, func() { e.haltAll(errNotRenewed) })
	e.trusted.Store(new(time.Now().Add(e.lease * 5 / 6)))
	defer lapse.Stop()
	for wait := e.lease / 4; ; {
		select {
		case <-time.After(wait):
		case <-e.life.Done():
			return
		}
		began := time.Now()
		ctx, cancel := context.WithTimeout(e.life, e.lease/4)
		err := e.session.Renew(ctx)
		cancel()
		if errors.Is(err, stores.ErrFenced) {
			e.haltAll(err)
			e.nudge("")
		} else if err != nil {
			wait = e.lease / 20
			continue
		}
		wait = e.lease / 4
		e.trusted.Store(new(began.Add(e.lease * 5 / 6)))
		lapse.Reset(e.lease*5/6 - time.Since(began))
	}
}

package interp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// attempt sends the request once, and records what came of it.
func (c *Context) attempt(f *frame, e journal.Entry, effect *Effect) error {
	x, s := c.x, c.s
	if x.probe != nil {
		return &parked{}
	}
	a := &Attempt{Context: s.ctx, Number: e.N + 1, c: c, f: f}
	if effect.Before != nil {
		if err := effect.Before(s.ctx, effect); err != nil {
			return c.notSent(f, e, err)
		}
	}
	e.State, e.N, e.Fault, e.At = journal.Intent, a.Number, nil, 0
	var pledged bool
	var err error
	if effect.Pledge != nil {
		pledged, err = c.pledge(f, effect.Pledge)
	}
	var giveBack func()
	if err == nil && effect.Share {
		if giveBack, err = c.announceShare(&e, effect, a); err == nil {
			defer giveBack()
		}
	} else if err == nil {
		err = c.announce(f, &e, effect)
	}
	if err != nil {
		if e.N--; pledged {
			c.unpledge()
		}
		return c.notSent(f, e, err)
	}
	defer x.landed(e.Charge)
	if e.Unsafe { // let it finish where an error handler could otherwise repeat it
		var stop func()
		a.Context, stop = x.patient(s.ctx)
		defer stop()
	}
	x.eng.crashPoint(PointBeforeSend, s.step)
	v, err := run(effect, a)
	x.eng.crashPoint(PointAfterSend, s.step)
	if x.live.Err() != nil {
		return context.Cause(x.live)
	}
	if _, changed := errors.AsType[*configChange](err); pledged && err != nil && (changed || !failureOf(err).MayHaveArrived) {
		c.unpledge()
	}
	if a.bound {
		x.returning.RLock()
		defer x.returning.RUnlock()
		defer giveBack()
	}
	if err := c.conclude(f, e, effect, a, v, err); err != nil {
		return err
	}
	if x.eng.crash.Point == PointAfterResult {
		if err := x.sync(); err != nil {
			return err
		}
		x.eng.crashPoint(PointAfterResult, s.step)
	}
	return nil
}

func run(effect *Effect, a *Attempt) (v starlark.Value, err error) {
	if x := a.c.x; x.monitored() && effect.Kind != kindCharge {
		end := x.attemptSpan(a, x.eng.secrets.hide(effect.Label), effect.Kind)
		defer func() { end(err) }()
	}
	defer func() {
		if r := recover(); r != nil {
			err = &Failure{Err: dsl.Errorf(codeError, "%s panicked: %v", effect.Label, r), MayHaveArrived: true}
		}
	}()
	return effect.Run(a)
}

// patient gives a context that outlasts the failure of a neighbouring branch, but
// not a timeout, a cancel or a lost quorum.
func (x *execution) patient(outer context.Context) (context.Context, func()) {
	if outer == x.wanted {
		return outer, func() {}
	}
	inner, cancel := context.WithCancelCause(x.live)
	stop := context.AfterFunc(outer, func() {
		if f := asFault(context.Cause(outer)); f != nil && !f.Abandon && f.Code == codeCancelled {
			select {
			case <-x.wanted.Done():
			case <-inner.Done():
			}
		}
		cancel(context.Cause(outer))
	})
	return inner, func() { stop(); cancel(nil) }
}

// announce stores the intent of a write or a paid request, with its reservation.
func (c *Context) announce(f *frame, e *journal.Entry, effect *Effect) error {
	x, s := c.x, c.s
	if effect.Ledger != "" {
		e.Charge = &journal.Charge{Key: effect.Ledger, Amount: int64(effect.Cost), Unpriced: effect.Unpriced}
		if e.Charge.IfLost = int64(effect.Estimate); !effect.Metered {
			e.Charge.IfLost = int64(cmp.Or(effect.Estimate, effect.Cost))
		}
		e.Charge.Metered, e.Charge.Share = effect.Metered, effect.Share
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.interruptedLocked(s, nil); err != nil {
		return err
	}
	if !e.Write && e.Charge == nil {
		return nil
	}
	if e.Write {
		x.beginWriteLocked(s)
	}
	x.eng.crashPoint(PointBeforeIntent, s.step)
	intent := *e
	var err error
	if e.Charge != nil {
		err = x.reserveLocked(s, f, &intent)
		e.Charge = intent.Charge
	} else {
		x.setLocked(f, &intent)
		err = x.syncLocked()
	}
	if err == nil && x.live.Err() != nil {
		return context.Cause(x.live)
	}
	return err
}

// notSent deals with an error that kept an attempt from leaving.
func (c *Context) notSent(f *frame, e journal.Entry, err error) error {
	x := c.x
	if changed, ok := errors.AsType[*configChange](err); ok {
		e.State, e.Charge, e.At = journal.Again, nil, 0
		x.set(f, &e)
		return x.hold(c.s, f, "config-changed", changed.reason)
	}
	err = x.classify(c.s, c.f, err)
	if fault := asFault(err); fault != nil && c.s.ctx.Err() == nil {
		e.State, e.Charge, e.Fault, e.At = journal.Failed, nil, withRedo(fault, f.path), x.now()
		x.settle(journal.EffectEvent, f, &e)
		return nil
	}
	return err
}

// conclude records an attempt's outcome, and its cost, in one step.
func (c *Context) conclude(f *frame, e journal.Entry, effect *Effect, a *Attempt, v starlark.Value, err error) error {
	x, s := c.x, c.s
	failure := failureOf(err)
	if err == nil {
		if e.Value, err = x.packHidden(v); err != nil {
			failure = &Failure{Err: coded(asFault(err)), MayHaveArrived: true}
		}
	}
	changed, isChange := errors.AsType[*configChange](err)
	if isChange {
		failure = &Failure{Err: dsl.Errorf(codeFailed, "%s", changed.reason)}
	}
	if a.note != "" && failure == nil {
		e.Label += " (" + a.note + ")"
	}
	if failure != nil {
		e.Fault = x.faultOf(failure.Err)
	}
	reserved := e.Charge
	e.Charge, e.At = nil, x.now()

	x.lockWithRoom()
	if reserved != nil {
		x.landLocked(f, reserved, actualCharge(reserved, a, failure), a.ended)
	}
	if a.ended {
		c.dischargeLocked()
	}
	if !isChange {
		x.closeHoldsLocked(f)
	}
	stopped := s.ctx.Err() != nil
	switch {
	case failure == nil:
		e.State = journal.Done
		x.settleLocked(journal.EffectEvent, f, &e)
	case failure.MayHaveArrived && (e.Unsafe || stopped):
		if stopped {
			e.Fault = faultf(asCode(context.Cause(s.ctx)), "%s was cut off: %s", e.Label, messageOf(context.Cause(s.ctx)))
		}
		x.unansweredLocked(f, e)
	case stopped || isChange:
		e.State = journal.Again
		x.setLocked(f, &e)
	case failure.Transient && a.Number <= max(s.retry, effect.Retries):
		delay := max(backoff(a.Number), failure.RetryAfter)
		e.State, e.At = journal.Again, e.At+delay.Microseconds()
		x.settleLocked(journal.AttemptEvent, f, &e)
		defer a.Emit(Retrying, fmt.Sprintf("%s; trying again in %s", e.Fault.Message, delay.Round(time.Millisecond)))
	default:
		e.State, e.Fault = journal.Failed, withRedo(e.Fault, f.path)
		x.settleLocked(journal.EffectEvent, f, &e)
	}
	x.mu.Unlock()
	if isChange {
		return x.hold(s, f, "config-changed", changed.reason)
	}
	return nil
}

func asCode(err error) string {
	if f := asFault(err); f != nil {
		return f.Code
	}
	return codeCancelled
}

func failureOf(err error) *Failure {
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	if e, ok := errors.AsType[*dsl.Error](err); ok {
		return &Failure{Err: e}
	}
	return &Failure{Err: dsl.Errorf(codeError, "%v", err), MayHaveArrived: true}
}

// actualCharge is the ledger row for an attempt, or nil if it was free.
func actualCharge(reserved *journal.Charge, a *Attempt, failure *Failure) *journal.Charge {
	row := journal.Charge{Key: reserved.Key, Amount: reserved.Amount, Unpriced: reserved.Unpriced}
	switch {
	case a.charge != nil:
		told := a.charge
		row.Amount, row.Estimated = told.Amount, told.Estimated
		if told.Key != "" {
			row.Key = told.Key
		}
	case reserved.Metered && (failure == nil || reserved.IfLost == 0):
		return nil
	case failure == nil:
	case failure.MayHaveArrived:
		row.Amount, row.Estimated = reserved.IfLost, true
	default:
		return nil
	}
	return &row
}

// backoff doubles from 200 ms up to 30 s, give or take a quarter.
func backoff(attempt int) time.Duration {
	d := min(200*time.Millisecond<<min(attempt-1, 8), 30*time.Second)
	return d*3/4 + rand.N(d/2)
}

package interp

import (
	"context"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

func hashOf(kind, args string) uint64 {
	var d xxhash.Digest
	d.Reset()
	_, _ = d.WriteString(kind) // a hash takes any bytes
	_, _ = d.WriteString("\x00")
	_, _ = d.WriteString(args)
	return d.Sum64()
}

// Do makes a request once for the run, however often this code is replayed.
func (c *Context) Do(effect Effect) (starlark.Value, error) {
	x, s := c.x, c.s
	f, e := c.next()
	hash := hashOf(effect.Kind, effect.Args)
	if e != nil && e.Hash != hash && !x.probe.accepts(e, &effect, x.eng.secrets.hide(effect.Label)) {
		if err := c.mismatch(f, e, &effect, hash); err != nil {
			return nil, err
		}
		e = x.entry(f)
	}
	if e != nil && e.Write && s.guard != nil && s.ctx.Err() == nil { // a retry of the run has forgotten the guards
		x.mu.Lock()
		x.beginWriteLocked(s)
		x.mu.Unlock()
	}
	for ; ; e = x.entry(f) {
		var err error
		switch {
		case e == nil:
			first := noted(s, effect.Kind, x.eng.secrets.hide(effect.Label))
			first.Hash, first.Start = hash, x.now()
			first.Write, first.Unsafe = effect.Write, effect.Write && !effect.Repeatable
			err = c.send(f, first, &effect)
		case e.State == journal.Again && e.Fault == nil:
			err = c.send(f, *e, &effect)
		case e.State == journal.Done || e.State == journal.Failed:
			if err := c.replayed(e); err != nil {
				return nil, err
			}
			x.reached(f, e)
			return x.outcome(e)
		case e.State == journal.Intent:
			x.mu.Lock()
			x.lostLocked(f)
			x.mu.Unlock()
		case e.State == journal.Unknown:
			err = c.askOutcome(f, *e, &effect)
		default:
			if err = x.wait(s, e.At, 2*time.Second); err == nil {
				err = c.attempt(f, *e, &effect)
			}
		}
		if err != nil {
			return nil, err
		}
	}
}

// replayed does what is due when an effect has its outcome.
func (c *Context) replayed(e *journal.Entry) error {
	x := c.x
	if c.s.guard == nil && c.s.ctx.Err() == nil {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if e.Write && c.s.ctx.Err() == nil {
		x.beginWriteLocked(c.s)
	}
	if c.s.ctx.Err() == nil {
		return nil
	}
	return x.interruptedLocked(c.s, c.f)
}

// mismatch deals with an address that holds another request, as it can after a
// retry of the run. Nothing that was written is forgotten without an operator's word.
func (c *Context) mismatch(f *frame, old *journal.Entry, effect *Effect, hash uint64) error {
	x := c.x
	if x.probe != nil && old.State == journal.Done {
		return x.probe.mismatch(old)
	}
	e := noted(c.s, effect.Kind, x.eng.secrets.hide(effect.Label))
	e.State, e.Hash, e.Start, e.N = journal.Again, hash, x.now(), old.N
	e.Write, e.Unsafe = effect.Write, effect.Write && !effect.Repeatable
	e.Epoch = x.sum.Epoch
	sent, err := x.sentBefore(c.s, f, hash)
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if old.State == journal.Intent {
		x.lostLocked(f)
	}
	if wrote(old) && sent != "" {
		e = *doubted(e, sentElsewhere, sent)
	} else if wrote(old) {
		e = *doubted(e, sentOtherwise, old.Label)
	}
	redone := f.grow(slotEpoch)
	x.settleLocked(journal.MarkEvent, redone, &journal.Entry{State: journal.Begun, Epoch: x.sum.Epoch})
	x.settleLocked(journal.EffectEvent, f, &e)
	return nil
}

// changedWrite refuses to put other work at the address of a write, or while
// newer code is being checked, at the address of anything finished.
func (x *execution) changedWrite(old *journal.Entry) error {
	switch {
	case old == nil:
		return nil
	case x.probe != nil:
		return x.probe.mismatch(old)
	case old.Write:
		return faultf(codeFailed, "this step has already sent %s, and now takes another path; retry the run --from this step to do it all again", old.Label)
	}
	return nil
}

// lostLocked settles an intent whose attempt ended with its process.
func (x *execution) lostLocked(f *frame) {
	e := *f.entry
	if e.Kind == kindCharge {
		x.spendLocked(f.path, e.Charge, e.Charge)
		e.State, e.Charge, e.Value = journal.Done, nil, packedNone()
		x.settleLocked(journal.EffectEvent, f, &e)
		return
	}
	if e.Charge != nil && e.Charge.Metered && e.Charge.IfLost == 0 {
		x.landLocked(f, e.Charge, nil, false)
	} else if e.Charge != nil {
		estimate := *e.Charge
		estimate.Amount, estimate.Estimated = e.Charge.IfLost, true
		x.landLocked(f, e.Charge, &estimate, false)
	}
	e.Charge, e.At = nil, 0
	e.Fault = faultf(codeFailed, "%s: the process stopped before the reply was stored", e.Label)
	x.unansweredLocked(f, e)
}

// unansweredLocked records that a request which may have arrived has no result.
func (x *execution) unansweredLocked(f *frame, e journal.Entry) {
	if e.Unsafe {
		e.State = journal.Unknown
		x.settleLocked(journal.EffectEvent, f, &e)
		return
	}
	e.State = journal.Again
	x.settleLocked(journal.AttemptEvent, f, &e)
}

var outcomeDecision = dsl.NewRecordType("OutcomeDecision",
	dsl.Field{Name: "action", Type: dsl.Enum("retry", "fail", "result"), Doc: "Send it again, treat it as failed, or give its result"},
	dsl.Field{Name: "value", Type: dsl.Any, Default: starlark.None, Doc: "The result, for the action \"result\""},
)

// askOutcome has an operator settle a write that may have arrived.
func (c *Context) askOutcome(f *frame, e journal.Entry, effect *Effect) error {
	x, s := c.x, c.s
	if fault := asFault(context.Cause(s.ctx)); fault != nil && fault.Abandon {
		return fault
	}
	own, _ := x.child(f, slotHold+strconv.Itoa(e.N))
	payload := dict("step", s.step, "request", e.Label, "idempotency_key", x.key(f), "reason", e.Fault.Message)
	answer, err := x.askOperator(s, own, "outcome-unknown", payload, outcomeDecision)
	if err != nil {
		return err
	}
	switch e.At = x.now(); answer.Get("action") {
	case starlark.String("retry"):
		e.State = journal.Again
	case starlark.String("fail"):
		e.State, e.Fault = journal.Failed, withRedo(e.Fault, f.path)
	default:
		v := answer.Get("value")
		if effect.Adopt != nil {
			v, err = effect.Adopt(v)
		}
		if err == nil {
			e.Value, err = x.pack(v)
		}
		if err != nil { // the write is still unsettled, so ask again
			e.Fault = faultf(e.Fault.Code, "the value that was given cannot be its result: %s", messageOf(err))
			e.N++
			x.set(f, &e)
			return nil
		}
		e.State, e.Fault = journal.Done, nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if u := x.pledgeOverLocked(c.f); u != nil && e.State == journal.Done { // no report will say what was spent
		x.freeKeptLocked(u, true)
	}
	x.settleLocked(journal.EffectEvent, f, &e)
	return nil
}

package interp

import (
	"context"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// step runs a flow with options.
func (x *execution) step(s *scope, f *frame, n *dsl.Node, in string) (string, error) {
	if len(n.OnError) == 0 {
		return x.stepBody(s, f, n, in)
	}
	out, fault, err := x.catch(s, f,
		func(fault *journal.Fault) bool { return handlerFor(n, fault) != nil },
		func() (string, error) { return x.stepBody(s, f, n, in) })
	if fault == nil {
		return out, err
	}
	handler := handlerFor(n, fault)
	if handler == nil { // newer code no longer handles it
		return "", fault
	}
	input, err := x.unpack(in)
	if err != nil {
		return "", err
	}
	if in, err = x.pack(x.errorValue(fault, input)); err != nil {
		return "", err
	}
	own, _ := x.child(f, slotHandler)
	out, err = x.eval(s, own, handler, in)
	if again := asFault(err); again != nil {
		again = withRedo(again, fault.Redo...)
		if again.Cause == nil && again.Code != fault.Code && again.Owner == "" {
			again.Cause = fault
		}
		return "", again
	}
	if err == nil && n.DeclaredOutput {
		return x.conform(n.Output, out, codeOutput, n.Name)
	}
	return out, err
}

// handlerFor picks a step's on_error flow. A budget that binds more than the step
// is caught only by its full code, since "*" must not hide that the money is gone.
func handlerFor(n *dsl.Node, fault *journal.Fault) *dsl.Node {
	for _, h := range n.OnError {
		if matches(fault, h.Name) && (fault.Owner == "" || h.Name == codeBudget) {
			return h.Flow
		}
	}
	return nil
}

func (x *execution) stepBody(outer *scope, f *frame, n *dsl.Node, in string) (out string, err error) {
	if n.DeclaredInput {
		if in, err = x.conform(n.Input, in, codeInput, n.Name); err != nil {
			return "", err
		}
	}
	s := outer.bind(n.Budgets, f)
	if n.Retry > 0 {
		s.retry = n.Retry
	}
	if n.Undo != nil {
		defer x.shield(s, f)()
	}
	if n.Placed { // the child keeps the timeout
		out, err = x.place(s, f, n, in)
	} else {
		out, err = x.within(s, f, n.Timeout, codeTimeout, n.Name, func(s *scope) (string, error) {
			return x.eval(s, f, n.Body, in)
		})
	}
	if done := asFinished(err); done != nil && n.Undo != nil {
		x.registerUndo(s, f, n, done.value)
	}
	if err != nil {
		return "", release(err, f.path)
	}
	if n.DeclaredOutput {
		var fit string
		if fit, err = x.conform(n.Output, out, codeOutput, n.Name); err == nil {
			out = fit
		}
	}
	if n.Undo != nil { // even with a wrong output, the work was done
		x.registerUndo(s, f, n, out)
	}
	return out, err
}

// within runs body under a time limit that survives restarts. A step's timeout
// starts again after one of the engine's own pauses, so that the operator's
// answer can take effect; a deadline does not.
func (x *execution) within(s *scope, f *frame, limit time.Duration, code, what string, body func(*scope) (string, error)) (string, error) {
	if limit == 0 {
		return body(s)
	}
	slot, e := x.child(f, slotDeadline+code+what)
	if e == nil || e.State == journal.Suspended {
		e = &journal.Entry{State: journal.Begun, At: x.now() + limit.Microseconds()}
		x.set(slot, e)
	}
	fault := faultf(code, "%s did not finish within %s", what, limit)
	fault.Owner = slot.path
	var inner *parked
	out, err := x.until(s, e.At, fault, func(s *scope) (string, error) {
		out, err := body(s)
		inner = asParked(err)
		return out, err
	})
	if inner != nil && inner.hold && code == codeTimeout {
		x.set(slot, &journal.Entry{State: journal.Suspended})
		return "", inner // with no timer for the timeout
	}
	return out, release(err, slot.path)
}

// until runs body, and stops it with fault at the given time.
func (x *execution) until(outer *scope, at int64, fault *journal.Fault, body func(*scope) (string, error)) (string, error) {
	s := *outer
	var cancel context.CancelCauseFunc
	s.ctx, cancel = context.WithCancelCause(s.ctx)
	defer cancel(nil)
	s.ctx = context.WithValue(s.ctx, deadlineKey{}, earliest(deadlineOf(outer.ctx), at))
	late := at <= x.now()
	if late {
		cancel(fault)
	} else {
		defer x.eng.clock.At(time.UnixMicro(at), func() { cancel(fault) })()
	}
	out, err := body(&s)
	if p := asParked(err); p != nil && !late {
		q := *p
		q.wake = earliest(q.wake, at)
		return "", &q
	}
	return out, err
}

type deadlineKey struct{}

func deadlineOf(ctx context.Context) int64 {
	at, _ := ctx.Value(deadlineKey{}).(int64)
	return at
}

// interruptedLocked says why no new work may begin at f, if so. Stopped work is
// still entered where something inside it must finish first.
func (x *execution) interruptedLocked(s *scope, f *frame) error {
	if x.live.Err() != nil {
		return context.Cause(x.live)
	}
	if x.stopping.Err() != nil {
		return &parked{ready: true, busy: true}
	}
	if s.ctx.Err() == nil {
		return nil
	}
	cause := context.Cause(s.ctx)
	if unfinished(f, asFault(cause)) {
		return nil
	}
	return cause
}

// unfinished reports whether f holds work that fault may not cut off: a step with
// undo that has begun a write or may have, or a write whose outcome nobody knows yet.
func unfinished(f *frame, fault *journal.Fault) (found bool) {
	if fault == nil {
		return false
	}
	f.walk(func(d *frame) bool {
		if e := d.entry; e != nil {
			found = found || d.name == slotGuard && e.State == journal.Begun ||
				d.name == slotChild && e.Write && (outstanding(e) || e.State == journal.Returned) ||
				!fault.Abandon && e.Unsafe && (e.State == journal.Intent || e.State == journal.Unknown)
		}
		return !found
	})
	return found
}

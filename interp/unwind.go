package interp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// Work that does not give a value unwinds with one of four errors: a *parked, a
// *finished, a *halted or a *journal.Fault. Only a fault with no owner can be caught.

// parked says that the work waits, and for what. Times are Unix microseconds.
type parked struct {
	wake  int64  // when to look again
	sleep int64  // when the work goes on with no help from outside
	busy  bool   // it will go on soon, so it keeps its place in a fan-out
	child bool   // it waits for a placed child
	hold  bool   // one of the engine's own pauses is open
	lock  string // it is in line for this lock
	ready bool   // it could go on now, but the worker is stopping
}

func (*parked) Error() string { return "the run is waiting" }

func (p *parked) merge(q *parked) {
	p.wake, p.sleep = earliest(p.wake, q.wake), earliest(p.sleep, q.sleep)
	p.lock = max(p.lock, q.lock)
	p.busy, p.child, p.hold, p.ready = p.busy || q.busy, p.child || q.child, p.hold || q.hold, p.ready || q.ready
}

// earliest is the lesser of two times, where zero is never.
func earliest(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// finished carries the value of a `finish` node to its workflow.
type finished struct{ value string }

func (*finished) Error() string { return "the run has finished" }

// halted says that this worker can do no more for the run, and records nothing more.
type halted struct{ cause error }

func (h *halted) Error() string { return h.cause.Error() }
func (h *halted) Unwrap() error { return h.cause }

const (
	codeCancelled = "run.cancelled"
	codeBudget    = "limit.budget"
	codeDeadline  = "limit.deadline"
	codeTimeout   = "step.timeout"
	codeError     = "step.error"
	codeFailed    = "step.failed"
	codeInput     = "input.invalid"
	codeOutput    = "output.invalid"

	// topOwner owns the faults that nothing in a run may catch.
	topOwner = "/"
)

func faultf(code, format string, args ...any) *journal.Fault {
	return &journal.Fault{Code: code, Message: fmt.Sprintf(format, args...)}
}

// asFault gives the fault that err is, or nil. It looks at errors that classify has seen.
func asFault(err error) *journal.Fault {
	f, _ := err.(*journal.Fault) //nolint:errorlint // the engine never wraps its own errors
	return f
}

func asParked(err error) *parked {
	p, _ := err.(*parked) //nolint:errorlint // as above
	return p
}

func asFinished(err error) *finished {
	f, _ := err.(*finished) //nolint:errorlint // as above
	return f
}

func isHalted(err error) bool {
	_, ok := err.(*halted) //nolint:errorlint // as above
	return ok
}

// release makes a fault that owner raised catchable, as it leaves the owner.
func release(err error, owner string) error {
	f := asFault(err)
	if f == nil || f.Owner != owner {
		return err
	}
	free := *f
	free.Owner = ""
	return &free
}

// withRedo gives f with more addresses for a retry to forget. Forgetting one also
// forgets each catch above it, so those need no entry of their own.
func withRedo(f *journal.Fault, paths ...string) *journal.Fault {
	g := *f
	for _, path := range paths {
		top := strings.TrimSuffix(path, "/"+slotCaught)
		if !slices.ContainsFunc(g.Redo, func(known string) bool { return under(known, top) }) {
			g.Redo = append(slices.Clip(g.Redo), path)
		}
	}
	return &g
}

// Catch gives the coded error that err holds, if a script's attempt could catch
// it. Any other error, such as the one that parks a run, must be returned as it is.
func Catch(err error) (*dsl.Error, bool) {
	if f, ok := errors.AsType[*journal.Fault](err); ok {
		return coded(f), f.Owner == ""
	}
	return errors.AsType[*dsl.Error](err)
}

func coded(f *journal.Fault) *dsl.Error {
	if f == nil {
		return nil
	}
	e := &dsl.Error{Code: f.Code, Message: f.Message, Cause: coded(f.Cause)}
	if f.Details != "" {
		e.Details, _ = dsl.Decode(f.Details, nil) // the engine encoded it
	}
	return e
}

// classify turns what a script or a module returned into one of the four errors.
func (x *execution) classify(s *scope, at *frame, err error) error {
	if p, ok := errors.AsType[*parked](err); ok {
		return p
	}
	if h, ok := errors.AsType[*halted](err); ok {
		return h
	}
	if f, ok := errors.AsType[*finished](err); ok {
		return f
	}
	var f journal.Fault
	message, trace := x.prog.Explain(err)
	if known, ok := errors.AsType[*journal.Fault](err); ok {
		f = *known
	} else if e, ok := errors.AsType[*dsl.Error](err); ok {
		f = *x.faultOf(e)
	} else if strings.Contains(err.Error(), tooManySteps) {
		f = *faultf("limit.steps", "the function took more than %d Starlark steps; is a loop endless?", x.eng.limits.Steps)
	} else if dsl.NestsTooDeeply(err) {
		f = *faultf("limit.depth", "%s", message)
	} else if errors.Is(err, dsl.ErrTooLarge) {
		f = *faultf("limit.size", "%s", x.eng.secrets.hide(message))
	} else if s.ctx.Err() != nil {
		return x.classify(s, at, context.Cause(s.ctx))
	} else {
		f = *faultf(codeError, "%s", x.eng.secrets.hide(message))
	}
	if f.Step == "" {
		f.Step, f.Path = s.step, at.path
	}
	if len(f.Trace) < maxTrace {
		f.Trace = slices.Concat(f.Trace, trace[:min(len(trace), maxTrace)])
	}
	return &f
}

const (
	tooManySteps = "Starlark computation cancelled: too many steps"
	maxTrace     = 16
)

func (x *execution) faultOf(e *dsl.Error) *journal.Fault {
	if e == nil {
		return nil
	}
	f := &journal.Fault{Code: e.Code, Message: x.eng.secrets.hide(e.Message), Cause: x.faultOf(e.Cause)}
	if e.Details != nil && e.Details != starlark.None {
		var err error
		if f.Details, err = x.packHidden(e.Details); err != nil {
			f.Message += "; its details cannot be stored: " + err.Error()
		}
	}
	return f
}

// matches reports whether an on_error key names f's code, or one of its causes'.
func matches(f *journal.Fault, key string) bool {
	for ; f != nil; f = f.Cause {
		if key == "*" || f.Code == key || strings.HasPrefix(f.Code, key+".") {
			return true
		}
	}
	return false
}

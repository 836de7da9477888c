package interp

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// A Handler is the Impl of a component that a module declares.
//
// Run starts again from its top after each wait and each crash, and what it had
// already done through c is replayed. So it must touch the world through c alone,
// make the same calls in the same order each time, and return any error from c
// that [Catch] does not accept.
type Handler interface {
	Run(c *Context, input starlark.Value) (starlark.Value, error)
}

// A Context is one function's or one handler's place in a run. It numbers the
// effects made through it, so it belongs to one goroutine.
type Context struct {
	x      *execution
	s      *scope
	f      *frame
	n      int // effects so far
	prints int
	thread *starlark.Thread
}

// From gives the Context of a builtin's call, or nil while the app is loading.
func From(call *dsl.Call) *Context {
	r, _ := dsl.RuntimeOf(call.Thread).(*runtime)
	return (*Context)(r)
}

// runtime is a Context as package dsl sees it.
type runtime Context

func (r *runtime) CallComponent(c *dsl.Component, input starlark.Value) (starlark.Value, error) {
	return (*Context)(r).Call(c, input)
}

func (r *runtime) Secret(s *dsl.Secret) (string, error) { return r.x.eng.Reveal(s) }

// enter runs body with a Context on f, and gives its encoded result.
func (x *execution) enter(s *scope, f *frame, body func(*Context) (starlark.Value, error)) (out string, err error) {
	c := &Context{x: x, s: s, f: f}
	defer func() {
		if r := recover(); r != nil {
			err = faultf(codeError, "a Go function panicked: %s", x.eng.secrets.hide(fmt.Sprint(r)))
		}
		if err != nil {
			err = c.withFailedEffects(x.classify(s, f, err))
		}
	}()
	v, err := body(c)
	if err != nil {
		return "", err
	}
	return x.pack(v)
}

// withFailedEffects has a retry of the run redo the failures that came last,
// whether the function passed them on or raised an error of its own for them.
func (c *Context) withFailedEffects(err error) error {
	fault := asFault(err)
	if fault == nil {
		return err
	}
	c.x.mu.Lock()
	defer c.x.mu.Unlock()
	for i := c.n - 1; i >= 0; i-- {
		f := c.f.kid(strconv.Itoa(i))
		if f == nil || f.entry == nil {
			continue
		}
		if f.entry.State != journal.Failed {
			break
		}
		fault = withRedo(withRedo(fault, f.entry.Fault.Redo...), f.path)
	}
	return fault
}

// function calls a Starlark function of one argument in the frame f.
func (x *execution) function(s *scope, f *frame, fn starlark.Callable, in string) (string, error) {
	return x.enter(s, f, func(c *Context) (starlark.Value, error) {
		arg, err := x.unpack(in)
		if err != nil {
			return nil, err
		}
		return c.Apply(fn, arg)
	})
}

// Apply calls a Starlark function. Its effects are numbered with this Context's.
func (c *Context) Apply(fn starlark.Value, args ...starlark.Value) (starlark.Value, error) {
	if c.thread == nil {
		c.thread = &starlark.Thread{Print: c.print}
		dsl.Bound(c.thread, c.x.eng.limits.Steps)
		dsl.SetRuntime(c.thread, (*runtime)(c))
	}
	defer context.AfterFunc(c.s.ctx, c.cancelThread)()
	v, err := starlark.Call(c.thread, fn, args, nil)
	if err != nil {
		return nil, c.x.classify(c.s, c.f, err)
	}
	return v, nil
}

// cancelThread stops a spinning function, unless it is replaying its way to work
// that must finish first.
func (c *Context) cancelThread() {
	c.x.mu.Lock()
	defer c.x.mu.Unlock()
	if !unfinished(c.f, asFault(context.Cause(c.s.ctx))) {
		c.thread.Cancel("the step was stopped")
	}
}

// print logs a line once. Lines are numbered apart from effects, so that adding a
// print does not change the address of any effect.
func (c *Context) print(_ *starlark.Thread, text string) {
	c.prints++
	f, e := c.x.child(c.f, slotPrefix+"print"+strconv.Itoa(c.prints))
	if e != nil {
		return
	}
	text = c.x.eng.secrets.hide(text)
	c.x.settle(journal.LogEvent, f, &journal.Entry{State: journal.Done, Label: text, Step: c.s.step, At: c.x.now()})
	c.x.emit(c.s, Event{Type: Printed, Text: text}, c.f)
}

// next gives the frame of the next effect, and its entry if it has one.
func (c *Context) next() (*frame, *journal.Entry) {
	x := c.x
	x.mu.Lock()
	defer x.mu.Unlock()
	if c.n > 0 && x.sum.Epoch > 0 {
		x.notePassedLocked(c.f.kid(strconv.Itoa(c.n - 1)))
	}
	f := c.f.grow(strconv.Itoa(c.n))
	c.n++
	f.visited = true
	return f, f.entry
}

// nextIf is next, but clears the frame if it holds other work, as it can after a
// retry of the run.
func (c *Context) nextIf(same func(*journal.Entry) bool) (*frame, *journal.Entry, error) {
	x := c.x
	f, e := c.next()
	if e == nil || same(e) {
		return f, e, nil
	}
	if err := x.changedWrite(e); err != nil {
		return nil, nil, err
	}
	x.mu.Lock()
	if e.State == journal.Open {
		x.closePauseLocked(e)
	}
	x.dropLocked(f)
	x.mu.Unlock()
	c.n--
	f, e = c.next()
	return f, e, nil
}

// Call runs a component. If it fails, the steps inside it have been undone.
func (c *Context) Call(component *dsl.Component, input starlark.Value) (starlark.Value, error) {
	return c.nested(input, func(f *frame, in string) (string, error) {
		return c.x.recorded(c.s, f, component.Name, component.Kind, in, func(own *frame) (string, error) {
			return c.x.component(c.s, own, component, in)
		})
	})
}

// Flow runs one of the Flows of the handler's own component.
func (c *Context) Flow(flow *dsl.Node, input starlark.Value) (starlark.Value, error) {
	return c.nested(input, func(f *frame, in string) (string, error) { return c.x.eval(c.s, f, flow, in) })
}

// nested runs work that has frames of its own as one effect, and keeps its result alone.
func (c *Context) nested(input starlark.Value, body func(f *frame, in string) (string, error)) (starlark.Value, error) {
	x := c.x
	f, e, err := c.nextIf(func(e *journal.Entry) bool { return e.Kind == "" })
	if err != nil {
		return nil, err
	}
	if e == nil {
		in, err := x.pack(input)
		if err != nil {
			return nil, err
		}
		out, fault, err := x.catch(c.s, f, catchable, func() (string, error) { return body(f, in) })
		if err != nil {
			return nil, err
		}
		e = &journal.Entry{State: journal.Done, Value: out}
		if fault != nil {
			e = &journal.Entry{State: journal.Failed, Fault: fault}
		}
		x.mu.Lock()
		x.collapseLocked(c.s, f, e)
		x.mu.Unlock()
	}
	return x.outcome(e)
}

// outcome is the value or the fault of an entry that is Done or Failed.
func (x *execution) outcome(e *journal.Entry) (starlark.Value, error) {
	if e.State == journal.Failed {
		return nil, e.Fault
	}
	return x.unpack(e.Value)
}

// Parallel runs count branches, at most limit at once (0 for all), and gives their
// results in order. Each has a Context of its own, and one that waits does not hold
// up the rest. The first error stops them all, so a branch that means to survive
// an error returns it as a value.
func (c *Context) Parallel(count, limit int, branch func(c *Context, i int) (starlark.Value, error)) ([]starlark.Value, error) {
	x := c.x
	all, err := c.nested(starlark.None, func(f *frame, _ string) (string, error) {
		fan := &fanOut{count: count, limit: limit, name: strconv.Itoa, branch: func(s *scope, f *frame, i int) (string, error) {
			s.memory = c.s.memory
			return x.enter(s, f, func(c *Context) (starlark.Value, error) { return branch(c, i) })
		}}
		results, err := fan.run(x, c.s, f)
		if err != nil {
			return "", err
		}
		values := make(starlark.Tuple, count)
		for i, e := range results {
			if values[i], err = x.unpack(e.Value); err != nil {
				return "", err
			}
		}
		return x.pack(values)
	})
	values, _ := all.(starlark.Tuple)
	return values, err
}

// Record gives what produce gave the first time that the run came here. It is for
// clocks, ids and random numbers; anything that can fail or block needs Do.
func (c *Context) Record(kind string, produce func() starlark.Value) (starlark.Value, error) {
	f, e := c.next()
	if e == nil || e.Kind != kind {
		if err := c.x.changedWrite(e); err != nil {
			return nil, err
		}
		out, err := c.x.pack(produce())
		if err != nil {
			return nil, err
		}
		e = &journal.Entry{State: journal.Done, Kind: kind, Value: out}
		c.x.settle(journal.MarkEvent, f, e)
	}
	return c.x.outcome(e)
}

// Remember keeps a value for the rest of this branch, where Recall finds it.
func (c *Context) Remember(key string, v starlark.Value) error {
	enc, err := c.x.pack(v)
	if err == nil {
		c.x.remember(c.s, key, enc)
	}
	return err
}

// Recall gives the latest value remembered under key in this branch, or nil.
func (c *Context) Recall(key string) (starlark.Value, error) {
	var failure error
	found, err := c.Record("recall", func() starlark.Value {
		c.x.mu.Lock()
		enc, ok := c.x.recallLocked(c.s, key)
		c.x.mu.Unlock()
		if !ok {
			return starlark.Tuple{}
		}
		var v starlark.Value
		if v, failure = c.x.unpack(enc); failure != nil {
			return starlark.Tuple{}
		}
		return starlark.Tuple{v}
	})
	if one, _ := found.(starlark.Tuple); len(one) == 1 {
		return one[0], nil
	}
	return nil, errors.Join(err, failure)
}

// Info says where in which run some work is.
type Info struct {
	ID, RootID, ParentID  string
	Tenant, Owner, Thread string
	Workflow              string // the innermost one, or else the component that the run started at
	Start                 string // the component that the root run started at
	Step                  string // the id of the innermost node
	Depth                 int
	Deadline              time.Time         // the nearest one, or zero
	Meta                  map[string]string // from the Request; do not change it
}

// Info describes the run. It is the same on replay, Deadline aside.
func (c *Context) Info() Info {
	row, run := &c.x.row, c.s.run
	info := Info{
		ID: run.id, RootID: row.Root, ParentID: run.parentID, Tenant: row.Tenant, Owner: row.Owner, Thread: row.Thread,
		Workflow: run.name, Start: row.Start, Step: c.s.step, Depth: run.depth, Meta: c.x.spec.Meta,
	}
	if at := deadlineOf(c.s.ctx); at != 0 {
		info.Deadline = time.UnixMicro(at)
	}
	return info
}

// Program is the program that the run began with.
func (c *Context) Program() *dsl.Program { return c.x.prog }

// Engine is the engine that does the work. Its Program is the app as it is loaded
// now, which providers, addresses and keys are taken from by name.
func (c *Context) Engine() *Engine { return c.x.eng }

// Emit tells the run's observers of progress, unless this work is being replayed.
func (c *Context) Emit(t EventType, text string) {
	c.x.mu.Lock()
	replay := c.f.slot(strconv.Itoa(c.n)) != nil
	c.x.mu.Unlock()
	if !replay {
		c.x.emit(c.s, Event{Type: t, Text: text}, c.f)
	}
}

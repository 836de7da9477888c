package interp

import (
	"context"
	"strconv"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// A scope is what work inherits from the nodes around it. It is copied to be changed.
type scope struct {
	ctx     context.Context
	run     *runScope
	memory  *frame // the branch that run.result writes to
	step    string // the id of the innermost node
	ledger  string // the key that run.charge defaults to, inside a component
	span    string // the trace context of the innermost step
	calls   int    // how many components it is inside
	retry   int
	budgets []journal.Bound
	guard   *guard
	undoing bool
}

// eval runs a node in the frame f, and gives its encoded output. Running it again
// in the same frame, after a crash or a wait, carries on where it left off.
func (x *execution) eval(s *scope, f *frame, n *dsl.Node, in string) (string, error) {
	if len(f.path) > maxAddress {
		return "", faultf("limit.depth", "%s: nodes are nested too deeply here; nest fewer, or give them shorter names", n.Pos)
	}
	if n.Name == "" {
		return x.evalKind(s, f, n, in)
	}
	inner := *s
	inner.step = n.ID
	out, err := x.recorded(&inner, f, n.Name, kindOf(n), in, func(own *frame) (string, error) {
		return x.evalKind(&inner, own, n, in)
	})
	if err == nil && x.prog.Remembers(n.Name) {
		x.remember(s, "result:"+n.Name, out)
	}
	return out, err
}

func (x *execution) evalKind(s *scope, f *frame, n *dsl.Node, in string) (string, error) {
	switch n.Kind {
	case dsl.SeqNode:
		return x.sequence(s, f, n.Items, in)
	case dsl.FuncNode:
		if err := x.countStep(s, f); err != nil {
			return "", err
		}
		return x.function(s, f, n.Fn, in)
	case dsl.CallNode:
		if err := x.countStep(s, f); err != nil {
			return "", err
		}
		return x.component(s, f, n.Component, in)
	case dsl.StepNode:
		return x.step(s, f, n, in)
	case dsl.SwitchNode:
		return x.choose(s, f, n, in)
	case dsl.ParallelNode:
		return x.parallel(s, f, n, in)
	case dsl.EachNode:
		return x.each(s, f, n, in)
	case dsl.LoopNode:
		return x.loop(s, f, n, in)
	default:
		return "", &finished{in}
	}
}

// kindOf names a node's kind for the history.
func kindOf(n *dsl.Node) string {
	switch {
	case n.Kind == dsl.CallNode:
		return n.Component.Kind
	case n.Kind == dsl.StepNode && n.Body.Kind != dsl.SeqNode && n.Body.Name == "":
		return kindOf(n.Body)
	}
	return n.Kind.String()
}

// recorded runs body in f's child of the given name, as one step of the history.
func (x *execution) recorded(s *scope, f *frame, name, kind, in string, body func(*frame) (string, error)) (string, error) {
	step := journal.Entry{State: journal.Begun, Kind: kind, Label: name, Step: s.step}
	x.mu.Lock()
	own := f.grow(name)
	if err := x.interruptedLocked(s, own); err != nil {
		x.mu.Unlock()
		return "", err
	}
	var line *journal.Event
	first, batch := !own.begun, x.next
	if first {
		own.begun = true
		line = x.logLocked(journal.StepEvent, own.path, &step)
		line.Entry.Input, line.Entry.Start = in, x.now()
	}
	x.mu.Unlock()
	x.emit(s, Event{Type: StepStarted, Name: name, Kind: kind, Resumed: !first}, own)
	x.eng.crashPoint(PointBeforeStep, name)

	out, err := x.stepSpan(s, Span{Name: name, Kind: kind, Resumed: !first}, own, body)
	if err != nil && x.probe.guesses() {
		out, err = x.probe.standIn(s, own.path, err)
	}

	ended := Event{Type: StepFinished, Name: name, Kind: kind}
	step.State, step.Value, step.At = journal.Done, out, x.now()
	if fault := asFault(err); fault != nil {
		if fault.Step == "" {
			placed := *fault
			placed.Step, placed.Path = s.step, own.path
			fault, err = &placed, &placed
		}
		step.State, step.Fault = journal.Failed, &journal.Fault{Code: fault.Code, Message: fault.Message, Trace: fault.Trace}
		ended.Type, ended.Text = StepFailed, fault.Error()
	} else if done := asFinished(err); done != nil {
		step.Value = done.value
	} else if err != nil {
		ended.Type = StepParked
		x.emit(s, ended, own)
		return "", err
	}
	x.emit(s, ended, own)

	x.lockWithRoom()
	defer x.mu.Unlock()
	if first && batch == x.next { // its beginning is not yet committed, so one line will do
		step.Input, step.Start = in, line.Entry.Start
		line.Entry = step
		batch.bytes += len(out)
	} else {
		x.logLocked(journal.StepEvent, own.path, &step)
	}
	if len(x.next.events) >= maxPendingEvents || x.next.bytes >= maxPendingBytes {
		if failed := x.syncLocked(); failed != nil {
			return "", failed
		}
	}
	return out, err
}

// sequence runs nodes in turn. It keeps only its position and the value there.
func (x *execution) sequence(s *scope, f *frame, items []*dsl.Node, in string) (string, error) {
	if len(items) == 0 {
		return in, nil
	}
	at, e := x.child(f, slotPosition)
	i := 0
	if e != nil {
		i, in = e.N, e.Value
	}
	for ; i < len(items); i++ {
		name := items[i].Name
		out, err := x.eval(s, f, items[i], in)
		if err != nil {
			return "", err
		}
		in = out
		x.mu.Lock()
		x.setLocked(at, &journal.Entry{State: journal.Begun, N: i + 1, Value: out})
		x.dropLocked(f.kid(name))
		x.next.progress = true
		x.mu.Unlock()
		x.eng.crashPoint(PointAfterStep, name)
	}
	return in, nil
}

// choose runs a switch.
func (x *execution) choose(s *scope, f *frame, n *dsl.Node, in string) (string, error) {
	key, err := x.decide(s, f, n.By, in)
	if err != nil {
		return "", err
	}
	flow, ok := n.Select(key)
	if !ok {
		return "", faultf("switch.no-case", "%s: the switch has no case for %.200s, and no default", n.Pos, key.String())
	}
	return x.eval(s, f, flow, in)
}

// decide asks one of a node's own functions about a value. With no function, the
// answer is the value.
func (x *execution) decide(s *scope, f *frame, fn starlark.Callable, in string) (starlark.Value, error) {
	if fn != nil {
		var err error
		if in, err = x.once(s, f, slotDecide, func(own *frame) (string, error) { return x.function(s, own, fn, in) }); err != nil {
			return nil, err
		}
	}
	return x.unpack(in)
}

// once runs body in a slot of f, and keeps its result. A replay of body could be
// stopped on its way to the work beside it that must be let finish.
func (x *execution) once(s *scope, f *frame, slot string, body func(own *frame) (string, error)) (string, error) {
	own, e := x.child(f, slot)
	if e != nil {
		return e.Value, nil
	}
	out, err := body(own)
	if err == nil {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.collapseLocked(s, own, &journal.Entry{State: journal.Done, Value: out})
	}
	return out, err
}

func (x *execution) loop(s *scope, f *frame, n *dsl.Node, in string) (string, error) {
	at, e := x.child(f, slotPosition)
	visits := 0
	if e != nil {
		if e.State == journal.Done {
			return e.Value, nil
		}
		visits, in = e.N, e.Value
	}
	for n.Max == 0 || visits < n.Max {
		visit, _ := x.child(f, strconv.Itoa(visits))
		out, err := x.eval(s, visit, n.Body, in)
		if err != nil {
			return "", err
		}
		var enough starlark.Value = starlark.False
		if n.Until != nil {
			if enough, err = x.decide(s, visit, n.Until, out); err != nil {
				return "", err
			}
		}
		in, visits = out, visits+1
		e = &journal.Entry{State: journal.Begun, N: visits, Value: out}
		if enough.Truth() {
			e.State = journal.Done
		}
		x.mu.Lock()
		x.setLocked(at, e)
		x.dropLocked(visit)
		x.mu.Unlock()
		if e.State == journal.Done {
			return out, nil
		}
	}
	if n.KeepLast || n.Until == nil {
		return in, nil
	}
	return "", faultf("limit.visits", "the loop ran %d times and until was never true; raise max, or set on_max = \"last\"", n.Max)
}

// countStep counts a function or a component against its workflow's max_steps, once.
func (x *execution) countStep(s *scope, f *frame) error {
	if s.run.maxSteps == 0 {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if f.slot(slotCounted) != nil {
		return nil
	}
	taken := 0
	if e := s.run.frame.slot(slotSteps); e != nil {
		taken = e.N
	}
	if taken >= s.run.maxSteps {
		return faultf("limit.steps", "%s has taken its max_steps of %d", s.run.name, s.run.maxSteps)
	}
	x.setLocked(s.run.frame.grow(slotSteps), &journal.Entry{State: journal.Begun, N: taken + 1})
	x.setLocked(f.grow(slotCounted), &journal.Entry{State: journal.Begun})
	return nil
}

// remember keeps a value for the rest of this branch.
func (x *execution) remember(s *scope, key, value string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.setLocked(s.memory.grow(slotMemory).grow(escape(key)), &journal.Entry{State: journal.Begun, Value: value})
}

// recallLocked finds what this branch, or one that it forked from, remembered.
func (x *execution) recallLocked(s *scope, key string) (string, bool) {
	key = escape(key)
	for f := s.memory; f != nil; f = f.parent {
		if e := f.kid(slotMemory).slot(key); e != nil {
			return e.Value, true
		}
		if f == s.run.frame {
			break
		}
	}
	value, ok := s.run.memory[key]
	return value, ok
}

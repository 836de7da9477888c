package interp

import (
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// A Withdrawer is a Handler whose request starts work elsewhere, which must be called
// off if the handler is cancelled, times out or fails before it has seen that work end.
type Withdrawer interface {
	Handler
	// Withdraw runs as an undo does, even if the handler was parked. key is the
	// idempotency key of the request, and token is the latest of its Pledge.
	Withdraw(c *Context, key string, token starlark.Value) error
}

// A Pledge has the engine call Withdraw on a component's Impl, unless the request
// certainly did not arrive, or its handler calls [Context.Discharge].
type Pledge struct {
	Component *dsl.Component
	Token     starlark.Value
}

// kindPledge marks the undo that a pledge is kept as.
const kindPledge = "pledge"

func (c *Context) pledgeLocked() *frame {
	return c.x.top.kid(slotUndo).find(c.x.rel(c.f.path)).kid(slotPledge).kid(slotUndo)
}

// pledge registers p for the request at f, in time for the commit of its intent. It
// reports whether no earlier attempt had done so.
func (c *Context) pledge(f *frame, p *Pledge) (fresh bool, _ error) {
	x, s := c.x, c.s
	token, err := x.pack(p.Token)
	if err != nil || s.undoing {
		return false, err
	}
	key := x.key(f)
	x.mu.Lock()
	defer x.mu.Unlock()
	if c.pledgeLocked() != nil {
		return false, nil
	}
	e := journal.Entry{
		State: journal.Begun, Kind: kindPledge, Step: s.step, Label: p.Component.Name, Value: token, Paths: []string{key},
		ID: s.run.id, Depth: s.run.depth, Epoch: x.epochLocked(f),
	}
	if s.run.input != x.spec.Input {
		e.Input = s.run.input
	}
	x.addUndoLocked(c.f.path+"/"+slotPledge, e)
	return true, nil
}

// Repledge replaces the token of the handler's pledge, if it has one.
func (c *Context) Repledge(token starlark.Value) error {
	packed, err := c.x.pack(token)
	c.x.mu.Lock()
	defer c.x.mu.Unlock()
	if u := c.pledgeLocked(); u != nil && err == nil && u.entry.Value != packed {
		e := *u.entry
		e.Value = packed
		c.x.setLocked(u, &e)
	}
	return err
}

// Discharge says that the work which the handler pledged to call off has ended, or is to go on alone.
func (c *Context) Discharge() {
	c.x.mu.Lock()
	defer c.x.mu.Unlock()
	if u := c.pledgeLocked(); u != nil {
		c.x.dropUndoLocked(u)
	}
}

func (x *execution) withdraw(s *scope, f *frame, e *journal.Entry) (string, error) {
	return x.enter(s, f, func(c *Context) (starlark.Value, error) {
		var w Withdrawer
		if component := x.prog.Component(e.Label); component != nil {
			w, _ = component.Impl.(Withdrawer)
		}
		if w == nil {
			return nil, dsl.Errorf(codeError, "the app no longer has %s, whose work is to be called off", e.Label)
		}
		token, err := x.unpack(e.Value)
		if err != nil {
			return nil, err
		}
		return starlark.None, w.Withdraw(c, e.Paths[0], token)
	})
}

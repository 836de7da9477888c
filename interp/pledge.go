package interp

import (
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// A Withdrawer calls off work that a handler's request started elsewhere, if the handler
// is cancelled, times out or fails before it has seen that work end.
type Withdrawer interface {
	// Withdraw runs as an undo does, even if the handler was parked. key is the
	// idempotency key of the request, and token is the latest of its Pledge.
	Withdraw(c *Context, key string, token starlark.Value) error
}

// A Pledge has the engine call Withdraw, unless the request certainly did not
// arrive, or its handler calls [Context.Discharge].
type Pledge struct {
	// Kind and Name are those of a declaration that is a Withdrawer. With no Kind, Name is
	// that of a component whose Impl is one.
	Kind, Name string
	Token      starlark.Value
}

// kindPledge marks the undo that a pledge is kept as.
const kindPledge = "pledge"

// pledgeOverLocked gives the pledge of the handler at f, or the one that is being withdrawn there.
func (x *execution) pledgeOverLocked(f *frame) *frame {
	if u := x.top.kid(slotUndo).find(x.rel(f.path)).kid(slotPledge).kid(slotUndo); u != nil {
		return u
	}
	for ; f.parent != nil; f = f.parent {
		if f.name == slotUndo && f.parent.name == slotPledge {
			return f
		}
	}
	return nil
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
	if x.pledgeOverLocked(c.f) != nil {
		return false, nil
	}
	e := journal.Entry{
		State: journal.Begun, Kind: kindPledge, Step: s.step, Label: p.Name, Value: token, Paths: []string{key, p.Kind},
		ID: s.run.id, Depth: s.run.depth, Epoch: x.epochLocked(f),
	}
	if s.run.input != x.spec.Input {
		e.Input = s.run.input
	}
	x.addUndoLocked(c.f.path+"/"+slotPledge, e)
	return true, nil
}

// Pledge gives the handler a pledge, or replaces the token of the one that it has. Work that is
// found going on after a retry of the run has the rest of its share reserved again, and it is the
// error limit.budget if that no longer fits.
func (c *Context) Pledge(p *Pledge) error {
	if _, err := c.pledge(c.f, p); err != nil || c.s.undoing {
		return err
	}
	packed, err := c.x.pack(p.Token)
	if err != nil {
		return err
	}
	c.x.mu.Lock()
	if u := c.x.pledgeOverLocked(c.f); u.entry.Value != packed {
		e := *u.entry
		e.Value = packed
		c.x.setLocked(u, &e)
	}
	c.x.mu.Unlock()
	return c.renew()
}

// Discharge says that the work which the handler pledged to call off has ended, or is to go on alone.
func (c *Context) Discharge() {
	c.x.mu.Lock()
	defer c.x.mu.Unlock()
	if !c.hearsMoreLocked() { // else it has been taken up again since
		c.dischargeLocked()
	}
}

// unpledge takes back the pledge of a request that did not arrive.
func (c *Context) unpledge() {
	c.x.mu.Lock()
	defer c.x.mu.Unlock()
	c.dischargeLocked()
}

func (c *Context) dischargeLocked() {
	if u := c.x.pledgeOverLocked(c.f); u != nil && !c.s.undoing {
		c.x.freeKeptLocked(u, false)
		c.x.dropUndoLocked(u)
	}
}

func (x *execution) withdraw(s *scope, f *frame, e *journal.Entry) (string, error) {
	return x.enter(s, f, func(c *Context) (starlark.Value, error) {
		w, _ := x.prog.Declared(e.Paths[1], e.Label).(Withdrawer)
		if component := x.prog.Component(e.Label); component != nil && e.Paths[1] == "" {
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

package interp

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"sync"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// component runs any component in the frame f, and checks both of its values.
func (x *execution) component(s *scope, f *frame, c *dsl.Component, in string) (out string, err error) {
	if in, err = x.conform(c.Input, in, codeInput, c.Name); err != nil {
		return "", err
	}
	if len(f.path) > maxAddress || s.calls > maxCalls && s.run.maxDepth == 0 {
		return "", faultf("limit.depth", "components are nested too deeply at %s; does it call itself without end?", c.Name)
	}
	inner := *s
	inner.calls++
	if s, inner.ledger = &inner, ""; c.Kind != "workflow" {
		inner.ledger = c.Kind + ":" + c.Name
	}
	switch impl := c.Impl.(type) {
	case *dsl.Workflow:
		return x.workflow(s, f, c, impl, in)
	case *dsl.Tool:
		out, err = x.tool(s, f, c, impl, in)
	case Handler:
		out, err = x.enter(s, f, func(ctx *Context) (starlark.Value, error) {
			input, err := x.unpack(in)
			if err != nil {
				return nil, err
			}
			return impl.Run(ctx, input)
		})
	default:
		err = faultf(codeError, "%s cannot be run: its module gave it no handler", c.Name)
	}
	if err != nil {
		return "", err
	}
	return x.conform(c.Output, out, codeOutput, c.Name)
}

const (
	// maxCalls is how deeply components may nest where no max_depth says otherwise.
	maxCalls = 128
	// maxAddress keeps an address within a store's limit on keys.
	maxAddress = 15000
)

// A runScope is one run as scripts see it: the root, a placed child, or a child
// workflow that runs under its parent's lease.
type runScope struct {
	id, parentID    string
	name, input     string
	depth, maxDepth int
	maxSteps        int
	frame           *frame
	memory          map[string]string // what a placed child's parent remembered
	// unclaimed is true of a root or a placed run until it enters its first workflow,
	// which is then that run itself and no child of it.
	unclaimed *frame
	permit    *permit
}

func (x *execution) workflow(outer *scope, f *frame, c *dsl.Component, w *dsl.Workflow, in string) (string, error) {
	parent := outer.run
	own, _ := x.child(f, slotRun)
	run := &runScope{id: parent.id, parentID: parent.parentID, name: c.Name, input: in, depth: parent.depth, maxSteps: w.MaxSteps, frame: own}
	if run.maxDepth = parent.maxDepth; w.MaxDepth > 0 && (run.maxDepth == 0 || w.MaxDepth < run.maxDepth) {
		run.maxDepth = w.MaxDepth
	}
	if parent.unclaimed != f {
		run.id, run.parentID = x.row.ID+inlineMark+keyOf(x.spec.Seed, f.path, 0)[:10], parent.id
		run.depth++
	} else if x.row.Parent != "" {
		run.depth++
	}
	if run.maxDepth > 0 && run.depth > run.maxDepth {
		return "", faultf("limit.depth", "%s would run at depth %d, and max_depth is %d", c.Name, run.depth, run.maxDepth)
	}
	if run.id != parent.id {
		x.noteChild(own, run.id)
		defer parent.permit.lend(outer.ctx)()
		run.permit = &permit{pool: x.permits}
		run.permit.take(outer.ctx)
		defer run.permit.give()
	}
	s := outer.bindIn(run, w.Budgets, own)
	s.memory = own
	out, err := x.within(s, own, w.Deadline, codeDeadline, c.Name, func(s *scope) (string, error) {
		return x.eval(s, own, w.Flow, in)
	})
	if done := asFinished(err); done != nil {
		out, err = done.value, nil
	}
	if err != nil {
		return "", release(err, own.path)
	}
	return x.conform(c.Output, out, codeOutput, c.Name)
}

// inlineMark joins the id of a child workflow to that of the run whose lease it shares.
const inlineMark = "~"

// noteChild puts a child's id in the history, on the step that runs it.
func (x *execution) noteChild(own *frame, id string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !own.begun {
		own.begun = true
		x.logLocked(journal.StepEvent, own.parent.path, &journal.Entry{ID: id})
	}
}

// keyOf derives a stable, unguessable name from an address.
func keyOf(seed, path string, epoch int) string {
	sum := sha256.Sum256([]byte(seed + path + "\x00" + strconv.Itoa(epoch)))
	return hex.EncodeToString(sum[:16])
}

// key is the idempotency key of the work at f.
func (x *execution) key(f *frame) string {
	x.mu.Lock()
	epoch := x.epochLocked(f)
	x.mu.Unlock()
	return keyOf(x.spec.Seed, f.path, epoch)
}

// A permit is a child's share of max_concurrent_executions. A child gives it up
// while its own children run, so recursion cannot deadlock. A nil permit, as a
// root has, is always free.
type permit struct {
	pool chan struct{}
	mu   sync.Mutex
	held bool
	lent int
}

// take waits for a place. Stopped work goes on without one, as it only unwinds.
func (p *permit) take(ctx context.Context) {
	select {
	case p.pool <- struct{}{}:
		p.held = true
	case <-ctx.Done():
	}
}

func (p *permit) give() {
	if p.held {
		p.held = false
		<-p.pool
	}
}

func (p *permit) lend(ctx context.Context) (takeBack func()) {
	if p == nil {
		return func() {}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lent++
	p.give()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.lent--; p.lent == 0 {
			p.take(ctx)
		}
	}
}

func (x *execution) tool(s *scope, f *frame, c *dsl.Component, t *dsl.Tool, in string) (string, error) {
	if t.Approval != nil {
		var err error
		in, err = x.once(s, f, slotDecide, func(own *frame) (string, error) {
			return x.enter(s, own, func(ctx *Context) (starlark.Value, error) {
				input, err := x.unpack(in)
				if err != nil {
					return nil, err
				}
				return ctx.Approve(c, t.Approval, t.Approver, input)
			})
		})
		if err != nil {
			return "", err
		}
	}
	if t.Price > 0 {
		_, err := x.once(s, f, slotPrefix+"price", func(own *frame) (string, error) {
			return "", x.charge(s, own, "tool:"+c.Name, t.Price)
		})
		if err != nil {
			return "", err
		}
	}
	return x.within(s, f, t.Timeout, codeTimeout, c.Name, func(s *scope) (string, error) {
		return x.function(s, f, t.Fn, in)
	})
}

// Approve asks a person before component runs, if policy (True, or a function of
// the input) says so. It gives the input to run with, which the person may have
// edited. A refusal is the error tool.refused.
func (c *Context) Approve(component *dsl.Component, policy starlark.Value, to string, input starlark.Value) (starlark.Value, error) {
	if fn, ok := policy.(starlark.Callable); ok {
		var err error
		if policy, err = c.Apply(fn, input); err != nil {
			return nil, err
		}
	}
	if !policy.Truth() {
		return input, nil
	}
	decision := dsl.NewRecordType("ToolApproval", append(approvalType.Fields()[:2:2], dsl.Field{
		Name: "input", Type: dsl.Optional(component.Input), Default: starlark.None, Doc: "Arguments to use in place of the ones shown",
	})...)
	v, err := c.Pause(Question{Name: component.Name, Payload: input, Decision: decision, To: to})
	if err != nil {
		return nil, err
	}
	answer := v.(*dsl.Record)
	if !answer.Get("approved").Truth() {
		refusal := dsl.Errorf("tool.refused", "the call of %s was not approved", component.Name)
		if reason, ok := starlark.AsString(answer.Get("reason")); ok && reason != "" {
			refusal.Message += ": " + reason
		}
		return nil, refusal
	}
	if edited := answer.Get("input"); edited != starlark.None {
		return component.Input.Conform(edited)
	}
	return input, nil
}

// noted is the part of an entry that says what and where it is.
func noted(s *scope, kind, label string) journal.Entry {
	return journal.Entry{Kind: kind, Label: label, Step: s.step}
}

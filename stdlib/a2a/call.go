package a2a

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/internal/outbound"
	"github.com/agrun/agrun/stdlib/internal/shape"
	"github.com/agrun/agrun/stdlib/mesh"
)

const (
	// fewRetries sits through some seconds of a service's absence, and manyRetries through
	// some minutes, which is for a run of its that is safe meanwhile.
	fewRetries  = 5
	manyRetries = 20
)

// A call is one use of a remote by a run, with the questions and the waiting that come before its result.
type call struct {
	*remote
	c        *interp.Context
	mesh     mesh.Call
	computed []starlark.Tuple // the headers that its function gave
	heard    bool             // the last reply came from the service just now, and not from the journal
}

// A handle is what is known of the run that a call began.
type handle struct {
	ID      string    `json:"id,omitempty"`
	Thread  string    `json:"thread,omitempty"`
	Key     string    `json:"-"`
	Charged dsl.Money `json:"charged,omitempty"`
}

func (x *call) pledge(h handle) *interp.Pledge {
	return &interp.Pledge{Name: x.component.Name, Token: starlark.String(marshal(h))}
}

// A reply is what the journal keeps of a result.
type reply struct {
	Status string `json:"status"`
	handle
	Output  json.RawMessage `json:"output,omitempty"`
	Pause   *question       `json:"pause,omitempty"`
	Code    string          `json:"code,omitempty"`
	Error   string          `json:"error,omitempty"`
	Details json.RawMessage `json:"details,omitempty"`
}

// A client speaks one of the protocols, for one attempt.
type client interface {
	execute(input json.RawMessage, thread string, detached bool) (*reply, error)
	resume(h *handle, q *question, decision json.RawMessage) (*reply, error)
	status(h *handle) (*reply, error)
	// cancel gives nil if the service has nothing to cancel.
	cancel(h *handle) (*reply, error)
}

func (r *remote) newCall(c *interp.Context) (*call, error) {
	x := &call{remote: r, c: c}
	x.mesh = mesh.Call{Engine: c.Engine(), Application: r.application, Price: r.price, Ledger: kind + ":" + cmp.Or(r.application, r.component.Name)}
	if fn, ok := r.headers.(starlark.Callable); ok {
		headers, err := c.Apply(fn)
		if err != nil {
			return nil, err
		}
		if x.computed, err = outbound.Pairs(headers); err != nil {
			return nil, dsl.Errorf("step.error", "the headers of %s: %v", r.component.Name, err)
		}
	}
	return x, nil
}

// do makes an effect of what ask does with a client.
func (x *call) do(effect interp.Effect, ask func(client, *interp.Attempt) (*reply, error)) (*reply, error) {
	x.mesh.Meter(&effect, effect.Kind == "a2a.call" || effect.Kind == "a2a.send")
	effect.Label, effect.Args = x.label(), x.label()+" "+effect.Args
	effect.Run = func(a *interp.Attempt) (starlark.Value, error) {
		p, err := x.newPost(a)
		if err != nil {
			return nil, err
		}
		var c client = simpleClient{p}
		if x.standard {
			c = standardClient{p}
		}
		r, err := ask(c, a)
		if err != nil {
			return nil, err
		}
		if x.heard = true; effect.Kind == "a2a.cancel" || ended(r.Status) {
			a.Ended()
		}
		v, err := dsl.Any.FromJSON(marshal(r))
		if err != nil {
			return nil, p.unreadable(err)
		}
		return v, nil
	}
	v, err := x.c.Do(effect)
	if err != nil || v == starlark.None {
		return nil, err
	}
	text, err := dsl.Any.ToJSON(v)
	r := new(reply)
	err = cmp.Or(err, json.Unmarshal(text, r))
	x.mesh.Charged = r.Charged
	return r, err
}

// Run implements interp.Handler.
func (v variant) Run(c *interp.Context, input starlark.Value) (starlark.Value, error) {
	x, err := v.newCall(c)
	if err != nil {
		return nil, err
	}
	r, err := x.begin(v, input)
	if err == nil && v.detached {
		return v.sent.New(starlark.String(r.ID), starlark.String(r.Thread)), nil
	}
	for waited := time.Duration(0); err == nil; {
		if !ended(r.Status) {
			err = c.Pledge(x.pledge(r.handle))
		}
		switch {
		case err != nil:
		case r.Status == finished:
			c.Discharge()
			return x.output(r)
		case ended(r.Status):
			r, err = x.fail(r)
		case r.Pause != nil:
			r, err = x.relay(r)
		default: // it waits for its own operator or timer
			if waited == 0 && r.Status == paused {
				c.Emit(interp.Progress, fmt.Sprintf("%s waits for its operator, as its run %s", x.label(), r.ID))
			}
			pause := min(max(waited/8, 200*time.Millisecond), 5*time.Minute)
			if waited, err = waited+pause, c.Sleep(pause); err == nil {
				r, err = x.poll(r)
			}
		}
	}
	return nil, err
}

func (x *call) begin(v variant, input starlark.Value) (*reply, error) {
	args, err := dsl.Encode(input)
	if err != nil {
		return nil, err
	}
	effect := interp.Effect{Kind: "a2a.call", Args: v.thread + " " + args, Write: true, Repeatable: x.idempotent, Adopt: func(given starlark.Value) (starlark.Value, error) {
		fit, err := x.component.Output.Conform(given)
		if v.detached {
			fit, err = starlark.None, nil
		}
		if err != nil {
			return nil, err
		}
		text, err := x.component.Output.ToJSON(fit)
		if err != nil {
			return nil, err
		}
		return dsl.Any.FromJSON(marshal(reply{Status: finished, Output: text, handle: handle{Thread: v.thread}}))
	}}
	if x.idempotent {
		effect.Retries = fewRetries
	}
	if x.mesh.Detached = v.detached; v.detached {
		effect.Kind = "a2a.send"
	} else {
		effect.Pledge = x.pledge(handle{Thread: v.thread})
	}
	return x.do(effect, func(c client, a *interp.Attempt) (*reply, error) {
		var hidden error
		opened := dsl.MapSecrets(input, func(s *dsl.Secret) starlark.Value {
			address, _ := starlark.AsString(x.url)
			text, err := a.Reveal(s, address)
			hidden = cmp.Or(hidden, err)
			return starlark.String(text)
		})
		if hidden != nil {
			return nil, hidden
		}
		text, err := x.component.Input.ToJSON(opened)
		if err != nil {
			return nil, dsl.Errorf(codeInput, "the input of %s: %v", x.component.Name, err)
		}
		return c.execute(text, v.thread, v.detached)
	})
}

func (x *call) output(r *reply) (starlark.Value, error) {
	if r.Output == nil {
		r.Output = json.RawMessage("null")
	}
	v, err := x.component.Output.FromReply(r.Output)
	if err != nil {
		return nil, dsl.Errorf("output.invalid", "the output of %s (its run %s): %v", x.label(), r.ID, err)
	}
	return v, nil
}

func (x *call) poll(r *reply) (*reply, error) {
	return x.do(interp.Effect{Kind: "a2a.status", Args: r.ID, Retries: manyRetries}, func(c client, _ *interp.Attempt) (*reply, error) {
		return c.status(&r.handle)
	})
}

// fail raises the error of a run that has ended without an output. It does so in an effect
// of its own, so that a retry of this run asks whether that run has been put right, and
// neither begins another nor counts its spend twice.
func (x *call) fail(r *reply) (*reply, error) {
	x.c.Discharge()
	return x.do(interp.Effect{Kind: "a2a.status", Args: r.ID}, func(c client, _ *interp.Attempt) (*reply, error) {
		if !x.heard {
			if now, err := c.status(&r.handle); err == nil && (now.Status == finished || !ended(now.Status) || now.Charged > r.Charged) {
				return now, nil
			}
		}
		e := dsl.Errorf(cmp.Or(r.Code, codeFailed), "%s: %.4000s", x.label(), cmp.Or(r.Error, "its run "+r.Status))
		if r.Status == cancelled || r.Code == "run.cancelled" {
			e = dsl.Errorf(codeCancelled, "%s: its run %s was cancelled", x.label(), r.ID)
		}
		e.Details, _ = dsl.Any.FromJSON(r.Details) // it may have none
		return nil, e
	})
}

// relay puts the service's question to whoever can answer this run's, and sends the answer back.
func (x *call) relay(r *reply) (*reply, error) {
	p := r.Pause
	schema := gjson.ParseBytes(p.Schema)
	q := interp.Question{Name: cmp.Or(p.Name, x.component.Name), To: interp.ToCaller, Decision: shape.TypeOf(cmp.Or(schema.Get("title").Str, "Decision"), schema, 0)}
	if p.To == interp.ToOperator { // the service lets us answer for its operator, and so may ours alone
		q.To = p.To
	}
	if !p.Expires.IsZero() {
		q.Timeout = max(p.Expires.Sub(x.c.Engine().Now()), time.Second)
	}
	q.Payload, _ = dsl.Any.FromJSON(p.Payload) // it may have none
	answer, err := x.c.Pause(q)
	if coded, ok := interp.Catch(err); ok && coded.Code == "pause.expired" { // what follows is the service's to say
		return x.poll(r)
	} else if err != nil {
		return nil, err
	}
	decision, err := q.Decision.ToJSON(answer)
	if err != nil {
		return nil, err
	}
	// A pause takes one answer, so one that names its pause is safe to send again.
	effect := interp.Effect{Kind: "a2a.resume", Args: r.ID + " " + string(decision), Write: true, Repeatable: p.ID != "" || x.idempotent, Retries: manyRetries}
	return x.do(effect, func(c client, a *interp.Attempt) (*reply, error) {
		next, err := c.resume(&r.handle, p, decision)
		f, ok := errors.AsType[*interp.Failure](err)
		if !ok || f.MayHaveArrived || f.Transient || f.Err.Code == codeRejected {
			return next, err
		}
		if f.Err.Code == codeInput { // the question will be asked again
			a.Emit(interp.Progress, f.Err.Message)
		}
		return c.status(&r.handle)
	})
}

func (x *call) cancel(h *handle) error {
	effect := interp.Effect{Kind: "a2a.cancel", Args: h.Thread + " " + h.ID, Write: true, Repeatable: true, Retries: fewRetries}
	if x.mesh.Charged = h.Charged; h.Key == "" { // the thread's runs are not this call's to pay for
		x.mesh.Price, x.mesh.Ledger = 0, ""
	}
	_, err := x.do(effect, func(c client, a *interp.Attempt) (*reply, error) {
		r, err := c.cancel(h)
		if r == nil && err == nil && h.Key != "" && h.ID == "" && a.Number < 3 { // it may have overtaken the call
			return nil, &interp.Failure{Err: dsl.Errorf(codeNotFound, "%s has no such run yet", x.label()), Transient: true}
		}
		return r, err
	})
	return err
}

// Withdraw implements interp.Withdrawer.
func (r *remote) Withdraw(c *interp.Context, key string, token starlark.Value) error {
	h := &handle{Key: key}
	x, err := r.newCall(c)
	if err == nil {
		err = json.Unmarshal([]byte(token.(starlark.String)), h)
	}
	if h.Thread = cmp.Or(h.Thread, key); err == nil {
		err = x.cancel(h)
	}
	return mesh.Withdrawn(c, r.label(), err, "thread", h.Thread)
}

package llm

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm/model"
)

const (
	// patience is the longest Retry-After that is waited out when another model could answer.
	patience = 10 * time.Second
	// lowered marks, in an error's details, a reply cut off at a limit that a budget set.
	lowered = starlark.String("the token limit was lowered to fit a budget")
)

// A Request asks a model for its next turn. Complete fills in Model, Origin, APIKey,
// Headers and OnText.
type Request struct {
	model.Request
	Stream      bool // report the text to the run's observers as it arrives
	HasFallback bool // another model can answer, so give up sooner
	// History counts the first messages, which come from outside the run. A reply
	// still stands on replay if they have changed.
	History int
}

// Complete asks the model once for the run, however often the caller is replayed.
// The journal keeps the reply and a hash of the request.
func (m *Model) Complete(c *interp.Context, req *Request) (model.Message, error) {
	x := exchange{Model: m, c: c, asked: req, elastic: req.MaxTokens == 0}
	v, err := x.do()
	if e, ok := interp.Catch(err); ok && e.Details == lowered {
		// At full size it waits for other requests to land, or says what is spent.
		x.elastic = false
		v, err = x.do()
	}
	if err != nil {
		return model.Message{}, err
	}
	return DecodeMessage(v), nil
}

// An exchange is one effect: a request, and the attempts at it.
type exchange struct {
	*Model
	c       *interp.Context
	asked   *Request
	elastic bool // the token limit may be lowered to fit a budget

	// These belong to the current attempt.
	to      *route
	req     model.Request
	prompt  int64 // its typical size in tokens
	lowered bool
	entered bool  // it holds a place in the rate limiter
	seat    *seat // under a budget
}

func (x *exchange) do() (starlark.Value, error) {
	defer x.release()
	return x.c.Do(interp.Effect{
		Kind: "model", Label: x.name, Args: x.digest(), Ledger: "model:" + x.name,
		Before: x.prepare, Run: x.send,
	})
}

// digest stands for all that the model is told, but the history.
func (x *exchange) digest() string {
	var d xxhash.Digest
	d.Reset()
	add := func(parts ...string) {
		for _, s := range parts {
			_, _ = d.WriteString(s) // a hash takes any bytes
			_, _ = d.WriteString("\x00")
		}
	}
	add(x.name, x.asked.System)
	for _, t := range x.asked.Tools {
		add(t.Name, t.Description, t.Schema)
	}
	for i := x.asked.History; i < len(x.asked.Messages); i++ {
		m := &x.asked.Messages[i]
		add(string(m.Role), m.Text)
		for _, f := range m.Files {
			_, _ = d.Write(f.Data)
		}
		for j := range m.Calls {
			add(m.Calls[j].Name, m.Calls[j].Args, m.Calls[j].Result)
		}
	}
	return strconv.FormatUint(d.Sum64(), 16)
}

// prepare settles all that depends on the moment: the provider, its key, the worst
// cost and the request's turn under the rate limit.
func (x *exchange) prepare(ctx context.Context, e *interp.Effect) (err error) {
	x.release()
	engine := x.c.Engine()
	if x.to, err = x.resolve(engine); err != nil {
		return err
	}
	x.req, x.lowered = x.asked.Request, false
	x.req.Model, x.req.Origin = x.id, x.to.origin
	if err := x.to.authorize(engine, &x.req); err != nil {
		if missing, ok := interp.Catch(err); ok {
			return dsl.Errorf(missing.Code, "%s needs a key: %s", x.name, missing.Message)
		}
		return err
	}
	if e.Retries = x.to.retries; x.asked.HasFallback {
		e.Retries = min(e.Retries, 1)
	}

	var worstPrompt int64
	x.prompt, worstPrompt = x.req.PromptTokens()
	if err := x.to.limiter.enter(ctx, x.prompt); err != nil {
		return err
	}
	x.entered = true
	return x.cost(ctx, e, worstPrompt)
}

// release gives up what the last attempt held.
func (x *exchange) release() {
	x.leave(0)
	x.seat.land()
	x.seat = nil
}

func (x *exchange) leave(moreTokens int64) {
	if x.entered {
		x.entered = false
		x.to.limiter.leave(moreTokens)
	}
}

func (x *exchange) send(a *interp.Attempt) (starlark.Value, error) {
	x.seat.takeOff()
	if x.asked.Stream {
		x.req.OnText = func(text string) { a.Emit(interp.TextDelta, text) }
	}
	reply, err := x.to.client.Complete(a, &x.req)
	if err == nil {
		if tell := overhearerOf(x.c.Engine()).Load(); tell != nil {
			(*tell)(&x.req, reply)
		}
		x.charge(a, reply.Usage)
		return EncodeMessage(&reply.Message), nil
	}

	e, _ := errors.AsType[*model.Error](err)
	if e.Delivery == model.Accepted {
		x.charge(a, e.Usage)
	}
	x.leave(0)
	return nil, &interp.Failure{
		Err: x.explain(e), MayHaveArrived: e.Delivery == model.Accepted, RetryAfter: e.RetryAfter,
		Transient: e.Temporary && (!x.asked.HasFallback || e.RetryAfter <= patience),
	}
}

func (x *exchange) charge(a *interp.Attempt, u model.Usage) {
	x.leave(u.Prompt() + u.Output - x.prompt)
	var cost int64
	if x.to.price != nil {
		cost = x.to.price.Cost(u)
	}
	a.ChargeAs("", dsl.Money(cost), u.Estimated)
	a.CountTokens(interp.Tokens{Input: u.Prompt(), Cached: u.Cached, Output: u.Output})
	note := strconv.FormatInt(u.Prompt(), 10) + " tokens in, "
	if u.Cached > 0 {
		note += strconv.FormatInt(u.Cached, 10) + " of them cached, "
	}
	a.Note(note + strconv.FormatInt(u.Output, 10) + " out")
}

// explain words a failure for the app's author, with a way out where there is one.
func (x *exchange) explain(e *model.Error) *dsl.Error {
	out := dsl.Errorf(e.Code, "%s: %s", x.name, e.Message)
	switch {
	case e.Code == model.CodeAuth && x.to.key != nil:
		out.Message += fmt.Sprintf(" (the key is %s)", x.to.key)
	case e.Code == model.CodeAuth && len(x.to.headers) == 0:
		out.Message += fmt.Sprintf("; give provider(%q) an api_key", x.provider)
	case e.Code == model.CodeTruncated && x.lowered:
		out.Details = lowered
	case e.Code == model.CodeTruncated:
		out.Message += `; raise it with params = {"max_tokens": ...}`
	case e.Delivery == model.NotSent && e.Temporary:
		out.Message += fmt.Sprintf("; is the server of the provider %s running?", x.provider)
	}
	return out
}

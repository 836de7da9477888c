package mesh

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

// A Call is one call of another service, through all the requests that it takes.
type Call struct {
	Engine *interp.Engine
	// Application is the peer's name, if it is known.
	Application string
	// Ledger is the key that the call's spend goes under.
	Ledger string
	// Price is the least that the call costs, once it has been taken.
	Price dsl.Money
	// Charged is what the ledger holds for it already. Its owner keeps this up to date
	// from the results of Settle, which it journals.
	Charged dsl.Money
	// Detached says that the run which it starts is not waited for, and does not share the caller's deadline.
	Detached bool

	bodyHash, key string    // of the last request
	granted       dsl.Money // the cap of a detached run
}

// Meter makes an effect one of the call's requests. The one that starts the peer's run
// takes a share of the budget for it.
func (c *Call) Meter(effect *interp.Effect, starts bool) {
	// Whether there is a ledger follows the app as it is now; the journal does not depend on it.
	if c.Ledger == "" || c.Price == 0 && (c.Application == "" || !configOf(c.Engine.Program()).signs()) {
		return
	}
	effect.Ledger, effect.Metered = c.Ledger, true
	if starts {
		effect.Cost, effect.Share = c.Price, c.Application != "" && configOf(c.Engine.Program()).signs()
		if !effect.Repeatable { // a repeat would be told the true cost
			effect.Estimate = c.Price
		}
	}
}

// Withdrawn gives what a Withdrawer returns for the outcome of its cancel. A service that
// cannot be told does not hold the run up, so that is only logged, with attrs.
func Withdrawn(c *interp.Context, service string, err error, attrs ...any) error {
	coded, ok := interp.Catch(err)
	if !ok {
		return err
	}
	c.Engine().Log().With("run", c.Info().RootID).Warn(fmt.Sprintf("%s could not be told to cancel, and may go on: %s", service, coded.Message), attrs...)
	return nil
}

// Seal makes the envelope for one attempt's request. A signature must name its audience,
// so an app that has a key sends none to a service whose name it does not know.
func (c *Call) Seal(a *interp.Attempt, name string, body []byte) (string, error) {
	c.bodyHash, c.key = hashOf(body), a.Key()
	info, app := a.Info(), c.Engine.Program().App
	e := &envelope{Target: &Target{name, c.key}}
	e.Origin = Origin{RootExecutionID: info.RootID, ExecutionID: info.ID, ParentExecutionID: info.ParentID}
	e.Origin.Workflow.Name, e.Origin.Workflow.Version = info.Workflow, app.Version
	e.Origin.Step.Component, e.Origin.Step.IdempotencyKey = info.Step, e.Target.CallID
	if chain := info.Meta[metaChain]; chain != "" {
		if err := json.Unmarshal([]byte(chain), &e.CallChain); err != nil {
			return "", dsl.Errorf("step.error", "the run's chain of calls cannot be read: %v", err)
		}
	}
	e.CallChain = append(e.CallChain, Hop{app.Name, info.Start, info.RootID})
	if share, bound := a.Share(); bound {
		if c.Detached { // nobody will hear what it spends, so it gets no more than it is charged
			share = cmp.Or(c.Price, share/8)
			c.granted = share
		}
		e.Budget = &budget{amount(share), currency}
	}
	if !info.Deadline.IsZero() && !c.Detached {
		e.Deadline = &deadline{seconds(max(info.Deadline.Sub(c.Engine.Now()), 0))}
	}
	return seal(c.Engine, c.Application, e, c.bodyHash)
}

// Introduce makes an envelope that only says who is calling, for a request that starts no run.
func Introduce(e *interp.Engine, application, name string) (string, error) {
	return seal(e, application, &envelope{Target: &Target{Name: name}, CallChain: []Hop{}}, hashOf(nil))
}

func seal(engine *interp.Engine, to string, e *envelope, bodyHash string) (string, error) {
	prog := engine.Program()
	if to == "" && configOf(prog).signs() {
		return "", nil
	}
	key, err := configOf(prog).signingKey(engine)
	if err != nil {
		return "", err
	}
	e.Schema, e.From, e.To, e.BodyHash = schema, prog.App.Name, to, bodyHash
	e.Issued, e.ExpiresIn = engine.Now().UTC().Truncate(time.Millisecond), seconds(lifetime)
	token, err := sign(key, envelopeType, e)
	if err == nil && len(token) > maxToken {
		return "", dsl.Errorf(CodeHops, "the chain of calls no longer fits in an envelope: %s", spell(e.CallChain))
	}
	return token, err
}

// Settle charges for the reply to the last request, if the peer's run gave it: the larger of the price and the
// spend in a verified report, less what was charged before. It gives the new total.
// output is the reply's, or nil.
func (c *Call) Settle(a *interp.Attempt, token, executionID string, output []byte) dsl.Money {
	c.Charged = max(c.Charged, a.Charged()) // what a cancel was told is in no reply that a retry replays
	total, estimated := max(c.Price, c.Charged), false
	r, err := c.verify(token, executionID, output)
	switch {
	case err != nil:
		a.Note("its report is not trusted")
		c.Engine.Log().Warn(fmt.Sprintf("the report of %s is not trusted, so its spend is not counted: %s", c.Application, c.Engine.Hide(err.Error())))
	case r == nil:
	case r.Spend.Total == nil:
		estimated = true
	default:
		total = max(total, dsl.Money(*r.Spend.Total))
	}
	if output == nil && c.granted > total {
		total, estimated = c.granted, true
	}
	if total > c.Charged || r != nil && (estimated || c.Charged == 0 && output != nil) {
		a.ChargeAs("", total-c.Charged, estimated)
	}
	return total
}

// verify gives nil where there is no report, or none is expected.
func (c *Call) verify(token, executionID string, output []byte) (*report, error) {
	if token == "" || c.Application == "" {
		return nil, nil
	}
	keys, err := configOf(c.Engine.Program()).keysOf(c.Engine, c.Application)
	if err != nil {
		return nil, err
	}
	r := new(report)
	jws, err := read(token, reportType, r)
	switch {
	case len(keys) == 0:
		err = errors.New("it is not among the peers of mesh.config")
	case err != nil:
	case r.From != c.Application || !signedWith(jws, keys):
		err = errors.New("it is not signed with that peer's key")
	case r.Schema != schema || r.Spend.Currency != currency:
		err = fmt.Errorf("it must have schema %d, and spend in %s", schema, currency)
	case r.BodyHash != c.bodyHash || r.ExecutionID != cmp.Or(executionID, r.ExecutionID) || r.CallID != "" && r.CallID != c.key:
		err = errors.New("it was made for another call")
	case r.OutputHash != "" && r.OutputHash != outputHash(output):
		err = errors.New("it was made for another output")
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

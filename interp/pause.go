package interp

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// Who may answer a pause.
const (
	// ToOperator pauses are answered by the command line, the Go API, or a caller
	// that is allowed as an operator.
	ToOperator = "operator"
	// ToCaller pauses may also be answered by whoever started the run.
	ToCaller = "caller"
)

// A Question is what a pause asks.
type Question struct {
	Name     string
	Payload  starlark.Value
	Decision *dsl.Type     // the default is Approval
	Timeout  time.Duration // 0 for none
	To       string        // the default is ToOperator
}

// Pause waits for a person, and gives the answer.
func (c *Context) Pause(q Question) (starlark.Value, error) {
	f, err := c.nextWait("pause", q.Name)
	if err != nil {
		return nil, err
	}
	return c.x.ask(c.s, f, q)
}

// nextWait gives the frame for a pause, a signal or a timer.
func (c *Context) nextWait(kind, name string) (*frame, error) {
	x := c.x
	f, e, err := c.nextIf(func(e *journal.Entry) bool { return e.Kind == kind && e.Label == name })
	if err != nil {
		return nil, err
	}
	if e != nil && (e.State == journal.Done || e.State == journal.Failed) {
		return f, nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return f, x.interruptedLocked(c.s, nil)
}

// ask opens a pause at f, or gives its outcome.
func (x *execution) ask(s *scope, f *frame, q Question) (starlark.Value, error) {
	q.Decision = cmp.Or(q.Decision, approvalType)
	for {
		switch e := x.entry(f); {
		case e == nil:
			if err := x.open(s, f, "pause", q); err != nil {
				return nil, err
			}
		case e.State == journal.Done:
			// The answer was checked against this type when it was given.
			return q.Decision.FromJSON([]byte(e.Value))
		case e.State == journal.Failed:
			return nil, e.Fault
		case e.At == 0 || e.At > x.now():
			return nil, &parked{wake: e.At}
		default:
			expired := *e
			expired.State = journal.Failed
			expired.Fault = withRedo(faultf("pause.expired", "nobody answered %s within %s", q.Name, q.Timeout), f.path)
			// An answer and the expiry race in the store, and the first one holds.
			ok, err := x.try(&trial{Try: stores.Try{Close: e.ID}, frame: f, entry: &expired, log: journal.EffectEvent})
			if err == nil && !ok {
				if err = x.readMail(); err == nil && x.entry(f) == e {
					return nil, &parked{ready: true}
				}
			}
			if err != nil {
				return nil, err
			}
		}
	}
}

// open lists a pause, or a wait for a signal, in the store.
func (x *execution) open(s *scope, f *frame, kind string, q Question) error {
	if x.probe != nil {
		return &parked{}
	}
	payload, err := dsl.Any.ToJSON(cmp.Or[starlark.Value](q.Payload, starlark.None))
	if err != nil {
		return dsl.Errorf(codeError, "the payload of %s cannot be shown as JSON: %s", q.Name, messageOf(err))
	}
	shape, err := q.Decision.MarshalBinary()
	if err != nil {
		return err
	}
	e := noted(s, kind, q.Name)
	e.State, e.ID, e.Start = journal.Open, x.row.Root+pauseMark+newID()[:8], x.now()
	if q.Timeout > 0 {
		e.At = e.Start + q.Timeout.Microseconds()
	}
	body := journal.Question{
		Name: q.Name, Payload: x.eng.secrets.hide(string(payload)), Type: shape, To: cmp.Or(q.To, ToOperator),
		Path: f.path, Run: s.run.id, Step: s.step, Expires: e.At,
	}
	x.mu.Lock()
	x.settleLocked(journal.AttemptEvent, f, &e)
	x.next.open = append(x.next.open, stores.Pause{
		ID: e.ID, Run: x.row.ID, Root: x.row.Root, Tenant: x.row.Tenant, Signal: kind == "signal",
		Opened: time.UnixMicro(e.Start), Body: journal.Marshal(&body),
	})
	if kind == "signal" && x.row.Parent != "" { // the root may hold one that came early
		x.next.mail = append(x.next.mail, stores.Mail{Run: x.row.Root, Body: journal.Marshal(&journal.Mail{Type: journal.WakeMail})})
	}
	x.mu.Unlock()
	return nil
}

func (x *execution) closePauseLocked(e *journal.Entry) {
	x.next.open = slices.DeleteFunc(x.next.open, func(p stores.Pause) bool { return p.ID == e.ID })
	x.next.close = append(x.next.close, e.ID)
	if e.Kind == "signal" && x.row.Parent != "" {
		x.tellWaitClosedLocked(e)
	}
}

// askOperator is ask for one of the engine's own pauses.
func (x *execution) askOperator(s *scope, f *frame, name string, payload starlark.Value, decision *dsl.Type) (*dsl.Record, error) {
	v, err := x.ask(s, f, Question{Name: name, Payload: payload, Decision: decision})
	if p := asParked(err); p != nil {
		p.hold = true
	}
	answer, _ := v.(*dsl.Record)
	return answer, err
}

var holdDecision = dsl.NewRecordType("Decision", dsl.Field{
	Name: "action", Type: dsl.Enum("retry", "fail"), Default: starlark.String("retry"), Doc: "Go on, or fail the step",
})

// hold pauses the work at f until an operator has put something right. It gives
// nil once they say to go on; held again, it asks again.
func (x *execution) hold(s *scope, f *frame, name, reason string) error {
	count, e := x.child(f, slotHold)
	if e == nil {
		e = &journal.Entry{State: journal.Begun, N: x.epoch() << 16}
	}
	own, _ := x.child(count, strconv.Itoa(e.N))
	answer, err := x.askOperator(s, own, name, dict("step", s.step, "reason", reason), holdDecision)
	if err != nil {
		return err
	}
	if answer.Get("action") == starlark.String("fail") {
		return faultf(codeFailed, "%s", reason)
	}
	x.set(count, &journal.Entry{State: journal.Begun, N: e.N + 1})
	return nil
}

// closeHolds withdraws the pause that hold opened at f, if its cause went away by itself.
func (x *execution) closeHolds(f *frame) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.closeHoldsLocked(f)
}

func (x *execution) closeHoldsLocked(f *frame) {
	holds := f.kid(slotHold)
	holds.walk(func(d *frame) bool {
		if d.entry != nil && d.entry.State == journal.Open {
			x.closePauseLocked(d.entry)
		}
		return true
	})
	x.dropLocked(holds)
}

func (x *execution) epoch() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.sum.Epoch
}

package interp

import (
	"context"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
)

// An Effect is one request to the world. The engine knows no protocol: the module
// says what the request is, and with each failure what became of it.
type Effect struct {
	Kind  string // such as "http.post"
	Label string // for people, such as "POST https://shop.example/refunds"; no secrets
	// Args stands for the request, and only its hash is kept. It must be the same
	// on replay, so leave out what is taken from the app as it is loaded now.
	Args string

	// Write says that the world can notice the request. All that led to it is on
	// disk before it leaves.
	Write bool
	// Repeatable says that a write is safe to send again. Any other write that may
	// have arrived pauses the run as outcome-unknown.
	Repeatable bool
	// Retries is how often to try again even where no step asks for it.
	Retries int

	// Ledger, if set, makes this a paid request, charged under that key.
	Ledger string
	// Cost is the worst case, which is reserved in every budget beforehand.
	Cost dsl.Money
	// Estimate is charged for an attempt that was lost. The default is Cost.
	Estimate dsl.Money
	// Unpriced says that the price is unknown.
	Unpriced bool
	// Metered says that the other side tells the cost: an attempt costs what
	// [Attempt.Charge] says and otherwise nothing, and a lost one Estimate, even if that is zero.
	Metered bool
	// Share reserves, in place of Cost, the request's part of what the budgets have left,
	// for the other side to keep within. Branches that run side by side get equal parts.
	// With a Pledge, what is not spent stays reserved until [Attempt.Ended].
	Share bool

	// Pledge, if set, has the work that the request starts called off if its handler is stopped.
	Pledge *Pledge

	// Before, if set, runs ahead of each attempt, and before its intent is stored.
	// It is the place to wait for a rate limit, or to set what depends on the moment.
	Before func(ctx context.Context, e *Effect) error
	// Run makes one attempt. Secrets that its result or its error echoes are hidden.
	Run func(a *Attempt) (starlark.Value, error)
	// Adopt, if set, turns the value that an operator gives for an unknown outcome
	// into the effect's result.
	Adopt func(starlark.Value) (starlark.Value, error)
}

// A Failure is an error of an Effect's Run that says what became of the request.
// A bare *dsl.Error counts as one that certainly had no effect; any other error
// as one that may have arrived.
type Failure struct {
	Err            *dsl.Error
	MayHaveArrived bool
	Transient      bool          // worth trying again
	RetryAfter     time.Duration // how long the other side asked us to wait
}

// Error gives the text of Err.
func (f *Failure) Error() string { return f.Err.Error() }

// Unwrap gives Err.
func (f *Failure) Unwrap() error { return f.Err }

// An Attempt is one try at an effect. As a context, it ends when the attempt should.
type Attempt struct {
	context.Context
	// Number counts from 1.
	Number int

	c      *Context
	f      *frame
	charge *journal.Charge
	note   string
	share  dsl.Money
	bound  bool
	ended  bool
	span   string
	tokens Tokens
}

// Key is the effect's idempotency key: the same on every attempt, and no other effect's.
func (a *Attempt) Key() string { return a.c.x.key(a.f) }

// Info describes the run.
func (a *Attempt) Info() Info { return a.c.Info() }

// Charge says what the request cost, whether or not it succeeded. Without it, a
// success costs Cost, a request that may have arrived costs Estimate, and any other nothing.
func (a *Attempt) Charge(amount dsl.Money) { a.ChargeAs("", amount, false) }

// ChargeAs is Charge, under another ledger key if one is given, and perhaps as an estimate.
func (a *Attempt) ChargeAs(ledger string, amount dsl.Money, estimated bool) {
	a.charge = &journal.Charge{Key: ledger, Amount: int64(amount), Estimated: estimated}
}

// Note adds a few words to the effect's label in the history, such as a count of tokens.
func (a *Attempt) Note(text string) { a.note = text }

// Emit tells the run's observers of progress. It may be called from any goroutine.
func (a *Attempt) Emit(t EventType, text string) {
	a.c.x.emit(a.c.s, Event{Type: t, Text: text}, a.c.f)
}

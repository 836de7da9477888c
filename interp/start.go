package interp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// A Request asks for a run.
type Request struct {
	// Start names the component to run. The default is the app's main one.
	Start string
	// Input is a json.RawMessage, a Starlark value, or any Go value that encodes as JSON.
	Input any
	// ID, if set, names the run. The same request again finds that run, and so does
	// one with no Input. Any other request with this id is refused, even after pruning.
	ID string
	// Series, if set, makes this one of many requests that come in the order of their Place, which
	// is positive. One that is not past the last is refused, so its ID is forgotten when its run is pruned.
	Series string
	Place  int64

	Tenant, Owner, Thread string
	// Values is what scripts read as run.values, given as Input is.
	Values any
	// Meta is kept with the run and its children for modules to read.
	Meta map[string]string
	// Budget and Deadline, if set, bind the whole run beside what the app declares.
	Budget   *dsl.Money
	Deadline time.Time

	// Observe, if set, is given the run's events during [Engine.Run].
	Observe func(Event)
}

// Start stores a new run, begins on it if a slot is free, and gives its id.
func (e *Engine) Start(ctx context.Context, r Request) (string, error) {
	id := cmp.Or(r.ID, newID())
	_, err := e.start(ctx, id, &r, false)
	return id, err
}

// Run is Start and then Wait. A run that fails is not an error: see [Run.Err].
// With an error from waiting, it gives a Run that holds the id alone.
func (e *Engine) Run(ctx context.Context, r Request) (*Run, error) {
	id := cmp.Or(r.ID, newID())
	w, unwatch := e.watch(id)
	defer unwatch()
	if r.Observe != nil {
		defer e.Observe(id, r.Observe)()
	}
	launched, err := e.start(ctx, id, &r, r.ID == "" && r.Series == "")
	if err != nil {
		return nil, err
	}
	if launched {
		err = e.idle(ctx, w.nudge, time.Time{})
	}
	var run *Run
	if err == nil {
		run, err = e.wait(ctx, id, id, w, false)
	}
	if err != nil {
		unstored := e.stored(id)
		e.mu.Lock()
		defer e.mu.Unlock()
		if unstored = cmp.Or(w.unstored, unstored); unstored != nil {
			return nil, unstored
		}
		return &Run{ID: id, Status: stores.Running}, err
	}
	return run, nil
}

// stored returns once a run that was begun lazily is in the store, so that its id may be given out.
func (e *Engine) stored(id string) error {
	e.mu.Lock()
	x := e.active[id]
	e.mu.Unlock()
	if x == nil {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	for x.create != nil && x.broken == nil {
		if x.committing || x.closed { // no commit may follow the one that lets the run go
			x.committed.Wait()
		} else {
			x.commitLocked()
		}
	}
	if x.create != nil {
		return x.broken
	}
	return nil
}

// start creates a run, and reports whether it is now at work here. A lazy run is
// created by its own first commit, which comes before anyone can notice it.
func (e *Engine) start(ctx context.Context, id string, r *Request, lazy bool) (bool, error) {
	if e.isClosing() {
		return false, ErrClosed
	}
	prog := e.Program()
	row := stores.Run{ID: id, Root: id, Tenant: r.Tenant, Owner: r.Owner, Thread: r.Thread, Program: prog.Hash(), Status: stores.Running}
	for i, name := range [...]string{id, r.Tenant, r.Owner, r.Thread, r.Series} {
		if len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			what := [...]string{"id", "tenant", "owner", "thread", "series"}[i]
			return false, refuse(ErrInvalid, "a run's %s is text of at most %d bytes, without control characters", what, maxName)
		}
	}
	if r.ID != "" {
		row.Digest, row.Keep = digestOf(r), r.Series == ""
	}
	spec, err := e.specify(prog, r, &row)
	if err != nil {
		// The app may have changed since this same request began its run.
		if r.ID != "" && e.rejoin(ctx, r, &row) == nil {
			return false, nil
		}
		return false, err
	}
	row.Nonce, row.Created = spec.Seed, e.clock.Now()
	create := stores.Create{Run: row, Records: []stores.Record{{Key: journal.SpecKey, Value: journal.Marshal(spec)}}, Lease: e.takeSlots(1) == 1}
	create.Series, create.Place = r.Series, r.Place
	if !lazy || !create.Lease {
		if _, err := e.commit(e.life, &stores.Commit{Now: row.Created, Create: []stores.Create{create}}, prog); err != nil {
			if create.Lease {
				e.giveSlots(1)
			}
			if errors.Is(err, stores.ErrExists) {
				err = e.rejoin(ctx, r, &row)
			}
			return false, err
		}
	}
	if !create.Lease {
		e.nudge(id)
		return false, nil
	}
	row.Token = 1
	x := e.newExecution(row)
	x.spec, x.prog, x.top, x.loaded = spec, prog, new(frame), true
	if lazy {
		x.mu.Lock()
		x.create = &create
		x.flushSoonLocked()
		x.mu.Unlock()
	}
	e.launch(x)
	return true, nil
}

const maxName = 400

// specify checks a request, and gives what the run is to do.
func (e *Engine) specify(prog *dsl.Program, r *Request, row *stores.Run) (*journal.Spec, error) {
	c, err := Find(prog, r.Start)
	if err != nil {
		return nil, err
	}
	row.Start = c.Name
	spec := &journal.Spec{Version: journal.Version, Seed: newID() + newID(), Meta: r.Meta}
	if spec.Input, err = e.accept(c.Input, r.Input); err != nil {
		return nil, refuseInput(c, err)
	}
	if r.Values != nil {
		if spec.Values, err = e.accept(dsl.Any, r.Values); err != nil {
			return nil, refuse(ErrInvalid, "the run's values: %s", messageOf(err))
		}
	}
	if r.Budget != nil {
		spec.Budgets = []journal.Bound{{Run: row.ID, Owner: topOwner, Cap: int64(*r.Budget)}}
	}
	if !r.Deadline.IsZero() {
		spec.Deadline = r.Deadline.UnixMicro()
	}
	return spec, nil
}

// Find gives the component of a name, or the main one for an empty name.
func Find(prog *dsl.Program, name string) (*dsl.Component, error) {
	c := prog.Main
	if name != "" {
		c = prog.Component(name)
	}
	if c != nil {
		return c, nil
	}
	var names []string
	for _, c := range prog.Components() {
		names = append(names, c.Name)
	}
	if len(names) == 0 {
		return nil, refuse(ErrNotFound, "the app declares nothing to run; add a workflow, an agent or a tool")
	}
	return nil, refuse(ErrNotFound, "the app has no component named %s; it has %s", name, strings.Join(names, ", "))
}

// digestOf stands for a request's input, however its JSON was spaced and ordered.
func digestOf(r *Request) string {
	text, _ := jsonOf(r.Input) // a value that is not JSON is refused later
	same := jsontext.Value(bytes.TrimPrefix(text, []byte("\ufeff"))).Clone()
	if same.Format(jsontext.ReorderRawObjects(true), jsontext.AllowInvalidUTF8(true)) == nil {
		text = same
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// rejoin accepts a request for an id that is taken only if it is the same request.
func (e *Engine) rejoin(ctx context.Context, r *Request, want *stores.Run) error {
	rows, err := e.session.Runs(ctx, stores.RunFilter{ID: want.ID})
	if err != nil {
		return err
	}
	if len(rows) == 0 && r.Series != "" {
		return refuse(ErrConflict, "the series %s has already come to %d; it will not run twice", r.Series, r.Place)
	} else if len(rows) == 0 {
		return refuse(ErrConflict, "the id %s was just pruned; try again", want.ID)
	}
	row := rows[0]
	switch {
	case row.Status == stores.Pruned:
		return refuse(ErrConflict, "the id %s belongs to a run that has ended and was pruned; it will not run twice", row.ID)
	case row.Tenant != r.Tenant || row.Owner != r.Owner || row.Parent != "":
		return refuse(ErrConflict, "the id %s is taken by another tenant's or owner's run; choose another", row.ID)
	case r.Start != "" && r.Start != row.Start:
		return refuse(ErrConflict, "the id %s is taken by a run of %s; choose another", row.ID, row.Start)
	case r.Input != nil && row.Digest != want.Digest:
		return refuse(ErrConflict, "the id %s is taken by a run with another input; choose another, or give no input to carry that run on", row.ID)
	}
	return nil
}

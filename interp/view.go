package interp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/abreast"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// A Run is a run as it stood when it was read. Its JSON is what the command line prints.
type Run struct {
	ID     string          `json:"id"`
	Status stores.Status   `json:"status"`
	Output json.RawMessage `json:"output"`
	Error  *Error          `json:"error"`
	Pauses []Pause         `json:"pauses"` // of its children too
	Spend  Spend           `json:"spend"`  // of its children too

	// Signals are the open waits for a signal.
	Signals []Pause `json:"signals,omitempty"`
	// Behind, in what Wait gives, is a paused run that holds what this one waits for, such as its thread.
	Behind string `json:"behind,omitempty"`

	Start    string    `json:"start"`
	RootID   string    `json:"-"`
	ParentID string    `json:"parent_id,omitempty"`
	Tenant   string    `json:"tenant,omitempty"`
	Owner    string    `json:"owner,omitempty"`
	Thread   string    `json:"thread,omitempty"`
	Program  string    `json:"-"` // the hash of its code
	Created  time.Time `json:"created"`
	Updated  time.Time `json:"updated"`
	Wake     time.Time `json:"wake,omitzero"` // its next timer
}

// Err is nil for a run that has finished, and otherwise says why it has no output.
func (r *Run) Err() error {
	switch {
	case r.Status == stores.Finished:
		return nil
	case r.Error != nil:
		return r.Error
	}
	return fmt.Errorf("run %s is %s", r.ID, r.Status)
}

// An Error is why a run or a step failed.
type Error struct {
	Code    string          `json:"code"`
	Message string          `json:"message"`
	Details json.RawMessage `json:"details,omitempty"`
	Step    string          `json:"step,omitempty"`  // such as "refund/pay"
	Trace   []string        `json:"trace,omitempty"` // such as "app.star:30:21 in pay", innermost first
	Cause   *Error          `json:"cause,omitempty"`
}

// Error gives the message, and then the code in brackets.
func (e *Error) Error() string { return e.Message + " (" + e.Code + ")" }

func errorOf(f *journal.Fault) *Error {
	if f == nil {
		return nil
	}
	return &Error{Code: f.Code, Message: f.Message, Details: shown(f.Details), Step: f.Step, Trace: f.Trace, Cause: errorOf(f.Cause)}
}

// shown gives an encoded value as JSON; one that has no JSON, as Starlark would print it.
func shown(enc string) json.RawMessage {
	text, _ := shownAs(enc)
	return text
}

// shownAs is shown, with the name of a record's type.
func shownAs(enc string) (text json.RawMessage, record string) {
	v, err := dsl.Decode(enc, nil)
	if err != nil {
		return nil, ""
	}
	if text, err = dsl.Any.ToJSON(v); err != nil {
		text, _ = json.Marshal(v.String())
	}
	if r, ok := v.(*dsl.Record); ok {
		record = r.Type()
	}
	return text, record
}

// Spend sums a ledger. An amount is nil where a price is unknown.
type Spend struct {
	Total *dsl.Money            `json:"total_usd"`
	By    map[string]*dsl.Money `json:"by"`
	// Estimated says that some of it stands for attempts whose cost was never reported.
	Estimated bool `json:"estimated,omitempty"`
}

func spendOf(sums journal.Spend) Spend {
	var total dsl.Money
	s := Spend{Total: &total, By: make(map[string]*dsl.Money, len(sums))}
	for key, a := range sums {
		total += dsl.Money(a.Total)
		s.By[key], s.Estimated = new(dsl.Money(a.Total)), s.Estimated || a.Estimated
		if a.Unpriced {
			s.By[key], s.Total = nil, nil
		}
	}
	return s
}

// A Pause is an open question, or an open wait for a signal.
type Pause struct {
	ID      string          `json:"id"`
	Name    string          `json:"name"`
	Payload json.RawMessage `json:"payload"`
	To      string          `json:"to"` // ToOperator or ToCaller
	Step    string          `json:"step"`
	RunID   string          `json:"run_id"`
	RootID  string          `json:"-"`
	Tenant  string          `json:"-"`
	Opened  time.Time       `json:"opened"`
	Expires time.Time       `json:"expires,omitzero"`
	// Decision is the type of the answer, and Schema its JSON Schema.
	Decision *dsl.Type       `json:"-"`
	Schema   json.RawMessage `json:"schema"`

	host, path string
	signal     bool
}

// Pauses lists the open pauses of all runs, oldest first.
func (e *Engine) Pauses(ctx context.Context, f stores.PauseFilter) ([]Pause, error) {
	all, err := e.pauses(ctx, f)
	asked, _ := splitSignals(all)
	return asked, err
}

func splitSignals(all []Pause) (asked, signals []Pause) {
	asked = []Pause{}
	for _, p := range all {
		if p.signal {
			signals = append(signals, p)
		} else {
			asked = append(asked, p)
		}
	}
	return asked, signals
}

func (e *Engine) pauses(ctx context.Context, f stores.PauseFilter) ([]Pause, error) {
	rows, err := e.session.Pauses(ctx, f)
	if err != nil {
		return nil, err
	}
	pauses := make([]Pause, len(rows))
	for i, row := range rows {
		q, err := journal.Unmarshal[journal.Question](row.Body)
		if err != nil {
			return nil, err
		}
		t, err := dsl.UnmarshalType(q.Type)
		if err != nil {
			return nil, err
		}
		pauses[i] = Pause{
			ID: row.ID, Name: q.Name, Payload: json.RawMessage(q.Payload), To: q.To, Step: q.Step, RunID: q.Run, RootID: row.Root,
			Tenant: row.Tenant, Opened: row.Opened.UTC(), Expires: timeOf(q.Expires), Decision: t, Schema: t.Schema(),
			host: row.Run, path: q.Path, signal: row.Signal,
		}
	}
	return pauses, nil
}

func timeOf(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// Get reads a run: a root, or any child.
func (e *Engine) Get(ctx context.Context, id string) (*Run, error) {
	row, err := e.host(ctx, id)
	if err != nil {
		return nil, err
	}
	run, err := e.view(ctx, row)
	if err != nil || row.ID == id {
		return run, err
	}
	return e.inlineView(ctx, run, id)
}

// List reads runs, newest first. For the next page, set After to the last run's Created and ID.
func (e *Engine) List(ctx context.Context, f stores.RunFilter) ([]*Run, error) {
	rows, err := e.session.Runs(ctx, f)
	if err != nil {
		return nil, err
	}
	runs := make([]*Run, 0, len(rows))
	for some := range slices.Chunk(rows, gatherRuns) {
		reader, err := e.gather(ctx, some, false)
		if err != nil {
			return nil, err
		}
		views, err := abreast.Map(some, func(row stores.Run) (*Run, error) { return reader.view(ctx, &row) })
		if err != nil {
			return nil, err
		}
		runs = append(runs, views...)
	}
	return runs, nil
}

// Tally counts the runs that a filter selects, whatever its Limit, and that accept takes.
// It reads no output and no pause, but takes time in step with their number.
func (e *Engine) Tally(ctx context.Context, f stores.RunFilter, accept func(*stores.Run) bool) (count int, _ error) {
	for f.Limit = 4096; ; {
		rows, err := e.session.Runs(ctx, f)
		for i := range rows {
			if accept(&rows[i]) {
				count++
			}
		}
		if len(rows) < f.Limit {
			return count, err
		}
		f.After = &stores.Cursor{Time: rows[f.Limit-1].Created, ID: rows[f.Limit-1].ID}
	}
}

// Request gives what a run was started with, its Input and Values as JSON.
func (e *Engine) Request(ctx context.Context, id string) (*Request, error) {
	row, err := e.leasable(ctx, id)
	if err != nil {
		return nil, err
	}
	spec, err := e.spec(ctx, id)
	if err != nil {
		return nil, err
	}
	return &Request{
		Start: row.Start, Input: shown(spec.Input), ID: id, Tenant: row.Tenant, Owner: row.Owner, Thread: row.Thread,
		Values: shown(spec.Values), Meta: spec.Meta, Deadline: timeOf(spec.Deadline),
	}, nil
}

func (e *Engine) view(ctx context.Context, row *stores.Run) (*Run, error) {
	return e.viewWith(ctx, row, nil)
}

// viewWith is view for a run whose output may be known.
func (e *Engine) viewWith(ctx context.Context, row *stores.Run, known []byte) (*Run, error) {
	sum, err := summaryOf(row)
	if err != nil {
		return nil, err
	}
	run := &Run{
		ID: row.ID, Status: row.Status, Pauses: []Pause{}, Start: row.Start, RootID: row.Root, ParentID: row.Parent,
		Tenant: row.Tenant, Owner: row.Owner, Thread: row.Thread, Program: row.Program, Created: row.Created.UTC(), Updated: row.Updated.UTC(),
	}
	if known != nil && row.Status == stores.Finished {
		run.Output = known
	} else if row.Status.Ended() {
		output := journal.Entry{Value: sum.Output, ValueBlob: sum.OutputBlob}
		if err := e.blobsOf(ctx, row.ID).fill(&output); err != nil {
			return nil, err
		}
		if run.Error = errorOf(sum.Fault); output.Value != "" {
			run.Output = json.RawMessage(output.Value)
		}
	} else if sum.Spend, err = e.viewOpen(ctx, row, run, sum.Spend); err != nil {
		return nil, err
	}
	run.Spend = spendOf(sum.Spend)
	return run, nil
}

// viewOpen adds what an unended run waits for, and gives its spend with that of
// the children which have not yet reported.
func (e *Engine) viewOpen(ctx context.Context, row *stores.Run, run *Run, spend journal.Spend) (journal.Spend, error) {
	if row.Status != stores.Running && !row.Wake.IsZero() {
		run.Wake = row.Wake.UTC()
	}
	open, err := e.pauses(ctx, stores.PauseFilter{Root: row.Root})
	if err != nil {
		return nil, err
	}
	if row.Parent != "" {
		run.Pauses, run.Signals = splitSignals(keep(open, func(p Pause) bool { return p.host == row.ID }))
		return spend, nil
	}
	run.Pauses, run.Signals = splitSignals(open)
	tree, err := e.unended(ctx, row.Root)
	for i := range tree {
		sum, err := summaryOf(&tree[i])
		if err != nil {
			return nil, err
		}
		spend = spend.Add(sum.Unreported)
	}
	return spend, err
}

func keep(pauses []Pause, wanted func(Pause) bool) (kept []Pause) {
	for _, p := range pauses {
		if wanted(p) {
			kept = append(kept, p)
		}
	}
	return kept
}

func summaryOf(row *stores.Run) (*journal.Summary, error) {
	if len(row.State) == 0 {
		return new(journal.Summary), nil
	}
	return journal.Unmarshal[journal.Summary](row.State)
}

// host gives the stored run of an id; for a child that shares a lease, its holder.
func (e *Engine) host(ctx context.Context, id string) (*stores.Run, error) {
	row, err := e.row(ctx, id)
	if i := strings.LastIndex(id, inlineMark); i > 0 && errors.Is(err, ErrNotFound) {
		if row, err := e.row(ctx, id[:i]); err == nil {
			return row, nil
		}
	}
	return row, err
}

// leasable is host for what only a run with a lease of its own can do.
func (e *Engine) leasable(ctx context.Context, id string) (*stores.Run, error) {
	row, err := e.host(ctx, id)
	if err == nil && row.ID != id {
		return nil, refuse(ErrInvalid, "%s is a child that runs inside %s; name that run instead", id, row.ID)
	}
	return row, err
}

func (e *Engine) row(ctx context.Context, id string) (*stores.Run, error) {
	if id == "" {
		return nil, refuse(ErrNotFound, "a run's id is never empty")
	}
	rows, err := e.session.Runs(ctx, stores.RunFilter{ID: id})
	switch {
	case err != nil:
		return nil, err
	case len(rows) == 0:
		return nil, refuse(ErrNotFound, "there is no run with the id %s", id)
	case rows[0].Status == stores.Pruned:
		return nil, refuse(ErrNotFound, "run %s has ended and was pruned", id)
	}
	return &rows[0], nil
}

package interp

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// pauseMark joins a pause's own id to its root run's.
const pauseMark = ":"

// FindPause gives the open pause of an id. Given a run's id, it gives that run's
// one open pause.
func (e *Engine) FindPause(ctx context.Context, id string) (*Pause, error) {
	open, err := e.pauses(ctx, stores.PauseFilter{ID: id})
	if err != nil {
		return nil, err
	}
	if len(open) == 1 && !open[0].signal {
		return &open[0], nil
	}
	run, err := e.Get(ctx, id)
	if errors.Is(err, ErrNotFound) {
		if i := strings.LastIndex(id, pauseMark); i > 0 {
			if _, err := e.leasable(ctx, id[:i]); err == nil {
				return nil, noLongerOpen(id)
			}
		}
		return nil, refuse(ErrNotFound, "there is no pause or run with the id %s", id)
	}
	if err != nil {
		return nil, err
	}
	switch len(run.Pauses) {
	case 0:
		return nil, refuse(ErrConflict, "run %s is %s and has no open pause; it may have been answered already", id, run.Status)
	case 1:
		return &run.Pauses[0], nil
	}
	var list strings.Builder
	for _, p := range run.Pauses[:min(len(run.Pauses), 20)] {
		list.WriteString("\n    " + p.ID + "  " + p.Name)
	}
	return nil, refuse(ErrInvalid, "run %s has %d open pauses; name the one to answer:%s", id, len(run.Pauses), list.String())
}

func noLongerOpen(id string) error {
	return refuse(ErrConflict, "the pause %s is no longer open: it was already answered, or it expired, or its run ended", id)
}

// Resume answers a pause, as an operator, and gives it. id is as for FindPause, and
// decision is given as a Request's Input is. Of many answers to one pause the
// first holds, and the others get ErrConflict. A decision of the wrong type gets
// ErrInvalid and leaves the pause open. Wait on the pause's RootID for what follows.
func (e *Engine) Resume(ctx context.Context, id string, decision any) (*Pause, error) {
	return e.ResumeOnce(ctx, id, decision, "")
}

// ResumeOnce is Resume for an answer that has a key of its sender's choosing. If that key has
// already answered a pause of the run, it gives ErrConflict, so a repeat never answers the next one.
func (e *Engine) ResumeOnce(ctx context.Context, id string, decision any, key string) (*Pause, error) {
	p, err := e.FindPause(ctx, id)
	if err != nil {
		return nil, err
	}
	now := e.clock.Now()
	if !p.Expires.IsZero() && !p.Expires.After(now) {
		return nil, refuse(ErrConflict, "the pause %s expired at %s", p.ID, p.Expires.Format(time.RFC3339))
	}
	answer, err := e.checked(p.Decision, decision)
	if err != nil {
		return nil, &badInput{dsl.Errorf(codeInput, "the answer to %s: %s; the pause is still open", p.Name, messageOf(err))}
	}
	m := &journal.Mail{Type: journal.AnswerMail, Path: p.path, Entry: journal.Entry{ID: p.ID, Value: answer, At: now.UnixMicro()}}
	mail := stores.Mail{Run: p.host, Key: p.ID, Answers: p.ID}
	if key != "" {
		mail.Key = "answer/" + key
	}
	delivery, err := e.post(ctx, p.RootID, mail, m)
	if err == nil && delivery != stores.Delivered {
		err = noLongerOpen(p.ID)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// checked gives a value from outside as JSON, if it has the type.
func (e *Engine) checked(t *dsl.Type, input any) (string, error) {
	v, err := valueOf(t, input, e.limits.ValueSize)
	if err != nil {
		return "", err
	}
	text, err := t.ToJSON(v)
	return string(text), err
}

func (e *Engine) post(ctx context.Context, root string, mail stores.Mail, m *journal.Mail) (stores.Delivery, error) {
	if mail.Body, mail.Nonce = journal.Marshal(m), newID(); mail.Key == "" {
		mail.Key = mail.Nonce
	}
	out, err := e.session.Commit(ctx, &stores.Commit{Now: e.clock.Now(), Mail: []stores.Mail{mail}})
	if err != nil {
		return 0, err
	}
	e.nudge(root)
	return out.Mail[0], nil
}

// Signal sends a value to a run's wait_for of a name, which may be in one of its
// children. A signal that comes early is kept. If the wait is open, a value of the
// wrong type gets ErrInvalid.
func (e *Engine) Signal(ctx context.Context, id, name string, value any) error {
	row, err := e.host(ctx, id)
	if err != nil {
		return err
	}
	open, err := e.pauses(ctx, stores.PauseFilter{Root: row.Root})
	if err != nil {
		return err
	}
	t := dsl.Any
	for _, p := range open {
		if p.signal && p.Name == name && (id == row.Root || id == p.RunID || id == p.host) {
			t = p.Decision
			break
		}
	}
	text, err := e.checked(t, value)
	if err != nil {
		return &badInput{dsl.Errorf(codeInput, "the signal %s: %s", name, messageOf(err))}
	}
	m := &journal.Mail{Type: journal.SignalMail, Entry: journal.Entry{Label: name, ID: id, Value: text, At: e.clock.Now().UnixMicro()}}
	delivery, err := e.post(ctx, row.Root, stores.Mail{Run: row.ID}, m)
	if err == nil && delivery != stores.Delivered {
		err = refuse(ErrConflict, "run %s has ended, so the signal was not delivered", id)
	}
	return err
}

// Cancel tells a run to stop, with its children, and to undo its steps. Use Wait
// to see that done.
func (e *Engine) Cancel(ctx context.Context, id string) error {
	row, err := e.leasable(ctx, id)
	if err != nil {
		return err
	}
	delivery, err := e.post(ctx, row.Root, stores.Mail{Run: id}, &journal.Mail{Type: journal.CancelMail})
	if err == nil && delivery != stores.Delivered {
		err = refuse(ErrConflict, "run %s has already ended", id)
	}
	return err
}

// Prune removes the runs that ended longer ago than age, and says how many.
func (e *Engine) Prune(ctx context.Context, age time.Duration) (total int, err error) {
	const atOnce = 256
	before := e.clock.Now().Add(-age)
	for n := atOnce; n == atOnce && err == nil; total += n {
		n, err = e.session.Prune(ctx, before, atOnce)
	}
	return total, err
}

// Decode reads the run's output into a Go value.
func (r *Run) Decode(into any) error {
	if err := r.Err(); err != nil {
		return err
	}
	return json.Unmarshal(r.Output, into)
}

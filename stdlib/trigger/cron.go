package trigger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/serve"
)

const (
	// grace is how late a firing may be without counting as missed.
	grace = time.Minute
	// maxMissed bounds the runs that one cron starts after an outage.
	maxMissed = 1000
	// retryWait is how long to wait for a store that failed.
	retryWait = time.Second
	// marks is the table of the moment up to which each cron has fired, under any schedule.
	// It also has a row for each schedule that the cron has been served with, and one for each workflow's siblings.
	marks = "cron"
)

func cronBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: "cron", Kind: dsl.Declaration, Fn: declareCron,
		Doc:     "Starts one run at each time of a schedule, however many workers there are. The run reads its time as `run.values[\"scheduled\"]`.",
		Example: `cron(report, "0 9 * * mon-fri", tz = "Europe/Berlin")`,
		Params: []dsl.Param{
			workflowParam(),
			{Name: "schedule", Type: dsl.Str, Doc: "Minute, hour, day, month and weekday, perhaps with seconds in front; or `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`."},
			{Name: "tz", Type: dsl.Str, Default: starlark.String("UTC"), Doc: "The time zone, such as `America/New_York`."},
			{Name: "input", Optional: true, Doc: "Each run's input."},
			{Name: "missed", Type: dsl.Enum("last", "all", "skip"), Default: starlark.String("last"), Doc: "Which to start of the firings that came while nothing was serving."},
			{Name: "name", Type: dsl.Str, Optional: true, Doc: "What its runs' ids begin with. The default is the workflow's name."},
		},
	}
}

// A timetable is one declared cron.
type timetable struct {
	name, start string // without a name, its siblings give it one
	siblings    *siblings
	input       starlark.Value
	schedule    *schedule
	spelling    string // of the schedule and its zone
	missed      string

	served sync.Once
	since  time.Time
}

func declareCron(c *dsl.Call) (starlark.Value, error) {
	component, err := workflowArg(c)
	if err != nil {
		return nil, err
	}
	zone, err := time.LoadLocation(c.String("tz"))
	if err != nil || zone == time.Local { // which workers need not agree on
		return nil, c.Errorf("tz", "%s is not a time zone\nwrite one such as \"Europe/Berlin\" or \"UTC\"", c.Value("tz"))
	}
	t := &timetable{
		name: c.String("name"), start: component.Name, input: c.Value("input"), missed: c.String("missed"),
		spelling: strings.Join(append(strings.Fields(c.String("schedule")), zone.String()), " "),
	}
	if t.schedule, err = parseSchedule(c.String("schedule"), zone); err != nil {
		return nil, c.Errorf("schedule", "%w\nwrite minute, hour, day, month and weekday, as in \"*/15 9-17 * * mon-fri\"", err)
	}
	if err := interp.CheckInput(component, t.input); err != nil {
		return nil, c.Errorf("input", "%s\ngive cron an input that %s takes", err.Error(), component.Name)
	}
	if t.input != nil {
		c.Hold(t.input)
	}
	if t.name == "" {
		return starlark.None, declareUnnamed(c, t)
	} else if len(t.name) > 200 || strings.Trim(t.name, plain) != "" {
		return nil, c.Errorf("name", "want up to 200 letters, digits, dots, dashes and underscores")
	}
	return starlark.None, serve.Declare(c, "cron "+t.name, t)
}

// Routes implements [serve.Service]. A cron has none, but a new one counts from here.
func (t *timetable) Routes(s *serve.Server, _ *dsl.Program) []serve.Route {
	t.served.Do(func() { t.since = s.Engine().Now() })
	return nil
}

// A runner is a timetable at work, under the name that it has in one store.
type runner struct {
	*timetable
	name string
}

// Work implements [serve.Worker].
func (t *timetable) Work(ctx context.Context, s *serve.Server, prog *dsl.Program) {
	(&runner{t, t.name}).work(ctx, s.Engine(), prog)
}

func (t *runner) work(ctx context.Context, e *interp.Engine, prog *dsl.Program) {
	var mark time.Time
	for ctx.Err() == nil {
		var err error
		if t.name == "" {
			t.name, err = t.siblings.nameOf(ctx, e, prog, t.timetable)
		}
		if err == nil && mark.IsZero() {
			if mark, err = t.resume(ctx, e); err == nil {
				t.announce(e, mark)
			}
		}
		if err == nil {
			mark, err = t.catchUp(ctx, e, mark)
		}
		// A timer stands still while the machine sleeps, so none is set for long.
		wake := e.Now().Add(grace / 2)
		switch next := t.schedule.next(mark); {
		case errors.Is(err, interp.ErrClosed) || ctx.Err() != nil:
			return
		case err != nil:
			e.Log().Error("a cron could not fire, and will try again", "cron", cmp.Or(t.name, t.start), "error", err)
			wake = e.Now().Add(retryWait)
		case !next.IsZero() && next.Before(wake):
			wake = next
		}
		sleepUntil(ctx, e.Clock(), wake)
	}
}

// announce logs when the cron will next fire, which is never before its mark.
func (t *runner) announce(e *interp.Engine, mark time.Time) {
	from := e.Now()
	if mark.After(from.Add(grace)) {
		e.Log().Warn("a cron has fired ahead of this clock, and rests until then; if that clock was wrong, give the cron another name",
			"cron", t.name, "until", mark.Format(time.RFC3339))
		from = mark
	}
	e.Log().Info("cron scheduled", "cron", t.name, "next", t.schedule.next(from).Format(time.RFC3339))
}

func sleepUntil(ctx context.Context, clock interp.Clock, t time.Time) {
	ctx, wake := context.WithCancel(ctx)
	defer wake()
	defer clock.At(t, wake)()
	<-ctx.Done()
}

// resume gives the moment up to which the cron has fired. A schedule that is new, or
// has been edited, owes nothing for the time before it was first served. One that has been
// served before is not new, though an older version, still running, stored the latest mark.
func (t *runner) resume(ctx context.Context, e *interp.Engine) (time.Time, error) {
	served := fmt.Sprintf("%s %.16x", t.name, sha256.Sum256([]byte(t.spelling)))
	since, err := readMark(ctx, e, served)
	if err != nil {
		return time.Time{}, err
	}
	if since.IsZero() {
		since = t.since
		if err := storeMark(ctx, e, served, since); err != nil {
			return time.Time{}, err
		}
	}
	mark, err := readMark(ctx, e, t.name)
	if err == nil && mark.Before(since) {
		mark = since
	}
	return mark, err
}

// readMark gives the zero time where there is no row.
func readMark(ctx context.Context, e *interp.Engine, key string) (time.Time, error) {
	when, err := readRow(ctx, e, key)
	if err != nil || when == "" {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339Nano, when)
}

func readRow(ctx context.Context, e *interp.Engine, key string) (string, error) {
	rows, err := e.Scan(ctx, "", marks, key, "", 1)
	if err != nil || len(rows) == 0 || rows[0].Key != key {
		return "", err
	}
	text, _ := starlark.AsString(rows[0].Value)
	return text, nil
}

func storeMark(ctx context.Context, e *interp.Engine, key string, mark time.Time) error {
	return e.Put(ctx, "", marks, interp.Row{Key: key, Value: starlark.String(mark.UTC().Format(time.RFC3339Nano))})
}

// catchUp starts the runs that are due after mark, and gives the new mark. It is
// stored after them, so a crash between the two only finds them started.
func (t *runner) catchUp(ctx context.Context, e *interp.Engine, mark time.Time) (time.Time, error) {
	now, first := e.Now(), t.schedule.next(mark)
	if first.IsZero() || first.After(now) {
		return mark, nil
	}
	var due []time.Time
	recent := mark
	if late := now.Add(-grace); !first.After(late) {
		recent = late
		if limit := map[string]int{"last": 1, "all": maxMissed}[t.missed]; limit > 0 {
			due = t.schedule.latest(mark, late, limit)
		}
	}
	due = append(due, t.schedule.latest(recent, now, maxMissed)...)
	if len(due) == 0 || due[0].After(first) {
		e.Log().Warn("firings were missed, and are not started", "cron", t.name, "since", first.Format(time.RFC3339), "missed", t.missed)
	}
	for _, at := range due {
		if err := t.fire(ctx, e, at); err != nil {
			return mark, err
		}
	}
	return now, storeMark(ctx, e, t.name, now)
}

func (t *runner) fire(ctx context.Context, e *interp.Engine, at time.Time) error {
	id, err := e.Start(ctx, interp.Request{
		ID: fmt.Sprintf("cron-%s-%s", t.name, at.UTC().Format("20060102T150405Z")), Start: t.start, Input: t.input,
		Values: map[string]string{"scheduled": at.Format(time.RFC3339)}, Series: "cron " + t.name, Place: at.Unix(),
	})
	if err == nil {
		e.Log().Info("cron fired", "cron", t.name, "run", id)
	}
	if errors.Is(err, interp.ErrConflict) { // another version of the app has started it, or a later one
		e.Log().Warn("a firing is not started, as it or a later one has been", "cron", t.name, "scheduled", at.Format(time.RFC3339))
		return nil
	}
	return err
}

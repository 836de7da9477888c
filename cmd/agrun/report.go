package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
)

// report prints where a run has come to, and gives the exit status for that.
func (a *app) report(run *interp.Run) (err error) {
	c := a.cli
	if c.json {
		err = c.printJSON(run)
	} else if run.Status == stores.Finished {
		err = c.printValue(run.Output)
	}
	if spent := spendLine(run.Spend); spent != "" && !c.json {
		c.note("spent %s", spent)
	}
	switch {
	case err != nil || run.Status == stores.Finished:
		return err
	case run.Status == stores.Cancelled:
		c.note("run %s was cancelled", run.ID)
	case run.Status == stores.Failed:
		c.note("%s", a.failure(run))
	default:
		c.note("%s", a.waitingFor(run))
		return &exitError{status: exitPaused}
	}
	return &exitError{status: exitFailed}
}

// printValue writes a string as it is, and anything else as JSON.
func (c *cli) printValue(value json.RawMessage) error {
	var text string
	if value[0] != '"' || json.Unmarshal(value, &text) != nil {
		return c.printJSON(value)
	}
	if isTerminal(c.stdout) {
		text = printable(text)
	}
	_, err := fmt.Fprintln(c.stdout, strings.TrimSuffix(text, "\n"))
	return err
}

func (a *app) failure(run *interp.Run) string {
	e := run.Error
	message, hints, _ := strings.Cut(e.Message, "\n")
	lines := []string{fmt.Sprintf("run %s failed in %s: %s (%s)", run.ID, e.Step, message, e.Code)}
	if e.Step == "" {
		lines[0] = fmt.Sprintf("run %s failed: %s (%s)", run.ID, message, e.Code)
	}
	for hint := range strings.Lines(hints) {
		lines = append(lines, strings.TrimSpace(hint))
	}
	lines = append(lines, e.Trace...)
	for cause := e.Cause; cause != nil; cause = cause.Cause {
		lines = append(lines, "caused by: "+cause.Error())
	}
	return strings.Join(append(lines, "after a fix: "+a.command("runs", "retry", run.RootID, "--latest")), "\n    ")
}

// waitingFor says what a parked run needs, with the command that gives it.
func (a *app) waitingFor(run *interp.Run) string {
	const most = 20
	var lines []string
	for _, p := range run.Pauses[:min(len(run.Pauses), most)] {
		lines = append(lines, fmt.Sprintf("run %s is paused in %s: %s", run.ID, p.Step, p.Name))
		if string(p.Payload) != "null" {
			lines = append(lines, "    "+brief(string(p.Payload), 600))
		}
		for i, decision := range decisions(p.Decision) {
			lead := "answer it:"
			if i > 0 {
				lead = "or:       "
			}
			lines = append(lines, "    "+lead+" "+a.command("runs", "resume", p.ID, "--decision", decision))
		}
	}
	if more := len(run.Pauses) - most; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more: %s", more, a.command("runs", "show", run.ID, "--json")))
	}
	for _, p := range run.Signals[:min(len(run.Signals), most)] {
		lines = append(lines, fmt.Sprintf("run %s is waiting in %s for the signal %s", run.ID, p.Step, p.Name),
			"    send it: "+a.command("runs", "signal", p.RunID, p.Name, example(p.Decision)))
	}
	if run.Behind != "" {
		lines = append(lines, fmt.Sprintf("run %s is waiting for its turn behind run %s, which is paused", run.ID, run.Behind),
			"    see why: "+a.command("runs", "resume", run.Behind), "    then:    "+a.command("runs", "resume", run.ID))
	}
	return strings.Join(lines, "\n")
}

// decisions gives sample answers: one for each choice, where the answer begins with a choice.
func decisions(t *dsl.Type) []string {
	fields := t.Fields()
	if len(fields) == 0 || fields[0].Name != "action" || fields[0].Type.Kind() != dsl.EnumKind {
		return []string{example(t)}
	}
	var all []string
	for _, action := range fields[0].Type.Values() {
		if action == "result" {
			all = append(all, `{"action": "result", "value": {}}`)
		} else {
			all = append(all, fmt.Sprintf(`{"action": %q}`, action))
		}
	}
	return all
}

// example gives JSON of a type, for a person to edit.
func example(t *dsl.Type) string {
	switch t.Kind() {
	case dsl.BoolKind:
		return "true"
	case dsl.IntKind, dsl.FloatKind:
		return "1"
	case dsl.ListKind:
		return "[]"
	case dsl.DictKind, dsl.AnyKind:
		return "{}"
	case dsl.OptionalKind:
		return "null"
	case dsl.EnumKind:
		text, _ := json.Marshal(t.Values()[0])
		return string(text)
	case dsl.OneOfKind:
		return example(t.Variants()[0])
	case dsl.RecordKind:
		var fields []string
		for _, f := range t.Fields() {
			if f.Default == nil {
				name, _ := json.Marshal(f.JSON)
				value := "{}"
				if f.Type.Kind() != dsl.OneOfKind { // which may hold this record again
					value = example(f.Type)
				}
				fields = append(fields, string(name)+": "+value)
			}
		}
		return "{" + strings.Join(fields, ", ") + "}"
	}
	return `"..."`
}

// spendLine words a ledger, or is empty if nothing was paid for.
func spendLine(s interp.Spend) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(s.By)) {
		if amount := s.By[key]; amount == nil {
			parts = append(parts, "an unknown amount on "+key)
		} else if *amount > 0 {
			parts = append(parts, amount.String()+" on "+key)
		}
	}
	if s.Estimated && len(parts) > 0 {
		parts = append(parts, "in part estimated")
	}
	return strings.Join(parts, ", ")
}

// reportStopped tells of a run that this command had to leave where it was.
func (a *app) reportStopped(ctx context.Context, run *interp.Run, err error) error {
	if run == nil {
		return err
	}
	if a.cli.json {
		run.Pauses, run.Spend.By = []interp.Pause{}, map[string]*dsl.Money{}
		_ = a.cli.printJSON(run) // err matters more
	}
	resume := a.command("runs", "resume", run.ID)
	if ctx.Err() != nil {
		return &exitError{exitInterrupted, fmt.Errorf("run %s was interrupted, and nothing is lost\n    carry it on: %s", run.ID, resume)}
	}
	if _, missing := a.engine.Get(ctx, run.ID); errors.Is(missing, interp.ErrNotFound) {
		resume = "run the same command again" // not even its start was stored
	}
	return &exitError{exitFailed, fmt.Errorf("%w\n    once that is put right: %s", err, resume)}
}

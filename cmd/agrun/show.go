package main

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
)

func (c *cli) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show ID",
		Short: "Show a run's steps, with their values, times, attempts and spend",
		Args:  cobra.ExactArgs(1),
		RunE: c.withApp(func(ctx context.Context, a *app, args []string) error {
			run, err := a.engine.Get(ctx, args[0])
			if err != nil {
				return err
			}
			steps, err := a.engine.History(ctx, args[0])
			if err != nil {
				return err
			}
			if c.json {
				return c.printJSON(struct {
					*interp.Run
					Steps []*interp.Step `json:"steps"`
				}{run, append([]*interp.Step{}, steps...)})
			}
			w := bufio.NewWriter(c.stdout)
			line := func(text string) { _, _ = w.WriteString(printable(text) + "\n") } // Flush reports
			line(fmt.Sprintf("run %s: %s, began %s", run.ID, run.Status, run.Created.Local().Format(time.DateTime)))
			printSteps(line, steps, "")
			if run.Status == stores.Failed {
				line(a.failure(run))
			} else if waits := a.waitingFor(run); waits != "" {
				line(waits)
			}
			return w.Flush()
		}),
	}
}

func printSteps(line func(string), steps []*interp.Step, indent string) {
	const width = 100
	for _, s := range steps {
		name := s.Name
		if s.Branch != "" {
			name = "[" + s.Branch + "] " + name
		}
		facts := []string{s.Status}
		if !s.Ended.IsZero() && !s.Started.IsZero() {
			facts = append(facts, elapsed(s.Ended.Sub(s.Started)))
		}
		if s.Attempts > 1 {
			facts = append(facts, fmt.Sprintf("%d attempts", s.Attempts))
		}
		if s.Spend != nil && spendLine(*s.Spend) != "" {
			facts = append(facts, spendLine(*s.Spend))
		}
		if s.RunID != "" {
			facts = append(facts, "run "+s.RunID)
		}
		line(indent + mark(s.Status) + " " + brief(name, width) + "  " + strings.Join(facts, ", "))
		inner := indent + "    "
		if s.Input != nil {
			line(inner + "in:  " + brief(string(s.Input), width))
		}
		for _, text := range s.Log {
			line(inner + "log: " + brief(text, width))
		}
		printSteps(line, s.Steps, inner)
		if s.Error != nil {
			line(inner + "error: " + brief(s.Error.Error(), 3*width))
		} else if len(s.Output) > 0 && (!s.Effect || string(s.Output) != "null") {
			line(inner + "out: " + brief(string(s.Output), width))
		}
	}
}

// mark is the sign for a step's status.
func mark(status string) string {
	switch status {
	case "finished":
		return "✓"
	case "failed":
		return "✗"
	case "undone":
		return "↩"
	case "unknown":
		return "?"
	case "stopped":
		return "-"
	case "waiting":
		return "‖"
	}
	return "…"
}

func elapsed(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return d.String()
	case d < time.Second:
		return d.Round(100 * time.Microsecond).String()
	}
	return d.Round(100 * time.Millisecond).String()
}

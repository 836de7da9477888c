package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
)

func (c *cli) listCommand() *cobra.Command {
	filter := stores.RunFilter{RootsOnly: true}
	var statuses []string
	var tenant, after string
	var since duration
	cmd := &cobra.Command{Use: "list", Short: "List root runs, newest first", Args: cobra.NoArgs}
	flags := cmd.Flags()
	flags.StringSliceVar(&statuses, "status", nil, "only these: running, waiting, paused, finished, failed, cancelled")
	flags.StringVar(&tenant, "tenant", "", "only this tenant's")
	flags.StringVar(&filter.Thread, "thread", "", "only this thread's")
	flags.StringVar(&filter.Start, "start", "", "only runs of this component")
	flags.Var(&since, "since", "only those that began within this time")
	flags.IntVar(&filter.Limit, "limit", 0, "at most this many (default 50 on a terminal, and otherwise all)")
	flags.StringVar(&after, "after", "", "the page after the run of this `ID`")
	cmd.RunE = c.withApp(func(ctx context.Context, a *app, _ []string) error {
		known := []stores.Status{stores.Running, stores.Waiting, stores.Paused, stores.Finished, stores.Failed, stores.Cancelled}
		for _, name := range statuses {
			status := stores.Status(strings.ToLower(strings.TrimSpace(name)))
			if !slices.Contains(known, status) {
				return usagef("--status: %q is not one of %v", name, known)
			}
			filter.Statuses = append(filter.Statuses, status)
		}
		if filter.Limit < 0 {
			return usagef("--limit cannot be negative")
		}
		if !flags.Changed("limit") && isTerminal(c.stdout) {
			filter.Limit = 50
		}
		if flags.Changed("tenant") {
			filter.Tenant = &tenant
		}
		if since > 0 {
			filter.Since = a.engine.Now().Add(-time.Duration(since))
		}
		if after != "" {
			last, err := a.engine.Get(ctx, after)
			if err != nil {
				return err
			}
			filter.After = &stores.Cursor{Time: last.Created, ID: last.ID}
		}
		runs, err := a.engine.List(ctx, filter)
		if err != nil {
			return err
		}
		if len(runs) > 0 && len(runs) == filter.Limit {
			defer c.note("for the next page, add: --after %s", shellQuote(runs[len(runs)-1].ID))
		}
		if c.json {
			return c.printJSON(runs)
		}
		return c.printRuns(runs)
	})
	return cmd
}

func (c *cli) printRuns(runs []*interp.Run) error {
	if len(runs) == 0 {
		c.note("no runs")
		return nil
	}
	out := bufio.NewWriter(c.stdout) // the table is written cell by cell
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, "ID\tSTATUS\tSTART\tBEGAN\tSPEND\tDETAIL") // Flush reports
	for _, r := range runs {
		spend, detail := "unknown", string(r.Output)
		if r.Spend.Total != nil {
			spend = r.Spend.Total.String()
		}
		if waits := slices.Concat(r.Pauses, r.Signals); len(waits) > 0 {
			detail = "waits for " + waits[0].Name
		} else if r.Error != nil {
			detail = r.Error.Code + ": " + r.Error.Message
		} else if !r.Wake.IsZero() {
			detail = "until " + r.Wake.Local().Format(time.DateTime)
		}
		_, _ = fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", r.ID, r.Status, r.Start, r.Created.Local().Format(time.DateTime), spend, brief(detail, 60))
	}
	return errors.Join(w.Flush(), out.Flush())
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/interp"
)

func (c *cli) runsCommand() *cobra.Command {
	runs := group("runs", "See, answer and manage runs")
	runs.AddCommand(c.listCommand(), c.showCommand(), c.resumeCommand(), c.signalCommand(),
		c.cancelCommand(), c.retryCommand(), c.pruneCommand(), c.backupCommand(), c.migrateCommand())
	return runs
}

// group makes a command that only holds others, which take the app as --app.
func group(name, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().String("app", defaultApp, "the app's `FILE`")
	return cmd
}

// withApp makes the body of a command in a group, which gets the app opened.
func (c *cli) withApp(body func(ctx context.Context, a *app, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a, err := c.open(cmd.Context(), cmd.Flag("app").Value.String(), interp.Options{})
		if err != nil {
			return err
		}
		defer a.close()
		return body(cmd.Context(), a, args)
	}
}

func (c *cli) resumeCommand() *cobra.Command {
	var decision string
	cmd := &cobra.Command{
		Use:   "resume ID",
		Short: "Answer a pause and carry its run on; ID is a pause's, or a run's with at most one",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 {
				return errors.New("an answer goes after --decision")
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: c.withApp(func(ctx context.Context, a *app, args []string) error {
			id := args[0]
			if decision == "" {
				if p, err := a.engine.FindPause(ctx, id); err == nil {
					id = p.RootID
				} else if _, missing := a.engine.Get(ctx, id); missing != nil {
					return err
				}
				return a.carryOn(ctx, id)
			}
			answer, err := c.readJSON("--decision", decision)
			if err != nil {
				return err
			}
			p, err := a.engine.Resume(ctx, id, answer)
			if errors.Is(err, interp.ErrInvalid) {
				if open, missing := a.engine.FindPause(ctx, id); missing == nil {
					err = fmt.Errorf("%w\n    an answer looks like: --decision '%s'", err, decisions(open.Decision)[0])
				}
			}
			if err != nil {
				return err
			}
			return a.carryOn(ctx, p.RootID)
		}),
	}
	cmd.Flags().StringVar(&decision, "decision", "", "the answer as `JSON`, @FILE, or - for stdin")
	return cmd
}

func (c *cli) signalCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "signal ID NAME [JSON]",
		Short: "Send a signal to a run, and carry it on if it was waiting for that",
		Args:  cobra.RangeArgs(2, 3),
		RunE: c.withApp(func(ctx context.Context, a *app, args []string) error {
			value, err := c.readJSON("the signal", append(args, "null")[2])
			if err != nil {
				return err
			}
			run, err := a.engine.Get(ctx, args[0])
			if err != nil {
				return err
			}
			if err := a.engine.Signal(ctx, args[0], args[1], value); err != nil {
				return err
			}
			if !slices.ContainsFunc(run.Signals, func(p interp.Pause) bool { return p.Name == args[1] }) {
				c.note("run %s is not waiting for %s yet; the signal is kept for it", run.ID, args[1])
				if c.json {
					return c.printJSON(run)
				}
				return nil
			}
			err = a.carryOn(ctx, run.RootID)
			if exitStatus(ctx, err) == exitPaused {
				return nil // the signal did its work
			}
			return err
		}),
	}
}

func (c *cli) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a run and its children, and undo its steps",
		Args:  cobra.ExactArgs(1),
		RunE: c.withApp(func(ctx context.Context, a *app, args []string) error {
			if err := a.engine.Cancel(ctx, args[0]); err != nil {
				return err
			}
			err := a.carryOn(ctx, args[0])
			if run, _ := a.engine.Get(ctx, args[0]); run != nil && run.Status == "cancelled" {
				return nil // which is what was asked for
			}
			return err
		}),
	}
}

func (c *cli) retryCommand() *cobra.Command {
	var o interp.RetryOptions
	cmd := &cobra.Command{
		Use:   "retry ID",
		Short: "Run a failed run again from its failure, or from the first step that was undone",
		Args:  cobra.ExactArgs(1),
		RunE: c.withApp(func(ctx context.Context, a *app, args []string) error {
			if err := a.engine.Retry(ctx, args[0], o); err != nil {
				return err
			}
			return a.carryOn(ctx, args[0])
		}),
	}
	cmd.Flags().StringVar(&o.From, "from", "", "do this `STEP` again, and all that followed it, writes included")
	cmd.Flags().BoolVar(&o.Latest, "latest", false, "move the run to the app as it is now")
	return cmd
}

func (c *cli) pruneCommand() *cobra.Command {
	var age duration
	cmd := &cobra.Command{Use: "prune", Short: "Remove the runs that ended longer ago than the app's retention", Args: cobra.NoArgs}
	cmd.Flags().Var(&age, "older-than", "use this age in place of the retention")
	cmd.RunE = c.withApp(func(ctx context.Context, a *app, _ []string) error {
		if !cmd.Flag("older-than").Changed {
			age = duration(a.program.App.Retention)
		}
		n, err := a.engine.Prune(ctx, time.Duration(age))
		if err != nil {
			return err
		}
		if c.json {
			return c.printJSON(map[string]int{"pruned": n})
		}
		_, err = fmt.Fprintf(c.stdout, "pruned: %d\n", n)
		return err
	})
	return cmd
}

package main

import (
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

func (c *cli) workerCommand() *cobra.Command {
	var o interp.Options
	cmd := &cobra.Command{
		Use:   "worker [APP]",
		Short: "Work on the app's runs, timers and placed children until stopped",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Log = slog.New(slog.NewTextHandler(c.stderr, nil))
			a, err := c.open(cmd.Context(), appArg(args), o)
			if err != nil {
				return err
			}
			defer a.close()
			a.logEvents()
			c.note("worker ready for %s, with %d slots", a.program.App.Name, o.Slots)
			a.engine.Work(cmd.Context())
			return nil
		},
	}
	workerFlags(cmd.Flags(), &o)
	c.metricsFlag(cmd.Flags())
	return cmd
}

func workerFlags(flags *pflag.FlagSet, o *interp.Options) {
	o.Lease = 30 * time.Second
	flags.IntVar(&o.Slots, "slots", 256, "how many runs to work on at once")
	flags.Var((*duration)(&o.Lease), "lease", "how long this worker keeps its runs if it goes silent")
}

// logEvents logs what scripts print, and each retry, for the life of the engine.
func (a *app) logEvents() {
	a.engine.Observe("", func(ev interp.Event) {
		a.engine.Log().Info(ev.Text, "run", ev.RunID, "step", ev.Step)
	}, interp.Printed, interp.Retrying)
}

// duration is a flag that is spelt as in scripts, where "7d" is allowed.
type duration time.Duration

func (d *duration) Set(text string) error {
	parsed, err := dsl.ParseDuration(text)
	*d = duration(parsed)
	return err
}

func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "duration" }

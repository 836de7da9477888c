package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/cmd/agrun/internal/watch"
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/serve"
)

func (c *cli) devCommand() *cobra.Command {
	o := serving{dev: true}
	cmd := &cobra.Command{
		Use:   "dev [APP]",
		Short: "Serve the app, and reload it on each save",
		Args:  cobra.MaximumNArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return c.dev(cmd.Context(), appArg(args), &o) },
	}
	o.flags(cmd.Flags())
	c.metricsFlag(cmd.Flags())
	return cmd
}

// dev leaves knowledge folders to their indexes, which follow them without a reload.
func (c *cli) dev(ctx context.Context, path string, o *serving) error {
	w := watch.New()
	defer w.Close()
	c.files = w.FS
	o.beside = append(o.beside, func(ctx context.Context, a *app, s *serve.Server) {
		for changed := w.Next(ctx); changed != nil; changed = w.Next(ctx) {
			o.reload(a, s, fileList(changed), w.Stale)
		}
	})
	for {
		err := c.serve(ctx, path, o)
		// A person can mend the app. A script that waits for the server should hear that none will come.
		if _, unloadable := errors.AsType[dsl.Diagnostics](err); !unloadable || !isTerminal(c.stderr) {
			return err
		}
		c.note("%v\nwaiting for a save that loads", err)
		if w.Next(ctx) == nil {
			return &exitError{status: exitInterrupted}
		}
	}
}

package main

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/mcp"
)

func (c *cli) mcpCommand() *cobra.Command {
	var o interp.Options
	var stdio mcp.StdioOptions
	cmd := &cobra.Command{
		Use:   "mcp [APP]",
		Short: "Serve the app's MCP tools on stdin and stdout, for an editor or another agent",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a, err := c.load(appArg(args))
			if err != nil {
				return err
			}
			if mcp.Offerings(a.program) == nil {
				return usagef("%w", mcp.ErrNothingOffered)
			}
			o.Log = c.serviceLog()
			if err := a.open(cmd.Context(), o); err != nil {
				return err
			}
			defer a.close()
			a.logEvents()
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a client that goes away must not cut off effects in flight
			ctx, cancel := context.WithCancel(cmd.Context())
			var work sync.WaitGroup
			defer work.Wait()
			defer cancel()
			work.Go(func() { a.workThenStop(ctx) })
			return mcp.ServeStdio(ctx, a.engine, c.stdin, c.stdout, stdio)
		},
	}
	workerFlags(cmd.Flags(), &o)
	cmd.Flags().StringVar(&stdio.Identity.Tenant, "tenant", "", "the `NAME` of the tenant that the client's runs belong to")
	cmd.Flags().IntVar(&stdio.MaxMessage, "max-body", 4<<20, "the most `BYTES` in one message")
	return cmd
}

// workThenStop works on the app's runs until ctx ends. It then closes the engine,
// which answers the requests that wait for a run.
func (a *app) workThenStop(ctx context.Context) {
	a.engine.Work(ctx)
	if err := a.engine.Close(a.cli.abort); err != nil {
		a.engine.Log().Error("the engine did not stop cleanly", "error", err)
	}
}

package main

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agrun/agrun/internal/oserr"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/serve"
)

// serving is what `agrun serve` is asked to do.
type serving struct {
	engine interp.Options
	server serve.Options
	listen string
	// beside runs in goroutines of its own once the server listens, until ctx ends.
	beside []func(ctx context.Context, a *app, s *serve.Server)
	// ui asks for the web page, which `agrun dev` always has.
	ui bool
	// dev says that this is `agrun dev`.
	dev bool
	// reloaded is told of each reload: nil, or why the last good program is still serving.
	reloaded []func(err error)
}

func (c *cli) serveCommand() *cobra.Command {
	var o serving
	cmd := &cobra.Command{
		Use:   "serve [APP]",
		Short: "Serve the app's listeners and work on its runs until stopped",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			defer o.reloadOnHangup()()
			return c.serve(cmd.Context(), appArg(args), &o)
		},
	}
	o.flags(cmd.Flags())
	c.metricsFlag(cmd.Flags())
	cmd.Flags().BoolVar(&o.ui, "ui", false, "serve the web page too, to the callers of ui(...), or else to whoever has the link that is printed")
	return cmd
}

func (o *serving) flags(flags *pflag.FlagSet) {
	workerFlags(flags, &o.engine)
	flags.StringVar(&o.listen, "listen", "127.0.0.1:8080", "the `ADDR` to listen on; off loopback, every route needs a caller")
	flags.Int64Var(&o.server.MaxBody, "max-body", 4<<20, "the most `BYTES` in a request's body")
	flags.Float64Var(&o.server.Rate, "rate", 0, "requests a second for each caller, or -1 for no limit (default 1000, and no limit where there is no caller)")
	flags.StringSliceVar(&o.server.Hosts, "allow-host", nil, "a `NAME` that clients use for this service")
	flags.StringSliceVar(&o.server.Origins, "allow-origin", nil, "an `ORIGIN` whose web pages may call this service")
	flags.StringVar(&o.server.URL, "url", "", "the `URL` that clients use, where a proxy stands between")
	flags.BoolVar(&o.server.Quiet, "quiet", false, "leave requests that succeed out of the log")
}

// serviceLog is the log of a command that runs until it is stopped: key=value lines, or JSON with --json.
func (c *cli) serviceLog() *slog.Logger {
	if c.json {
		return slog.New(slog.NewJSONHandler(c.stderr, nil))
	}
	return slog.New(slog.NewTextHandler(c.stderr, nil))
}

func (c *cli) serve(ctx context.Context, path string, o *serving) error {
	switch url := o.server.URL; {
	case o.server.MaxBody < 1:
		return usagef("--max-body must be at least 1")
	case url != "" && !strings.HasPrefix(url, "https://") && !strings.HasPrefix(url, "http://"):
		return usagef("--url must begin with https:// or http://")
	}
	o.engine.Log = c.serviceLog()
	a, err := c.open(ctx, path, o.engine)
	if err != nil {
		return err
	}
	defer a.close()
	page := o.addPage()
	server := serve.New(a.engine, o.server)
	l, err := server.Listen(o.listen)
	if oserr.Is(err, syscall.EADDRINUSE) {
		return usagef("%s is in use\n    stop what listens there, or choose another port with --listen", o.listen)
	} else if err != nil {
		return usagef("%w", err)
	}
	a.logEvents()
	ctx, cancel := context.WithCancel(ctx)
	var work sync.WaitGroup
	defer work.Wait()
	defer cancel()
	work.Go(func() { a.workThenStop(ctx) })
	for _, run := range o.beside {
		work.Go(func() { run(ctx, a, server) })
	}
	host, _, _ := net.SplitHostPort(o.listen)
	bound, port, _ := net.SplitHostPort(l.Addr().String())
	if host == "" {
		host = bound
	}
	a.engine.Log().Info("serving", "app", a.program.App.Name, "routes", strings.Join(server.Patterns(), ", "))
	c.note("listening on http://%s", net.JoinHostPort(host, port))
	a.announcePage(page, net.JoinHostPort(host, port))
	return server.Serve(ctx, l)
}

// Command agrun runs agent workflows that are written in Starlark.
//
// It handles flags, the terminal and signals. All else goes through the API that
// an embedding service uses.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	_ "time/tzdata" // time zones work where the system has none

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/dsl"
)

func main() { os.Exit(withHeapFloor(func() int { return execute(os.Args[1:]) })) }

// A cli is one invocation: its streams, and the flags that all commands have.
type cli struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	state          string
	metrics        string // the address, for the commands that work until stopped
	json           bool
	lines          <-chan string          // of stdin, once something has asked for one
	files          func(dir string) fs.FS // what apps are loaded from, if not the folder itself
	warn           func(dsl.Diagnostics)  // if set, is given the likely mistakes of an app that loads
	// abort ends at the second interrupt. A command's own context ends at the first.
	abort context.Context
}

func (c *cli) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "agrun APP.star [TEXT]",
		Short:   "Run agent workflows that survive crashes, deploys and waiting",
		Example: "  agrun app.star \"a question\"\n  agrun app.star --input '{\"order_id\": \"A1\"}' --id order-A1\n  agrun runs list",
		Version: version(), SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().StringVar(&c.state, "state", "", "where runs are kept: a directory or a postgres:// URL (default $AGRUN_STATE, else .agrun beside the app)")
	root.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON")
	root.AddCommand(
		c.runCommand(),
		c.chatCommand(),
		c.checkCommand(),
		c.describeCommand(),
		c.recordsCommand(),
		c.keygenCommand(),
		c.runsCommand(),
		c.ragCommand(),
		c.workerCommand(),
		c.serveCommand(),
		c.hubCommand(),
		c.mcpCommand(),
		c.devCommand(),
		c.testCommand(),
		c.initCommand(),
		c.fmtCommand(),
		c.docCommand(),
	)
	return root
}

func execute(args []string) int {
	ctx, abort, stop := interrupts()
	defer stop()
	c := &cli{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, abort: abort}
	root := c.rootCommand()
	if len(args) > 1 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		addCompletions(root)
		if len(args) > 2 && strings.HasSuffix(args[1], ".star") {
			args = slices.Insert(args, 1, "run")
		}
	} else if _, _, unknown := root.Find(args); unknown != nil && slices.ContainsFunc(args, namesApp) {
		args = append([]string{"run"}, args...)
	}
	root.SetArgs(args)
	began := false
	root.PersistentPreRun = func(*cobra.Command, []string) { began = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !began {
		err = usagef("%v\nsee: %s --help", strings.TrimSpace(err.Error()), cmd.CommandPath())
	}
	status := exitStatus(ctx, err)
	if exit, ok := errors.AsType[*exitError](err); err != nil && (!ok || exit.err != nil) {
		_, _ = fmt.Fprintln(c.stderr, printable(err.Error()))
	}
	return status
}

func namesApp(arg string) bool {
	return strings.HasSuffix(strings.ToLower(arg), ".star") || exists(arg+"/"+defaultApp)
}

// interrupts gives one context that ends at the first SIGINT or SIGTERM, and one
// that ends at the second.
func interrupts() (first, second context.Context, stop func()) {
	first, endFirst := context.WithCancel(context.Background())
	second, endSecond := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		endFirst()
		<-signals
		endSecond()
	}()
	return first, second, func() { signal.Stop(signals) }
}

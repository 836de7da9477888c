package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/internal/textfile"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
)

func (c *cli) runCommand() *cobra.Command {
	var req interp.Request
	var input string
	var watch bool
	cmd := &cobra.Command{
		Use:   "run [APP] [TEXT]",
		Short: "Run the app's main workflow; `agrun app.star` is the same",
		Args:  cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && !namesApp(args[0]) && !exists(args[0]) && exists(defaultApp) {
				args = []string{defaultApp, args[0]}
			}
			if watch {
				return c.watch(cmd.Context(), appArg(args), req, input, args[min(len(args), 1):])
			}
			a, err := c.load(appArg(args))
			if err != nil {
				return err
			}
			if req.Input, err = a.input(cmd.Context(), &req, input, args[min(len(args), 1):]); err != nil {
				return err
			}
			return a.run(cmd.Context(), req)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&input, "input", "", "the input as `JSON`, @FILE, or - for stdin")
	flags.StringVar(&req.Start, "start", "", "run the component of this `NAME`")
	flags.StringVar(&req.ID, "id", "", "name the run; the same `KEY` again carries it on, or prints its result")
	flags.StringVar(&req.Thread, "thread", "", "the `ID` of the conversation that the run belongs to")
	flags.StringVar(&req.Tenant, "tenant", "", "the `NAME` of the tenant that the run belongs to")
	flags.BoolVar(&watch, "watch", false, "start a new run on each save")
	return cmd
}

// input gives the value to start with. It is checked here, before any state is
// made, unless an id may name a run that began on other code.
func (a *app) input(ctx context.Context, req *interp.Request, flag string, text []string) (input any, err error) {
	component, err := interp.Find(a.program, req.Start)
	if err != nil {
		return nil, err
	}
	switch {
	case flag != "" && len(text) > 0:
		return nil, usagef("give the input once: as TEXT or with --input")
	case flag != "":
		input, err = a.cli.readJSON("--input", flag)
	case len(text) > 0:
		input = component.Input.TextInput(text[0])
	}
	if err != nil || req.ID != "" && (a.onPostgres() || exists(a.state())) {
		return input, err
	}
	err = interp.CheckInput(component, input)
	if err != nil && input == nil {
		if a.cli.interactive() {
			a.cli.note("%s needs an input", component.Name)
			if answer, err := a.cli.ask(ctx, "input", component.Input); err == nil {
				return answer, nil
			}
		}
		return nil, usagef("%s needs an input (input.invalid)\n    give it as text, or like this: --input %s", component.Name, shellQuote(example(component.Input)))
	}
	return input, err
}

// maxInput is read of a file before it is refused; the engine's own limit is no higher.
const maxInput = 32 << 20

// readJSON reads a flag's value: JSON, @FILE, or - for stdin.
func (c *cli) readJSON(flag, value string) (json.RawMessage, error) {
	var r io.Reader = strings.NewReader(value)
	if name, isFile := strings.CutPrefix(value, "@"); value == "-" {
		r = c.stdin
	} else if isFile {
		f, err := os.Open(name)
		if err != nil {
			return nil, usagef("%s: %w", flag, err)
		}
		defer f.Close() //nolint:errcheck // only read
		r = f
	} else if runtime.GOOS == "windows" && strings.IndexAny(value, "'{[") == 0 && !strings.Contains(value, `"`) && !json.Valid([]byte(value)) {
		return nil, usagef("%s is not JSON: %s (input.invalid)\n    if cmd or Windows PowerShell dropped its quotes, save it in a file, and give %[1]s \"@FILE\"", flag, brief(value, 60))
	}
	text, err := textfile.Read(r, maxInput)
	if errors.Is(err, textfile.ErrTooLarge) {
		return nil, usagef("%s is larger than %d MiB (limit.size)", flag, maxInput>>20)
	} else if err != nil {
		return nil, usagef("%s: %w (input.invalid)", flag, err)
	}
	return json.RawMessage(text), nil
}

func (a *app) run(ctx context.Context, req interp.Request) error {
	if err := a.open(ctx, interp.Options{}); err != nil {
		return err
	}
	defer a.close()
	return a.follow(ctx, func() (*interp.Run, error) {
		run, err := a.engine.Run(ctx, req)
		if errors.Is(err, interp.ErrConflict) {
			err = &exitError{exitUsage, err}
		}
		return run, err
	})
}

// carryOn works on a run as far as it goes, and prints as `run` does.
func (a *app) carryOn(ctx context.Context, id string) error {
	return a.follow(ctx, a.waiter(ctx, id))
}

func (a *app) waiter(ctx context.Context, id string) func() (*interp.Run, error) {
	return func() (*interp.Run, error) {
		run, err := a.engine.Wait(ctx, id)
		if err != nil && !errors.Is(err, interp.ErrNotFound) && !errors.Is(err, interp.ErrInvalid) {
			run = &interp.Run{ID: id, Status: stores.Running}
		}
		return run, err
	}
}

// follow shows a run's progress while wait works on it, asks its pauses where
// there is a person to ask, and reports how it ended.
func (a *app) follow(ctx context.Context, wait func() (*interp.Run, error)) error {
	for {
		view := a.cli.progressView()
		stop := a.engine.Observe("", view.show, view.wants()...)
		run, err := wait()
		if ctx.Err() != nil && run != nil && err != nil && !errors.Is(context.Cause(ctx), errSaved) {
			view.show(interp.Event{Type: interp.Printed, Text: "stopping once the requests in flight have finished; interrupt again to stop now"})
			_ = a.engine.Close(a.cli.abort) // the store's own Close reports the same trouble
		}
		stop()
		view.close()
		if err != nil {
			return a.reportStopped(ctx, run, err)
		}
		if len(run.Pauses) == 0 || !a.cli.interactive() {
			a.mentionOthers(ctx, run.RootID)
			return a.report(run)
		}
		if answered, err := a.askPause(ctx, run.Pauses[0]); err != nil {
			return err
		} else if !answered {
			return a.report(run)
		}
		wait = a.waiter(ctx, run.ID)
	}
}

// mentionOthers tells of runs that have work to do and that this command leaves alone.
func (a *app) mentionOthers(ctx context.Context, own string) {
	const most = 3
	others, _ := a.engine.List(ctx, stores.RunFilter{RootsOnly: true, Statuses: []stores.Status{stores.Running}, Limit: most}) // only a courtesy
	others = slices.DeleteFunc(others, func(r *interp.Run) bool { return r.ID == own })
	if len(others) == 1 {
		a.cli.note("run %s is also unfinished; if no worker has it, carry it on with: %s", others[0].ID, a.command("runs", "resume", others[0].ID))
	} else if len(others) > 1 {
		a.cli.note("other runs are unfinished; see them with: %s", a.command("runs", "list", "--status", "running"))
	}
}

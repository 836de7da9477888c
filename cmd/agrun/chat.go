package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
)

func (c *cli) chatCommand() *cobra.Command {
	var req interp.Request
	cmd := &cobra.Command{
		Use:   "chat [APP]",
		Short: "Hold a conversation with the app; each line is a run on one thread",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a, err := c.load(appArg(args))
			if err != nil {
				return err
			}
			component, err := interp.Find(a.program, req.Start)
			if err != nil {
				return err
			}
			if err := a.open(cmd.Context(), interp.Options{}); err != nil {
				return err
			}
			defer a.close()
			req.Thread = cmp.Or(req.Thread, strings.ToLower(rand.Text()[:10]))
			return (&chat{app: a, request: req, component: component}).converse(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&req.Start, "start", "", "talk to the component of this `NAME`")
	cmd.Flags().StringVar(&req.Thread, "thread", "", "carry on the conversation of this `ID` (default a new one)")
	cmd.Flags().StringVar(&req.Tenant, "tenant", "", "the `NAME` of the tenant that the conversation belongs to")
	return cmd
}

// A chat is a conversation on stdin, which may be a terminal or a script.
type chat struct {
	*app
	request   interp.Request // all but its input
	component *dsl.Component
	failed    bool // some turn did
}

// read gives the next line that is not blank, and false at the end of the conversation.
func (c *chat) read(ctx context.Context, prompt string) (string, bool) {
	for {
		if line, err := c.cli.readLine(ctx, prompt); err != nil || line != "" {
			return line, err == nil && line != "/exit" && line != "/quit"
		}
	}
}

func (c *chat) converse(ctx context.Context) error {
	c.cli.note("talking to %s; end with %s, and carry on later with --thread %s", c.component.Name, endOfInput, shellQuote(c.request.Thread))

	// A turn that was left open holds the thread, so it comes first.
	open, err := c.engine.List(ctx, stores.RunFilter{
		RootsOnly: true, Tenant: &c.request.Tenant, Owner: &c.request.Owner, Thread: c.request.Thread,
		Statuses: []stores.Status{stores.Running, stores.Waiting, stores.Paused},
	})
	if err != nil {
		return err
	}
	for _, run := range slices.Backward(open) {
		c.cli.note("carrying on with the unfinished run %s", run.ID)
		if err := c.turn(ctx, c.waiter(ctx, run.ID)); err != nil {
			return err
		}
	}

	for {
		line, ok := c.read(ctx, "> ")
		if !ok {
			break
		}
		req := c.request
		req.Input = c.component.Input.TextInput(line)
		if err := interp.CheckInput(c.component, req.Input); err != nil {
			c.cli.note("%v\n    type it like this: %s", err, example(c.component.Input))
			c.failed = true
		} else if err := c.turn(ctx, func() (*interp.Run, error) { return c.engine.Run(ctx, req) }); err != nil {
			return err
		}
	}
	switch {
	case ctx.Err() != nil:
		return &exitError{status: exitInterrupted}
	case c.failed && !isTerminal(c.cli.stdin):
		return &exitError{status: exitFailed}
	}
	return nil
}

// turn sees one run to its end. A run that fails does not end the conversation.
func (c *chat) turn(ctx context.Context, wait func() (*interp.Run, error)) error {
	for {
		view := &chatView{cli: c.cli, live: isTerminal(c.cli.stdout) && !c.cli.json}
		stop := c.engine.Observe("", view.show)
		run, err := wait()
		stop()
		view.endLine()
		if err != nil {
			return c.reportStopped(ctx, run, err)
		}
		if len(run.Pauses) > 0 {
			if answered, err := c.settle(ctx, run.Pauses[0]); err != nil {
				return err
			} else if answered {
				wait = c.waiter(ctx, run.ID)
				continue
			}
		}
		if run.Status == stores.Finished && view.showed(run.Output) {
			if spent := spendLine(run.Spend); spent != "" {
				c.cli.note("spent %s", spent)
			}
			return nil
		}
		err = c.report(run)
		if exit, ok := errors.AsType[*exitError](err); ok && exit.status == exitFailed {
			c.failed = true
			return nil
		}
		return err
	}
}

// settle asks a pause until it has a valid answer. It reports false if the conversation ends first.
func (c *chat) settle(ctx context.Context, p interp.Pause) (bool, error) {
	isApproval := slices.ContainsFunc(p.Decision.Fields(), func(f dsl.Field) bool { return f.Name == "approved" })
	editable := slices.ContainsFunc(p.Decision.Fields(), func(f dsl.Field) bool { return f.Name == "input" })
	how := "answer like this: " + strings.Join(decisions(p.Decision), " or ")
	switch {
	case isApproval && editable:
		how = "approve? yes, no [REASON], or edit JSON"
	case isApproval:
		how = "approve? yes, or no [REASON]"
	}
	c.cli.note("%s: %s", p.Name, p.Payload) // whole, since this is what is approved
	for {
		c.cli.note("%s", how)
		line, ok := c.read(ctx, "? ")
		if !ok {
			return false, nil
		}
		decision := p.Decision.TextInput(line)
		if isApproval && !strings.HasPrefix(line, "{") {
			if decision = chatApproval(line); decision == nil {
				continue
			}
		}
		if closed, err := c.answer(ctx, p, decision); closed || err != nil {
			return closed, err
		}
	}
}

// chatApproval reads a person's answer to an approval, and gives nil for an unclear one.
// "yes, but only half" is unclear.
func chatApproval(line string) any {
	word, rest, _ := strings.Cut(line, " ")
	rest = strings.TrimSpace(rest)
	switch word = strings.ToLower(strings.TrimRight(word, ",.:!")); {
	case (word == "y" || word == "yes") && rest == "":
		return map[string]any{"approved": true}
	case (word == "n" || word == "no") && rest == "":
		return map[string]any{"approved": false}
	case word == "n" || word == "no":
		return map[string]any{"approved": false, "reason": rest}
	case word == "edit" && json.Valid([]byte(rest)) && rest != "null":
		return map[string]any{"approved": true, "input": json.RawMessage(rest)}
	}
	return nil
}

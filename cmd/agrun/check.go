package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/dsl"
)

type problem struct {
	File    string   `json:"file"`
	Line    int32    `json:"line"`
	Column  int32    `json:"column"`
	Message string   `json:"message"`
	Notes   []string `json:"notes,omitempty"`
}

func (c *cli) checkCommand() *cobra.Command {
	var federation string
	var strict bool
	cmd := &cobra.Command{
		Use:   "check [APP]",
		Short: "Load the app and report its errors and likely mistakes, with no effects",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			federated := cmd.Flags().Changed("federation")
			if federated && len(args) == 0 && !exists(defaultApp) {
				return c.checkFederation(federation, nil)
			}
			warnings := []problem{}
			c.warn = func(found dsl.Diagnostics) { warnings = c.showWarnings(found) }
			a, err := c.load(appArg(args))
			if err == nil && strict && len(warnings) > 0 {
				err = errors.New("there are warnings, and --strict allows none")
			}
			if federated && err == nil {
				return c.checkFederation(federation, a)
			}
			diagnostics, unloadable := errors.AsType[dsl.Diagnostics](err)
			if c.json && (a != nil || unloadable) {
				problems := []problem{}
				for _, d := range diagnostics {
					problems = append(problems, problem{d.Pos.Filename(), d.Pos.Line, d.Pos.Col, d.Message, d.Notes})
				}
				return errors.Join(err, c.printJSON(map[string]any{"ok": err == nil, "problems": problems, "warnings": warnings}))
			}
			if err == nil {
				_, err = fmt.Fprintf(c.stdout, "%s: ok\n", a.path)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&federation, "federation", "", "also check the contracts between the snapshots in `DIR`, with the app in place of its own")
	cmd.Flags().BoolVar(&strict, "strict", false, "exit 1 if there are warnings")
	return cmd
}

// showWarnings prints warnings, unless JSON is wanted, and gives them as that shows them.
func (c *cli) showWarnings(found dsl.Diagnostics) []problem {
	warnings := []problem{}
	for i, d := range found {
		warnings = append(warnings, problem{d.Pos.Filename(), d.Pos.Line, d.Pos.Col, d.Message, d.Notes})
		found[i].Message = "warning: " + d.Message
	}
	if !c.json && len(found) > 0 {
		c.note("%v", found)
	}
	return warnings
}

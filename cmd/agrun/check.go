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
	cmd := &cobra.Command{
		Use:   "check [APP]",
		Short: "Load the app and report its errors, with no effects",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			federated := cmd.Flags().Changed("federation")
			if federated && len(args) == 0 && !exists(defaultApp) {
				return c.checkFederation(federation, nil)
			}
			a, err := c.load(appArg(args))
			if federated && err == nil {
				return c.checkFederation(federation, a)
			}
			diagnostics, unloadable := errors.AsType[dsl.Diagnostics](err)
			if c.json && (err == nil || unloadable) {
				problems := []problem{}
				for _, d := range diagnostics {
					problems = append(problems, problem{d.Pos.Filename(), d.Pos.Line, d.Pos.Col, d.Message, d.Notes})
				}
				return errors.Join(err, c.printJSON(map[string]any{"ok": err == nil, "problems": problems}))
			}
			if err == nil {
				_, err = fmt.Fprintf(c.stdout, "%s: ok\n", a.path)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&federation, "federation", "", "also check the contracts between the snapshots in `DIR`, with the app in place of its own")
	return cmd
}

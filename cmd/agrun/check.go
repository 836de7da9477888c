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
	return &cobra.Command{
		Use:   "check [APP]",
		Short: "Load the app and report its errors, with no effects",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			a, err := c.load(appArg(args))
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
}

package main

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/cmd/agrun/internal/snapshot"
	"github.com/agrun/agrun/internal/diagram"
	"github.com/agrun/agrun/interp"
)

func (c *cli) describeCommand() *cobra.Command {
	var mermaid, svg bool
	var start string
	cmd := &cobra.Command{
		Use:   "describe [APP]",
		Short: "Show the app's components, flows, exports and imports",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if mermaid && svg || c.json && (mermaid || svg) {
				return usagef("give one of --json, --mermaid and --svg")
			}
			if start != "" && !mermaid && !svg {
				return usagef("--start picks what to draw; add --mermaid or --svg")
			}
			a, err := c.load(appArg(args))
			if err != nil {
				return err
			}
			s := snapshot.Of(a.program)
			if c.json { // always indented, since snapshots are kept under version control
				e := json.NewEncoder(c.stdout)
				e.SetEscapeHTML(false)
				e.SetIndent("", "  ")
				return e.Encode(s)
			}
			graphs := s.Graphs()
			if start != "" {
				if _, err := interp.Find(a.program, start); err != nil {
					return err
				}
				graphs = []*diagram.Graph{diagram.Layout(s.Component(start))}
			}
			text := printable(s.Text())
			if mermaid {
				text = diagram.Mermaid(graphs)
			} else if svg {
				text = diagram.SVG(graphs)
			}
			_, err = io.WriteString(c.stdout, text)
			return err
		},
	}
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "print the flows as a Mermaid flowchart")
	cmd.Flags().BoolVar(&svg, "svg", false, "print the flows as an SVG picture")
	cmd.Flags().StringVar(&start, "start", "", "draw only the component of this `NAME`")
	return cmd
}

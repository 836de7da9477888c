package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/agrun/agrun/cmd/agrun/internal/federation"
	"github.com/agrun/agrun/cmd/agrun/internal/snapshot"
	"github.com/agrun/agrun/internal/words"
)

// checkFederation checks the snapshots in dir against each other. The app, if there is
// one, stands in for its own snapshot.
func (c *cli) checkFederation(dir string, a *app) error {
	snapshots, err := snapshot.ReadAll(dir)
	if err != nil {
		return usagef("%w", err)
	}
	if len(snapshots) == 0 {
		return usagef("%s holds no snapshots\n    write one for each service with: agrun describe APP --json", dir)
	}
	if a != nil {
		own := snapshot.Of(a.program)
		own.File = a.path
		if i := slices.IndexFunc(snapshots, func(s *snapshot.Snapshot) bool { return s.Application.Name == own.Application.Name }); i >= 0 {
			own.File, snapshots[i] = snapshots[i].File, own
		} else {
			snapshots = append(snapshots, own)
		}
	}
	f := federation.New(snapshots)
	problems := f.Check()
	if c.json {
		err = c.printJSON(map[string]any{"ok": len(problems) == 0, "applications": len(f.Applications), "links": len(f.Links), "problems": problems})
	} else {
		_, err = io.WriteString(c.stdout, printable(federationReport(f, problems)))
	}
	if err == nil && len(problems) > 0 {
		err = &exitError{status: exitFailed}
	}
	return err
}

func federationReport(f *federation.Federation, problems []federation.Problem) string {
	var b strings.Builder
	for _, p := range problems {
		fmt.Fprintf(&b, "%s (%s)\n", p.Message, p.Code)
		for _, field := range p.Fields {
			fmt.Fprintf(&b, "    %s: %s\n", field.Path, field.Reason)
		}
		if len(p.Affected) > 0 {
			b.WriteString("    blast radius:\n")
		}
		for _, i := range p.Affected {
			if fmt.Fprintf(&b, "        %s: %s", i.Application, i.Use); i.Hops > 1 {
				fmt.Fprintf(&b, ", through %s", i.Via)
			}
			b.WriteString("\n")
		}
		b.WriteString("\n")
	}
	verdict := "ok"
	if len(problems) > 0 {
		verdict = words.Count(len(problems), "problem")
	}
	fmt.Fprintf(&b, "%s, %s: %s\n", words.Count(len(f.Applications), "application"), words.Count(len(f.Links), "link"), verdict)
	return b.String()
}

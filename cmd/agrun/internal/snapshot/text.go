package snapshot

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agrun/agrun/internal/diagram"
)

// Text gives the snapshot as an outline for people.
func (s *Snapshot) Text() string {
	var b strings.Builder
	b.WriteString(strings.TrimSpace(s.Application.Name+" "+s.Application.Version) + "\n")
	for _, c := range s.Components {
		fmt.Fprintf(&b, "\n%s %s: %s", c.Kind, c.Name, arrow(c.Signature))
		if c.Name == s.Main {
			b.WriteString(" (main)")
		}
		b.WriteString("\n")
		if first, _, _ := strings.Cut(c.Description, "\n"); first != "" {
			fmt.Fprintf(&b, "    # %s\n", first)
		}
		if len(c.Models) > 0 {
			fmt.Fprintf(&b, "    model %s\n", strings.Join(c.Models, ", "))
		}
		if c.Graph != nil {
			outline(&b, c.Graph, "    ")
		} else if len(c.Uses) > 0 {
			fmt.Fprintf(&b, "    calls %s\n", strings.Join(c.Uses, ", "))
		}
	}
	if len(s.Exports) > 0 {
		b.WriteString("\nexports\n")
	}
	for _, e := range s.Exports {
		fmt.Fprintf(&b, "    %s %s: %s\n", e.Protocol, e.Start, arrow(e.Signature))
	}
	if len(s.Imports) > 0 {
		b.WriteString("\nimports\n")
	}
	for _, i := range s.Imports {
		fmt.Fprintf(&b, "    %s %s: %s\n", i.Protocol, strings.Trim(cmp.Or(i.Application, "?")+"/"+i.Start, "/"), arrow(i.Signature))
		for _, u := range i.UsedBy {
			fmt.Fprintf(&b, "        used by %s\n", u)
		}
	}
	return b.String()
}

func arrow(s diagram.Signature) string { return s.InputType + " -> " + s.OutputType }

// String gives "workflow order, step charge (app.star:30:1)".
func (u Use) String() string {
	text := u.Kind + " " + u.Component
	if u.Step != "" {
		text += ", step " + u.Step
	}
	if u.Source != "" {
		text += " (" + u.Source + ")"
	}
	return text
}

func outline(b *strings.Builder, n *diagram.Node, indent string) {
	if n.Kind == "sequence" {
		if len(n.Items) == 0 {
			b.WriteString(indent + "(passes the value on)\n")
		}
		for _, item := range n.Items {
			outline(b, item, indent)
		}
		return
	}
	b.WriteString(indent + n.Name)
	if details := n.Details(); len(details) > 0 {
		b.WriteString(" (" + strings.Join(details, "; ") + ")")
	}
	b.WriteString("\n")
	if indent += "    "; n.Body != nil {
		outline(b, n.Body, indent)
	}
	for _, branch := range n.Branches {
		b.WriteString(indent + branch.Label + ":\n")
		outline(b, branch.Flow, indent+"    ")
	}
	for _, branch := range n.OnError {
		b.WriteString(indent + "on error " + branch.Label + ":\n")
		outline(b, branch.Flow, indent+"    ")
	}
}

package snapshot

import (
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/diagram"
	"github.com/agrun/agrun/stdlib/a2a"
	"github.com/agrun/agrun/stdlib/mcp"
)

func exports(prog *dsl.Program) []Export {
	all := []Export{}
	for _, c := range a2a.Exposed(prog) {
		all = append(all, Export{"a2a", c.Name, c.Name, diagram.SignatureOf(c.Input, c.Output)})
	}
	for _, o := range mcp.Offerings(prog) {
		for _, t := range o.Tools {
			if c := t.Component; c != nil {
				all = append(all, Export{"mcp", t.Name, c.Name, diagram.SignatureOf(c.Input, c.Output)})
			} else {
				all = append(all, Export{"mcp", t.Name, "", diagram.SignatureOf(t.Input, t.Output)})
			}
		}
	}
	return all
}

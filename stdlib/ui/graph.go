package ui

import (
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/diagram"
	"github.com/agrun/agrun/interp"
)

func graphView(r *request, last parts) (parts, time.Duration, error) {
	prog := r.engine.Program()
	if err := r.mustOperate(); err != nil || last["program"] == prog.Hash() {
		return last, calm, err
	}
	c, err := interp.Find(prog, r.URL.Query().Get("name"))
	if err != nil {
		return nil, 0, err
	}
	described := diagram.NewDescriber(prog).Component(c)
	return parts{
		"program": prog.Hash(), "graph": diagram.Layout(described), "uses": described.Uses, "models": described.Models, "source": excerptAt(prog, c.Pos),
	}, calm, nil
}

// graphOf draws a component, if the program has it.
func graphOf(prog *dsl.Program, name string) *diagram.Graph {
	if c := prog.Component(name); c != nil {
		return diagram.Layout(diagram.NewDescriber(prog).Component(c))
	}
	return nil
}

package hub

import (
	"bytes"
	"cmp"

	"github.com/agrun/agrun/cmd/agrun/internal/federation"
)

// What makes a candidate.
const (
	minRepeats   = 50
	minStability = 0.95
)

// A ModelStep is a step in which a model decides, and how well plain code could stand in for it.
type ModelStep struct {
	Application string `json:"application"`
	Step        string `json:"step"`
	Component   string `json:"component"`
	Kind        string `json:"kind"`
	Source      string `json:"source,omitempty"`
	Tally
	// Repeats counts the calls whose input came more than once, and Inputs those inputs.
	Repeats int `json:"repeats"`
	Inputs  int `json:"inputs"`
	// Stability is the share of Repeats that gave their input's commonest decision.
	Stability float64 `json:"stability"`
	Candidate bool    `json:"candidate"`
	// Switch is Starlark to put in a candidate's place. Covered counts the calls that it would have spared.
	Switch  string `json:"switch,omitempty"`
	Covered int    `json:"covered,omitempty"`
	Advice  string `json:"advice,omitempty"`

	groups map[string]*group
}

// A group is the calls that had one input.
type group struct {
	calls     int
	outcomes  map[string]*outcome // nil while there is only the commonest
	commonest *outcome
}

type outcome struct {
	*decision // the first that was made so
	count     int
	varies    bool // the same decision came with other outputs
}

func (g *group) add(d *decision) {
	if g.calls++; g.commonest == nil {
		g.commonest = &outcome{decision: d}
	}
	o := g.commonest
	if o.made != d.made {
		if g.outcomes == nil {
			g.outcomes = map[string]*outcome{o.made: o}
		}
		o = ensure(g.outcomes, d.made, outcome{decision: d})
	}
	o.count++
	o.varies = o.varies || !bytes.Equal(o.output, d.output)
	if o.count > g.commonest.count {
		g.commonest = o
	}
}

// radar ranks the model steps: candidates first, by spend times stability.
func radar(f *federation.Federation, runs []*run) []*ModelStep {
	steps := map[[3]string]*ModelStep{}
	for _, r := range runs {
		for i := range r.decisions {
			d := &r.decisions[i]
			s := ensure(steps, [3]string{r.app, d.node, d.component}, ModelStep{Application: r.app, Step: d.node, Component: d.component, Kind: d.kind})
			if s.add(false, d.spend); s.groups == nil {
				s.groups = map[string]*group{}
			}
			ensure(s.groups, d.inputHash, group{}).add(d)
		}
	}
	for _, s := range steps {
		agreed := 0
		for hash, g := range s.groups {
			if g.calls < 2 {
				delete(s.groups, hash)
				continue
			}
			s.Inputs, s.Repeats, agreed = s.Inputs+1, s.Repeats+g.calls, agreed+g.commonest.count
		}
		s.Stability = float64(agreed) / float64(max(s.Repeats, 1))
		if s.Candidate = s.Repeats >= minRepeats && s.Stability >= minStability; s.Candidate {
			s.propose(f.Application(s.Application))
		}
		s.groups = nil
	}
	rank := func(s *ModelStep) float64 {
		if !s.Candidate {
			return -1
		}
		return float64(s.Spend) * s.Stability
	}
	return sortedValues(steps, func(a, b *ModelStep) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(b.Repeats, a.Repeats),
			cmp.Compare(a.Application, b.Application), cmp.Compare(a.Step, b.Step), cmp.Compare(a.Component, b.Component))
	})
}

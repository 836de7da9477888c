// Package snapshot describes an application as data: its components and their flows,
// what it offers to other services, and what it needs of them.
//
// Drawing is left to package diagram, and whether two snapshots agree to package federation.
package snapshot

import (
	"encoding/json"

	"github.com/agrun/agrun/internal/diagram"
)

// Version is the number of the format.
const Version = 1

// A Snapshot is what `agrun describe --json` prints. It holds no address, key or setting.
type Snapshot struct {
	Schema      int                 `json:"schema"`
	Application Application         `json:"application"`
	Main        string              `json:"main,omitempty"`
	Components  []diagram.Component `json:"components"`
	Exports     []Export            `json:"exports"`
	Imports     []Import            `json:"imports"`
	// Types holds the JSON Schema of each record type that a component takes or gives.
	Types map[string]json.RawMessage `json:"types"`

	// File is where it was read from, if it was.
	File string `json:"-"`
}

// An Application is what app(...) declared.
type Application struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
}

// An Export is a component that other services may call, with its values as they travel.
type Export struct {
	Protocol  string `json:"protocol"` // "a2a" or "mcp"
	Start     string `json:"start"`    // its name on the wire
	Component string `json:"component,omitempty"`
	diagram.Signature
}

// An Import is a component that stands for another service's.
type Import struct {
	Protocol string `json:"protocol"`
	// Application is empty for a server that is not part of the mesh.
	Application string `json:"application,omitempty"`
	// Start is empty where the service exposes one component, and "*" for a server whose tools are found in a run.
	Start     string `json:"start,omitempty"`
	Component string `json:"component"`
	Source    string `json:"source,omitempty"`
	diagram.Signature
	UsedBy []Use `json:"used_by"`
}

// AnyStart is the Start of an Import that takes whatever tools its server lists.
const AnyStart = "*"

// A Use is a place that calls a component.
type Use struct {
	Component string `json:"component"`
	Kind      string `json:"kind"`
	Step      string `json:"step,omitempty"` // the name of the node, if it is in a flow
	Source    string `json:"source,omitempty"`
}

// Component gives the component of a name, or nil.
func (s *Snapshot) Component(name string) *diagram.Component {
	for i := range s.Components {
		if s.Components[i].Name == name {
			return &s.Components[i]
		}
	}
	return nil
}

// Graphs lays out the components that have a flow, or where none has, the main one.
func (s *Snapshot) Graphs() (graphs []*diagram.Graph) {
	for i := range s.Components {
		if s.Components[i].Graph != nil {
			graphs = append(graphs, diagram.Layout(&s.Components[i]))
		}
	}
	if main := s.Component(s.Main); main != nil && graphs == nil {
		graphs = append(graphs, diagram.Layout(main))
	}
	return graphs
}

// Users gives, by a component's name, the places that call it.
func (s *Snapshot) Users() map[string][]Use {
	users := map[string][]Use{}
	for _, c := range s.Components {
		inFlow := map[string]bool{}
		c.Graph.Walk(func(n *diagram.Node) {
			for _, used := range n.Uses {
				inFlow[used] = true
				users[used] = append(users[used], Use{c.Name, c.Kind, n.Name, n.Source})
			}
		})
		for _, used := range c.Uses {
			if !inFlow[used] {
				users[used] = append(users[used], Use{Component: c.Name, Kind: c.Kind, Source: c.Source})
			}
		}
	}
	return users
}

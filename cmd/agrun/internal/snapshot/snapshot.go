// Package snapshot describes an application as data: its components and their flows,
// what it offers to other services, and what it needs of them.
//
// It also draws flows. Whether two snapshots agree is left to package federation.
package snapshot

import "encoding/json"

// Version is the number of the format.
const Version = 1

// A Snapshot is what `agrun describe --json` prints. It holds no address, key or setting.
type Snapshot struct {
	Schema      int         `json:"schema"`
	Application Application `json:"application"`
	Main        string      `json:"main,omitempty"`
	Components  []Component `json:"components"`
	Exports     []Export    `json:"exports"`
	Imports     []Import    `json:"imports"`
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

// A Component is a workflow, an agent, a tool, or any other kind.
type Component struct {
	Name        string `json:"name"`
	Kind        string `json:"kind"`
	Description string `json:"description,omitempty"`
	Source      string `json:"source,omitempty"` // such as "app.star:12:1"
	Signature
	Models []string `json:"models,omitempty"`
	// Uses names the components that it may call, from a flow or from a function.
	Uses []string `json:"uses,omitempty"`
	// Graph is the flow of a workflow or a router.
	Graph *Node `json:"graph,omitempty"`
}

// A Signature gives an input and an output, as a script spells them and as JSON Schema.
type Signature struct {
	InputType  string          `json:"input_type"`
	OutputType string          `json:"output_type"`
	Input      json.RawMessage `json:"input"`
	Output     json.RawMessage `json:"output"`
}

// A Node is one part of a flow. A step around one function or component is one node.
type Node struct {
	// Kind is sequence, function, step, switch, router, parallel, each, loop or finish,
	// or the kind of the component that it calls.
	Kind string `json:"kind"`
	// ID is "workflow/name", as in a run's history and events. A sequence has none.
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Component string `json:"component,omitempty"`
	Source    string `json:"source,omitempty"`
	// Options are for people, such as "retry 3".
	Options []string `json:"options,omitempty"`
	// Uses names the components that this node itself may call.
	Uses []string `json:"uses,omitempty"`

	Items    []*Node  `json:"items,omitempty"`    // of a sequence
	Body     *Node    `json:"body,omitempty"`     // of a step, an each or a loop
	Branches []Branch `json:"branches,omitempty"` // of a switch, a router or a parallel
	OnError  []Branch `json:"on_error,omitempty"`
}

// A Branch is a flow under a case, a name or an error code.
type Branch struct {
	Label string `json:"label"`
	Flow  *Node  `json:"flow"`
}

// Walk calls visit for n and every node under it, in the order of the source.
func (n *Node) Walk(visit func(*Node)) {
	if n == nil {
		return
	}
	visit(n)
	for _, item := range n.Items {
		item.Walk(visit)
	}
	n.Body.Walk(visit)
	for _, branches := range [][]Branch{n.Branches, n.OnError} {
		for _, b := range branches {
			b.Flow.Walk(visit)
		}
	}
}

// An Export is a component that other services may call, with its values as they travel.
type Export struct {
	Protocol  string `json:"protocol"` // "a2a" or "mcp"
	Start     string `json:"start"`    // its name on the wire
	Component string `json:"component,omitempty"`
	Signature
}

// An Import is a component that stands for another service's.
type Import struct {
	Protocol string `json:"protocol"`
	// Application is empty for a server that is not part of the mesh.
	Application string `json:"application,omitempty"`
	// Start is empty where the service exposes one component, and "*" for a set of tools.
	Start     string `json:"start,omitempty"`
	Component string `json:"component"`
	Source    string `json:"source,omitempty"`
	Signature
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
func (s *Snapshot) Component(name string) *Component {
	for i := range s.Components {
		if s.Components[i].Name == name {
			return &s.Components[i]
		}
	}
	return nil
}

// Users gives, by a component's name, the places that call it.
func (s *Snapshot) Users() map[string][]Use {
	users := map[string][]Use{}
	for _, c := range s.Components {
		inFlow := map[string]bool{}
		c.Graph.Walk(func(n *Node) {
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

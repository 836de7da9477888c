// Package diagram describes a program's components and their flows as data, and draws
// them. It knows no module: what an app offers to other services, and needs of them, is
// left to package snapshot.
package diagram

import (
	"encoding/json"

	"github.com/agrun/agrun/dsl"
)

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

// SignatureOf gives the signature of two types.
func SignatureOf(in, out *dsl.Type) Signature {
	return Signature{in.String(), out.String(), in.Schema(), out.Schema()}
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

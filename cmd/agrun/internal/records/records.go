// Package records turns runs into the lines of `agrun records export`, which say what
// ran, for how long and at what cost, and how runs in different services belong together.
//
// Putting those runs together, and showing them, is left to its readers.
package records

import (
	"encoding/json"
	"time"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/mesh"
)

// Version is the number of the format.
const Version = 1

// A Record is one root run, with its children. Inputs, outputs and the text of errors
// are left out, unless values were asked for.
type Record struct {
	Schema      int    `json:"schema"`
	Application string `json:"application"`
	Version     string `json:"version,omitempty"` // of the application when it was exported
	ID          string `json:"id"`
	Start       string `json:"start"`
	Tenant      string `json:"tenant,omitempty"`
	Thread      string `json:"thread,omitempty"`
	Status      string `json:"status"`
	Error       *Error `json:"error,omitempty"`

	Started time.Time    `json:"started"`
	Ended   time.Time    `json:"ended,omitzero"`
	Spend   interp.Spend `json:"spend"`

	// Origin is set if a trusted peer began the run. The run belongs under the Call
	// whose Key is Origin.Step.IdempotencyKey.
	Origin *Origin `json:"origin,omitempty"`
	// Children are the ids of its child runs, whose steps are among Steps.
	Children []string `json:"children,omitempty"`
	Steps    []*Step  `json:"steps"`
}

// An Origin is the application that called, and what its envelope said of the call.
type Origin struct {
	Application string `json:"application"`
	mesh.Origin
}

// An Error is why a run or a step failed.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message,omitempty"`
}

// A Step is a node that ran, or with Effect set, a request that one made.
type Step struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`
	Effect bool   `json:"effect,omitempty"`
	Status string `json:"status"`
	Node   string `json:"node,omitempty"` // the ID of a node in the snapshot
	Branch string `json:"branch,omitempty"`
	RunID  string `json:"run_id,omitempty"` // if it ran as a child
	Error  *Error `json:"error,omitempty"`

	Started  time.Time     `json:"started,omitzero"`
	Ended    time.Time     `json:"ended,omitzero"`
	Attempts int           `json:"attempts,omitempty"`
	Spend    *interp.Spend `json:"spend,omitempty"` // with that of the steps inside it

	Model *Model `json:"model,omitempty"`
	Call  *Call  `json:"call,omitempty"`

	Input  json.RawMessage `json:"input,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
	Steps  []*Step         `json:"steps,omitempty"`
}

// A Model says what a step in which a model decided was given, and what came of it.
type Model struct {
	Component string `json:"component"`
	// InputHash is the same for equal inputs, however their keys were ordered.
	InputHash string `json:"input_hash"`
	// Decision is "route:" and the route, "variant:" and the variant of a one_of or
	// an enum, or "answer:" and a hash of the answer.
	Decision string `json:"decision"`
	// Spend is that of its own turns, without tools and routes.
	Spend interp.Spend `json:"spend"`
}

// A Call is a request to another service.
type Call struct {
	Protocol    string `json:"protocol"`
	Application string `json:"application,omitempty"` // empty for a server outside the mesh
	Start       string `json:"start,omitempty"`
	Key         string `json:"key,omitempty"` // its idempotency key
}

// Walk calls visit for each step, before the steps inside it.
func Walk(steps []*Step, visit func(*Step)) {
	for _, s := range steps {
		visit(s)
		Walk(s.Steps, visit)
	}
}

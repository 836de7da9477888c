package mesh

import (
	"encoding/json"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

// envelopeValue is an envelope as a caller function sees it. Unless signed_by is set,
// anyone could have written it.
type envelopeValue struct{ in *Incoming }

func (v envelopeValue) String() string      { return "<envelope of " + v.in.From + ">" }
func (envelopeValue) Type() string          { return "envelope" }
func (envelopeValue) Freeze()               {}
func (envelopeValue) Truth() starlark.Bool  { return true }
func (envelopeValue) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: envelope") }

func (envelopeValue) AttrNames() []string {
	return []string{"audience", "budget", "call_chain", "deadline", "issuer", "origin", "signed_by"}
}

func (v envelopeValue) Attr(name string) (starlark.Value, error) {
	var signedBy any
	if v.in.signedBy != "" {
		signedBy = v.in.signedBy
	}
	part, known := map[string]any{
		"issuer": v.in.From, "audience": v.in.To, "signed_by": signedBy, "origin": v.in.Origin,
		"call_chain": append([]Hop{}, v.in.CallChain...), "budget": v.in.Budget, "deadline": v.in.Deadline,
	}[name]
	if !known {
		return nil, nil
	}
	text, err := json.Marshal(part)
	if err != nil {
		return nil, err
	}
	return dsl.Any.FromJSON(text)
}

package a2a

import (
	"cmp"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stdlib/serve"
)

const jsonType, textType = "application/json", "text/plain"

func modes(t *dsl.Type) []string {
	switch t.Kind() { // the rest is JSON
	case dsl.StrKind, dsl.EnumKind:
		return []string{textType}
	case dsl.AnyKind:
		return []string{textType, jsonType}
	}
	return []string{jsonType}
}

// card describes the service to anyone who asks.
func (l *listener) card(w http.ResponseWriter, r *http.Request) {
	url, first := l.server.URL(r)+l.base, l.components[0]
	card := &a2a.AgentCard{
		Name: cmp.Or(l.name, l.app.Name), Version: cmp.Or(l.version, l.app.Version, "0.0.0"),
		Description: cmp.Or(l.description, first.Description, "Runs "+first.Name+"."),
		SupportedInterfaces: []*a2a.AgentInterface{
			a2a.NewAgentInterface(url, a2a.TransportProtocolJSONRPC), a2a.NewAgentInterface(url, a2a.TransportProtocolHTTPJSON),
		},
		Capabilities: a2a.AgentCapabilities{Streaming: true, Extensions: []a2a.AgentExtension{{
			URI: mesh.Extension, Description: "Signed envelopes with a budget and a deadline, and signed reports of spend.",
		}}},
		SecuritySchemes:   a2a.NamedSecuritySchemes{"bearer": a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}},
		DefaultInputModes: modes(first.Input), DefaultOutputModes: modes(first.Output),
	}
	for _, c := range l.components {
		card.Skills = append(card.Skills, a2a.AgentSkill{
			ID: c.Name, Name: c.Name, Description: cmp.Or(c.Description, "Runs "+c.Name+"."), Tags: []string{c.Kind},
			InputModes: modes(c.Input), OutputModes: modes(c.Output),
		})
	}
	w.Header().Set("Cache-Control", "max-age=60")
	serve.JSON(w, http.StatusOK, card)
}

// Package stdlib lists the modules that the agrun command has. A service that
// embeds the engine may import just those that it needs, and links no others.
package stdlib

import (
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/a2a"
	"github.com/agrun/agrun/stdlib/agent"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/helpers"
	"github.com/agrun/agrun/stdlib/http"
	"github.com/agrun/agrun/stdlib/llm"
	"github.com/agrun/agrun/stdlib/mcp"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stdlib/orchestrator"
	"github.com/agrun/agrun/stdlib/rag"
	"github.com/agrun/agrun/stdlib/trigger"
	"github.com/agrun/agrun/stdlib/ui"
)

// All gives every standard module.
func All() []dsl.Module {
	return []dsl.Module{
		helpers.Module(),
		http.Module(),
		rag.Module(),
		llm.Module(),
		agent.Module(),
		auth.Module(),
		ui.Module(),
		mcp.Module(),
		a2a.Module(),
		mesh.Module(),
		orchestrator.Module(),
		trigger.Module(),
	}
}

package orchestrator

import (
	"context"
	"encoding/json"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/mcp"
)

func (o *orchestrator) tools(comp *dsl.Component) []*mcp.Tool {
	agent := dsl.NewRecordType("Agent", dsl.Field{Name: "agent_id", Type: dsl.Str}, dsl.Field{Name: "display_name", Type: dsl.Str},
		dsl.Field{Name: "is_default", Type: dsl.Bool}, dsl.Field{Name: "confidence_threshold", Type: dsl.Float})
	return []*mcp.Tool{
		{Name: "handle_message", Description: comp.Description + " Pass on the session_id that it gives to go on with the conversation.", Component: comp, Trim: o.trim},
		{
			Name: "get_session_status", Description: "Gives the state and the latest turns of a conversation.", ReadOnly: true, Read: o.sessionStatus,
			Input: dsl.NewRecordType("Session", dsl.Field{Name: "session_id", Type: dsl.Str}), Output: dsl.Any,
		},
		{
			Name: "list_agents", Description: "Lists the agents that messages are routed to.", ReadOnly: true, Read: o.listAgents,
			Input: dsl.NewRecordType("Nothing"), Output: dsl.NewRecordType("Agents", dsl.Field{Name: "agents", Type: dsl.ListOf(agent)}),
		},
	}
}

// statusSize is how many past turns a status shows.
const statusSize = 1000

func (o *orchestrator) sessionStatus(ctx context.Context, e *interp.Engine, who *auth.Identity, input starlark.Value) (any, error) {
	id := string(input.(*dsl.Record).Get("session_id").(starlark.String))
	held := interp.HeldName(table, conversationKey(who.Owner, id))
	rows, err := e.Scan(ctx, who.Tenant, held, headKey, "", 1)
	if err != nil || len(rows) == 0 {
		return map[string]string{"session_id": id, "status": "not_found"}, err
	}
	talk, err := decoded[conversation](rows[0].Value, nil)
	if err != nil {
		return nil, err
	}
	from, count := talk.latest(statusSize)
	history, err := pastTurns(e.Scan(ctx, who.Tenant, held, turnPrefix, from, count))
	if talk.State == nil {
		talk.State = json.RawMessage("{}")
	}
	return map[string]any{
		"session_id": id, "user_id": talk.User, "employee_id": talk.Employee, "status": o.status(talk, e.Now()), "active_agent": talk.Route,
		"turn_history": history, "workflow_state": talk.State, "created_at": talk.Created, "updated_at": talk.Updated,
	}, err
}

func (o *orchestrator) listAgents(context.Context, *interp.Engine, *auth.Identity, starlark.Value) (any, error) {
	agents := make([]map[string]any, len(o.routes))
	for i, r := range o.routes {
		agents[i] = map[string]any{"agent_id": r.id, "display_name": r.name, "is_default": r == o.fallback, "confidence_threshold": r.threshold}
	}
	return map[string]any{"agents": agents}, nil
}

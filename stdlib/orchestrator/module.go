// Package orchestrator routes a user's messages to handlers, and keeps each
// conversation with its handler until that is done.
//
// Each message is one durable run: find the conversation, classify, gate on
// confidence, check the route's breaker, and call the handler. Its tools are served by
// package mcp, and callers are admitted by package serve.
package orchestrator

import (
	"cmp"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/llm"
	"github.com/agrun/agrun/stdlib/mcp"
	"github.com/agrun/agrun/stdlib/serve"
)

// types are the records that handlers take and give.
type types struct{ turn, said, reply *dsl.Type }

func newTypes() types {
	text := func(name, doc string) dsl.Field {
		return dsl.Field{Name: name, Type: dsl.Str, Default: starlark.String(""), Doc: doc}
	}
	none, empty := starlark.NewList(nil), starlark.NewDict(0)
	none.Freeze()
	empty.Freeze()
	said := dsl.NewRecordType("PastTurn", dsl.Field{Name: "role", Type: dsl.Enum(userRole, agentRole)}, dsl.Field{Name: "content", Type: dsl.Str}, text("timestamp", ""))
	return types{
		said: said,
		turn: dsl.NewRecordType("Turn",
			text("session_id", ""), text("request_id", ""), text("employee_id", "As the client gave it; it proves nothing"), text("display_name", ""),
			dsl.Field{Name: "raw_input", Type: dsl.Str, Doc: "The user's message"}, text("intent_summary", ""),
			dsl.Field{Name: "entities", Type: dsl.DictOf(dsl.Any), Default: empty}, text("detected_language", ""),
			dsl.Field{Name: "turn_history", Type: dsl.ListOf(said), Default: none, Doc: "The latest turns before this one, oldest first"},
			dsl.Field{Name: "workflow_state", Type: dsl.DictOf(dsl.Any), Default: empty, Doc: "What this handler last returned as its state"}),
		reply: dsl.NewRecordType("Reply",
			dsl.Field{Name: "content", Type: dsl.Str},
			dsl.Field{Name: "workflow_complete", Type: dsl.Bool, Default: starlark.True, Doc: "False keeps the conversation with this handler"},
			dsl.Field{Name: "workflow_state", Type: dsl.Optional(dsl.DictOf(dsl.Any)), Default: starlark.None, Doc: "For the next turn; None keeps it as it was"}),
	}
}

// Module holds orchestrator, route, Turn and Reply.
func Module() dsl.Module {
	t := newTypes()
	return dsl.Module{Name: "orchestrator", Doc: "A router of messages, with conversations.", Records: []*dsl.Type{t.said}, Builtins: []*dsl.Builtin{
		{
			Name: "orchestrator", Kind: dsl.Declaration, Fn: t.declare,
			Doc:     "A component that routes each message to a handler. It serves `POST /v1/request`, and the MCP tools `handle_message`, `get_session_status` and `list_agents`.",
			Example: `orchestrator(routes = [route("it", reset, examples = ["reset my password"]), route("general", helper, default = True)])`,
			Params: []dsl.Param{
				{Name: "routes", Doc: "A list of route(...), one of them the default."},
				{Name: "model", Type: dsl.Str, Optional: true, Doc: "A model to classify with. With none, words are matched by BM25."},
				{Name: "caller", Optional: true, Doc: "Who may use it over HTTP. With none, it is served on loopback alone."},
				{Name: "name", Type: dsl.Str, Default: starlark.String("orchestrator"), Doc: "Its name as a component."},
				{Name: "idle", Type: dsl.Duration, Default: starlark.String("30m"), Doc: "How long a silent conversation stays with its route."},
				{Name: "breaker_failures", Type: dsl.Int, Default: starlark.MakeInt(5), Doc: "How many failures in a row take a route out of use for a tenant."},
				{Name: "breaker_reset", Type: dsl.Duration, Default: starlark.String("30s"), Doc: "How long until one message may try it again."},
			},
		}, {
			Name: "route", Kind: dsl.Declaration, Fn: declareRoute, Doc: "One way out of an orchestrator.",
			Example: `route("it", reset, description = "Passwords and locked accounts", examples = ["I forgot my password"], clarify = True)`,
			Params: []dsl.Param{
				{Name: "id", Type: dsl.Str, Doc: "Its `agent_id`."},
				{Name: "handler", Doc: "A function, a component or a flow. It takes a `Turn`, or the message alone if its input is `str`, and gives a `Reply` or a string."},
				{Name: "display_name", Type: dsl.Str, Optional: true, Doc: "What users are told it is called."},
				{Name: "description", Type: dsl.Str, Optional: true, Doc: "What it handles; by default the handler's description."},
				{Name: "examples", Type: dsl.ListOf(dsl.Str), Optional: true, Doc: "Messages that belong here."},
				{Name: "threshold", Type: dsl.Float, Default: starlark.Float(0.5), Doc: "The confidence, from 0 to 1, that sends a message here."},
				{Name: "clarify", Type: dsl.OneOf(dsl.Bool, dsl.Str), Default: starlark.False, Doc: "True, or a question of your own, to ask where it is the best guess but in doubt."},
				{Name: "default", Type: dsl.Bool, Default: starlark.False, Doc: "Whether it takes the messages that no other does."},
			},
		},
		{Name: "Turn", Doc: "What an orchestrator gives a handler.", Value: t.turn},
		{Name: "Reply", Doc: "What a handler gives an orchestrator.", Value: t.reply},
	}}
}

// A route is what route(...) declared.
type route struct {
	id, name, description string
	examples              []string
	threshold             float64
	clarifies, isDefault  bool
	question              string
	flow                  *dsl.Node
}

func (r *route) String() string      { return "<route " + r.id + ">" }
func (*route) Type() string          { return "route" }
func (*route) Freeze()               {}
func (*route) Truth() starlark.Bool  { return true }
func (*route) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: route") }

func declareRoute(c *dsl.Call) (_ starlark.Value, err error) {
	r := &route{
		id: c.String("id"), name: cmp.Or(c.String("display_name"), c.String("id")), description: c.String("description"), examples: c.Strings("examples"),
		threshold: c.Float("threshold"), clarifies: c.Bool("clarify"), isDefault: c.Bool("default"),
	}
	r.question, _ = starlark.AsString(c.Value("clarify"))
	c.Hold(c.Value("handler"))
	if r.flow, err = c.Flow("handler"); err != nil {
		return nil, err
	}
	if r.description == "" && r.flow.Component != nil {
		r.description = r.flow.Component.Description
	} else if fn, ok := r.flow.Fn.(*starlark.Function); ok && r.description == "" {
		r.description = fn.Doc()
	}
	switch {
	case r.id == "" || len(r.id) > 200:
		return nil, c.Errorf("id", "it must have 1 to 200 bytes")
	case !(r.threshold >= 0 && r.threshold <= 1):
		return nil, c.Errorf("threshold", "want a number from 0 to 1, got %g", r.threshold)
	}
	return r, nil
}

func (t types) declare(c *dsl.Call) (_ starlark.Value, err error) {
	o := &orchestrator{types: t, takes: messageType(), name: c.String("name"), idle: c.Duration("idle"), reset: c.Duration("breaker_reset")}
	if o.tolerance, err = c.AtLeast("breaker_failures", 1); err != nil {
		return nil, err
	}
	if err := o.readRoutes(c); err != nil {
		return nil, err
	}
	if c.Has("model") {
		if o.model, err = llm.ModelArg(c, "model"); err != nil {
			return nil, err
		}
	}
	if o.caller, err = auth.Arg(c, "caller"); err != nil {
		return nil, err
	}
	o.place = fmt.Sprintf("orchestrator (%s)", c.Pos())
	if err := serve.Declare(c, "orchestrator", o); err != nil {
		return nil, err
	}
	comp := &dsl.Component{Name: o.name, Kind: "orchestrator", Description: "Routes a user's message to the agent that handles it, and gives the answer.", Input: o.takes, Impl: o}
	for _, r := range o.routes {
		comp.Flows = append(comp.Flows, r.flow)
	}
	v, err := c.Component(comp)
	if err != nil {
		return nil, err
	}
	return v, mcp.Offer(c, &mcp.Offering{Caller: o.caller, Tools: o.tools(comp)})
}

func (o *orchestrator) readRoutes(c *dsl.Call) error {
	given, ok := c.Value("routes").(starlark.Indexable)
	if !ok || given.Len() == 0 {
		return c.Errorf("routes", "want a list of route(...)")
	}
	for i := range given.Len() {
		r, ok := given.Index(i).(*route)
		switch {
		case !ok:
			return c.Errorf("routes", "want a list of route(...), and it holds %s", given.Index(i).Type())
		case o.route(r.id) != nil:
			return c.Errorf("routes", "two routes have the id %s", r.id)
		case r.isDefault && o.fallback != nil:
			return c.Errorf("routes", "both %s and %s are the default\nonly one may have default = True", o.fallback.id, r.id)
		case r.isDefault || given.Len() == 1:
			o.fallback = r
		case r.description == "" && len(r.examples) == 0:
			return c.Errorf("routes", "nothing says which messages belong to %s\ngive it a description or examples", r.id)
		}
		o.routes = append(o.routes, r)
	}
	if o.fallback == nil {
		return c.Errorf("routes", "no route takes the messages that fit none\ngive one of them default = True")
	}
	return nil
}

func (o *orchestrator) route(id string) *route {
	if i := slices.IndexFunc(o.routes, func(r *route) bool { return r.id == id }); i >= 0 {
		return o.routes[i]
	}
	return nil
}

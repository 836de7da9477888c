package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/mcp/internal/link"
	"github.com/agrun/agrun/stdlib/mesh"
)

const toolKind = "mcp"

// A remoteTool is the Impl of a component that is another server's tool.
type remoteTool struct {
	server *remoteServer
	// Name is the tool's own, which the component's need not be.
	Name string

	component  *dsl.Component
	listed     gjson.Result // its description, if that was found with its set
	approval   starlark.Value
	approver   string
	idempotent *bool
	price      dsl.Money
}

func declareTool(c *dsl.Call) (_ starlark.Value, err error) {
	t := &remoteTool{server: c.Receiver.(*remoteServer), Name: c.String("name"), approver: c.String("approver"), price: c.Money("price")}
	t.component = &dsl.Component{Name: cmp.Or(c.String("alias"), toolName(t.Name)), Kind: toolKind, Description: c.String("description"), Impl: t}
	if c.Has("idempotent") {
		t.idempotent = new(c.Bool("idempotent"))
	}
	var errs [3]error
	t.component.Input, errs[0] = c.Type("input")
	t.component.Output, errs[1] = c.Type("output")
	t.approval, errs[2] = c.Approval("approval")
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	v, err := c.Component(t.component)
	if err != nil {
		return nil, fmt.Errorf("%w\nif two servers have a tool of this name, give one alias = \"%s_%s\"", err, t.server.Name, t.component.Name)
	}
	return v, nil
}

// InputSchema gives the server's own schema for a tool that was found in a run.
func (t *remoteTool) InputSchema() json.RawMessage {
	if !t.listed.Exists() && t.component.Input.Kind() == dsl.AnyKind {
		return json.RawMessage(`{"type":"object","additionalProperties":true}`)
	}
	return json.RawMessage(t.listed.Get("schema").Raw)
}

// Run implements interp.Handler.
func (t *remoteTool) Run(c *interp.Context, input starlark.Value) (_ starlark.Value, err error) {
	if t.approval != nil {
		if input, err = c.Approve(t.component, t.approval, t.approver, input); err != nil {
			return nil, err
		}
	}
	v, err := t.server.visit(c)
	if err != nil {
		return nil, err
	}
	return t.call(v, input)
}

// A dialogue is one call of a tool, with the questions and the waiting that come before its result.
type dialogue struct {
	*visit
	tool      *remoteTool
	label     string
	mesh      *mesh.Call     // nil unless the server has a target
	input     starlark.Value // the arguments, with their secrets sealed
	write     interp.Effect
	heard     bool              // the last reply came from the server just now, and not from the journal
	questions []string          // those that the server has asked while the call was open
	answers   []json.RawMessage // and their answers
}

// maxRounds ends a server that asks without end.
const maxRounds = 100

func (t *remoteTool) call(v *visit, input starlark.Value) (starlark.Value, error) {
	d := &dialogue{visit: v, tool: t, label: v.Name + " " + t.Name}
	listed, err := d.describe()
	if err != nil {
		return nil, err
	}
	if d.input, err = d.arguments(input, listed.Get("field").Str); err != nil {
		return nil, err
	}
	args, err := dsl.Encode(d.input)
	if err != nil {
		return nil, err
	}
	readOnly := listed.Get("readOnly").Bool() && (t.idempotent == nil || *t.idempotent)
	d.write = interp.Effect{
		Kind: "mcp.call", Label: d.label, Args: d.label + " " + args,
		Write: !readOnly, Repeatable: *cmp.Or(t.idempotent, new(readOnly || listed.Get("idempotent").Bool())),
		Adopt: func(given starlark.Value) (starlark.Value, error) {
			_, err := t.component.Output.Conform(given)
			return dict("adopted", starlark.True, "value", given), err
		},
	}
	first := d.write
	if t.price > 0 {
		first.Ledger, first.Cost = "tool:"+t.component.Name, t.price
	}
	if d.join(); d.mesh != nil {
		d.mesh.Meter(&first, true)
	}
	if first.Share {
		first.Pledge = d.pledge("")
	}
	reply, err := d.exchange(first, func(ctx context.Context, a *interp.Attempt, to *link.Address) (*link.Reply, error) {
		return d.send(ctx, a, to, nil)
	})
	for round := 0; err == nil; round++ {
		result := reply.Get("result")
		run := result.Get("_meta").Get(gjson.Escape(runKey))
		if unended(result) {
			if err := d.c.Pledge(d.pledge(run.Get("id").Str)); err != nil {
				return nil, err
			}
		} else if !asks(reply) {
			d.c.Discharge()
		}
		switch {
		case reply.Get("adopted").Bool():
			return t.component.Output.FromJSON([]byte(reply.Get("value").Raw))
		case run.Get("pauses.0").Exists():
			reply, err = d.answerPeer(run.Get("pauses.0"), run.Get("id").Str)
		case unended(result):
			reply, err = d.awaitPeer(run.Get("id").Str, round)
		case result.Get("isError").Bool():
			reply, err = d.fail(result, run.Get("id").Str)
		case !asks(reply):
			return outputOf(d.label, t.component.Output, result)
		case round >= maxRounds:
			return nil, dsl.Errorf("limit.turns", "%s asked %d times without giving a result", d.label, round)
		case result.Exists():
			reply, err = d.callAgain(result, round)
		default:
			reply, err = d.answerHeld(reply)
		}
	}
	return nil, err
}

// describe gives what the server says of the tool.
func (d *dialogue) describe() (gjson.Result, error) {
	if d.tool.listed.Exists() {
		return d.tool.listed, nil
	}
	got, err := d.do(interp.Effect{Kind: "mcp.find", Label: d.label, Args: d.label, Retries: 1},
		func(ctx context.Context, _ *interp.Attempt, to *link.Address) ([]byte, error) {
			tools, err := d.pool.Tools(ctx, to, d.tool.Name)
			if err != nil {
				return nil, err
			}
			if len(tools) != 1 || tools[0].Get("name").Str != d.tool.Name {
				return nil, noSuchTool(d.Name, d.tool.Name, tools)
			}
			return json.Marshal(describe(tools[0]))
		})
	return parsed(got), err
}

// arguments gives an input as the object that is sent.
func (d *dialogue) arguments(input starlark.Value, field string) (starlark.Value, error) {
	_, isRecord := input.(*dsl.Record)
	_, isDict := input.(*starlark.Dict)
	if (isRecord || isDict) && d.tool.component.Input.Kind() != dsl.OneOfKind {
		return input, nil
	}
	wrapped := starlark.NewDict(1)
	switch {
	case input == starlark.None:
		return wrapped, nil
	case (isRecord || isDict) && field != "input":
		return input, nil
	case field == "":
		return nil, dsl.Errorf("input.invalid", "%s takes named arguments, so give it a dict or a record, not %s", d.label, input.Type())
	}
	return wrapped, wrapped.SetKey(starlark.String(field), input)
}

// send sends tools/call, with any params beyond the name and the arguments.
func (d *dialogue) send(ctx context.Context, a *interp.Attempt, to *link.Address, more map[string]any) (*link.Reply, error) {
	var hidden error
	opened := dsl.MapSecrets(d.input, func(s *dsl.Secret) starlark.Value {
		text, err := a.Reveal(s, to.URL)
		hidden = cmp.Or(hidden, err)
		return starlark.String(text)
	})
	if hidden != nil {
		return nil, hidden
	}
	arguments, err := argumentsJSON(d.tool.component.Input, opened)
	if err != nil {
		return nil, dsl.Errorf("input.invalid", "%s: %v", d.label, err)
	}
	return d.request(ctx, a, to, d.tool.Name, arguments, more)
}

// request is the one place where a tools/call leaves, and where its _meta is made.
func (d *dialogue) request(ctx context.Context, a *interp.Attempt, to *link.Address, tool string, arguments json.RawMessage, more map[string]any) (*link.Reply, error) {
	r := &link.Request{
		Method: string(mcp.MethodToolsCall), Params: map[string]any{"name": tool, "arguments": arguments},
		Meta: map[string]any{runKey: true, "callId": a.Key()}, Progress: func(text string) { a.Emit(interp.Progress, text) },
	}
	for name, value := range more {
		r.Params[name] = value
	}
	if err := d.seal(a, r, tool, arguments); err != nil {
		return nil, err
	}
	return d.pool.Send(ctx, to, r)
}

// exchange makes an effect of a request. It gives {result}, or {question, held}. A tool's own
// error fails it, unless that came with a run or a charge which a retry must remember.
func (d *dialogue) exchange(effect interp.Effect, send func(context.Context, *interp.Attempt, *link.Address) (*link.Reply, error)) (gjson.Result, error) {
	if d.mesh != nil && !effect.Metered {
		d.mesh.Meter(&effect, false)
	}
	d.heard = false
	got, err := d.do(effect, func(ctx context.Context, a *interp.Attempt, to *link.Address) ([]byte, error) {
		reply, err := send(ctx, a, to)
		if err != nil {
			return nil, err
		}
		if reply.Held != "" {
			return fmt.Appendf(nil, `{"question":%s,"held":%q}`, reply.Question, reply.Held), nil
		}
		result := gjson.ParseBytes(reply.Result)
		if !result.IsObject() {
			return nil, &link.Error{Message: "its reply has no result", Sent: true}
		}
		charged := d.settle(a, result)
		over := !unended(result) && !needsInput(reply.Result)
		if d.heard = true; over {
			a.Ended()
		}
		if result.Get("isError").Bool() && over && !d.newsOfRun(result, charged, effect.Share) {
			return nil, d.errorOf(result)
		}
		if charged > 0 {
			return fmt.Appendf(nil, `{"result":%s,"charged":%d}`, reply.Result, int64(charged)), nil
		}
		return fmt.Appendf(nil, `{"result":%s}`, reply.Result), nil
	})
	if d.mesh != nil {
		d.mesh.Charged = max(d.mesh.Charged, dsl.Money(parsed(got).Get("charged").Int()))
	}
	return parsed(got), err
}

func (d *dialogue) errorOf(result gjson.Result) *dsl.Error {
	return cmp.Or(meshError(d.c.Engine(), d.label, result), toolError(d.c.Engine(), d.label, result))
}

// asks reports whether a reply is a question of the server's, in either form.
func asks(reply gjson.Result) bool {
	return reply.Get("question").Exists() || needsInput([]byte(reply.Get("result").Raw))
}

func needsInput(result []byte) bool {
	return gjson.GetBytes(result, "resultType").Str == string(mcp.ResultTypeInputRequired)
}

// unended reports whether a result is another agrun's word that its run waits.
func unended(result gjson.Result) bool {
	status := result.Get("_meta").Get(gjson.Escape(runKey)).Get("status").Str
	return status == "running" || status == "waiting" || status == "paused"
}

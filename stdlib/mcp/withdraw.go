package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/mcp/internal/link"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stdlib/serve"
)

// cancelRun is the tool with which one agrun calls off a run of another's after their call
// has ended. It is not listed, and no component can have its name.
const cancelRun = "agrun/cancel_run"

// A callOff is what a dialogue must remember in order to cancel the run that it began.
type callOff struct {
	Run     string    `json:"run_id,omitempty"`
	Key     string    `json:"call_id,omitempty"`
	Price   dsl.Money `json:"price,omitempty"`
	Charged dsl.Money `json:"charged,omitempty"`
}

func (d *dialogue) pledge(run string) *interp.Pledge {
	off := callOff{Run: run, Price: d.tool.price}
	if d.mesh != nil {
		off.Charged = d.mesh.Charged
	}
	token, _ := json.Marshal(off) // strings and numbers alone
	return &interp.Pledge{Kind: serverKind, Name: d.Name, Token: starlark.String(token)}
}

// Withdraw implements interp.Withdrawer.
func (s *remoteServer) Withdraw(c *interp.Context, key string, token starlark.Value) error {
	var off callOff
	text, _ := starlark.AsString(token)
	v, err := s.visit(c)
	if err == nil {
		err = json.Unmarshal([]byte(text), &off)
	}
	if err == nil {
		d := &dialogue{visit: v, tool: &remoteTool{server: s, price: off.Price}, label: s.Name + " cancel"}
		if d.join(); d.mesh != nil {
			d.mesh.Charged = off.Charged
		}
		err = d.cancel(callOff{Run: off.Run, Key: key})
	}
	return mesh.Withdrawn(c, s.Name, err)
}

func (d *dialogue) cancel(off callOff) error {
	effect := interp.Effect{Kind: "mcp.cancel", Label: d.label, Args: off.Run, Write: true, Repeatable: true, Retries: 5}
	if d.mesh != nil {
		d.mesh.Meter(&effect, false)
	}
	_, err := d.do(effect, func(ctx context.Context, a *interp.Attempt, to *link.Address) ([]byte, error) {
		arguments, _ := json.Marshal(off) // strings alone
		reply, err := d.request(ctx, a, to, cancelRun, arguments, nil)
		if err != nil {
			return nil, err
		}
		result := gjson.ParseBytes(reply.Result)
		switch absent := result.Get("_meta").Get(gjson.Escape(mesh.ErrorKey)+".code").Str == codeNoRun; {
		case absent && off.Run == "" && a.Number < 3: // it may have overtaken the call
			return nil, &interp.Failure{Err: d.errorOf(result), Transient: true}
		case !absent && !tellsOfRun(reply):
			return nil, d.errorOf(result)
		}
		d.settle(a, result)
		a.Ended()
		return []byte("null"), nil
	})
	return err
}

// cancelRun stops a run of the sender's, and tells how it ended.
func (x *exchange) cancelRun(ctx context.Context, arguments json.RawMessage) (*result, error) {
	ids := []string{gjson.GetBytes(arguments, "run_id").Str}
	for _, who := range x.who {
		if who != nil && x.message.envelope.Trusted(x.message.peer(who)) {
			ids = append(ids, mesh.PeerRunID(x.message.peer(who), gjson.GetBytes(arguments, "call_id").Str))
		}
	}
	for _, id := range ids {
		t, run, err := x.find(ctx, id)
		if _, notOwn := errors.AsType[*dsl.Error](err); notOwn {
			continue
		} else if err != nil {
			return nil, err
		}
		x.cancel(ctx)
		undoing, done := context.WithTimeout(ctx, 20*time.Second)
		if now, err := x.engine.Wait(undoing, id); err == nil {
			run = now
		}
		done()
		return report(t, x.who[t.group], run), nil
	}
	return refusal(&serve.Problem{Code: codeNoRun, Message: "you have no such run"}), nil
}

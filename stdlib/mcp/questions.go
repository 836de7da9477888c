package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/internal/shape"
	"github.com/agrun/agrun/stdlib/mcp/internal/link"
)

// ask puts a server's elicitation to whoever started the run, and gives the response.
// The decision is the form's own fields, or else {"action": "decline"} or "cancel".
func (d *dialogue) ask(question gjson.Result) (json.RawMessage, error) {
	if question.Get("mode").Str == "url" { // which we never offered
		return json.RawMessage(`{"action":"cancel"}`), nil
	}
	form := shape.RecordOf("Form", question.Get("requestedSchema"), 0)
	refusal := dsl.NewRecordType(refusalName, dsl.Field{Name: "action", Type: dsl.Enum("decline", "cancel")})
	payload := dict("server", starlark.String(d.Name), "message", starlark.String(question.Get("message").Str))
	if schema, err := dsl.Any.FromJSON([]byte(question.Get("requestedSchema").Raw)); err == nil {
		_ = payload.SetKey(starlark.String("requestedSchema"), schema) // for a client of ours to show as it is
	}
	answer, err := d.c.Pause(interp.Question{Name: d.tool.Name, To: interp.ToCaller, Decision: dsl.OneOf(form, refusal), Payload: payload})
	if err != nil {
		return nil, err
	}
	if answer.Type() == refusalName {
		return dsl.Any.ToJSON(answer)
	}
	content, err := argumentsJSON(form, answer)
	return fmt.Appendf(nil, `{"action":"accept","content":%s}`, content), err
}

const refusalName = "NoAnswer"

// answerHeld answers a question that the server asked while the call was open.
//
// If the call is no longer open, as after a restart, it must be sent again, and
// the same questions get the same answers. What the tool did before it asked would
// then be done twice, so a call that is not repeatable needs an operator's word.
func (d *dialogue) answerHeld(reply gjson.Result) (gjson.Result, error) {
	answer, err := d.ask(reply.Get("question"))
	if err != nil {
		return gjson.Result{}, err
	}
	d.questions, d.answers = append(d.questions, reply.Get("question.message").Str), append(d.answers, answer)
	effect := d.write
	effect.Kind = "mcp.answer"
	return d.exchange(effect, func(ctx context.Context, a *interp.Attempt, to *link.Address) (*link.Reply, error) {
		progress := func(text string) { a.Emit(interp.Progress, text) }
		next, err := d.pool.Answer(ctx, reply.Get("held").Str, answer, progress)
		if !errors.Is(err, link.ErrLost) {
			return next, err
		}
		if a.Number == 1 && !effect.Repeatable {
			return nil, &link.Error{Message: err.Error() + "; to retry is to call the tool again, with the same answers", Sent: true}
		}
		next, err = d.send(ctx, a, to, nil)
		for i := 0; i < len(d.answers) && err == nil && next.Held != "" && gjson.GetBytes(next.Question, "message").Str == d.questions[i]; i++ {
			next, err = d.pool.Answer(ctx, next.Held, d.answers[i], progress)
		}
		return next, err
	})
}

// callAgain answers a server that ended the call with its questions, and holds nothing meanwhile.
func (d *dialogue) callAgain(result gjson.Result, round int) (gjson.Result, error) {
	responses, more := map[string]json.RawMessage{}, map[string]any{}
	for key, request := range result.Get("inputRequests").ForEach {
		if method := request.Get("method").Str; method != string(mcp.MethodElicitationCreate) {
			return gjson.Result{}, dsl.Errorf("mcp.tool-error", "%s needs %s, which agrun does not offer", d.label, method)
		}
		answer, err := d.ask(request.Get("params"))
		if err != nil {
			return gjson.Result{}, err
		}
		responses[key.Str], more["inputResponses"] = answer, responses
	}
	if len(responses) == 0 { // it is busy
		if err := d.c.Sleep(backoff(round)); err != nil {
			return gjson.Result{}, err
		}
	}
	if state := result.Get("requestState"); state.Exists() {
		more["requestState"] = state.Str
	}
	return d.exchange(d.write, func(ctx context.Context, a *interp.Attempt, to *link.Address) (*link.Reply, error) {
		return d.send(ctx, a, to, more)
	})
}

// backoff doubles from a quarter of a second to about a minute. After an hour it is
// a quarter of an hour, since each look stays in the run's journal.
func backoff(round int) time.Duration {
	if round > 60 {
		return 15 * time.Minute
	}
	return 250 * time.Millisecond << min(round, 8)
}

// answerPeer passes on the pause of another agrun's run. A pause takes one answer, so it is safe to send again.
func (d *dialogue) answerPeer(pause gjson.Result, run string) (gjson.Result, error) {
	payload, _ := dsl.Any.FromJSON([]byte(pause.Get("payload").Raw)) // it was journalled as a value
	decision := shape.TypeOf("Decision", pause.Get("schema"), 0)
	q := interp.Question{Name: pause.Get("name").Str, Payload: payload, To: interp.ToCaller, Decision: decision}
	if pause.Get("to").Str == interp.ToOperator { // the peer lets us answer for its operator, and so may ours alone
		q.To = interp.ToOperator
	}
	if expires := pause.Get("expires").Time(); !expires.IsZero() {
		q.Timeout = max(expires.Sub(d.c.Engine().Now()), time.Second)
	}
	answer, err := d.c.Pause(q)
	if coded, ok := interp.Catch(err); ok && coded.Code == "pause.expired" { // what follows is the peer's to say
		return d.awaitPeer(run, 0)
	} else if err != nil {
		return gjson.Result{}, err
	}
	text, err := argumentsJSON(decision, answer)
	if err != nil {
		return gjson.Result{}, err
	}
	effect := interp.Effect{Kind: "mcp.answer", Label: d.label, Args: run, Write: true, Repeatable: true, Retries: peerRetries}
	return d.exchange(effect, func(ctx context.Context, a *interp.Attempt, to *link.Address) (*link.Reply, error) {
		reply, err := d.request(ctx, a, to, answerPause, fmt.Appendf(nil, `{"pause_id":%s,"decision":%s}`, pause.Get("id").Raw, text), nil)
		if err != nil || tellsOfRun(reply) {
			return reply, err
		}
		return d.peerRun(ctx, a, to, run) // it was answered before, or must be asked again
	})
}

func tellsOfRun(reply *link.Reply) bool {
	return gjson.GetBytes(reply.Result, "_meta").Get(gjson.Escape(runKey)).Exists()
}

// peerRetries sits through some minutes of a peer's absence. Its run is safe meanwhile.
const peerRetries = 20

// awaitPeer asks after another agrun's run that waits for its own operator or timer.
func (d *dialogue) awaitPeer(run string, round int) (gjson.Result, error) {
	if err := d.c.Sleep(backoff(round)); err != nil {
		return gjson.Result{}, err
	}
	effect := interp.Effect{Kind: "mcp.status", Label: d.label, Args: run, Retries: peerRetries}
	return d.exchange(effect, func(ctx context.Context, a *interp.Attempt, to *link.Address) (*link.Reply, error) {
		return d.peerRun(ctx, a, to, run)
	})
}

func (d *dialogue) peerRun(ctx context.Context, a *interp.Attempt, to *link.Address, run string) (*link.Reply, error) {
	arguments, _ := json.Marshal(map[string]string{"run_id": run}) // strings alone
	return d.request(ctx, a, to, getRun, arguments, nil)
}

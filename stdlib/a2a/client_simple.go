package a2a

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/mesh"
)

// A simpleClient calls the simple routes.
type simpleClient struct{ *post }

// execute names a thread even where the script does not, so that the run can be cancelled before its id is known.
func (c simpleClient) execute(input json.RawMessage, thread string, detached bool) (*reply, error) {
	header := map[string]string{"Idempotency-Key": c.a.Key()}
	if detached {
		header["Prefer"], header["Accept"] = preferAsync, jsonType
	}
	return c.ask(routeExecute, &simpleRequest{Input: jsontext.Value(input), Start: c.start, ThreadID: cmp.Or(thread, c.a.Key())}, header)
}

func (c simpleClient) resume(_ *handle, q *question, decision json.RawMessage) (*reply, error) {
	return c.ask(routeResume, &simpleRequest{PauseID: q.ID, Decision: jsontext.Value(decision)}, map[string]string{})
}

func (c simpleClient) status(h *handle) (*reply, error) {
	return c.ask(routeStatus, &simpleRequest{ExecutionID: h.ID}, map[string]string{})
}

func (c simpleClient) cancel(h *handle) (*reply, error) {
	r, err := c.ask(routeCancel, &simpleRequest{ThreadID: h.Thread, ExecutionID: h.ID, Key: h.Key}, map[string]string{"Accept": jsonType})
	if absent(err) {
		return nil, nil
	}
	return r, err
}

func (c simpleClient) ask(route string, request *simpleRequest, header map[string]string) (*reply, error) {
	body, err := jsonv2.Marshal(request, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, dsl.Errorf(codeInput, "%s: %v", c.label(), err)
	}
	token, err := c.mesh.Seal(c.a, route, body)
	if err != nil {
		return nil, err
	}
	header[mesh.Header] = token
	var got gjson.Result
	err = c.send(c.base.JoinPath(route), body, header, func(frame gjson.Result) (bool, error) {
		switch frame.Get("type").Str {
		case "progress":
			c.progress(frame.Get("payload.step").Str, frame.Get("payload.content").String())
		case "finish":
			got = frame.Get("payload.result")
		case "":
			got = frame
		}
		return got.Exists(), nil
	})
	r := &reply{Status: got.Get("status").Str, handle: handle{ID: got.Get("executionId").Str, Thread: got.Get("threadId").Str}}
	switch known := slices.Contains([]string{running, paused, finished, failed, limited, cancelled}, r.Status); {
	case err != nil:
		return nil, err
	case !got.Exists():
		return nil, c.cutShort()
	case !known && route != routeCancel:
		return nil, c.unreadable(errors.New("it has no status of a run"))
	}
	r.Output, r.Details = raw(got.Get("output")), raw(got.Get("details"))
	r.Code, r.Error = got.Get("code").Str, got.Get("error").String()
	if id := got.Get("pauseIds.0").Str; id != "" && r.Status == paused {
		r.Pause = &question{ID: id}
		_ = json.Unmarshal(raw(got.Get("pauses.0")), r.Pause) // not every service describes its pauses
	}
	r.Charged = c.mesh.Settle(c.a, got.Get("report").Str, r.ID, r.Output)
	return r, nil
}

func raw(v gjson.Result) json.RawMessage {
	if !v.Exists() {
		return nil
	}
	return json.RawMessage(v.Raw)
}

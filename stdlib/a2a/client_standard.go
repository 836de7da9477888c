package a2a

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/mesh"
)

// A standardClient speaks A2A 1.0 over JSON-RPC. The library's client would round large
// numbers, and would not say whether a request that failed had been sent.
type standardClient struct{ *post }

const codeUnsupported = "a2a.unsupported"

func (c standardClient) execute(input json.RawMessage, thread string, detached bool) (*reply, error) {
	message := map[string]any{"contextId": cmp.Or(thread, c.a.Key()), "parts": []any{partOf(c.component.Input, input)}}
	return c.message(routeExecute, message, "start", c.start, detached)
}

func (c standardClient) resume(h *handle, q *question, decision json.RawMessage) (*reply, error) {
	message := map[string]any{"taskId": h.ID, "contextId": h.Thread, "parts": []any{partOf(dsl.Any, decision)}}
	return c.message(routeResume, message, "pauseId", q.ID, false)
}

// message sends a message, with one member in its metadata if that has a value.
func (c standardClient) message(route string, message map[string]any, key, value string, detached bool) (*reply, error) {
	message["messageId"], message["role"] = c.a.Key(), a2a.MessageRoleUser
	metadata := map[string]any{}
	if value != "" {
		metadata[key], message["metadata"] = value, metadata
	}
	token, err := c.mesh.Seal(c.a, route, signedForm(marshal(message)))
	if err != nil {
		return nil, err
	}
	header := map[string]string{"Prefer": preferDetach}
	if token != "" {
		metadata[mesh.Extension], message["metadata"], header["A2A-Extensions"] = map[string]string{"envelope": token}, metadata, mesh.Extension
	}
	t := &taskView{}
	if !detached {
		err = c.rpc(request("SendStreamingMessage", map[string]any{"message": message}), header, t)
	}
	if e, ok := errors.AsType[*interp.Failure](err); detached || ok && e.Err.Code == codeUnsupported && !e.MayHaveArrived {
		err = c.rpc(request("SendMessage", map[string]any{"message": message, "configuration": map[string]bool{"returnImmediately": detached}}), header, t)
	}
	if f, ok := errors.AsType[*interp.Failure](err); ok && f.Transient && t.id != "" && c.a.Err() == nil {
		// The stream broke, but the task is known, so it can be asked after.
		return &reply{Status: running, handle: handle{ID: t.id, Thread: t.thread, Charged: c.mesh.Charged}}, nil
	} else if err != nil {
		return nil, err
	}
	return c.reply(t)
}

func (c standardClient) status(h *handle) (*reply, error) {
	return c.task(routeStatus, "GetTask", h.ID)
}

func (c standardClient) task(route, method, id string) (*reply, error) {
	t := &taskView{}
	if err := c.signed(route, request(method, map[string]any{"id": id}), t); err != nil {
		return nil, err
	}
	return c.reply(t)
}

// signed sends a request that has no message, with its envelope in a header.
func (c standardClient) signed(route string, body []byte, t *taskView) error {
	token, err := c.mesh.Seal(c.a, route, body)
	if err != nil {
		return err
	}
	return c.rpc(body, map[string]string{mesh.Header: token, "Accept": jsonType}, t)
}

func (c standardClient) cancel(h *handle) (r *reply, err error) {
	ids := []string{h.ID}
	if h.ID == "" {
		if ids, err = c.unended(h); err != nil {
			return nil, err
		}
	}
	for _, id := range ids {
		r, err = c.task(routeCancel, "CancelTask", id)
		if e, ok := errors.AsType[*dsl.Error](err); ok && e.Code == codeUnsupported { // it has ended, perhaps at a cost
			r, err = c.task(routeStatus, "GetTask", id)
		}
		if err != nil && !absent(err) {
			return nil, err
		}
	}
	return r, nil
}

// unended lists the tasks to cancel in a thread. One call's cannot be told from another's there.
func (c standardClient) unended(h *handle) (ids []string, _ error) {
	for token, more := "", h.Key == "" || h.Key == h.Thread; more; more = token != "" {
		t := &taskView{}
		if err := c.signed(routeStatus, request("ListTasks", map[string]any{"contextId": h.Thread, "pageToken": token}), t); err != nil {
			return nil, err
		}
		for _, task := range t.last.Get("tasks").Array() {
			if !a2a.TaskState(task.Get("status.state").Str).Terminal() {
				ids = append(ids, task.Get("id").Str)
			}
		}
		if next := t.last.Get("nextPageToken").Str; next != token {
			token = next
		} else {
			token = ""
		}
	}
	return ids, nil
}

func request(method string, params any) []byte {
	return marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

func (c standardClient) rpc(body []byte, header map[string]string, t *taskView) error {
	header["A2A-Version"] = string(a2a.Version)
	return c.send(c.base, body, header, func(response gjson.Result) (bool, error) {
		if e := response.Get("error"); e.IsObject() {
			return true, c.rpcError(e, t.id != "")
		}
		known := t.id
		if t.add(response.Get("result")); t.size > c.c.Engine().Limits().ValueSize {
			return true, &interp.Failure{Err: dsl.Errorf("limit.size", "%s: its artifacts are larger than one value may be", c.label()), MayHaveArrived: true}
		}
		if known == "" && t.id != "" {
			if err := c.c.Pledge(c.pledge(handle{ID: t.id, Thread: t.thread, Charged: c.mesh.Charged})); err != nil {
				return true, err
			}
		}
		update := response.Get("result.statusUpdate").Exists()
		if update && t.state == a2a.TaskStateWorking {
			c.progress(t.message.Get("metadata.step").Str, textOf(t.message))
		}
		// The first event of an answer's stream may show the task as it stood before.
		return t.state.Terminal() || update && (t.state == a2a.TaskStateInputRequired || t.state == a2a.TaskStateAuthRequired), nil
	})
}

func (c standardClient) rpcError(e gjson.Result, begun bool) error {
	number := e.Get("code").Int()
	code, refused := map[int64]string{
		-32700: codeInvalid, -32600: codeInvalid, -32601: codeUnsupported, -32602: codeInvalid, -32001: codeNotFound, -32002: codeUnsupported,
		-32003: codeUnsupported, -32004: codeUnsupported, -32005: codeInput, -32008: codeInvalid, -32009: codeInvalid,
	}[number]
	if own := e.Get("data.#.metadata.code|0").Str; refused && own != "" {
		code = own
	}
	coded := dsl.Errorf(cmp.Or(code, codeUnavailable), "%s: %.1000s", c.label(), c.c.Engine().Hide(e.Get("message").Str))
	coded.Details, _ = dsl.Any.FromJSON(fmt.Appendf(nil, `{"rpc_code":%d}`, number))
	return &interp.Failure{Err: coded, MayHaveArrived: !refused || begun, Transient: !refused}
}

// A taskView is a task as its events have told of it so far.
type taskView struct {
	id, thread string
	state      a2a.TaskState
	message    gjson.Result // of its status
	metadata   gjson.Result
	artifacts  []*artifact
	size       int
	last       gjson.Result
}

type artifact struct {
	id      string
	parts   []gjson.Result
	hasText bool
	text    strings.Builder // of all its parts, since chunks of text join with nothing between
}

func (t *taskView) add(result gjson.Result) {
	t.last = result
	event := result
	for _, key := range []string{"task", "statusUpdate", "artifactUpdate", "message"} {
		if inner := result.Get(key); inner.IsObject() {
			event = inner
		}
	}
	t.id, t.thread = cmp.Or(t.id, event.Get("id").Str, event.Get("taskId").Str), cmp.Or(event.Get("contextId").Str, t.thread)
	switch {
	case event.Get("status").Exists():
		t.state, t.message, t.metadata = a2a.TaskState(event.Get("status.state").Str), event.Get("status.message"), event.Get("metadata")
		for _, a := range event.Get("artifacts").Array() {
			t.addArtifact(a, false)
		}
	case event.Get("artifact").Exists():
		t.addArtifact(event.Get("artifact"), event.Get("append").Bool())
	case event.Get("parts").Exists() && t.state == a2a.TaskStateUnspecified: // a message is the whole answer
		t.state, t.message, t.metadata = a2a.TaskStateCompleted, event, event.Get("metadata")
	}
}

func (t *taskView) addArtifact(a gjson.Result, more bool) {
	id := a.Get("artifactId").Str
	i := slices.IndexFunc(t.artifacts, func(known *artifact) bool { return known.id == id })
	if t.size += len(a.Raw); i < 0 {
		i, t.artifacts = len(t.artifacts), append(t.artifacts, &artifact{id: id})
	} else if !more {
		t.artifacts[i] = &artifact{id: id}
	}
	for _, part := range a.Get("parts").Array() {
		if text := part.Get("text"); text.Exists() && part.Get("mediaType").Str != jsonType {
			t.artifacts[i].text.WriteString(text.Str)
			t.artifacts[i].hasText = true
		} else {
			t.artifacts[i].parts = append(t.artifacts[i].parts, part)
		}
	}
}

// parts gives those of the artifacts, or with none, those of the last message.
func (t *taskView) parts() (all []gjson.Result) {
	for _, a := range t.artifacts {
		if a.hasText {
			all = append(all, gjson.ParseBytes(marshal(map[string]string{"text": a.text.String()})))
		}
		all = append(all, a.parts...)
	}
	if all == nil {
		return t.message.Get("parts").Array()
	}
	return all
}

func textOf(message gjson.Result) string {
	var texts []string
	for _, text := range message.Get("parts.#.text").Array() {
		texts = append(texts, text.Str)
	}
	return strings.Join(texts, "\n")
}

func (c standardClient) reply(t *taskView) (_ *reply, err error) {
	r := &reply{Status: running, handle: handle{ID: t.id, Thread: t.thread}}
	switch t.state {
	case a2a.TaskStateSubmitted, a2a.TaskStateWorking:
	case a2a.TaskStateCompleted:
		if r.Status = finished; len(t.parts()) > 0 {
			r.Output, err = valueOf(c.component.Output, t.parts())
		}
		if err != nil {
			r.Status, r.Code, r.Error = failed, "output.invalid", err.Error()
		}
	case a2a.TaskStateCanceled:
		r.Status = cancelled
	case a2a.TaskStateFailed, a2a.TaskStateRejected:
		r.Status, r.Error = failed, textOf(t.message)
		r.Code, r.Details = t.metadata.Get(outcomeKey+".code").Str, raw(t.metadata.Get(outcomeKey+".details"))
	case a2a.TaskStateInputRequired:
		r.Status, r.Pause = paused, &question{Payload: marshal(textOf(t.message)), Schema: dsl.Str.Schema()}
		if own := t.message.Get("parts.#(data.pauseId).data"); own.Exists() {
			_ = json.Unmarshal(raw(own), r.Pause) // what does not fit keeps its default
		}
	case a2a.TaskStateAuthRequired:
		r.Status, r.Code, r.Error = failed, codeRejected, "it wants other credentials: "+textOf(t.message)
	default:
		return nil, c.cutShort()
	}
	r.Charged = c.mesh.Settle(c.a, t.metadata.Get(gjson.Escape(mesh.Extension)+".report").Str, r.ID, r.Output)
	return r, nil
}

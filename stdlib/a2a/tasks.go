package a2a

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stdlib/serve"
	"github.com/agrun/agrun/stores"
)

// tasks answers the methods of A2A 1.0 from the engine's store. A task is a run.
type tasks struct{}

// preferDetach asks to be answered when a task begins to wait for anyone but the caller.
const preferDetach = "detach"

// outcomeKey is the key of a task's metadata that holds its spend, and its error's code and details.
const outcomeKey = "agrun"

// taskOf gives what the caller may know of a run.
func (v *standardVisit) taskOf(run *interp.Run) *a2a.Task {
	r := resultOf(run, v.who, v.envelope)
	t := &a2a.Task{ID: a2a.TaskID(r.ExecutionID), ContextID: r.ThreadID, Status: a2a.TaskStatus{State: a2a.TaskStateWorking}}
	if !run.Updated.IsZero() {
		t.Status.Timestamp = &run.Updated
	}
	outcome := map[string]any{"spend": r.Spend}
	say := func(id string, parts ...*a2a.Part) {
		t.Status.Message = &a2a.Message{ID: id, Role: a2a.MessageRoleAgent, TaskID: t.ID, ContextID: t.ContextID, Parts: parts}
	}
	switch {
	case r.Status == finished:
		output, part := dsl.Any, new(a2a.Part)
		if c := v.component(run.Start); c != nil {
			output = c.Output
		}
		if len(r.Output) >= bulky && r.Output[0] == '"' {
			part = a2a.NewTextPart(v.w.stowed.stow(r.Output))
		} else if fields := partOf(output, r.Output); fields["data"] == nil {
			_ = json.Unmarshal(marshal(fields), part) // partOf made it
		} else if len(r.Output) >= bulky {
			part = a2a.NewDataPart(v.w.stowed.stow(r.Output))
		} else {
			part = a2a.NewDataPart(r.Output)
		}
		t.Status.State, t.Artifacts = a2a.TaskStateCompleted, []*a2a.Artifact{{ID: "output", Name: "output", Parts: a2a.ContentParts{part}}}
	case r.Status == cancelled:
		t.Status.State = a2a.TaskStateCanceled
	case ended(r.Status):
		t.Status.State, outcome["code"] = a2a.TaskStateFailed, r.Code
		if say(r.ExecutionID+":error", a2a.NewTextPart(r.Error)); r.Details != nil {
			outcome["details"] = r.Details
		}
	case len(r.Pauses) > 0:
		q := r.Pauses[0]
		text := q.Name + ": " + string(q.Payload)
		_ = json.Unmarshal(q.Payload, &text) // a payload that is a string is the question itself
		t.Status.State = a2a.TaskStateInputRequired
		say(q.ID, a2a.NewTextPart(text), a2a.NewDataPart(marshal(q)))
	}
	if t.SetMeta(outcomeKey, outcome); r.Report != "" {
		t.SetMeta(mesh.Extension, map[string]string{"report": r.Report})
	}
	return t
}

// An intake is a message that has been checked: a request for a run, or an answer to one.
type intake struct {
	request  *interp.Request
	run      *interp.Run
	pause    string
	decision json.RawMessage
}

func (v *standardVisit) invalid(format string, args ...any) error {
	return v.fail(problem(http.StatusBadRequest, codeInvalid, format, args...))
}

func (v *standardVisit) read(ctx context.Context, req *a2a.SendMessageRequest) (*intake, error) {
	// All is taken from the message that the envelope covers, and not from the library's copy.
	m := v.message
	id, task, thread, parts := m.Get("messageId").Str, m.Get("taskId").Str, m.Get("contextId").Str, v.parts
	if id == "" || len(parts) == 0 || m.Get("role").Str != string(a2a.MessageRoleUser) {
		return nil, v.invalid("a message needs a messageId, the role ROLE_USER and at least one part")
	}
	if req.Config != nil && req.Config.PushConfig != nil {
		return nil, a2a.ErrPushNotificationNotSupported
	}
	if task == "" {
		c, p := v.pick(cmp.Or(m.Get("metadata.start").Str, v.components[0].Name))
		if p != nil {
			return nil, v.fail(p)
		}
		input, err := inputOf(c.Input, parts)
		if err != nil {
			return nil, a2a.NewError(a2a.ErrUnsupportedContentType, err.Error())
		}
		request, p := v.request(c, input, thread, id)
		if p != nil {
			return nil, v.fail(p)
		}
		return &intake{request: request}, nil
	}
	run, p := v.find(ctx, task)
	switch {
	case p != nil:
		return nil, v.fail(p)
	case thread != "" && thread != cmp.Or(run.Thread, run.ID):
		return nil, v.invalid("the task is not in the context %.100q", thread)
	case run.Status.Ended():
		return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "the task has ended; to go on in its context, send a message with no taskId")
	}
	named := m.Get("metadata.pauseId").Str
	i := slices.IndexFunc(run.Pauses, func(p interp.Pause) bool { return p.ID == named || named == "" && v.who.Answers(&p) })
	if i < 0 && named == "" {
		return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "the task is not waiting for input from you")
	} else if i < 0 {
		return &intake{run: run}, nil
	}
	decision, err := inputOf(run.Pauses[i].Decision, parts)
	if err != nil {
		return nil, a2a.NewError(a2a.ErrUnsupportedContentType, err.Error())
	}
	return &intake{run: run, pause: run.Pauses[i].ID, decision: decision}, nil
}

// take starts or answers, and gives the run as it then stands. A repeated answer does nothing.
func (v *standardVisit) take(ctx context.Context, in *intake) (*interp.Run, *serve.Problem) {
	if in.request != nil {
		return v.start(ctx, in.request)
	}
	key := mesh.RunID(v.who.Owner, v.message.Get("messageId").Str)
	if p := v.answer(ctx, in.run, in.pause, in.decision, key); p != nil && p.Code != codePauseClosed {
		return nil, p
	}
	return v.find(ctx, in.run.ID)
}

func (v *standardVisit) answerWith(run *interp.Run, p *serve.Problem) (*a2a.Task, error) {
	if p != nil {
		return nil, v.fail(p)
	}
	return v.taskOf(run), nil
}

func (tasks) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	v, err := visitOf(ctx, routeExecute, routeResume)
	if err != nil {
		return nil, err
	}
	in, err := v.read(ctx, req)
	if err != nil {
		return nil, err
	}
	run, p := v.take(ctx, in)
	if p == nil && (req.Config == nil || !req.Config.ReturnImmediately) {
		run, p = v.await(ctx, run.ID, !v.prefers(preferDetach))
	}
	return v.answerWith(run, p)
}

func (tasks) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		v, err := visitOf(ctx, routeExecute, routeResume)
		var in *intake
		if err == nil {
			in, err = v.read(ctx, req)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		id := v.message.Get("taskId").Str
		if in.request != nil {
			id = in.request.ID
		}
		v.follow(ctx, id, func() (*interp.Run, *serve.Problem) { return v.take(ctx, in) }, yield)
	}
}

func (tasks) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		v, err := visitOf(ctx, routeStatus)
		if err != nil {
			yield(nil, err)
			return
		}
		switch run, p := v.find(ctx, string(req.ID)); {
		case p != nil:
			yield(nil, v.fail(p))
		case run.Status.Ended():
			yield(nil, a2a.NewError(a2a.ErrUnsupportedOperation, "the task has ended; GetTask gives its outcome"))
		default:
			v.subscribed, v.told = true, run.Pauses
			v.follow(ctx, run.ID, func() (*interp.Run, *serve.Problem) { return run, nil }, yield)
		}
	}
}

// follow streams the run that begin gives: the task, its progress, its artifact and its last status.
func (v *standardVisit) follow(ctx context.Context, id string, begin func() (*interp.Run, *serve.Problem), yield func(a2a.Event, error) bool) {
	ctx, cancel := context.WithCancel(ctx)
	events := make(chan interp.Event)
	stop := v.observe(id, func(ev interp.Event) {
		select {
		case events <- ev:
		case <-ctx.Done():
		}
	})
	defer stop()
	defer cancel()
	run, p := begin()
	if p != nil {
		yield(nil, v.fail(p))
		return
	}
	first := v.taskOf(run)
	if !v.subscribed { // so that a client sees the same events, however quick the run was
		first = &a2a.Task{ID: first.ID, ContextID: first.ContextID, Status: a2a.TaskStatus{State: a2a.TaskStateWorking, Timestamp: &run.Created}}
	}
	if !yield(first, nil) {
		return
	}
	go func() {
		run, p = v.await(ctx, id, !v.prefers(preferDetach))
		stop()
		close(events)
	}()
	for ev := range events {
		if step, content := progress(ev); step != "" {
			m := a2a.NewMessageForTask(a2a.MessageRoleAgent, first, a2a.NewTextPart(content))
			if m.SetMeta("step", step); !yield(a2a.NewStatusUpdateEvent(first, a2a.TaskStateWorking, m), nil) {
				return
			}
		}
	}
	last, err := v.answerWith(run, p)
	if err != nil {
		yield(nil, err)
		return
	}
	for _, artifact := range last.Artifacts {
		if !yield(&a2a.TaskArtifactUpdateEvent{TaskID: first.ID, ContextID: first.ContextID, Artifact: artifact, LastChunk: true}, nil) {
			return
		}
	}
	yield(&a2a.TaskStatusUpdateEvent{TaskID: first.ID, ContextID: first.ContextID, Status: last.Status, Metadata: last.Metadata}, nil)
}

func (tasks) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	v, err := visitOf(ctx, routeStatus)
	if err != nil {
		return nil, err
	}
	if req.ID == "" || req.HistoryLength != nil && *req.HistoryLength < 0 {
		return nil, v.invalid("want a task's id, and no negative historyLength")
	}
	return v.answerWith(v.find(ctx, string(req.ID)))
}

func (tasks) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	v, err := visitOf(ctx, routeCancel)
	if err != nil {
		return nil, err
	}
	run, p := v.find(ctx, string(req.ID))
	if p == nil && !run.Status.Ended() {
		run, p = v.cancel(ctx, run)
	}
	if p == nil && run.Status.Ended() && run.Status != stores.Cancelled {
		return nil, a2a.NewError(a2a.ErrTaskNotCancelable, "the task has already ended")
	}
	return v.answerWith(run, p)
}

func (tasks) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (tasks) ListTaskPushConfigs(context.Context, *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (tasks) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (tasks) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return a2a.ErrPushNotificationNotSupported
}

func (tasks) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, a2a.ErrUnsupportedOperation
}

package a2a

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agrun/agrun/stores"
)

// ListTasks puts the newest first. The protocol asks for their number, which the first
// page counts and its token carries on.
func (tasks) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	v, err := visitOf(ctx, routeStatus)
	if err != nil {
		return nil, err
	}
	page := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, PageSize: cmp.Or(req.PageSize, 50)}
	statuses, known := statusesOf(req.Status)
	f := v.filter(req.ContextID, statuses...)
	if req.PageToken != "" {
		var created int64
		f.After = new(stores.Cursor)
		_, err = fmt.Sscanf(req.PageToken, "%d.%d.%x", &page.TotalSize, &created, &f.After.ID)
		f.After.Time = time.UnixMicro(created)
	}
	if err != nil || req.PageSize < 0 || req.PageSize > 100 || req.HistoryLength != nil && *req.HistoryLength < 0 || f.After != nil && !plain(f.After.ID) {
		return nil, v.invalid("want a pageSize of 1 to 100, a pageToken that this service gave, and no negative historyLength")
	}
	if !known || v.who.Anonymous() && req.ContextID == "" { // they would be everybody's
		return page, nil
	}
	unsigned, since := *v, *cmp.Or(req.StatusTimestampAfter, new(time.Time))
	unsigned.visit = &visit{listener: v.listener, who: v.who}
	// Only its pauses tell which of these two a run is, so those are counted one by one.
	unended := req.Status == a2a.TaskStateWorking || req.Status == a2a.TaskStateInputRequired
	var last stores.Cursor
	found := 0
	for run, p := range v.each(ctx, f) {
		if p != nil {
			return nil, v.fail(p)
		}
		if !req.IncludeArtifacts {
			run.Output = nil
		}
		t := unsigned.taskOf(run)
		if unended && t.Status.State != req.Status || run.Updated.Before(since) {
			continue
		}
		if found++; found <= page.PageSize {
			if last = (stores.Cursor{Time: run.Created, ID: run.ID}); !req.IncludeArtifacts {
				t.Artifacts = nil
			}
			page.Tasks = append(page.Tasks, t)
		} else if !unended || f.After != nil {
			break
		}
	}
	more := found > page.PageSize
	if f.After == nil && more && !unended {
		found, err = v.engine.Tally(ctx, f, func(r *stores.Run) bool { return v.component(r.Start) != nil && !r.Updated.Before(since) })
		if err != nil {
			return nil, v.fail(v.explain(err))
		}
	}
	if f.After == nil {
		page.TotalSize = found
	}
	if more {
		page.NextPageToken = fmt.Sprintf("%d.%d.%x", page.TotalSize, last.Time.UnixMicro(), last.ID)
	}
	return page, nil
}

// statusesOf gives the statuses of the runs that a task's state may stand for; none for any.
func statusesOf(state a2a.TaskState) (_ []stores.Status, known bool) {
	statuses, known := map[a2a.TaskState][]stores.Status{
		a2a.TaskStateUnspecified:   nil,
		a2a.TaskStateCompleted:     {stores.Finished},
		a2a.TaskStateFailed:        {stores.Failed},
		a2a.TaskStateCanceled:      {stores.Cancelled},
		a2a.TaskStateInputRequired: {stores.Paused},
		a2a.TaskStateWorking:       {stores.Running, stores.Waiting, stores.Paused},
	}[state]
	return statuses, known
}

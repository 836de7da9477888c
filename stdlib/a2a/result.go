package a2a

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stores"
)

// The statuses of a result. A run is paused whatever it waits for.
const (
	running   = "running"
	paused    = "paused"
	finished  = "finished"
	failed    = "failed"
	limited   = "limited"
	cancelled = "cancelled"
)

// A result says where a run stands, as the simple routes put it.
type result struct {
	Status      string          `json:"status"`
	ThreadID    string          `json:"threadId"`
	ExecutionID string          `json:"executionId"`
	Output      json.RawMessage `json:"output,omitempty"`
	PauseIDs    []string        `json:"pauseIds,omitempty"`
	Pauses      []question      `json:"pauses,omitempty"`
	Code        string          `json:"code,omitempty"`
	Error       string          `json:"error,omitempty"`
	Details     json.RawMessage `json:"details,omitempty"`
	Spend       mesh.Spend      `json:"spend"`
	Report      string          `json:"report,omitempty"`
}

// A question is a pause that the caller may answer.
type question struct {
	ID      string          `json:"pauseId"`
	Name    string          `json:"name"`
	Payload json.RawMessage `json:"payload"`
	Schema  json.RawMessage `json:"schema,omitempty"`
	To      string          `json:"to,omitempty"`
	Expires time.Time       `json:"expires,omitzero"`
}

// resultOf gives what a caller may know of a run.
func resultOf(run *interp.Run, who *auth.Identity, in *mesh.Incoming) *result {
	r := &result{Status: string(run.Status), ThreadID: cmp.Or(run.Thread, run.ID), ExecutionID: run.ID, Spend: mesh.SpendOf(run.Spend.Total)}
	switch run.Status { // the rest keep their names
	case stores.Finished:
		r.Output = run.Output
	case stores.Waiting:
		r.Status = paused
	}
	if run.Error != nil {
		e := who.Why(run)
		r.Code, r.Error = e.Code, e.Message
		if family, _, _ := strings.Cut(e.Code, "."); family == "limit" {
			r.Status, r.Details = limited, e.Details
		} else if family != "http" && family != "mcp" { // theirs hold the replies of the app's own services
			r.Details = e.Details
		}
	}
	for _, p := range run.Pauses {
		if who.Answers(&p) {
			r.PauseIDs, r.Pauses = append(r.PauseIDs, p.ID), append(r.Pauses, question{p.ID, p.Name, p.Payload, p.Schema, p.To, p.Expires})
		}
	}
	r.Report = in.Report(who, run, r.Output)
	return r
}

func ended(status string) bool { return status != running && status != paused }

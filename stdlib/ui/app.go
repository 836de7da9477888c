package ui

import (
	"encoding/json"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
)

// inboxSize is how many of the oldest pauses the inbox shows.
const inboxSize = 100

type component struct {
	Name        string          `json:"name"`
	Kind        string          `json:"kind"`
	Description string          `json:"description"`
	Input       json.RawMessage `json:"input"`
	Signature   string          `json:"signature"`
	Main        bool            `json:"main"`
}

func appView(r *request, last parts) (parts, time.Duration, error) {
	prog := r.engine.Program()
	if last == nil || last["hash"] != prog.Hash() {
		components := []component{}
		for _, c := range prog.Components() {
			if r.mayStart(c) {
				components = append(components, component{c.Name, c.Kind, c.Description, c.Input.Schema(), signature(c.Input, c.Output), c == prog.Main})
			}
		}
		last = parts{
			"hash": prog.Hash(), "name": prog.App.Name, "version": prog.App.Version, "components": components,
			"operator": r.Operator, "tenant": r.Tenant, "owner": r.Owner,
		}
	}
	if r.allTenants {
		last["loadError"] = r.page.loadError.Load()
	}
	pauses, err := r.pauses()
	last["waiting"] = len(pauses)
	return last, calm, err
}

func signature(input, output *dsl.Type) string { return input.Name() + " → " + output.Name() }

type inboxItem struct {
	interp.Pause
	Root   string `json:"root"`
	Tenant string `json:"tenant"`
}

func inboxView(r *request, _ parts) (parts, time.Duration, error) {
	pauses, err := r.pauses()
	items := make([]inboxItem, len(pauses))
	for i, p := range pauses {
		items[i] = inboxItem{p, p.RootID, p.Tenant}
	}
	return parts{"pauses": items, "full": len(items) >= inboxSize}, calm, err
}

// pauses lists what the viewer may answer.
func (r *request) pauses() (pauses []interp.Pause, err error) {
	f := r.filter()
	if r.Operator {
		return r.engine.Pauses(r.Context(), stores.PauseFilter{Tenant: f.Tenant, Limit: inboxSize})
	}
	f.Statuses, f.Limit = []stores.Status{stores.Paused}, inboxSize
	runs, err := r.list(f)
	for _, run := range runs {
		pauses = append(pauses, r.trim(run).Pauses...)
	}
	return pauses, err
}

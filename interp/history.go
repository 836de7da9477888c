package interp

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// A Step is a node that ran, or an effect that one made, with all that happened inside it.
type Step struct {
	Name string `json:"name"`
	// Kind is a node's or a component's kind, or for an effect such as "http.post".
	Kind   string `json:"kind"`
	Effect bool   `json:"effect,omitempty"`
	// Status is running, waiting, finished, failed, undone, stopped (cut off from
	// outside), or for a write unknown.
	Status string `json:"status"`
	Node   string `json:"node,omitempty"`   // the id of the node in the program
	Branch string `json:"branch,omitempty"` // its item, branch or visit, within its parent
	RunID  string `json:"run_id,omitempty"` // if it ran as a child

	Input    json.RawMessage `json:"input,omitempty"`
	Output   json.RawMessage `json:"output,omitempty"`
	Record   string          `json:"record,omitempty"` // the name of Output's type, if it is a record
	Error    *Error          `json:"error,omitempty"`
	Started  time.Time       `json:"started,omitzero"`
	Ended    time.Time       `json:"ended,omitzero"`
	Attempts int             `json:"attempts,omitempty"` // of a node, the most that one of its effects took
	// Key is the idempotency key of a write or a paid request.
	Key   string   `json:"key,omitempty"`
	Spend *Spend   `json:"spend,omitempty"`
	Log   []string `json:"log,omitempty"`
	Steps []*Step  `json:"steps,omitempty"`

	parent *Step
	spend  journal.Spend
}

// History reads a run's tree of steps, through all its children.
func (e *Engine) History(ctx context.Context, id string) ([]*Step, error) {
	row, err := e.host(ctx, id)
	if err != nil {
		return nil, err
	}
	t := &stepTree{byPath: map[string]*Step{}, top: new(Step), epochs: map[string]int{}, placed: map[string]string{}, undone: map[string]int64{}}
	if t.spec, err = e.spec(ctx, row.ID); err != nil {
		return nil, err
	}
	for queue := []string{row.ID}; len(queue) > 0; queue = queue[1:] {
		events, err := e.history(ctx, queue[0])
		if err != nil {
			return nil, err
		}
		for i := range events {
			if child := t.add(&events[i]); child != "" {
				queue = append(queue, child)
			}
		}
	}
	for path, at := range t.undone { // a child's steps are read after the parent undid them
		if s := t.byPath[path]; s != nil && s.Status == "finished" && !s.Ended.After(timeOf(at)) {
			s.Status = "undone"
		}
	}
	t.top.finish(row.Status.Ended())
	if row.ID == id {
		return t.top.Steps, nil
	}
	for _, s := range t.byPath {
		if s.RunID == id {
			return []*Step{s}, nil
		}
	}
	return nil, refuse(ErrNotFound, "there is no run with the id %s", id)
}

// inlineView reads a child that shares its parent's lease from the history.
func (e *Engine) inlineView(ctx context.Context, host *Run, id string) (*Run, error) {
	steps, err := e.History(ctx, id)
	if err != nil {
		return nil, err
	}
	s, run := steps[0], *host
	own := func(p Pause) bool { return p.RunID == id }
	run.ID, run.ParentID, run.Start, run.Output, run.Error, run.Spend = id, host.ID, s.Name, s.Output, s.Error, spendOf(s.spend)
	run.Pauses, run.Signals = append([]Pause{}, keep(host.Pauses, own)...), keep(host.Signals, own)
	run.Created = s.Started
	if !s.Ended.IsZero() {
		run.Status, run.Updated = stores.Finished, s.Ended
		if s.Error != nil {
			run.Status = stores.Failed
		}
	}
	return &run, nil
}

type stepTree struct {
	spec   *journal.Spec
	byPath map[string]*Step
	epochs map[string]int
	placed map[string]string // children's ids
	undone map[string]int64  // when
	top    *Step
}

// nearest gives the step at or above an address, and the rest of the address.
func (t *stepTree) nearest(path string) (*Step, string) {
	for above := path; above != ""; above = parentPath(above) {
		if s := t.byPath[above]; s != nil {
			return s, path[len(above):]
		}
	}
	if len(t.top.Steps) > 0 && t.spec.Node == "" { // an undo
		return t.top.Steps[0], path
	}
	return t.top, strings.TrimPrefix(path, t.spec.Path)
}

func (t *stepTree) at(path string) *Step {
	s := t.byPath[path]
	if s == nil {
		parent, rest := t.nearest(path)
		s = &Step{parent: parent, Status: "running", Branch: branchLabel(rest)}
		if visit, _, nested := strings.Cut(strings.TrimPrefix(rest, "/"), "/"); parent.Kind == "loop" && nested {
			s.Branch = visit
		}
		if at := parentPath(path); t.byPath[at] == nil {
			s.RunID = t.placed[at]
		}
		parent.Steps, t.byPath[path] = append(parent.Steps, s), s
	}
	return s
}

// add takes in one event, and gives the id of a placed child that it first tells of.
func (t *stepTree) add(ev *journal.Event) (child string) {
	e := &ev.Entry
	switch ev.Type {
	case journal.StepEvent:
		s := t.at(ev.Path)
		if s.RunID = cmp.Or(e.ID, s.RunID); e.State != 0 {
			s.update(e)
		}
	case journal.EffectEvent, journal.AttemptEvent:
		if e.Kind == "child" {
			if at := parentPath(ev.Path); t.placed[at] == "" {
				t.placed[at], child = e.ID, e.ID
				if s := t.byPath[at]; s != nil {
					s.RunID = child
				}
			}
			return child
		}
		s := t.at(ev.Path)
		s.update(e)
		if s.Effect = true; e.Kind == "pause" || e.Kind == "signal" {
			s.Output = json.RawMessage(e.Value) // kept as JSON
		} else if s.Attempts = e.N; e.Write {
			s.Key = keyOf(t.spec.Seed, ev.Path, t.epoch(ev.Path))
		}
	case journal.SpendEvent:
		row := e.Charge
		t.at(ev.Path).Key = keyOf(t.spec.Seed, ev.Path, t.epoch(ev.Path))
		for s := t.at(ev.Path); s != nil; s = s.parent {
			s.spend = s.spend.Add(journal.Spend{row.Key: {Total: row.Amount, Unpriced: row.Unpriced, Estimated: row.Estimated}})
		}
	case journal.LogEvent:
		s, _ := t.nearest(ev.Path)
		s.Log = append(s.Log, e.Label)
	case journal.UndoneEvent:
		t.undone[ev.Path] = e.At
	case journal.RedoEvent:
		if s := t.byPath[ev.Path]; s != nil {
			s.Status, s.Started = "running", time.Time{}
		}
		t.epochs[ev.Path] = e.Epoch
	case journal.MarkEvent:
		if strings.HasSuffix(ev.Path, "/"+slotEpoch) {
			t.epochs[parentPath(ev.Path)] = e.Epoch
		}
	}
	return ""
}

func (t *stepTree) epoch(path string) int {
	epoch := t.spec.Epoch
	for ; path != "" && len(t.epochs) > 0; path = parentPath(path) {
		epoch = max(epoch, t.epochs[path])
	}
	return epoch
}

func (s *Step) update(e *journal.Entry) {
	output, record := shownAs(e.Value)
	if s.Status == "finished" && !s.Effect && (e.State == journal.Begun || e.State == journal.Done && string(output) == string(s.Output)) {
		return // a replay
	}
	s.Name, s.Kind, s.Node, s.Output, s.Error, s.Ended = e.Label, e.Kind, e.Step, output, errorOf(e.Fault), time.Time{}
	if s.Record = record; e.Input != "" {
		s.Input = shown(e.Input)
	}
	if s.Started.IsZero() {
		s.Started = timeOf(e.Start)
	}
	switch e.State {
	case journal.Done:
		s.Status, s.Ended = "finished", timeOf(e.At)
	case journal.Failed:
		s.Status, s.Ended = "failed", timeOf(e.At)
	case journal.Unknown:
		s.Status = "unknown"
	case journal.Open, journal.Sleeping, journal.Again:
		s.Status = "waiting"
	default:
		s.Status = "running"
	}
}

// finish works out what a step takes from the steps inside it. over says that
// the work around it has ended.
func (s *Step) finish(over bool) {
	if over && (s.Status == "running" || s.Status == "waiting") {
		s.Status = "stopped"
	}
	waiting, running := false, false
	for _, inner := range s.Steps {
		inner.finish(over || s.Status == "finished" && !s.Effect)
		waiting = waiting || inner.Status == "waiting" || inner.Status == "unknown"
		running = running || inner.Status == "running"
		if inner.Effect && !s.Effect {
			s.Attempts = max(s.Attempts, inner.Attempts)
		}
	}
	if s.Status == "running" && waiting && !running {
		s.Status = "waiting"
	}
	if s.spend != nil {
		s.Spend = new(spendOf(s.spend))
	}
}

// branchLabel names the items and branches that an address passes through.
func branchLabel(path string) string {
	if !strings.Contains(path, branchPrefix) {
		return ""
	}
	var names []string
	for segment := range segments(path) {
		if name, ok := strings.CutPrefix(segment, branchPrefix); ok {
			name, _ = url.PathUnescape(name) // escape made it
			names = append(names, name)
		}
	}
	return strings.Join(names, "/")
}

package hub

import (
	"cmp"
	"encoding/json"
	"time"
	"unique"

	"github.com/agrun/agrun/cmd/agrun/internal/records"
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/page"
	"github.com/agrun/agrun/interp"
)

// maxValue is the size of the largest input or output that is kept.
const maxValue = 4 << 10

// A run is what is kept in memory of a record.
type run struct {
	id, app, start, status, code string
	started                      time.Time
	took                         float64
	spend                        *dsl.Money // nil if a price is unknown
	caller, key                  string     // from its origin
	calls                        []call
	decisions                    []decision

	chunk, slot int // where its rows are
	parent, row int // the run and the row that it hangs under; parent is -1 for none
}

type call struct {
	records.Call
	row              int
	failed, answered bool
	spend            *dsl.Money
}

type decision struct {
	node, component, kind string
	inputHash, made       string
	spend                 *dsl.Money
	input, output         json.RawMessage
}

// A row is a step, with all that the hub shows of it.
type row struct {
	page.Row
	Calls  string          `json:"calls,omitempty"` // the application that it calls
	Error  *records.Error  `json:"error,omitempty"`
	Made   string          `json:"decision,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
}

// shared gives one copy of a text that many runs have.
func shared(text string) string { return unique.Make(text).Value() }

func small(value json.RawMessage) json.RawMessage {
	if len(value) > maxValue {
		return nil
	}
	return value
}

func total(s *interp.Spend) *dsl.Money {
	if s == nil {
		return new(dsl.Money)
	}
	return s.Total
}

func reduce(record *records.Record) (*run, []row) {
	var whole page.Row
	whole.SetTimes(record.Started, record.Started, record.Ended)
	r := &run{
		id: record.ID, app: shared(record.Application), start: shared(record.Start), status: shared(record.Status),
		started: record.Started, took: whole.Took, spend: record.Spend.Total,
	}
	if record.Error != nil {
		r.code = record.Error.Code
	}
	if o := record.Origin; o != nil {
		r.caller, r.key = shared(o.Application), o.Step.IdempotencyKey
	}
	return r, r.add([]row{}, record.Steps, &records.Step{}, 0)
}

func (r *run) add(rows []row, steps []*records.Step, parent *records.Step, depth int) []row {
	for _, s := range steps {
		if s == nil {
			continue
		}
		line := row{
			Row:   page.Row{Depth: depth, Name: s.Name, Kind: s.Kind, Status: s.Status, Branch: s.Branch},
			Error: s.Error, Input: small(s.Input), Output: small(s.Output),
		}
		line.SetTimes(r.started, s.Started, s.Ended)
		if s.Attempts > 1 {
			line.Attempts = s.Attempts
		}
		line.SetSpend(s.Spend)
		if s.Call != nil && s.Call.Application != "" {
			// A peer's failure is a reply like any other, and fails the step around the request.
			r.calls = append(r.calls, call{Call: *s.Call, row: len(rows), failed: s.Status == "failed" || parent.Status == "failed", spend: total(s.Spend)})
			line.Calls = s.Call.Application
		}
		if m := s.Model; m != nil && m.Decision != "route:" { // routes that are not known would all seem to agree
			line.Made = m.Decision
			r.decisions = append(r.decisions, decision{
				node: shared(cmp.Or(s.Node, m.Component)), component: shared(m.Component), kind: shared(s.Kind),
				inputHash: m.InputHash, made: m.Decision, spend: m.Spend.Total, input: line.Input, output: line.Output,
			})
		}
		rows = r.add(append(rows, line), s.Steps, s, depth+1)
	}
	return rows
}

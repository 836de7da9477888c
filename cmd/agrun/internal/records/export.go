package records

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/cmd/agrun/internal/snapshot"
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stores"
)

// Export calls each with the record of every root run that the filter selects, newest
// first. With values, the records hold what steps took and gave.
func Export(ctx context.Context, e *interp.Engine, f stores.RunFilter, values bool, each func(*Record) error) error {
	f.RootsOnly = true
	x := exporter{prog: e.Program(), values: values}
	return e.Accounts(ctx, f, func(a *interp.Account) error { return each(x.record(a)) })
}

func (x exporter) record(a *interp.Account) *Record {
	run := a.Run
	r := &Record{
		Schema: Version, Application: x.prog.App.Name, Version: x.prog.App.Version, ID: run.ID, Start: run.Start, Tenant: run.Tenant,
		Thread: run.Thread, Status: string(run.Status), Error: x.failure(run.Error), Started: run.Created, Spend: run.Spend,
		Steps: x.steps(a.Steps, nil),
	}
	if run.Status.Ended() {
		r.Ended = run.Updated
	}
	if peer, origin := mesh.OriginOf(a.Request.Meta); origin != nil {
		r.Origin = &Origin{peer, *origin}
	}
	Walk(r.Steps, func(s *Step) {
		if s.RunID != "" && s.RunID != r.ID {
			r.Children = append(r.Children, s.RunID)
		}
	})
	return r
}

type exporter struct {
	prog   *dsl.Program
	values bool
}

func (x exporter) failure(e *interp.Error) *Error {
	switch {
	case e == nil:
		return nil
	case x.values:
		return &Error{e.Code, e.Message}
	}
	return &Error{Code: e.Code}
}

func (x exporter) steps(history []*interp.Step, parent *interp.Step) []*Step {
	steps := make([]*Step, len(history))
	for i, h := range history {
		s := &Step{
			Name: h.Name, Kind: h.Kind, Effect: h.Effect, Status: h.Status, Node: h.Node, Branch: h.Branch, RunID: h.RunID, Error: x.failure(h.Error),
			Started: h.Started, Ended: h.Ended, Attempts: h.Attempts, Spend: h.Spend, Steps: x.steps(h.Steps, h),
		}
		if x.values {
			s.Input, s.Output = h.Input, h.Output
		}
		if h.Effect {
			s.Call = x.call(h, parent)
		} else {
			s.Model = x.model(h)
		}
		steps[i] = s
	}
	return steps
}

// component gives what a step ran, if the app still has it.
func (x exporter) component(s *interp.Step) *dsl.Component {
	if n := x.prog.Node(s.Node); n != nil && n.Name == s.Name && n.Kind == dsl.StepNode && n.Body.Component != nil && n.Body.Component.Kind == s.Kind {
		return n.Body.Component
	}
	name, _, _ := strings.Cut(s.Name, "#")
	return x.prog.Component(name)
}

func (x exporter) call(effect, parent *interp.Step) *Call {
	protocol, verb, _ := strings.Cut(effect.Kind, ".")
	if protocol != "a2a" && protocol != "mcp" || verb != "call" && verb != "send" || parent == nil {
		return nil
	}
	call := &Call{Protocol: protocol, Start: parent.Name, Key: effect.Key}
	if c := x.component(parent); c != nil {
		if r, ok := c.Impl.(snapshot.Remote); ok {
			_, call.Application, call.Start = r.Remote()
		}
	}
	return call
}

func (x exporter) model(s *interp.Step) *Model {
	var last *interp.Step
	spend := interp.Spend{Total: new(dsl.Money), By: map[string]*dsl.Money{}}
	for _, turn := range s.Steps {
		if turn.Effect && turn.Kind == "model" {
			last = turn
			add(&spend, turn.Spend)
		}
	}
	if last == nil {
		return nil
	}
	m := &Model{Component: s.Name, InputHash: hash(s.Input), Decision: "answer:" + hash(s.Output), Spend: spend}
	output := dsl.Any
	var routes []string
	if c := x.component(s); c != nil {
		m.Component, output = c.Name, c.Output
		if r, ok := c.Impl.(interface{ Routes() []string }); ok {
			routes = r.Routes()
		}
	}
	switch {
	case s.Kind == "router" && (s.Status == "finished" || last != s.Steps[len(s.Steps)-1]): // a route was taken
		m.Decision = "route:" + routeIn(gjson.ParseBytes(last.Output), routes)
	case s.Status != "finished" && s.Status != "undone":
		return nil
	case output.Kind() == dsl.EnumKind:
		m.Decision = "variant:" + gjson.ParseBytes(s.Output).Str
	case output.Kind() == dsl.OneOfKind && s.Record != "":
		m.Decision = "variant:" + s.Record
	}
	return m
}

// routeIn finds the route that an accepted reply names. A model may spell its answer
// in several ways, and each holds the route whole, so it is the longest that is there.
func routeIn(reply gjson.Result, routes []string) (picked string) {
	answer := cmp.Or(reply.Get("calls.0.arguments").Str, reply.Get("text").Str)
	answer = cmp.Or(gjson.Get(answer, "@values.0").Str, answer)
	for _, route := range routes {
		if len(route) > len(picked) && strings.Contains(answer, route) {
			picked = route
		}
	}
	return picked
}

// add adds more to sum. What is unknown makes a sum unknown.
func add(sum, more *interp.Spend) {
	if more == nil {
		return
	}
	plus := func(a, b *dsl.Money) *dsl.Money {
		if a == nil || b == nil {
			return nil
		}
		return new(*a + *b)
	}
	sum.Total, sum.Estimated = plus(sum.Total, more.Total), sum.Estimated || more.Estimated
	for key, amount := range more.By {
		if before, ok := sum.By[key]; ok {
			amount = plus(before, amount)
		}
		sum.By[key] = amount
	}
}

// hash stands for a JSON value, whatever the order of its keys.
func hash(text json.RawMessage) string {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	var v any
	if d.Decode(&v) == nil {
		text, _ = json.Marshal(v) // it was just read
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}

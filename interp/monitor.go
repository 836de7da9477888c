package interp

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stores"
)

// Traceparent is the key of Request.Meta that holds a caller's W3C trace context.
const Traceparent = "traceparent"

// A Monitor is told of an engine's work as it is done, for metrics and traces.
// Its methods are called on the runs' own goroutines, so they must be quick and
// must not call the engine.
type Monitor interface {
	// Begin starts a span. It gives the span's W3C trace context, which may be
	// empty, and the function that ends it.
	Begin(Span) (traceparent string, end func(SpanEnd))
	// Spent reports a ledger row.
	Spent(ledger string, amount dsl.Money, priced bool)
	// Ended reports a root run that has ended here, with the time since it was created.
	Ended(start string, status stores.Status, took time.Duration)
}

// A Span is one pass through a step, or one attempt at a request. A step that
// parks or loses its worker has another when it goes on.
type Span struct {
	// Parent is the trace context of the span around it, or the caller's, or empty.
	Parent string
	// TraceID is 32 hex digits that all of a root run shares, for when there is no Parent.
	TraceID string
	// Name and Kind are a step's, or the Label and the Kind of an Effect.
	Name, Kind string
	Attempt    int  // from 1 for a request, and 0 for a step
	Resumed    bool // the step had started before

	RunID, RootID, Step, Tenant, Thread string
}

// A SpanEnd says how a span ended.
type SpanEnd struct {
	Code   string // of its error, or empty
	Parked bool   // it has not ended, and goes on later
	Tokens Tokens
}

// Tokens counts what a model read and wrote. Cached is a part of Input.
type Tokens struct{ Input, Cached, Output int64 }

// CountTokens tells the monitor what the attempt used.
func (a *Attempt) CountTokens(t Tokens) { a.tokens = t }

// Traceparent is the W3C trace context to send with the request, or empty. It
// differs between attempts, so it has no place in Effect.Args.
func (a *Attempt) Traceparent() string {
	if a.span != "" {
		return a.span
	}
	return a.c.x.spec.Meta[Traceparent]
}

// Count counts the app's runs that have not ended.
func (e *Engine) Count(ctx context.Context) (stores.Census, error) {
	counter, ok := e.session.(stores.Counter)
	if !ok {
		return stores.Census{}, errors.ErrUnsupported
	}
	return counter.Count(ctx, e.clock.Now())
}

// Slots gives how many runs this engine is working on, and how many it may.
func (e *Engine) Slots() (busy, all int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.busy, e.slots
}

func (x *execution) monitored() bool { return x.eng.monitor != nil && x.probe == nil }

func (x *execution) beginSpan(s *scope, span Span) (string, func(SpanEnd)) {
	span.RunID, span.RootID, span.Step, span.Tenant, span.Thread = s.run.id, x.row.Root, s.step, x.row.Tenant, x.row.Thread
	if span.Parent = s.span; s.span == "" {
		span.Parent, span.TraceID = x.spec.Meta[Traceparent], keyOf(x.spec.Seed, Traceparent, 0)
	}
	return x.eng.monitor.Begin(span)
}

// stepSpan runs body as a span, which all that is done in s meanwhile is part of.
func (x *execution) stepSpan(s *scope, span Span, own *frame, body func(*frame) (string, error)) (string, error) {
	if !x.monitored() {
		return body(own)
	}
	outer := s.span
	inner, end := x.beginSpan(s, span)
	s.span = inner
	out, err := body(own)
	s.span = outer
	if fault := asFault(err); fault != nil {
		end(SpanEnd{Code: fault.Code})
	} else {
		end(SpanEnd{Parked: err != nil && asFinished(err) == nil})
	}
	return out, err
}

// attemptSpan gives the function that ends the span.
func (x *execution) attemptSpan(a *Attempt, label, kind string) func(error) {
	var end func(SpanEnd)
	a.span, end = x.beginSpan(a.c.s, Span{Name: label, Kind: kind, Attempt: a.Number})
	return func(err error) {
		result := SpanEnd{Tokens: a.tokens}
		if failure := failureOf(err); failure != nil {
			result.Code = failure.Err.Code
		}
		end(result)
	}
}

// childMeta has a placed child's spans continue from s.
func (x *execution) childMeta(s *scope) map[string]string {
	if s.span == "" {
		return x.spec.Meta
	}
	meta := map[string]string{}
	maps.Copy(meta, x.spec.Meta)
	meta[Traceparent] = s.span
	return meta
}

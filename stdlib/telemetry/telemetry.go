// Package telemetry turns an engine's work into Prometheus metrics and
// OpenTelemetry traces. It is an [interp.Monitor], and does nothing until it is
// given to an engine. Neither holds an input, an output, a prompt or an error's text.
//
// The Prometheus client and the OTLP exporters are left out: linking them, with
// gRPC, slows every start of a command that mostly uses neither.
package telemetry

import (
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
)

// Options says what to gather.
type Options struct {
	// Metrics turns on counting, for [Monitor.Handler].
	Metrics bool
	// Traces, if set, is given the spans. See [TracesFromEnv] and [IDGenerator].
	Traces trace.TracerProvider
}

// A Monitor is for interp.Options.Monitor. It is safe for concurrent use.
type Monitor struct {
	metrics *metrics     // nil if off
	tracer  trace.Tracer // nil if off
}

var _ interp.Monitor = (*Monitor)(nil)

// New returns a monitor for one engine.
func New(o Options) *Monitor {
	m := new(Monitor)
	if o.Metrics {
		m.metrics = newMetrics()
	}
	if o.Traces != nil {
		m.tracer = o.Traces.Tracer("github.com/agrun/agrun")
	}
	return m
}

// Begin implements [interp.Monitor].
func (m *Monitor) Begin(s interp.Span) (traceparent string, end func(interp.SpanEnd)) {
	var span trace.Span
	if m.tracer != nil {
		span, traceparent = m.startSpan(&s)
	}
	began := time.Now()
	return traceparent, func(e interp.SpanEnd) {
		if span != nil {
			endSpan(span, e)
		}
		if m.metrics != nil {
			m.metrics.spanEnded(&s, e, time.Since(began))
		}
	}
}

// Spent implements [interp.Monitor].
func (m *Monitor) Spent(ledger string, amount dsl.Money, priced bool) {
	switch {
	case m.metrics == nil:
	case priced:
		m.metrics.spend.add(int64(amount), ledger)
	default:
		m.metrics.unpriced.add(1, ledger)
	}
}

// Ended implements [interp.Monitor].
func (m *Monitor) Ended(start string, status stores.Status, took time.Duration) {
	if m.metrics != nil {
		m.metrics.ended.add(1, start, string(status))
		m.metrics.runTime.add(int64(max(took, 0)), start)
	}
}

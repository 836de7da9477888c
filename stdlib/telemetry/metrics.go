package telemetry

import (
	"bytes"
	"context"
	"net/http"
	"runtime"
	"time"

	"github.com/agrun/agrun/interp"
)

// countTimeout is under Prometheus's default for a whole scrape.
const countTimeout = 5 * time.Second

type metrics struct {
	ended, runTime, stepTime, requestTime, spend, unpriced, tokens *family
}

func newMetrics() *metrics {
	quick := []time.Duration{
		time.Millisecond, 5 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
		time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute,
	}
	slow := []time.Duration{
		10 * time.Millisecond, 100 * time.Millisecond, time.Second, 5 * time.Second, 15 * time.Second,
		time.Minute, 10 * time.Minute, time.Hour, 24 * time.Hour, 7 * 24 * time.Hour,
	}
	const billionths = 1e9
	return &metrics{
		ended:       counter("agrun_runs_ended_total", "Root runs that ended in this process.", 1, "start", "status"),
		runTime:     histogram("agrun_run_duration_seconds", "From a root run's creation to its end, waiting included.", slow, "start"),
		stepTime:    histogram("agrun_step_duration_seconds", "One pass through a step.", quick, "step", "kind", "outcome"),
		requestTime: histogram("agrun_request_duration_seconds", "One attempt at a request to the world.", quick, "kind", "outcome"),
		spend:       counter("agrun_spend_usd_total", "Dollars charged, by ledger key.", billionths, "ledger"),
		unpriced:    counter("agrun_unpriced_requests_total", "Paid requests whose price is unknown.", 1, "ledger"),
		tokens:      counter("agrun_model_tokens_total", "Tokens used; cached ones are counted as input too.", 1, "model", "type"),
	}
}

func (m *metrics) spanEnded(s *interp.Span, e interp.SpanEnd, took time.Duration) {
	outcome := "finished"
	if e.Parked {
		outcome = "parked"
	} else if e.Code != "" {
		outcome = "failed"
	}
	if s.Attempt == 0 {
		m.stepTime.add(int64(took), s.Name, s.Kind, outcome)
		return
	}
	m.requestTime.add(int64(took), s.Kind, outcome)
	if e.Tokens != (interp.Tokens{}) {
		m.tokens.add(e.Tokens.Input, s.Name, "input")
		m.tokens.add(e.Tokens.Cached, s.Name, "cached")
		m.tokens.add(e.Tokens.Output, s.Name, "output")
	}
}

// Handler answers scrapes in Prometheus's text format. The gauges of runs come
// from the engine's store, so every process of an app reports the same ones.
func (m *Monitor) Handler(engine *interp.Engine) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out := new(bytes.Buffer)
		ctx, cancel := context.WithTimeout(r.Context(), countTimeout)
		defer cancel()
		census, err := engine.Count(ctx)
		up, age := 0.0, 0.0
		if err == nil {
			if up = 1; !census.Oldest.IsZero() {
				age = max(engine.Now().Sub(census.Oldest).Seconds(), 0)
			}
			heading(out, "agrun_runs", "Runs that have not ended, placed children included.", "gauge")
			sample(out, "agrun_runs", `status="running"`, float64(census.Running))
			sample(out, "agrun_runs", `status="queued"`, float64(census.Queued))
			sample(out, "agrun_runs", `status="waiting"`, float64(census.Waiting))
			sample(out, "agrun_runs", `status="paused"`, float64(census.Paused))
			gauge(out, "agrun_queue_depth", "Runs that wait for a worker.", float64(census.Queued))
			gauge(out, "agrun_queue_age_seconds", "How long the oldest of them has waited.", age)
		}
		gauge(out, "agrun_store_up", "Whether the store answered this scrape.", up)
		busy, all := engine.Slots()
		gauge(out, "agrun_slots_busy", "Runs that this process is working on.", float64(busy))
		gauge(out, "agrun_slots", "Runs that this process may work on at once.", float64(all))
		gauge(out, "go_goroutines", "Goroutines of this process.", float64(runtime.NumGoroutine()))
		if m := m.metrics; m != nil {
			for _, f := range []*family{m.ended, m.runTime, m.stepTime, m.requestTime, m.spend, m.unpriced, m.tokens} {
				f.write(out)
			}
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = out.WriteTo(w) // the scraper has gone
	})
}

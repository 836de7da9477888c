package main

import (
	"context"
	"crypto/subtle"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/pflag"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/serve"
	"github.com/agrun/agrun/stdlib/telemetry"
)

const (
	metricsTokenVariable = "AGRUN_METRICS_TOKEN"
	// flushTimeout is how long a collector may hold up the exit.
	flushTimeout = 3 * time.Second
)

func (c *cli) metricsFlag(flags *pflag.FlagSet) {
	flags.StringVar(&c.metrics, "metrics", "", "serve Prometheus metrics at this `ADDR`; off loopback, set "+metricsTokenVariable)
}

// monitoring is an app's metrics and traces. The zero value has neither.
type monitoring struct {
	monitor  *telemetry.Monitor
	traces   *sdktrace.TracerProvider
	listener net.Listener
	server   *http.Server
}

// prepare sets up what --metrics and the OTEL_ variables ask for, before the engine is opened.
func (m *monitoring) prepare(ctx context.Context, a *app, o *interp.Options) (err error) {
	options := telemetry.Options{Metrics: a.cli.metrics != ""}
	if m.traces, err = telemetry.TracesFromEnv(ctx, a.program.App, o.Log); err != nil {
		return usagef("%w", err)
	} else if m.traces != nil {
		options.Traces = m.traces
	}
	if options.Metrics {
		addr, err := net.ResolveTCPAddr("tcp", a.cli.metrics)
		if err != nil {
			return usagef("--metrics: %w\n    give an address such as 127.0.0.1:9090", err)
		}
		if !addr.IP.IsLoopback() && os.Getenv(metricsTokenVariable) == "" {
			return usagef("--metrics %s can be reached from other machines\n    set %s, and have Prometheus send it as a bearer token", a.cli.metrics, metricsTokenVariable)
		}
		if m.listener, err = net.Listen("tcp", addr.String()); err != nil {
			return usagef("--metrics: %w\n    choose another port", err)
		}
	}
	if options != (telemetry.Options{}) {
		m.monitor = telemetry.New(options)
		o.Monitor = m.monitor
	}
	return nil
}

func (m *monitoring) serve(a *app) {
	if m.listener == nil {
		return
	}
	metrics, token := m.monitor.Handler(a.engine), os.Getenv(metricsTokenVariable)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case token == "" && !serve.Local(r): // a proxy, or a web page that rebinds its name
			http.Error(w, "use a loopback address and no proxy, or set "+metricsTokenVariable, http.StatusForbidden)
		case token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send "+metricsTokenVariable+" as a bearer token", http.StatusUnauthorized)
		default:
			metrics.ServeHTTP(w, r)
		}
	})
	m.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go m.server.Serve(m.listener) //nolint:errcheck // it serves until it is closed
	a.cli.note("metrics at http://%s/metrics", m.listener.Addr())
}

func (m *monitoring) close(abort context.Context) {
	if m.server != nil {
		_ = m.server.Close()
	}
	if m.traces != nil {
		ctx, cancel := context.WithTimeout(abort, flushTimeout)
		defer cancel()
		_ = m.traces.Shutdown(ctx) // the exporter logs its failures
	}
}

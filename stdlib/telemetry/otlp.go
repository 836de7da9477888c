package telemetry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/agrun/agrun/dsl"
)

// TracesFromEnv gives a provider that sends spans as OTLP over HTTP, set up by the
// standard OTEL_ variables, or nil if they name no endpoint. Shut it down when done.
func TracesFromEnv(ctx context.Context, app dsl.App, log *slog.Logger) (*sdktrace.TracerProvider, error) {
	setting := func(name string) string {
		return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
	}
	e := &exporter{url: setting("ENDPOINT"), header: http.Header{}, log: log}
	if e.url == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(os.Getenv("OTEL_TRACES_EXPORTER"), "none") {
		return nil, nil
	}
	u, err := url.Parse(e.url)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL, such as http://collector:4318")
	}
	if os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		e.url = u.JoinPath("v1", "traces").String()
	}
	if protocol := setting("PROTOCOL"); protocol != "" && protocol != "http/protobuf" {
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %s, and traces are sent as http/protobuf\n    unset it, and name the collector's HTTP port, usually 4318", protocol)
	}
	for pair := range strings.FieldsFuncSeq(setting("HEADERS"), func(r rune) bool { return r == ',' }) {
		name, value, found := strings.Cut(pair, "=")
		if value, err = url.PathUnescape(value); err != nil || !found {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS must be like name=value,other=value, with each value percent-encoded")
		}
		e.header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	e.header.Set("Content-Type", "application/x-protobuf")
	service := []attribute.KeyValue{attribute.String("service.name", app.Name)}
	if app.Version != "" {
		service = append(service, attribute.String("service.version", app.Version))
	}
	res, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithHost(), resource.WithProcessPID(), resource.WithAttributes(service...), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(e), sdktrace.WithResource(res), sdktrace.WithIDGenerator(IDGenerator())), nil
}

// An exporter is called by one goroutine at a time.
type exporter struct {
	url     string
	header  http.Header
	log     *slog.Logger
	failing bool
}

// ExportSpans logs the first of a series of failures itself, as the SDK's handler for them is global.
func (e *exporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	body, err := proto.Marshal(encode(spans))
	for delay, again := 250*time.Millisecond, err == nil; again; delay *= 4 {
		if again, err = e.post(ctx, body); again {
			select {
			case <-time.After(delay):
				again = delay < 2*time.Second
			case <-ctx.Done():
				again = false
			}
		}
	}
	if err != nil && !e.failing {
		e.log.Warn("cannot send traces; they are dropped until the collector answers", "error", err)
	}
	e.failing = err != nil
	return nil
}

// post also reports whether the collector asked for another try.
func (e *exporter) post(ctx context.Context, body []byte) (again bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	req.Header = e.header.Clone()
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()                                       //nolint:errcheck // only read
	_, _ = io.Copy(io.Discard, io.LimitReader(resp.Body, 64<<10)) // which keeps the connection
	if resp.StatusCode/100 == 2 {
		return false, nil
	}
	return slices.Contains([]int{429, 502, 503, 504}, resp.StatusCode), errors.New("the collector answered " + resp.Status)
}

func (*exporter) Shutdown(context.Context) error { return nil }

// encode takes it that the spans share one resource and scope. TracesData is the
// same on the wire as the collector's request.
func encode(spans []sdktrace.ReadOnlySpan) *tracepb.TracesData {
	if len(spans) == 0 {
		return new(tracepb.TracesData)
	}
	scope := &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: spans[0].InstrumentationScope().Name}}
	for _, s := range spans {
		traceID, id, parent := s.SpanContext().TraceID(), s.SpanContext().SpanID(), s.Parent().SpanID()
		out := &tracepb.Span{
			TraceId: traceID[:], SpanId: id[:], Name: text(s.Name()), Kind: tracepb.Span_SpanKind(s.SpanKind()), Attributes: keyValues(s.Attributes()),
			StartTimeUnixNano: uint64(s.StartTime().UnixNano()), EndTimeUnixNano: uint64(s.EndTime().UnixNano()),
		}
		if parent.IsValid() {
			out.ParentSpanId = parent[:]
		}
		if status := s.Status(); status.Code == codes.Error {
			out.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: text(status.Description)}
		}
		scope.Spans = append(scope.Spans, out)
	}
	return &tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{
		Resource: &resourcepb.Resource{Attributes: keyValues(spans[0].Resource().Attributes())}, ScopeSpans: []*tracepb.ScopeSpans{scope},
	}}}
}

// text keeps one bad byte from failing a whole batch.
func text(s string) string { return strings.ToValidUTF8(s, "\ufffd") }

func keyValues(attrs []attribute.KeyValue) (all []*commonpb.KeyValue) {
	for _, a := range attrs {
		v := new(commonpb.AnyValue)
		switch a.Value.Type() {
		case attribute.BOOL:
			v.Value = &commonpb.AnyValue_BoolValue{BoolValue: a.Value.AsBool()}
		case attribute.INT64:
			v.Value = &commonpb.AnyValue_IntValue{IntValue: a.Value.AsInt64()}
		default:
			v.Value = &commonpb.AnyValue_StringValue{StringValue: text(a.Value.String())}
		}
		all = append(all, &commonpb.KeyValue{Key: string(a.Key), Value: v})
	}
	return all
}

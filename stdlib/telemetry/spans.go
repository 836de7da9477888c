package telemetry

import (
	"context"
	"crypto/rand"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/agrun/agrun/interp"
)

// IDGenerator keeps all of a run in one trace, across waits and workers. Give it
// to a provider of your own with sdktrace.WithIDGenerator.
func IDGenerator() sdktrace.IDGenerator { return ids{} }

type ids struct{}

func (g ids) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	hex, _ := ctx.Value(g).(string)
	id, err := trace.TraceIDFromHex(hex)
	if err != nil {
		_, _ = rand.Read(id[:]) // never fails
	}
	return id, g.NewSpanID(ctx, id)
}

func (ids) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	_, _ = rand.Read(id[:]) // never fails
	return id
}

func (m *Monitor) startSpan(s *interp.Span) (trace.Span, string) {
	var w3c propagation.TraceContext
	carrier := propagation.MapCarrier{interp.Traceparent: s.Parent}
	ctx := w3c.Extract(context.WithValue(context.Background(), ids{}, s.TraceID), carrier)
	name, kind, attrs := describe(s)
	attrs = append(attrs, attribute.String("agrun.run.id", s.RunID), attribute.String("agrun.root.id", s.RootID),
		attribute.String("agrun.step", s.Step), attribute.String("agrun.kind", s.Kind))
	if s.Tenant != "" {
		attrs = append(attrs, attribute.String("agrun.tenant", s.Tenant))
	}
	if s.Resumed {
		attrs = append(attrs, attribute.Bool("agrun.resumed", true))
	}
	if s.Attempt > 0 {
		attrs = append(attrs, attribute.Int("agrun.attempt", s.Attempt))
	}
	ctx, span := m.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(attrs...))
	w3c.Inject(ctx, carrier)
	return span, carrier[interp.Traceparent]
}

// describe names a span by the semantic conventions for generative AI and HTTP, where one applies.
func describe(s *interp.Span) (string, trace.SpanKind, []attribute.KeyValue) {
	genAI := func(operation, subject string, kind trace.SpanKind, attrs ...attribute.KeyValue) (string, trace.SpanKind, []attribute.KeyValue) {
		if s.Thread != "" {
			attrs = append(attrs, attribute.String("gen_ai.conversation.id", s.Thread))
		}
		return operation + " " + subject, kind, append(attrs, attribute.String("gen_ai.operation.name", operation))
	}
	if s.Attempt == 0 {
		switch s.Kind {
		case "agent":
			return genAI("invoke_agent", s.Name, trace.SpanKindInternal, attribute.String("gen_ai.agent.name", s.Name))
		case "tool", "mcp":
			return genAI("execute_tool", s.Name, trace.SpanKindInternal, attribute.String("gen_ai.tool.name", s.Name))
		case "rag":
			return genAI("retrieval", s.Name, trace.SpanKindInternal, attribute.String("gen_ai.data_source.id", s.Name))
		case "workflow":
			return genAI("invoke_workflow", s.Name, trace.SpanKindInternal, attribute.String("gen_ai.workflow.name", s.Name))
		}
		return s.Name, trace.SpanKindInternal, nil
	}
	if s.Kind == "model" {
		provider, model, _ := strings.Cut(s.Name, "/")
		if provider == "gemini" {
			provider = "gcp.gemini"
		}
		return genAI("chat", model, trace.SpanKindClient, attribute.String("gen_ai.provider.name", provider), attribute.String("gen_ai.request.model", model))
	}
	if strings.HasPrefix(s.Kind, "http.") {
		method, url, _ := strings.Cut(s.Name, " ")
		url, _, _ = strings.Cut(url, "?")
		return method, trace.SpanKindClient, []attribute.KeyValue{attribute.String("http.request.method", method), attribute.String("url.full", url)}
	}
	return s.Kind, trace.SpanKindClient, nil // its label may hold a key or a query
}

func endSpan(span trace.Span, e interp.SpanEnd) {
	if e.Parked {
		span.SetAttributes(attribute.Bool("agrun.parked", true))
	}
	if e.Code != "" {
		span.SetAttributes(attribute.String("error.type", e.Code))
		span.SetStatus(codes.Error, e.Code)
	}
	if t := e.Tokens; t != (interp.Tokens{}) {
		span.SetAttributes(attribute.Int64("gen_ai.usage.input_tokens", t.Input), attribute.Int64("gen_ai.usage.output_tokens", t.Output),
			attribute.Int64("gen_ai.usage.cache_read.input_tokens", t.Cached))
	}
	span.End()
}

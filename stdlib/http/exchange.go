package http

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"go.starlark.net/starlark"
	"golang.org/x/net/http/httpguts"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/words"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/internal/outbound"
)

// An exchange makes the attempts at one request.
type exchange struct {
	*request
	engine *interp.Engine
	reply  *dsl.Type
}

func (x *exchange) run(a *interp.Attempt) (starlark.Value, error) {
	var ctx context.Context = a
	if x.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(a, x.timeout, errors.New("no reply within "+x.timeout.String()))
		defer cancel()
	}
	req, secret, err := x.build(ctx, a)
	if err != nil {
		return nil, err
	}
	resp, sent, err := outbound.Do(x.engine, req, outbound.Options{Once: !x.repeatable, Secret: secret})
	if err != nil {
		return nil, x.networkFailure(ctx, err, sent)
	}
	defer resp.Body.Close() //nolint:errcheck // it has been read
	limit := x.engine.Limits().ValueSize
	var body bytes.Buffer
	if resp.ContentLength <= int64(limit) {
		body.Grow(int(max(resp.ContentLength, 0)) + bytes.MinRead)
		if _, err := body.ReadFrom(io.LimitReader(resp.Body, int64(limit)+1)); err != nil {
			return nil, x.networkFailure(ctx, err, true)
		}
	}
	if resp.ContentLength > int64(limit) || body.Len() > limit {
		return nil, &interp.Failure{Err: dsl.Errorf("limit.size", "%s: the reply is larger than %d bytes", x.label, limit), MayHaveArrived: true}
	}
	reply := newResponse(x.reply, resp.StatusCode, resp.Header, decode(body.Bytes(), resp.Header))
	if x.check && resp.StatusCode >= http.StatusBadRequest {
		return nil, x.statusFailure(resp, reply)
	}
	return reply, nil
}

// build makes the request, and reports whether it holds a secret.
func (x *exchange) build(ctx context.Context, a *interp.Attempt) (*http.Request, bool, error) {
	_, address, _ := strings.Cut(x.label, " ")
	o := &opener{attempt: a, address: address}
	target, query := o.text(x.url), o.query(x.params)
	body, mediaType, err := x.content(o)
	header := http.Header{}
	for _, p := range x.headers {
		value := strings.TrimSpace(o.text(p.value))
		if !httpguts.ValidHeaderFieldValue(value) {
			err = errors.New("the header " + p.name + " has a line break or a control character")
		}
		header.Add(p.name, value)
	}
	if o.err != nil {
		return nil, false, o.err
	}
	u, badURL := parseURL(target)
	if err = errors.Join(err, badURL); err != nil {
		return nil, false, dsl.Errorf("step.error", "%s: %v", x.label, err)
	}
	if u.RawQuery != "" && query != "" {
		u.RawQuery += "&"
	}
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20") + query
	req, err := http.NewRequestWithContext(ctx, x.method, u.String(), bytes.NewReader(body))
	if err != nil {
		return nil, false, dsl.Errorf("step.error", "%s: %v", x.label, err)
	}
	req.Header = header
	setDefault := func(name, value string) {
		if value != "" && header[name] == nil {
			header[name] = []string{value}
		}
	}
	setDefault("Content-Type", mediaType)
	setDefault("User-Agent", "agrun")
	if x.method != http.MethodGet {
		setDefault("Idempotency-Key", a.Key())
	}
	if host := header.Get("Host"); host != "" {
		req.Host = host
	}
	return req, o.secret, nil
}

func (x *exchange) networkFailure(ctx context.Context, err error, sent bool) error {
	return &interp.Failure{Err: dsl.Errorf("http.network", "%s: %s", x.label, outbound.Reason(ctx, err)), MayHaveArrived: sent, Transient: true}
}

// statusFailure classifies a status of 400 or more. After a redirect it says
// nothing of the write that was redirected.
func (x *exchange) statusFailure(resp *http.Response, reply *dsl.Record) error {
	e := dsl.Errorf("http.status", "%s: %d %s", x.label, resp.StatusCode, http.StatusText(resp.StatusCode))
	text, _ := starlark.AsString(reply.Get("text"))
	text = x.engine.Hide(text) // before it is cut
	if said := strings.Join(strings.Fields(text[:min(len(text), 1024)]), " "); said != "" && !strings.HasPrefix(said, "<!") {
		e.Message += ": " + words.Clip(said, 300)
	}
	details := starlark.NewDict(3)
	_ = details.SetKey(starlark.String("status"), reply.Get("status")) // a fresh dict takes any string
	_ = details.SetKey(starlark.String("headers"), reply.Get("headers"))
	_ = details.SetKey(starlark.String("text"), starlark.String(words.Clip(text, 64<<10)))
	e.Details = details
	return &interp.Failure{
		Err: e, MayHaveArrived: resp.StatusCode >= http.StatusInternalServerError || resp.Request.Method != x.method,
		Transient: outbound.Transient(resp.StatusCode), RetryAfter: outbound.RetryAfter(resp.Header, x.engine.Now()),
	}
}

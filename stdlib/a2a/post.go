package a2a

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"
	"golang.org/x/net/http/httpguts"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/jsoncheck"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/internal/outbound"
	"github.com/agrun/agrun/stdlib/internal/sse"
	"github.com/agrun/agrun/stdlib/mesh"
)

// A post sends one attempt's requests, to the service as the app declares it now.
type post struct {
	*call
	a      *interp.Attempt
	base   *url.URL
	header http.Header
}

func (x *call) newPost(a *interp.Attempt) (_ *post, err error) {
	e := x.c.Engine()
	var now *remote
	if c := e.Program().Component(x.component.Name); c != nil {
		now, _ = c.Impl.(*remote)
	}
	if now == nil {
		return nil, interp.ConfigChanged("the app no longer has the remote " + x.component.Name)
	}
	address, err := e.Reveal(now.url)
	if err != nil {
		return nil, err
	}
	p := &post{call: x, a: a, header: http.Header{}}
	if p.base, err = url.Parse(strings.TrimSpace(address)); err != nil || p.base.Host == "" {
		return nil, dsl.Errorf("step.error", "the url of %s is not an http:// or https:// address", x.component.Name)
	}
	pairs, _ := outbound.Pairs(now.headers) // none, if it is a function
	reveal := e.Reveal
	if _, computed := now.headers.(starlark.Callable); computed { // these come from the run's own code, which may be older
		pairs, reveal = x.computed, func(v starlark.Value) (string, error) { return a.Reveal(v, address) }
	}
	for _, pair := range pairs {
		name, _ := starlark.AsString(pair[0])
		value, err := reveal(pair[1])
		if err != nil {
			return nil, err
		}
		if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldValue(value) {
			return nil, dsl.Errorf("step.error", "the header %s of %s has a line break or a control character", name, x.component.Name)
		}
		p.header.Add(name, value)
	}
	return p, nil
}

// send posts a body, and calls each with the reply, or with each of its events, until that says that it has the last.
func (p *post) send(to *url.URL, body []byte, header map[string]string, each func(gjson.Result) (last bool, _ error)) error {
	ctx, cancel := context.WithCancelCause(p.a)
	defer cancel(nil)
	silence := cmp.Or(p.silence, 24*time.Hour)
	timer := time.AfterFunc(silence, func() { cancel(errors.New("it was silent for " + silence.String())) })
	defer timer.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return dsl.Errorf("step.error", "the url of %s cannot be used", p.component.Name)
	}
	req.Header = p.header.Clone()
	header["Content-Type"], header["User-Agent"], header[interp.Traceparent] = jsonType, "agrun", p.a.Traceparent()
	header["Accept"] = cmp.Or(header["Accept"], eventStream+", "+jsonType)
	for name, value := range header {
		if value != "" && req.Header.Values(name) == nil {
			req.Header.Set(name, value)
		}
	}
	resp, sent, err := outbound.Do(p.c.Engine(), req, outbound.Options{Once: !p.idempotent, Secret: true})
	if err == nil {
		defer resp.Body.Close() //nolint:errcheck // it has been read
		err = p.read(resp, &lively{resp.Body, func() { timer.Reset(silence) }}, each)
	}
	if _, known := errors.AsType[*interp.Failure](err); err == nil || known {
		return err
	}
	return &interp.Failure{Err: dsl.Errorf(codeUnavailable, "%s: %s", p.label(), outbound.Reason(ctx, err)), MayHaveArrived: sent, Transient: true}
}

// lively tells of each read that brings something.
type lively struct {
	io.Reader
	heard func()
}

func (r *lively) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	if n > 0 {
		r.heard()
	}
	return n, err
}

func (p *post) read(resp *http.Response, body io.Reader, each func(gjson.Result) (bool, error)) error {
	limit := p.c.Engine().Limits().ValueSize
	tooLarge := &interp.Failure{Err: dsl.Errorf("limit.size", "%s: its reply is larger than %d bytes", p.label(), limit), MayHaveArrived: true}
	take := func(text []byte) (bool, error) {
		if !jsoncheck.Valid(string(text)) {
			return false, p.unreadable(errors.New("it is not JSON"))
		}
		return each(gjson.ParseBytes(text))
	}
	if resp.StatusCode >= http.StatusMultipleChoices || !strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), eventStream) {
		text, err := io.ReadAll(io.LimitReader(body, int64(limit)+1))
		switch {
		case resp.StatusCode >= http.StatusMultipleChoices:
			return p.refused(resp, gjson.ParseBytes(text))
		case len(text) > limit:
			return tooLarge
		case err == nil:
			_, err = take(text)
		}
		return err
	}
	for data, err := range sse.Events(body, limit) {
		if errors.Is(err, sse.ErrTooLarge) {
			return tooLarge
		} else if err != nil {
			return err
		}
		if last, err := take(data); last || err != nil {
			drain(resp.Body)
			return err
		}
	}
	return nil
}

// drain reads the end of a stream, so that its connection can be used again, unless that end is slow to come.
func drain(body io.ReadCloser) {
	defer time.AfterFunc(50*time.Millisecond, func() { _ = body.Close() }).Stop()
	_, _ = io.CopyN(io.Discard, body, 4<<10) // the reply is complete
}

func (p *post) unreadable(why error) *interp.Failure {
	return &interp.Failure{Err: dsl.Errorf(codeUnavailable, "%s: its reply cannot be read: %v", p.label(), why), MayHaveArrived: true}
}

// cutShort is the failure of a reply that has no result.
func (p *post) cutShort() *interp.Failure {
	return &interp.Failure{Err: dsl.Errorf(codeUnavailable, "%s: its reply ended without a result", p.label()), MayHaveArrived: true, Transient: true}
}

// refused gives the error for a status of 300 or more. A refusal keeps its code.
func (p *post) refused(resp *http.Response, body gjson.Result) *interp.Failure {
	status, code := resp.StatusCode, body.Get("code").Str
	said := cmp.Or(body.Get("error").Str, body.Get("error.message").Str, fmt.Sprintf("%d %s", status, http.StatusText(status)))
	e := dsl.Errorf(code, "%s: %.1000s", p.label(), p.c.Engine().Hide(said))
	details := json.RawMessage(body.Get("details").Raw)
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		e.Code, details = codeRejected, marshal(map[string]any{"wire_code": code, "status": status})
		if code != "" {
			e.Message += fmt.Sprintf(" (%.100s)", code)
		}
		if p.application == "" && mesh.Signs(p.c.Engine().Program()) {
			e.Message += "; the call was not signed, since its a2a.remote names no application"
		}
	case code == "" || status >= http.StatusInternalServerError:
		e.Code, details = codeUnavailable, marshal(map[string]any{"wire_code": code, "status": status})
		if status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
			e.Message += "; is its url the service's base, such as https://host/a2a, and its protocol right?"
		}
	}
	e.Details, _ = dsl.Any.FromJSON(details) // it may have none
	ranNothing := status < http.StatusInternalServerError && resp.Request.Method == http.MethodPost || code == codeResolution || code == codeStopping
	return &interp.Failure{Err: e, MayHaveArrived: !ranNothing, Transient: outbound.Transient(status), RetryAfter: outbound.RetryAfter(resp.Header, p.c.Engine().Now())}
}

// progress passes on the service's progress.
func (p *post) progress(step, content string) {
	if step == "text" {
		p.a.Emit(interp.TextDelta, content)
	} else if content != "" {
		p.a.Emit(interp.Progress, content)
	}
}

// absent reports whether the service said that it has no such run.
func absent(err error) bool {
	e, ok := errors.AsType[*dsl.Error](err)
	return ok && e.Code == codeNotFound
}

// Package outbound sends the modules' HTTP requests, and tells them what the
// engine needs to know: whether a request that failed may have arrived.
// Trying again is left to the engine.
package outbound

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/interp"
)

// Options says what a request must be spared.
type Options struct {
	// Once keeps net/http from sending it again by itself, as it does with a
	// request that has an Idempotency-Key when a reused connection drops.
	Once bool
	// Secret refuses a redirect to another origin, which would take the secret there.
	Secret bool
}

type pool struct{ *http.Transport }

func (p pool) Close() error {
	p.CloseIdleConnections()
	return nil
}

// Transport gives the engine's pool of connections.
func Transport(e *interp.Engine) *http.Transport {
	p, _ := interp.Shared(e, pool{}, func() (pool, error) {
		return pool{&http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second,
			MaxIdleConns: 1024, MaxIdleConnsPerHost: 256,
			// Under the 5 s of common servers, so that a write is seldom put on a
			// connection that the other side is closing, which would leave its outcome unknown.
			IdleConnTimeout: 4 * time.Second,
		}}, nil
	})
	return p.Transport
}

const maxRedirects = 10

// Do sends req, and reports whether any of it may have reached a server.
func Do(e *interp.Engine, req *http.Request, o Options) (resp *http.Response, sent bool, err error) {
	var wrote atomic.Bool
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { wrote.Store(true) },
	}))
	client := http.Client{Transport: Transport(e), CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) >= maxRedirects {
			return errors.New("too many redirects")
		}
		if first := via[0].URL; o.Secret && (next.URL.Host != first.Host || next.URL.Scheme != first.Scheme) {
			if next.ContentLength != 0 {
				return errors.New("it was redirected to " + next.URL.Host + ", where its secret must not go")
			}
			next.Header = http.Header{"User-Agent": next.Header["User-Agent"]}
		}
		return nil
	}}
	if o.Once {
		client.Transport = once{client.Transport}
	}
	resp, err = client.Do(req)
	return resp, wrote.Load(), err
}

// once hides from the transport that a request could be sent again. The client
// above it can still follow a 307, which says that nothing was done.
type once struct{ http.RoundTripper }

func (t once) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet {
		return t.RoundTripper.RoundTrip(req)
	}
	single := *req
	single.GetBody = nil
	if req.Body == nil || req.Body == http.NoBody {
		// With no body to be used up, only this spelling of the key hides it.
		single.Header = req.Header.Clone()
		for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
			if key, ok := single.Header[name]; ok {
				delete(single.Header, name)
				single.Header[strings.ToLower(name)] = key
			}
		}
	}
	return t.RoundTripper.RoundTrip(&single)
}

// Reason words why a request failed, without its URL, which may hold a secret.
func Reason(ctx context.Context, err error) string {
	if ctx.Err() != nil {
		return context.Cause(ctx).Error()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "the connection closed before the reply was complete"
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return err.Error()
}

// Transient reports whether a status is worth another attempt.
func Transient(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooEarly || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// RetryAfter reads how long a reply asks its client to wait, up to a day.
func RetryAfter(h http.Header, now time.Time) time.Duration {
	const most = 24 * time.Hour
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, most.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(at.Sub(now), 0), most)
	}
	return 0
}

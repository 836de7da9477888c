package serve

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

func (r *Route) open() bool {
	return !r.Public && (len(r.Callers) == 0 || slices.Contains(r.Callers, nil))
}

// guard puts a route behind the checks that need no body, and logs its requests.
func (s *Server) guard(route Route) http.HandlerFunc {
	open := route.open()
	return func(inner http.ResponseWriter, r *http.Request) {
		w, began := &recorder{ResponseWriter: inner}, time.Now()
		defer func() {
			fault := recover()
			if fault != nil && fault != http.ErrAbortHandler { //nolint:errorlint // it is never wrapped
				s.engine.Log().Error("a listener panicked", "error", s.engine.Hide(fmt.Sprint(fault)), "stack", string(debug.Stack()))
			}
			if fault != nil && w.status == 0 {
				(&Problem{Status: http.StatusInternalServerError, Code: "serve.internal", Message: "internal error"}).Write(w)
			} else if fault != nil {
				panic(http.ErrAbortHandler)
			}
			s.log(w, r, route.Public, began)
		}()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if p := s.screen(w, r, open, route.Public); p != nil {
			p.Write(w)
			return
		}
		r.Body = http.MaxBytesReader(inner, r.Body, s.options.MaxBody)
		route.Handler(w, r)
	}
}

func (s *Server) screen(w http.ResponseWriter, r *http.Request, open, public bool) *Problem {
	local, named := onLoopback(r), s.named(r.Host)
	switch {
	case !named && local && !loopbackName(r.Host), !named && !local && !public && len(s.options.Hosts) > 0:
		return forbidden("serve.host", "this service is not known as %.100q; if it should be, start it with --allow-host", hostname(r.Host))
	case open && !Local(r):
		return forbidden("auth.no-caller", "this route has no caller, so it answers only on this machine, and not through a proxy or in HTTP/1.0, which proxies speak")
	case r.ContentLength > s.options.MaxBody:
		return s.tooLarge()
	}
	origin := r.Header.Get("Origin")
	if u, err := url.Parse(origin); origin == "" || err == nil && strings.EqualFold(u.Host, r.Host) || strings.EqualFold(origin, s.options.URL) {
		return nil
	}
	if !s.allowOrigin(w, origin) {
		return forbidden("serve.origin", "pages from %.100q may not call this service; if they should, start it with --allow-origin", origin)
	}
	return nil
}

func forbidden(code, format string, args ...any) *Problem {
	return &Problem{Status: http.StatusForbidden, Code: code, Message: fmt.Sprintf(format, args...)}
}

// onLoopback reports whether a request came to an address that only this machine can reach.
func onLoopback(r *http.Request) bool {
	addr, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return !isTCP || addr.IP.IsLoopback()
}

// Local reports whether a request is this machine's own, as far as that can be told: it came
// to loopback under a loopback name, and shows no sign of a proxy.
func Local(r *http.Request) bool { return onLoopback(r) && loopbackName(r.Host) && !forwarded(r) }

// forwarded looks for a proxy that gives a request its own Host. Most add a header.
// A plain proxy_pass of nginx adds none, but speaks HTTP/1.0, which clients no longer do.
func forwarded(r *http.Request) bool {
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Forwarded-") || slices.Contains([]string{"Forwarded", "Via", "X-Real-Ip", "Cf-Connecting-Ip", "True-Client-Ip"}, name) {
			return true
		}
	}
	return !r.ProtoAtLeast(1, 1)
}

// Proxied reports whether URL says that other machines reach the service through a proxy.
func (o *Options) Proxied() bool {
	u, err := url.Parse(o.URL)
	return o.URL != "" && (err != nil || !loopbackName(u.Host))
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }

// loopbackName reports whether no outsider's DNS could have pointed a name here.
func loopbackName(host string) bool {
	name := strings.ToLower(hostname(host))
	ip, _ := netip.ParseAddr(name)
	return name == "localhost" || strings.HasSuffix(name, ".localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

func (s *Server) named(host string) bool {
	name := hostname(host)
	if u, err := url.Parse(s.options.URL); s.options.URL != "" && err == nil && strings.EqualFold(u.Hostname(), name) {
		return true
	}
	return slices.ContainsFunc(s.options.Hosts, func(h string) bool { return h == "*" || strings.EqualFold(hostname(h), name) })
}

func (s *Server) allowOrigin(w http.ResponseWriter, origin string) bool {
	if !slices.ContainsFunc(s.options.Origins, func(o string) bool { return strings.EqualFold(strings.TrimRight(o, "/"), origin) }) {
		return false
	}
	w.Header().Set("Access-Control-Allow-Origin", origin)
	w.Header().Set("Access-Control-Expose-Headers", "Mcp-Session-Id, WWW-Authenticate, Retry-After")
	w.Header().Add("Vary", "Origin")
	return true
}

// preflight answers a browser that asks whether an allowed origin may use one of our routes.
func (s *Server) preflight(w http.ResponseWriter, r *http.Request, mux *http.ServeMux) bool {
	meant := *r
	meant.Method = r.Header.Get("Access-Control-Request-Method")
	if _, pattern := mux.Handler(&meant); pattern == "" || !s.allowOrigin(w, r.Header.Get("Origin")) {
		return false
	}
	w.Header().Set("Access-Control-Allow-Methods", meant.Method)
	w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.Header().Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}

// URL gives the address at which the client of a request reaches the service, with no slash at its end.
func (s *Server) URL(r *http.Request) string {
	switch {
	case s.options.URL != "":
		return s.options.URL
	case r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https":
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// A recorder keeps what the log says of a request.
type recorder struct {
	http.ResponseWriter
	status int
	attrs  []slog.Attr
}

func (w *recorder) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *recorder) Write(p []byte) (int, error) {
	if w.status == 0 {
		w.status = http.StatusOK
	}
	return w.ResponseWriter.Write(p)
}

func (w *recorder) Flush()                      { _ = http.NewResponseController(w.ResponseWriter).Flush() }
func (w *recorder) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Note adds to the log's line for the request that w answers. Call it from the handler's goroutine.
func Note(w http.ResponseWriter, key, value string) {
	if r, ok := w.(*recorder); ok && value != "" {
		r.attrs = append(r.attrs, slog.String(key, value))
	}
}

// log leaves out queries, which may name a session, and all but a few lines of a flood.
func (s *Server) log(w *recorder, r *http.Request, public bool, began time.Time) {
	level := slog.LevelInfo
	switch {
	case w.status == http.StatusTooManyRequests:
		if s.limiter.wait(limitKey{kind: floodLog}, 1, began) > 0 {
			return
		}
		level = slog.LevelWarn
	case w.status >= http.StatusInternalServerError:
		level = slog.LevelError
	case w.status < http.StatusBadRequest && (public || s.options.Quiet):
		return
	}
	attrs := append(make([]slog.Attr, 0, 8), slog.String("method", r.Method), slog.String("path", r.URL.Path),
		slog.Int("status", max(w.status, http.StatusOK)), slog.Int64("ms", time.Since(began).Milliseconds()))
	s.engine.Log().LogAttrs(r.Context(), level, "request", append(attrs, w.attrs...)...)
}

package a2a

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/internal/jsoncheck"
	"github.com/agrun/agrun/stdlib/internal/paced"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stdlib/serve"
)

// A standardVisit is a request of A2A 1.0. The library reads and writes the protocol's two
// bindings, and asks [tasks] for the answers.
type standardVisit struct {
	*visit
	message    gjson.Result   // if there is one; its parts may be stand-ins
	parts      []gjson.Result // as they were sent
	version    string
	route      string
	subscribed bool
	w          *refusable
}

type visitKey struct{}

func (l *listener) standardRoutes() (routes []serve.Route) {
	options := []a2asrv.TransportOption{a2asrv.WithTransportKeepAlive(keepAlive)}
	rpc := l.standard(true, func() http.Handler { return a2asrv.NewJSONRPCHandler(tasks{}, options...) })
	rest := l.standard(false, func() http.Handler { return http.StripPrefix(l.base, a2asrv.NewRESTHandler(tasks{}, options...)) })
	routes = append(routes, serve.Route{Pattern: "POST " + l.base + "/{$}", Handler: rpc})
	if l.base != "" {
		routes = append(routes, serve.Route{Pattern: "POST " + l.base, Handler: rpc})
	}
	for _, pattern := range []string{
		"POST /message:send", "POST /message:stream", "GET /tasks", "GET /tasks/{rest...}", "POST /tasks/{rest...}", "DELETE /tasks/{rest...}", "GET /extendedAgentCard",
	} {
		routes = append(routes, serve.Route{Pattern: strings.Replace(pattern, " ", " "+l.base, 1), Handler: rest})
	}
	return routes
}

// standard admits a request, and hands it to the library.
func (l *listener) standard(rpc bool, build func() http.Handler) http.HandlerFunc {
	library := sync.OnceValue(build)
	return func(w http.ResponseWriter, r *http.Request) {
		body, p := l.server.Body(w, r)
		if p != nil {
			p.Write(w)
			return
		}
		v := &standardVisit{version: cmp.Or(r.Header.Get("A2A-Version"), r.URL.Query().Get("A2A-Version"))}
		sent := jsontext.Value(bytes.TrimPrefix(body, []byte("\ufeff")))
		text, valid := string(sent), sent.IsValid()
		method, path := r.URL.Path, "message"
		if rpc {
			method, path = gjson.Get(text, "method").Str, "params.message"
		}
		route, token, signed := routeStatus, r.Header.Get(mesh.Header), body
		switch method = strings.ToLower(method[strings.LastIndexByte(method, '/')+1:]); {
		case method == "canceltask" || strings.HasSuffix(method, ":cancel"):
			route = routeCancel
		case strings.HasPrefix(method, "send") || strings.HasPrefix(method, "message:"):
			whole := gjson.Get(text, path)
			if v.parts = whole.Get("parts").Array(); valid {
				text = lighten(text, v.parts)
			}
			if v.message, route = gjson.Get(text, path), routeExecute; v.message.Get("taskId").Str != "" {
				route = routeResume
			}
			if inner := v.message.Get(extensionPath() + ".envelope"); inner.Exists() {
				token, signed = cmp.Or(inner.Str, inner.Raw), signedForm([]byte(whole.Raw))
				w.Header().Set("A2A-Extensions", mesh.Extension)
			}
		}
		if v.visit, p = l.admit(w, r, route, token, signed); p != nil {
			p.Write(w)
			return
		}
		if !valid && jsoncheck.Valid(text) { // we and the library could read it differently
			problem(http.StatusBadRequest, codeInvalid, "the body has a key twice, or is not UTF-8").Write(w)
			return
		}
		if rpc && !valid && !strings.Contains(strings.ToLower(r.Header.Get("Content-Type")), "json") {
			serve.JSON(w, http.StatusOK, map[string]any{"jsonrpc": "2.0", "id": nil, "error": map[string]any{"code": -32005, "message": "send JSON, as application/json"}})
			return
		}
		if rpc { // so that a stream which is refused is answered with a plain error
			r.Header.Add("Accept", jsonType)
		}
		v.route, v.w = route, &refusable{ResponseWriter: w}
		r = r.WithContext(context.WithValue(r.Context(), visitKey{}, v))
		r.Body = io.NopCloser(strings.NewReader(text))
		library().ServeHTTP(v.w, r)
	}
}

// visitOf gives the request that the library is asking about, if it may ask for route.
func visitOf(ctx context.Context, routes ...string) (*standardVisit, error) {
	v := ctx.Value(visitKey{}).(*standardVisit)
	if v.version != string(a2a.Version) && !strings.HasPrefix(v.version, string(a2a.Version)+".") {
		return nil, a2a.NewError(a2a.ErrVersionNotSupported, "this service speaks A2A 1.0; send the header A2A-Version: 1.0")
	}
	for _, route := range routes {
		if route == v.route {
			return v, nil
		}
	}
	// The library matches names in any letter case, and the caller was asked about another route.
	return nil, a2a.NewError(a2a.ErrInvalidRequest, "write the request's keys in the letter case that the protocol has")
}

// fail gives a refusal as one of the protocol's errors.
func (v *standardVisit) fail(p *serve.Problem) error {
	kind := a2a.ErrInternalError
	switch status := p.Status; {
	case p.Code == mesh.CodeKeyReused && v.envelope == nil:
		kind, p.Message = a2a.ErrInvalidParams, "that messageId was used before, for another message or for a task that has since been pruned; give each message its own"
	case status == http.StatusBadRequest:
		kind = a2a.ErrInvalidParams
	case status == http.StatusNotFound:
		kind = a2a.ErrTaskNotFound
	case status != http.StatusInternalServerError:
		v.w.refuse(p)
	}
	return a2a.NewError(kind, p.Message).WithErrorInfoMeta(map[string]string{"code": p.Code})
}

// A refusable answers with a refusal that the protocol has no error for, in place of what
// the library writes next.
type refusable struct {
	http.ResponseWriter
	stowed  stowage
	mu      sync.Mutex
	begun   bool
	problem *serve.Problem
}

func (w *refusable) refuse(p *serve.Problem) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.begun {
		w.problem = p
	}
}

// passes reports whether what the library writes is to be sent.
func (w *refusable) passes() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.begun && w.problem != nil {
		w.problem.Write(w.ResponseWriter)
	}
	w.begun = true
	return w.problem == nil
}

func (w *refusable) WriteHeader(status int) {
	if w.passes() {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *refusable) Write(data []byte) (int, error) {
	if !w.passes() {
		return len(data), nil
	}
	if err := paced.Write(w.ResponseWriter, w.stowed.redeem(data)); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (w *refusable) Flush() {
	if w.passes() {
		_ = http.NewResponseController(w.ResponseWriter).Flush() // the next write reports it
	}
}

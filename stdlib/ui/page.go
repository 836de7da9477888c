package ui

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"strings"
	"sync/atomic"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/page"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/serve"
)

// A Page is the web page: an app's runs, pauses, graphs and knowledge bases, each as far as
// the viewer may see it. It admits the callers of the app's ui(...), and with none of those,
// no Key and no Open, nobody. Set its fields before it is served.
//
// Serve it alone with [Page.Handler], or beside the app's listeners in [serve.Options].Services.
type Page struct {
	// Path is where it is served, such as "/admin/". The default is "/".
	Path string
	// Open admits this machine's user to everything with no credential, whatever the app declares.
	Open bool
	// Key admits this machine's user to everything, where the app declares no caller.
	// It is letters and digits, so that a link can end in #key=KEY.
	Key string

	loadError atomic.Pointer[string]
	news      newsBoard
}

// Handler gives an http.Handler, and middleware, for the page and none of the app's listeners.
// Run its Work method beside it, or replies are shown only once they are whole.
func (p *Page) Handler(e *interp.Engine, o serve.Options) *serve.Server {
	o.Services, o.Only = []serve.Service{p}, []string{}
	return serve.New(e, o)
}

// Loaded tells the page how the latest attempt to load the app went.
func (p *Page) Loaded(err error) {
	if err == nil {
		p.loadError.Store(nil)
	} else {
		p.loadError.Store(new(err.Error()))
	}
}

// A request is one call by an admitted viewer.
type request struct {
	*http.Request
	viewer
	page   *Page
	server *serve.Server
	engine *interp.Engine
}

// Routes implements serve.Service.
func (p *Page) Routes(server *serve.Server, prog *dsl.Program) []serve.Route {
	access := Declared(prog)
	if access == nil || p.Open {
		access = new(Access)
	}
	base := strings.TrimSuffix(path.Join("/", p.Path), "/")
	routes := []serve.Route{{Pattern: "GET " + base + "/{$}", Handler: page.App.ServeHTTP, Public: true}}
	add := func(pattern string, handle func(http.ResponseWriter, *request)) {
		routes = append(routes, serve.Route{
			Pattern: strings.Replace(pattern, " ", " "+base, 1), Callers: []auth.Caller{access.Caller}, Keyed: !p.Open,
			Owner: "the web page, without a ui(caller = ...) in the app,",
			Handler: func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Cache-Control", "no-store")
				if v, refused := p.admit(w, r, server, access); refused != nil {
					refused.Write(w)
				} else {
					handle(w, &request{Request: r, viewer: v, page: p, server: server, engine: server.Engine()})
				}
			},
		})
	}
	add("GET /ui/app", watched(appView))
	add("GET /ui/graph", watched(graphView))
	add("GET /ui/runs", watched(listView))
	add("GET /ui/run", watched(runView))
	add("GET /ui/step", watched(stepView))
	add("GET /ui/inbox", watched(inboxView))
	add("GET /ui/thread", watched(threadView))
	add("POST /ui/start", acted(start))
	add("POST /ui/answer", acted(answer))
	add("POST /ui/signal", acted(signal))
	add("POST /ui/cancel", acted(cancel))
	add("POST /ui/retry", acted(retry))
	add("POST /ui/search", acted(search))
	return routes
}

func (p *Page) admit(w http.ResponseWriter, r *http.Request, server *serve.Server, access *Access) (viewer, *serve.Problem) {
	// An origin that may call the app's listeners is still no part of this page.
	if page.Foreign(r) || w.Header().Get("Access-Control-Allow-Origin") != "" {
		w.Header().Del("Access-Control-Allow-Origin")
		return viewer{}, &serve.Problem{Status: http.StatusForbidden, Code: "serve.origin", Message: "only the page itself may call this"}
	}
	if access.Caller != nil {
		id, refused := server.Admit(w, r, access.Caller, auth.Request{Route: "ui"})
		return viewer{Identity: id, starts: access.Components}, refused
	}
	given := (&auth.Request{Header: r.Header}).Bearer()
	if !p.Open && (p.Key == "" || subtle.ConstantTimeCompare([]byte(given), []byte(p.Key)) != 1) {
		return viewer{}, server.Refuse(r, &serve.Problem{
			Status: http.StatusUnauthorized, Code: "auth.unauthenticated", Challenge: "Bearer",
			Message: "open the link that the service printed when it started, or give the key at its end",
		})
	}
	return viewer{Identity: &auth.Identity{Operator: true}, allTenants: true}, nil
}

// acted serves an action, whose body is the JSON of a T.
func acted[T any](act func(*request, *T) (any, error)) func(http.ResponseWriter, *request) {
	return func(w http.ResponseWriter, r *request) {
		if r.Header.Get("Content-Type") != "application/json" { // which no form on another site can send
			(&serve.Problem{Status: http.StatusUnsupportedMediaType, Code: "ui.invalid", Message: "the body must be application/json"}).Write(w)
			return
		}
		body, p := r.server.Body(w, r.Request)
		if p != nil {
			p.Write(w)
			return
		}
		args := new(T)
		if err := json.Unmarshal(body, args); err != nil {
			r.problem(refusal{interp.ErrInvalid, "the body is not the JSON that was wanted: " + err.Error()}).Write(w)
		} else if result, err := act(r, args); err != nil {
			r.problem(err).Write(w)
		} else {
			serve.JSON(w, http.StatusOK, result)
		}
	}
}

var errForbidden = errors.New("forbidden")

// A refusal is an error of a kind, in words for the viewer.
type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

func (r *request) problem(err error) *serve.Problem {
	p := &serve.Problem{Message: r.engine.Hide(err.Error())}
	switch {
	case errors.Is(err, interp.ErrNotFound):
		p.Status, p.Code = http.StatusNotFound, "ui.not-found"
	case errors.Is(err, interp.ErrInvalid):
		p.Status, p.Code = http.StatusBadRequest, "ui.invalid"
	case errors.Is(err, interp.ErrConflict):
		p.Status, p.Code = http.StatusConflict, "ui.conflict"
	case errors.Is(err, errForbidden):
		p.Status, p.Code = http.StatusForbidden, "auth.forbidden"
	case errors.Is(err, interp.ErrClosed), r.Context().Err() != nil:
		p.Status, p.Code = http.StatusServiceUnavailable, "ui.stopping"
	default:
		r.engine.Log().Error("the page could not answer", "path", r.URL.Path, "error", p.Message)
		p.Status, p.Code, p.Message = http.StatusInternalServerError, "ui.internal", "internal error; the server's log has the cause"
	}
	return p
}

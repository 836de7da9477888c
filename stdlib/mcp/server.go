package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"
	"golang.org/x/net/http/httpguts"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/internal/outbound"
	"github.com/agrun/agrun/stdlib/mcp/internal/link"
)

const serverKind = "mcp.server"

// A remoteServer is what mcp.server declared: another program, whose tools the app uses.
type remoteServer struct {
	Name string
	// Target is the application of the mesh that it is, if that was declared.
	Target string

	transport string
	command   []starlark.Value
	url       starlark.Value
	env       []starlark.Tuple
	headers   starlark.Value // a dict, a function that gives one, or nil
	timeout   time.Duration
	shared    bool   // among tenants
	spelling  string // of all that decides its connection
}

func serverBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: serverKind, Kind: dsl.Declaration, Methods: serverMethods(),
		Doc:     "Another program's MCP server. It starts on first use, is shared by a tenant's runs, and is started again if it dies.",
		Example: `files = mcp.server("files", command = ["npx", "-y", "@modelcontextprotocol/server-filesystem", "workspace"])`,
		Params: []dsl.Param{
			{Name: "name", Type: dsl.Str, Doc: "Its name."},
			{Name: "command", Optional: true, Doc: "A program and its arguments, as a list. It runs in the app's folder, with no shell."},
			{Name: "url", Type: dsl.Text, Optional: true, Doc: "The address of a server, in place of `command`."},
			{Name: "env", Optional: true, Doc: "The program's environment, beside PATH, HOME, TMPDIR and LANG. It is given nothing else."},
			{Name: "headers", Optional: true, Doc: "A dict of headers, or a function of no arguments that gives one in the run."},
			{Name: "transport", Type: dsl.Enum(link.Stdio, link.HTTP, "streamable-http", link.SSE), Optional: true, Doc: "By default a `url` is tried as Streamable HTTP, and then as SSE."},
			{Name: "target", Type: dsl.Str, Optional: true, Doc: "The server's application name, where it is a service of the mesh."},
			{Name: "timeout", Type: dsl.Duration, Default: starlark.String("5m"), Doc: "For each request."},
			{Name: "shared", Type: dsl.Bool, Default: starlark.False, Doc: "Whether all tenants use one process or session, and so whatever it remembers."},
		},
		Fn: declareServer,
	}
}

func declareServer(c *dsl.Call) (_ starlark.Value, err error) {
	s := &remoteServer{
		Name: c.String("name"), Target: c.String("target"), transport: strings.TrimPrefix(c.String("transport"), "streamable-"),
		url: c.Value("url"), headers: c.Value("headers"), timeout: c.Duration("timeout"),
		shared: c.Bool("shared") || c.Has("target") && c.Has("url"), // a service of the mesh admits each request by itself
	}
	switch local := c.Has("command"); {
	case local == c.Has("url"):
		return nil, c.Errorf("command", "give one of command and url")
	case local && c.Has("headers"):
		return nil, c.Errorf("headers", "only a server with a url takes headers\ngive a program its settings with env")
	case !local && c.Has("env"):
		return nil, c.Errorf("env", "only a server with a command has an environment\ngive a url its credentials with headers")
	case c.Has("transport") && local != (s.transport == link.Stdio):
		return nil, c.Errorf("transport", "stdio goes with a command, and the others with a url")
	case local:
		err = s.readCommand(c)
	default:
		err = s.readURL(c)
	}
	if err != nil {
		return nil, err
	}
	s.spelling = fmt.Sprint(s.transport, s.command, s.url, s.env, s.headers, s.shared)
	return s, c.Declare(serverKind, s.Name, s)
}

func (s *remoteServer) readCommand(c *dsl.Call) (err error) {
	s.transport = link.Stdio
	words, err := dsl.ListOf(dsl.Text).Conform(c.Value("command"))
	if text, ok := c.Value("command").(starlark.String); ok {
		return c.Errorf("command", "want a list, since no shell splits it\nwrite command = [\"%s\"]", strings.Join(strings.Fields(string(text)), `", "`))
	} else if err != nil {
		return c.Errorf("command", "%v", err)
	}
	if s.command = slices.Collect(starlark.Elements(words.(starlark.Iterable))); len(s.command) == 0 {
		return c.Errorf("command", "it names no program")
	}
	if s.env, err = outbound.Pairs(c.Value("env")); err != nil {
		return c.Errorf("env", "%v", err)
	}
	return nil
}

func (s *remoteServer) readURL(c *dsl.Call) error {
	if text, plain := starlark.AsString(s.url); plain {
		if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Contains(text, "<secret ") {
			return c.Errorf("url", "%q is not an http:// or https:// address", text)
		} else if s.transport == "" && strings.HasSuffix(u.Path, "/sse") {
			s.transport = link.SSE
		}
	}
	if s.headers != nil {
		c.Hold(s.headers)
	}
	if _, computed := s.headers.(starlark.Callable); !computed {
		if _, err := outbound.Pairs(s.headers); err != nil {
			return c.Errorf("headers", "%v", err)
		}
	}
	return nil
}

// A visit is one use of a server by a run.
type visit struct {
	*remoteServer
	c        *interp.Context
	pool     *link.Pool
	computed []starlark.Tuple // the headers that its function gave
}

func (s *remoteServer) visit(c *interp.Context) (*visit, error) {
	v := &visit{remoteServer: s, c: c, pool: link.PoolOf(c.Engine())}
	fn, ok := s.headers.(starlark.Callable)
	if !ok {
		return v, nil
	}
	headers, err := c.Apply(fn)
	if err != nil {
		return nil, err
	}
	if v.computed, err = outbound.Pairs(headers); err != nil {
		return nil, dsl.Errorf("step.error", "the headers of %s: %v", s.Name, err)
	}
	return v, nil
}

// idleTime is how long a process or a session lasts unused where there may be many of them.
const idleTime = 10 * time.Minute

// address says how to reach the server as the app declares it now.
func (v *visit) address(a *interp.Attempt) (_ *link.Address, err error) {
	e := v.c.Engine()
	now, _ := e.Program().Declared(serverKind, v.Name).(*remoteServer)
	if now == nil {
		return nil, interp.ConfigChanged("the app no longer has the MCP server " + v.Name)
	}
	reveal := func(value starlark.Value) string {
		text, failed := e.Reveal(value)
		err = cmp.Or(err, failed)
		return text
	}
	_, computed := now.headers.(starlark.Callable)
	tenant := v.c.Info().Tenant
	if now.shared {
		tenant = ""
	}
	to := &link.Address{Name: now.Name, Tenant: tenant, Transport: now.transport, Dir: e.Program().Dir(), Header: http.Header{}, Wanted: func(idle time.Duration) bool {
		later, _ := e.Program().Declared(serverKind, now.Name).(*remoteServer)
		return later != nil && later.spelling == now.spelling && (!computed && tenant == "" || idle < idleTime)
	}}
	introduce(e, now, to)
	for _, word := range now.command {
		to.Command = append(to.Command, reveal(word))
	}
	for _, pair := range now.env {
		to.Env = append(to.Env, reveal(pair[0])+"="+reveal(pair[1]))
	}
	headers, _ := outbound.Pairs(now.headers) // none, if it is a function
	if now.url != nil {
		to.URL = reveal(now.url)
	}
	if computed { // these come from the run's own code, which may be older
		headers, reveal = v.computed, func(value starlark.Value) string {
			text, failed := a.Reveal(value, to.URL)
			err = cmp.Or(err, failed)
			return text
		}
	}
	for _, pair := range headers {
		name, value := reveal(pair[0]), strings.TrimSpace(reveal(pair[1]))
		if to.Header.Add(name, value); !httpguts.ValidHeaderFieldValue(value) {
			err = cmp.Or(err, error(dsl.Errorf("step.error", "the header %s of %s has a line break or a control character", name, v.Name)))
		}
	}
	return to, err
}

// do makes an effect of requests to the server. run gives its result as JSON.
func (v *visit) do(effect interp.Effect, run func(context.Context, *interp.Attempt, *link.Address) ([]byte, error)) (starlark.Value, error) {
	effect.Run = func(a *interp.Attempt) (starlark.Value, error) {
		to, err := v.address(a)
		if err != nil {
			return nil, err
		}
		var text []byte
		if err = v.pool.Connect(a, to); err == nil {
			ctx, cancel := context.WithTimeoutCause(a, cmp.Or(v.timeout, 24*time.Hour), errors.New("no reply within "+v.timeout.String()))
			defer cancel()
			text, err = run(ctx, a, to)
		}
		if failed, ok := errors.AsType[*link.Error](err); ok {
			return nil, failureOf(effect.Label, failed)
		} else if err != nil {
			return nil, err
		}
		value, err := dsl.Any.FromJSON(text)
		if err != nil {
			return nil, &interp.Failure{Err: dsl.Errorf("mcp.unavailable", "%s: its reply cannot be read: %v", effect.Label, err), MayHaveArrived: true}
		}
		return value, nil
	}
	return v.c.Do(effect)
}

func failureOf(label string, e *link.Error) *interp.Failure {
	coded := dsl.Errorf("mcp.unavailable", "%s: %s", label, e.Message)
	switch {
	case e.TooLarge:
		coded.Code = "limit.size"
	case e.Code != 0:
		coded.Code = "mcp.tool-error"
	case e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden:
		coded.Message += "; give it credentials with headers = {\"Authorization\": \"Bearer \" + secret(\"TOKEN\")}"
	}
	coded.Details, _ = dsl.Any.FromJSON(fmt.Appendf(nil, `{"status":%d,"rpc_code":%d}`, e.Status, e.Code))
	return &interp.Failure{Err: coded, MayHaveArrived: e.Sent, Transient: e.Transient, RetryAfter: e.RetryAfter}
}

// String implements starlark.Value.
func (s *remoteServer) String() string { return "<mcp.server " + s.Name + ">" }

// Type implements starlark.Value.
func (*remoteServer) Type() string { return serverKind }

// Freeze implements starlark.Value.
func (*remoteServer) Freeze() {}

// Truth implements starlark.Value.
func (*remoteServer) Truth() starlark.Bool { return true }

// Hash implements starlark.Value.
func (s *remoteServer) Hash() (uint32, error) { return starlark.String(s.Name).Hash() }

// Attr implements starlark.HasAttrs.
func (s *remoteServer) Attr(name string) (starlark.Value, error) {
	for _, m := range serverMethods() {
		if m.Name == name {
			return m.Bind(s), nil
		}
	}
	return nil, nil
}

// AttrNames implements starlark.HasAttrs.
func (*remoteServer) AttrNames() (names []string) {
	for _, m := range serverMethods() {
		names = append(names, m.Name)
	}
	return names
}

package a2a

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/internal/outbound"
)

// A remote is what a2a.remote declared: a component of another service.
type remote struct {
	component          *dsl.Component
	url                starlark.Value
	headers            starlark.Value // a dict, a function that gives one, or nil
	application, start string
	price              dsl.Money
	idempotent         bool
	standard           bool
	silence            time.Duration
	sent               *dsl.Type
}

const remoteKind = "a2a.remote"

func remoteBuiltin(sent *dsl.Type) *dsl.Builtin {
	return &dsl.Builtin{
		Name: remoteKind, Kind: dsl.Declaration, Methods: remoteMethods(sent),
		Doc: "A component in another service. A call may add `thread = \"...\"`. The service's questions for its caller pause this run, " +
			"its progress joins this run's, and it is cancelled with the step that called it.",
		Example: `billing = a2a.remote("billing", url = "https://billing.example/a2a", application = "billing", start = "charge", input = Charge, output = Receipt)`,
		Params: []dsl.Param{
			{Name: "name", Type: dsl.Str, Doc: "Its name here."},
			{Name: "url", Type: dsl.Text, Doc: "The service's base address, such as \"https://billing.example/a2a\"."},
			{Name: "application", Type: dsl.Str, Optional: true, Doc: "The service's application name. Signed calls and `check --federation` need it."},
			{Name: "start", Type: dsl.Str, Optional: true, Doc: "The component to run there. It may be left out where the service exposes one."},
			{Name: "input", Optional: true, Doc: "The type of its input. The default is any."},
			{Name: "output", Optional: true, Doc: "The type of its output. Fields of the reply that it lacks are passed over."},
			{Name: "headers", Optional: true, Doc: "A dict of headers, or a function of no arguments that gives one in the run."},
			{Name: "price", Type: dsl.Dollars, Optional: true, Doc: "The least that a call costs. A verified report of more counts in its place."},
			{Name: "idempotent", Type: dsl.Bool, Default: starlark.False, Doc: "Says that the service runs a repeated call once, as agrun does, so a call with no reply may be sent again."},
			{Name: "protocol", Type: dsl.Enum("simple", "1.0"), Default: starlark.String("simple"), Doc: "The three simple routes, or A2A 1.0 over JSON-RPC."},
			{Name: "description", Type: dsl.Str, Optional: true, Doc: "What it is for, as an agent is told."},
			{Name: "timeout", Type: dsl.Duration, Default: starlark.String("10m"), Doc: "How long the service may stay silent. agrun never does for more than 15 seconds."},
		},
		Fn: func(c *dsl.Call) (starlark.Value, error) { return declareRemote(c, sent) },
	}
}

func remoteMethods(sent *dsl.Type) []*dsl.Builtin {
	of := func(c *dsl.Call) *remote {
		component, _ := dsl.AsComponent(c.Receiver.(starlark.Value))
		return component.Impl.(*remote)
	}
	return []*dsl.Builtin{{
		Name: "send", Kind: dsl.Write, Returns: sent,
		Doc:     "Starts it without waiting, and gives `.id` and `.thread`. It then goes on whatever becomes of this run.",
		Example: `mailer.send(letter, thread = order.id)`,
		Params:  []dsl.Param{{Name: "input", Rest: true, Doc: "As for a call."}, {Name: "fields", Keywords: true, Doc: "As for a call, with `thread`."}},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			return of(c).invoke(interp.From(c), c.Rest(), c.Keywords(), true)
		},
	}, {
		Name: "cancel", Kind: dsl.Write,
		Doc:     "Cancels what this caller has going on in a thread there.",
		Example: `mailer.cancel(order.id)`,
		Params:  []dsl.Param{{Name: "thread", Type: dsl.Str, Doc: "The thread."}},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			if c.String("thread") == "" {
				return nil, c.Errorf("thread", "it is empty")
			}
			call, err := of(c).newCall(interp.From(c))
			if err != nil {
				return nil, err
			}
			return starlark.None, call.cancel(&handle{Thread: c.String("thread")})
		},
	}}
}

func declareRemote(c *dsl.Call, sent *dsl.Type) (_ starlark.Value, err error) {
	r := &remote{
		url: c.Value("url"), headers: c.Value("headers"), application: c.String("application"), start: c.String("start"), price: c.Money("price"),
		idempotent: c.Bool("idempotent"), standard: c.String("protocol") == "1.0", silence: c.Duration("timeout"), sent: sent,
	}
	r.component = &dsl.Component{Name: c.String("name"), Kind: kind, Description: c.String("description"), Impl: r, Attrs: starlark.StringDict{}}
	if r.component.Input, err = c.Type("input"); err != nil {
		return nil, err
	}
	if r.component.Output, err = c.Type("output"); err != nil {
		return nil, err
	}
	if text, plain := starlark.AsString(r.url); plain {
		if u, err := url.Parse(strings.TrimSpace(text)); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Contains(text, "<secret ") {
			return nil, c.Errorf("url", "%q is not an http:// or https:// address", text)
		}
	}
	if r.headers != nil {
		c.Hold(r.headers)
	}
	if _, computed := r.headers.(starlark.Callable); !computed {
		if _, err := outbound.Pairs(r.headers); err != nil {
			return nil, c.Errorf("headers", "%v", err)
		}
	}
	for _, m := range remoteMethods(sent) {
		r.component.Attrs[m.Name] = m.Bind(r.component.Value())
	}
	return c.Component(r.component)
}

// Remote says which component of which application it is.
func (r *remote) Remote() (protocol, application, start string) { return kind, r.application, r.start }

// Invoke implements dsl.Invoker.
func (r *remote) Invoke(thread *starlark.Thread, _ *dsl.Component, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	return r.invoke(interp.From(&dsl.Call{Thread: thread}), args, kwargs, false)
}

func (r *remote) invoke(c *interp.Context, args starlark.Tuple, kwargs []starlark.Tuple, detached bool) (starlark.Value, error) {
	if c == nil {
		return nil, fmt.Errorf("%s can be called only in a run", r.component.Name)
	}
	v := variant{remote: r, detached: detached}
	i := slices.IndexFunc(kwargs, func(kw starlark.Tuple) bool { return kw[0] == starlark.String("thread") })
	isField := len(args) == 0 && slices.ContainsFunc(r.component.Input.Fields(), func(f dsl.Field) bool { return f.Name == "thread" })
	if i >= 0 && !isField {
		var ok bool
		if v.thread, ok = starlark.AsString(kwargs[i][1]); !ok && kwargs[i][1] != starlark.None {
			return nil, fmt.Errorf("%s: thread must be a string, not %s", r.component.Name, kwargs[i][1].Type())
		}
		kwargs = slices.Delete(slices.Clone(kwargs), i, i+1)
	}
	input, err := r.component.InputOf(args, kwargs)
	if err != nil {
		return nil, err
	}
	component := *r.component
	if component.Impl = v; detached {
		component.Output = r.sent
	}
	return c.Call(&component, input)
}

// Run implements interp.Handler.
func (r *remote) Run(c *interp.Context, input starlark.Value) (starlark.Value, error) {
	return variant{remote: r}.Run(c, input)
}

// A variant is a remote with what one call adds to it.
type variant struct {
	*remote
	thread   string
	detached bool
}

// label names the remote in histories and errors.
func (r *remote) label() string {
	return strings.TrimSuffix(cmp.Or(r.application, r.component.Name)+"/"+r.start, "/")
}

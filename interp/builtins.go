package interp

import (
	"cmp"
	"errors"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

// Module holds the builtins that the engine itself provides. [Load] adds it.
func Module() dsl.Module {
	builtins := []*dsl.Builtin{{
		Name: "attempt", Kind: dsl.Read, Returns: resultType,
		Doc: "Calls a function or a component and gives `.ok`, `.value` and `.error` in place of failing. " +
			"It never catches parking, cancellation, a timeout or a spent budget around it, or a failure of the store.",
		Example: "found = attempt(http.get, SHOP + \"/orders/\" + id)\nif not found.ok:\n    return Refusal(reason = found.error.message)",
		Params:  []dsl.Param{{Name: "fn", Doc: "What to call."}, {Name: "args", Rest: true}, {Name: "kwargs", Keywords: true}},
		Fn:      inRun(attempt),
	}, {
		Name: "Approval", Value: approvalType, Doc: "The usual answer to a pause: `approved`, and perhaps a `reason`.",
	}, {
		Name: "pause", Kind: dsl.Read,
		Doc:     "Waits for a person, and gives the answer. The run holds nothing meanwhile. Expiry is the error `pause.expired`.",
		Example: `if not pause("manager", refund, timeout = "72h").approved:` + "\n" + `    fail("declined")`,
		Params: []dsl.Param{
			{Name: "name", Type: dsl.Str, Doc: "What is asked."},
			{Name: "payload", Optional: true, Doc: "What the person is shown."},
			{Name: "decision", Optional: true, Doc: "The type of the answer. The default is `Approval`."},
			{Name: "timeout", Type: dsl.Duration, Optional: true, Doc: "How long to wait."},
			{Name: "to", Type: dsl.Enum(ToOperator, ToCaller), Default: starlark.String(ToOperator), Doc: "With `\"caller\"`, whoever started the run may answer too."},
		},
		Fn: inRun(func(c *Context, call *dsl.Call) (starlark.Value, error) {
			decision, err := call.Type("decision")
			if err != nil {
				return nil, err
			}
			return c.Pause(Question{call.String("name"), call.Value("payload"), decision, call.Duration("timeout"), call.String("to")})
		}),
	}, {
		Name: "wait_for", Kind: dsl.Read,
		Doc:     "Waits for a signal, and gives its value. One that came early was kept. Expiry is the error `signal.expired`.",
		Example: `parcel = wait_for("shipped", Parcel, timeout = "7d")`,
		Params: []dsl.Param{
			{Name: "name", Type: dsl.Str, Doc: "The signal's name."},
			{Name: "type", Optional: true, Doc: "The type of its value."},
			{Name: "timeout", Type: dsl.Duration, Optional: true, Doc: "How long to wait."},
		},
		Fn: inRun(func(c *Context, call *dsl.Call) (starlark.Value, error) {
			t, err := call.Type("type")
			if err != nil {
				return nil, err
			}
			return c.waitFor(call.String("name"), cmp.Or(t, dsl.Any), call.Duration("timeout"))
		}),
	}, {
		Name: "sleep", Kind: dsl.Read, Doc: "Waits on a timer that survives restarts.", Example: `sleep("24h")`,
		Params: []dsl.Param{{Name: "duration", Type: dsl.Duration, Doc: "How long."}},
		Fn: inRun(func(c *Context, call *dsl.Call) (starlark.Value, error) {
			return starlark.None, c.Sleep(call.Duration("duration"))
		}),
	}}
	builtins = append(builtins, runBuiltins()...)
	builtins = append(builtins, kvBuiltins()...)
	return dsl.Module{
		Name: "run", Doc: "What a function can know of its run, and the ways that it can wait.",
		Builtins: builtins, Records: []*dsl.Type{errorType, resultType},
	}
}

func inRun(fn func(*Context, *dsl.Call) (starlark.Value, error)) func(*dsl.Call) (starlark.Value, error) {
	return func(call *dsl.Call) (starlark.Value, error) {
		c := From(call)
		if c == nil {
			return nil, errors.New("there is no run while the app loads; use this inside a function")
		}
		return fn(c, call)
	}
}

func attempt(c *Context, call *dsl.Call) (starlark.Value, error) {
	fn, err := call.Func("fn")
	if err != nil {
		return nil, err
	}
	v, err := starlark.Call(call.Thread, fn, call.Rest(), call.Keywords())
	if err == nil {
		return c.x.resultValue(v, nil, nil), nil
	}
	if dsl.NestsTooDeeply(err) { // the thread has been stopped
		return nil, err
	}
	fault := asFault(c.x.classify(c.s, c.f, err))
	if fault == nil || fault.Owner != "" || c.s.ctx.Err() != nil || call.Thread.ExecutionSteps() >= c.x.eng.limits.Steps {
		return nil, err
	}
	var input starlark.Value = starlark.None
	if args := call.Rest(); len(args) == 1 {
		if _, err := c.x.pack(args[0]); err == nil {
			input = args[0]
		}
	}
	return c.x.resultValue(nil, fault, input), nil
}

func runBuiltins() []*dsl.Builtin {
	attribute := func(name string, t *dsl.Type, doc string, get func(*Context) (starlark.Value, error)) *dsl.Builtin {
		return &dsl.Builtin{
			Name: "run." + name, Kind: dsl.Read, Attribute: true, Doc: doc, Returns: t,
			Fn: inRun(func(c *Context, _ *dsl.Call) (starlark.Value, error) { return get(c) }),
		}
	}
	text := func(name, doc string, get func(*Context) string) *dsl.Builtin {
		return attribute(name, dsl.Str, doc, func(c *Context) (starlark.Value, error) { return starlark.String(get(c)), nil })
	}
	return []*dsl.Builtin{
		text("id", "This run's id. A child workflow has its own.", func(c *Context) string { return c.s.run.id }),
		text("root_id", "The id of the run at the top.", func(c *Context) string { return c.x.row.Root }),
		text("tenant", "The tenant that the run belongs to, or `\"\"`.", func(c *Context) string { return c.x.row.Tenant }),
		text("owner", "Who started the run, within its tenant, or `\"\"`.", func(c *Context) string { return c.x.row.Owner }),
		text("thread", "The conversation that the run belongs to, or `\"\"`.", func(c *Context) string { return c.x.row.Thread }),
		text("key", "An idempotency key for this visit to this step: the same on every attempt, and no other's.",
			func(c *Context) string { return c.x.key(c.f) }),
		attribute("depth", dsl.Int, "How deep this run is. The root is 1.", func(c *Context) (starlark.Value, error) {
			return starlark.MakeInt(c.s.run.depth), nil
		}),
		attribute("input", nil, "The value that this run was started with.", func(c *Context) (starlark.Value, error) {
			return c.x.unpack(c.s.run.input)
		}),
		attribute("values", nil, "The dict that the caller's authentication gave the run.", func(c *Context) (starlark.Value, error) {
			if c.x.spec.Values == "" {
				return dict(), nil
			}
			return c.x.unpack(c.x.spec.Values)
		}),
		{
			Name: "run.result", Kind: dsl.Read, Doc: "Gives a node's latest output in this branch.", Example: `order = run.result("lookup")`,
			Params: []dsl.Param{
				{Name: "step", Type: dsl.Str, Doc: "The node's name."},
				{Name: "default", Optional: true, Doc: "What to give if it has not run. Without one, that is an error."},
			},
			Fn: inRun(func(c *Context, call *dsl.Call) (starlark.Value, error) {
				v, err := c.Recall("result:" + call.String("step"))
				switch {
				case v != nil || err != nil:
					return v, err
				case call.Given("default"):
					return cmp.Or[starlark.Value](call.Value("default"), starlark.None), nil
				}
				return nil, call.Errorf("step", "no step named %s has finished in this branch of %s\ncheck the name, or give a default", call.String("step"), c.s.run.name)
			}),
		},
		{
			Name: "run.charge", Kind: dsl.Write, Example: `run.charge(0.0075, "tool:sms")`,
			Doc: "Adds to the run's spend, once. It is the error `limit.budget` where the amount does not fit.",
			Params: []dsl.Param{
				{Name: "usd", Type: dsl.Dollars, Doc: "The amount."},
				{Name: "ledger_key", Type: dsl.Str, Optional: true, Doc: "What it is for, in at most 200 bytes. The default is `tool:` and the step's name."},
			},
			Fn: inRun(func(c *Context, call *dsl.Call) (starlark.Value, error) {
				if size := len(call.String("ledger_key")); size > 200 { // each commit, and each scrape of the metrics, holds all keys
					return nil, dsl.Errorf("limit.size", "a ledger key has at most 200 bytes, and this one has %d", size)
				}
				return starlark.None, c.Charge(cmp.Or(call.String("ledger_key"), c.s.ledger, "tool:"+baseName(c.s.step)), call.Money("usd"))
			}),
		},
		{
			Name: "run.progress", Kind: dsl.Read, Doc: "Tells whoever is watching the run how it is going.", Example: `run.progress("checking stock")`,
			Params: []dsl.Param{{Name: "text", Type: dsl.Str, Doc: "A few words."}},
			Fn: inRun(func(c *Context, call *dsl.Call) (starlark.Value, error) {
				c.Emit(Progress, call.String("text"))
				return starlark.None, nil
			}),
		},
	}
}

package agent

import (
	"errors"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

// A side is which of an agent's values a guard sees.
type side int

const (
	inbound side = iota
	outbound
)

func (s side) String() string { return [...]string{"input", "output"}[s] }

type guard struct {
	setting
	fns [2]starlark.Callable // by side; nil lets all through
}

func guardBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: "guard", Kind: dsl.Declaration,
		Doc: "Functions around an agent. Each returns the value, changed or not, or calls fail, which is then guard.blocked " +
			"unless it gives a code of its own. An agent whose output is guarded does not stream its text.",
		Example: `guard(output = lambda text: re.sub(r"\d{16}", "[card]", text))`,
		Params: []dsl.Param{
			{Name: "input", Optional: true, Doc: "Receives the agent's input, before the model or its memory does."},
			{Name: "output", Optional: true, Doc: "Receives its answer, before the caller or its memory does."},
		},
		Fn: func(c *dsl.Call) (_ starlark.Value, err error) {
			g := &guard{setting: "guard"}
			for _, s := range []side{inbound, outbound} {
				if g.fns[s], err = c.UnaryFunc(s.String()); err != nil {
					return nil, err
				}
			}
			if !c.Has("input") && !c.Has("output") {
				return nil, errors.New("guard: it has nothing to do\ngive it a function as input, as output, or both")
			}
			return g, nil
		},
	}
}

func (a *agent) readGuards(c *dsl.Call) error {
	for _, v := range items(c, "guards") {
		g, ok := v.(*guard)
		if !ok {
			return c.Errorf("guards", "want a guard, got %s\nwrite guard(input = ...) or guard(output = ...)", v.Type())
		}
		a.guards = append(a.guards, g)
	}
	return nil
}

// guard passes a value through one side of each guard, in order.
func (a *agent) guard(c *interp.Context, s side, v starlark.Value) (starlark.Value, error) {
	want := [...]*dsl.Type{a.input, a.answer.of}[s]
	for _, g := range a.guards {
		fn := g.fns[s]
		if fn == nil {
			continue
		}
		passed, err := c.Apply(fn, v)
		if e, ok := interp.Catch(err); ok && e.Code == "step.failed" {
			return nil, &dsl.Error{Code: "guard.blocked", Message: e.Message, Details: e.Details}
		}
		if err != nil {
			return nil, err
		}
		if passed == starlark.None && v != starlark.None {
			return nil, dsl.Errorf("step.error", "the guard %s of %s returned nothing; return the value to let it through, or call fail", fn.Name(), a.name)
		}
		if passed.Type() == "bool" && v.Type() != "bool" { // False would let a refused call go on
			return nil, dsl.Errorf("step.error", "the guard %s of %s returned %s; return the value to let it through, or call fail", fn.Name(), a.name, passed)
		}
		if v, err = want.Conform(passed); err != nil {
			return nil, dsl.Errorf(s.String()+".invalid", "the guard %s of %s returned a wrong value: %v", fn.Name(), a.name, err)
		}
	}
	return v, nil
}

package dsl

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A Budget limits spend. One that is given to several workflows or steps limits
// each of them apart if it is per run, and all of them together otherwise.
type Budget struct {
	Key    string // made of what it binds, Per and Period, so it is stable across edits
	Binds  string // for messages: "the app", "workflow refund", "step refund/pay"
	Limit  Money
	Per    string        // "run", "tenant" or "app"
	Period time.Duration // 0 if the count never starts again
	Pos    syntax.Position

	given bool
}

// String implements [starlark.Value].
func (b *Budget) String() string { return fmt.Sprintf("<budget of %s per %s>", b.Limit, b.Per) }

// Type implements [starlark.Value].
func (b *Budget) Type() string { return "budget" }

// Freeze implements [starlark.Value].
func (b *Budget) Freeze() {}

// Truth implements [starlark.Value].
func (b *Budget) Truth() starlark.Bool { return true }

// Hash implements [starlark.Value].
func (b *Budget) Hash() (uint32, error) { return 0, errors.New("unhashable type: budget") }

func budgetBuiltin() *Builtin {
	return &Builtin{
		Name: "budget", Kind: Declaration,
		Doc:     "A limit on spend, checked and reserved before each paid call. It binds the workflow or step that it is given to; one given to none binds the whole app.",
		Example: `budget(20, per = "tenant", period = "1d")`,
		Params: []Param{
			{Name: "usd", Type: Dollars, Doc: "The limit in US dollars."},
			{Name: "per", Type: Enum("run", "tenant", "app"), Default: starlark.String("run"), Doc: "Whose spend is added up."},
			{Name: "period", Type: Duration, Optional: true, Doc: "How often the count of a tenant or the app starts again."},
		},
		Fn: func(c *Call) (starlark.Value, error) {
			period, err := c.positiveDuration("period")
			if err != nil {
				return nil, err
			}
			b := &Budget{Limit: c.Money("usd"), Per: c.String("per"), Period: period, Pos: c.Pos()}
			if b.Per == "run" && period > 0 {
				return nil, errors.New("budget: a budget per run has no period\nadd per = \"tenant\" or per = \"app\", or leave the period out")
			}
			l := loaderOf(c.Thread)
			l.budgets = append(l.budgets, b)
			return b, nil
		},
	}
}

// budgets returns the argument budget, which is one or a list.
func (c *Call) budgets() ([]*Budget, error) {
	var out []*Budget
	for _, v := range oneOrMany(c.Value("budget")) {
		b, ok := v.(*Budget)
		if !ok {
			return nil, c.Errorf("budget", "want a budget, got %s\nwrite budget = budget(usd = ...)", describe(v))
		}
		b.given = true
		if !slices.Contains(out, b) {
			out = append(out, b)
		}
	}
	return out, nil
}

// bind gives each budget its key and enters it in the program.
func (l *loader) bind(budgets []*Budget, kind, name string) []*Budget {
	return mapped(budgets, func(b *Budget) *Budget {
		if b.Per == "run" {
			own := *b
			b = &own
		} else if b.Key != "" {
			return b
		}
		b.Binds, b.Key = kind+" "+name, kind+":"+name+":"+b.Per
		if name == "" {
			b.Binds = "the app"
		}
		if b.Period > 0 {
			b.Key += ":" + b.Period.String()
		}
		if first := l.program.budgetsByKey[b.Key]; first != nil {
			l.report(b.Pos, "%s has two budgets per %s\nthe other is at %s\nkeep one, or give this one to a workflow or step with budget = ...", b.Binds, b.Per, first.Pos)
		}
		l.program.budgetsByKey[b.Key] = b
		l.program.budgets = append(l.program.budgets, b)
		return b
	})
}

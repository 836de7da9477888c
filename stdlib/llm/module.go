// Package llm connects an app to language models. It declares providers, resolves
// names such as "anthropic/claude-sonnet-4-6", and makes each request a journalled
// effect that is priced, rate-limited and retried.
//
// It leaves wire formats to the packages openai and anthropic, and conversations,
// tools and typed answers to package agent.
package llm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agrun/agrun/dsl"
)

// Module returns the module that declares provider.
func Module() dsl.Module {
	return dsl.Module{
		Name: "llm", Doc: "Servers of language models.",
		Builtins: []*dsl.Builtin{providerBuiltin()},
		Check:    check,
	}
}

// A User is the Impl of a component that calls models. Loading fails if a budget
// binds such a component and one of its models has no price.
type User interface {
	Models() []*Model
}

func check(p *dsl.Program) (problems dsl.Diagnostics) {
	shared, _ := p.Declared(poolKind, "").(*pool)
	if shared == nil {
		return nil
	}
	budgets := budgetsOver(p)
	for _, m := range shared.models {
		provider := findProvider(p, m.provider)
		if provider == nil {
			problems = append(problems, dsl.Diagnostic{
				Pos: m.pos, Message: fmt.Sprintf("the model %q names the unknown provider %q", m.name, m.provider),
				Notes: []string{
					"the providers are " + strings.Join(providerNames(p), ", "),
					fmt.Sprintf(`write "openrouter/%s" to go through OpenRouter, or declare provider(%q, base_url = ...)`, m.name, m.provider),
				},
			})
		} else if b := budgets[m]; b != nil && provider.price(m.id, time.Now()) == nil {
			problems = append(problems, dsl.Diagnostic{
				Pos: m.pos, Message: fmt.Sprintf("the price of %s is not known, so the budget at %s cannot be kept", m.name, b.Pos),
				Notes: []string{m.pricingHint()},
			})
		}
	}
	return problems
}

func providerNames(p *dsl.Program) []string {
	var names []string
	for _, b := range builtinProviders() {
		names = append(names, b.name)
	}
	for _, d := range p.Declarations(providerKind) {
		names = append(names, d.(*provider).name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// budgetsOver finds a budget for each model that one is known to bind. A model that
// is reached only from inside a function is checked when it is called.
func budgetsOver(p *dsl.Program) map[*Model]*dsl.Budget {
	w := budgetWalk{found: map[*Model]*dsl.Budget{}, seen: map[visit]bool{}}
	for _, c := range p.Components() {
		w.component(c, first(nil, p.AppBudgets()))
	}
	return w.found
}

type visit struct {
	component *dsl.Component
	bound     bool
}

type budgetWalk struct {
	found map[*Model]*dsl.Budget
	seen  map[visit]bool
}

func first(outer *dsl.Budget, inner []*dsl.Budget) *dsl.Budget {
	if len(inner) > 0 {
		return inner[0]
	}
	return outer
}

func (w budgetWalk) component(c *dsl.Component, b *dsl.Budget) {
	if w.seen[visit{c, b != nil}] {
		return
	}
	w.seen[visit{c, b != nil}] = true
	switch impl := c.Impl.(type) {
	case *dsl.Workflow:
		b = first(b, impl.Budgets)
		w.node(impl.Flow, b)
	case User:
		for _, m := range impl.Models() {
			if b != nil {
				w.found[m] = b
			}
		}
	}
	for _, used := range c.Uses {
		w.component(used, b)
	}
	for _, flow := range c.Flows {
		w.node(flow, b)
	}
}

func (w budgetWalk) node(n *dsl.Node, b *dsl.Budget) {
	b = first(b, n.Budgets)
	if n.Component != nil {
		w.component(n.Component, b)
	}
	for child := range n.Children() {
		w.node(child, b)
	}
}

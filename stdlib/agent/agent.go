package agent

import (
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// An agent is what agent(...) declared. All of its runs share it.
type agent struct {
	name, prompt string
	models       lineup
	input        *dsl.Type
	answer       *answer
	message      starlark.Callable
	tools        *toolbox
	sets         []ToolSet
	context      []*dsl.Component
	guards       []*guard
	memory       *memory
	onlyAtStart  bool // the memory is the default one, for runs that start at this agent
	maxTurns     int
	maxResult    int
}

// Models implements llm.User.
func (a *agent) Models() (all []*llm.Model) {
	for _, ch := range a.models {
		all = append(all, ch.model)
	}
	return all
}

// ModelNames is for descriptions of the app, which link no model's client.
func (a *agent) ModelNames() (names []string) {
	for _, m := range a.Models() {
		names = append(names, m.String())
	}
	return names
}

// Run implements interp.Handler.
func (a *agent) Run(c *interp.Context, input starlark.Value) (starlark.Value, error) {
	input, err := a.guard(c, inbound, input)
	if err != nil {
		return nil, err
	}
	l := &loop{agent: a, c: c, models: a.models, tools: a.tools, cited: map[string]bool{}}
	// Text that a guard has yet to pass must not be shown.
	l.stream = !slices.ContainsFunc(a.guards, func(g *guard) bool { return g.fns[outbound] != nil })
	question, err := l.question(input)
	if err != nil {
		return nil, err
	}
	for _, set := range a.sets {
		components, err := set.Tools(c)
		if err != nil {
			return nil, err
		}
		l.tools = l.tools.with(components)
	}

	var output starlark.Value
	turn := func(history []model.Message) (_ []model.Message, err error) {
		if output, err = l.run(history, question); err != nil {
			return nil, err
		}
		if output, err = a.guard(c, outbound, output); err != nil {
			return nil, err
		}
		return l.turn(output), nil
	}
	if info := c.Info(); a.memory != nil && info.Thread != "" && (!a.onlyAtStart || info.Start == a.name) {
		err = a.memory.converse(l, turn)
	} else {
		_, err = turn(nil)
	}
	if err == nil && (len(a.context) > 0 || l.tools.searches) {
		err = c.Remember(sourcesKey(a.name), starlark.NewList(l.sources))
	}
	return output, err
}

// question makes the user's turn from the input and what the context holds on it.
func (l *loop) question(input starlark.Value) (model.Message, error) {
	said, saidType := input, l.input
	if l.message != nil {
		var err error
		if said, err = l.c.Apply(l.message, input); err != nil {
			return model.Message{}, err
		}
		if saidType = dsl.Any; said == starlark.None {
			return model.Message{}, dsl.Errorf("step.error", "the message function of %s returned nothing; return the text for the model", l.name)
		}
	}
	text, files, err := render(said, saidType)
	if err != nil {
		return model.Message{}, dsl.Errorf("input.invalid", "%s: %v", l.name, err)
	}
	if said == starlark.None {
		text = "Begin."
	}
	if len(l.context) > 0 {
		passages, err := l.search(text)
		if err != nil {
			return model.Message{}, err
		}
		text = withContext(passages, text)
	}
	return model.Message{Role: model.User, Text: text, Files: files}, nil
}

// system returns the system prompt.
func (a *agent) system() string {
	parts := []string{strings.TrimSpace(a.prompt)}
	if len(a.context) > 0 {
		parts = append(parts, contextNote)
	}
	if a.answer.typed {
		parts = append(parts, answerNote)
	}
	return strings.TrimSpace(strings.Join(parts, "\n\n"))
}

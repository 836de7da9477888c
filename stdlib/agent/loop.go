package agent

import (
	"slices"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// maxRepairs is how many times a model may correct an answer that does not fit its type.
const maxRepairs = 2

// A loop is one call of an agent. Replay rebuilds it, so the journal never holds
// the transcript, only each reply and each tool's result.
type loop struct {
	*agent
	c      *interp.Context
	models lineup
	tools  *toolbox
	stream bool
	thread *thread // nil if nothing is remembered

	history  int // how many messages of the transcript came from earlier turns
	messages []model.Message
	turns    int
	sources  []starlark.Value
	cited    map[string]bool // the passages of the sources
}

// Ask has a model answer one message with a value of the given type, as an agent
// without tools would. It is for other modules' classifiers.
func Ask(c *interp.Context, m *llm.Model, prompt, text string, output *dsl.Type) (starlark.Value, error) {
	return newAsker(m.String(), lineup{{model: m}}, prompt, newAnswer(output, "answer")).ask(c, model.Message{Role: model.User, Text: text})
}

func newAsker(name string, models lineup, prompt string, answer *answer) *agent {
	return &agent{name: name, models: models, prompt: prompt, answer: answer, tools: newToolbox(answer), maxTurns: 2 + maxRepairs}
}

func (a *agent) ask(c *interp.Context, question model.Message) (starlark.Value, error) {
	return (&loop{agent: a, c: c, models: a.models, tools: a.tools}).run(nil, question)
}

// run has the model take turns until it gives an answer.
func (l *loop) run(history []model.Message, question model.Message) (starlark.Value, error) {
	l.history, l.messages = len(history), append(slices.Clip(history), question)
	req := &llm.Request{Stream: l.stream, History: len(history)}
	req.System, req.Tools = l.system(), l.tools.offered

	for repairs := 0; ; {
		req.Messages = l.messages
		reply, err := l.models.complete(l.c, req)
		if err != nil {
			return nil, err
		}
		l.turns++

		if l.answer.given(&reply) {
			output, wrong := l.answer.read(&reply)
			if wrong == nil {
				l.messages = append(l.messages, reply)
				return output, nil
			}
			if repairs++; repairs > maxRepairs || l.turns == l.maxTurns {
				return nil, dsl.Errorf(model.CodeInvalidOutput, "%s gave no valid answer in %d tries: %v", l.name, repairs, wrong)
			}
			l.messages = append(l.messages, l.answer.repair(reply, wrong)...)
			continue
		}
		if l.turns == l.maxTurns { // the model would never see the results, so nothing is run
			return nil, dsl.Errorf("limit.turns", "%s was still calling %s after %d turns; raise max_turns if it needs more", l.name, reply.Calls[0].Name, l.turns)
		}
		files, err := l.callTools(reply.Calls)
		if err != nil {
			return nil, err
		}
		l.messages = append(l.messages, reply)
		if len(files) > 0 { // not every API takes a file as a result
			l.messages = append(l.messages, model.Message{Role: model.User, Text: "These are the files that the tools returned.", Files: files})
		}
	}
}

// turn returns what this call adds to a thread. It ends with the output that the
// caller got, which a guard may have changed.
func (l *loop) turn(output starlark.Value) []model.Message {
	turn := l.messages[l.history:]
	text, _, _ := render(output, l.answer.of)
	if last := &turn[len(turn)-1]; last.Text != text || len(last.Calls) > 0 {
		*last = model.Message{Role: model.Assistant, Text: text}
	}
	return turn
}

package agent

import (
	"errors"
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// A typed answer comes as the arguments of a tool, and is checked here: a response
// format beside tools makes some servers skip the tools, and forcing a tool call
// turns off some models' reasoning.
const (
	answerTool = "final_answer"
	answerNote = "When you have the answer, give it by calling " + answerTool + ", with no other call in that turn."
)

// An answer is the form in which a model ends its work.
type answer struct {
	arguments
	typed bool // it is not plain text
}

func newAnswer(t *dsl.Type, field string) *answer {
	if t.Kind() == dsl.StrKind || t.Kind() == dsl.AnyKind {
		return &answer{arguments: arguments{of: t}}
	}
	return &answer{arguments: newArguments(t, string(t.Schema()), field), typed: true}
}

// given reports whether a reply is meant as the answer.
func (a *answer) given(reply *model.Message) bool {
	return len(reply.Calls) == 0 || a.typed && len(reply.Calls) == 1 && reply.Calls[0].Name == answerTool
}

func (a *answer) read(reply *model.Message) (starlark.Value, error) {
	switch {
	case len(reply.Calls) > 0:
		return a.parse(&reply.Calls[0])
	case model.Blank(reply.Text):
		return nil, errors.New("the reply was empty")
	case !a.typed:
		return starlark.String(reply.Text), nil
	}

	// Some models write the answer out instead of calling the tool.
	text := strings.TrimSpace(reply.Text)
	if fenced, ok := strings.CutPrefix(text, "```"); ok {
		text = strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(fenced, "json"), "```"))
	}
	if written := (&model.Call{Args: text}); !written.Broken() {
		return a.parse(written)
	}
	if v, err := a.of.FromJSON([]byte(text)); err == nil {
		return v, nil
	}
	if v, err := a.of.Conform(starlark.String(text)); err == nil {
		return v, nil
	}
	return nil, fmt.Errorf("want %s, got the text %q", a.of, clip(text, 200))
}

// repair returns a reply whose answer was wrong, with what tells the model so.
func (a *answer) repair(reply model.Message, wrong error) []model.Message {
	told := fmt.Sprintf("That is not a valid answer: %v.", wrong)
	if a.typed {
		told += " Call " + answerTool + " with arguments that fit its schema."
	}
	if len(reply.Calls) == 0 {
		return []model.Message{reply, {Role: model.User, Text: told}}
	}
	reply.Calls[0].Result, reply.Calls[0].Failed = told, true
	return []model.Message{reply}
}

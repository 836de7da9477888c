package agent

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// maxParallelCalls bounds the calls of one turn that run at once.
const maxParallelCalls = 16

// callTools runs a turn's calls side by side and puts each result in its call.
// It returns the images and PDFs among the results.
func (l *loop) callTools(calls []model.Call) (files []model.File, err error) {
	outcomes := make([]starlark.Value, 1)
	if len(calls) == 1 {
		outcomes[0], err = l.call(l.c, &calls[0])
	} else {
		outcomes, err = l.c.Parallel(len(calls), maxParallelCalls, func(c *interp.Context, i int) (starlark.Value, error) {
			return l.call(c, &calls[i])
		})
	}
	if err != nil {
		return nil, err
	}
	for i, v := range outcomes {
		c, outcome := &calls[i], v.(starlark.Tuple)
		if c.Result, c.Failed = string(outcome[0].(starlark.String)), len(outcome) == 1; !c.Failed {
			text, more, err := l.show(l.tools.find(c.Name).component, outcome[1])
			if err != nil {
				text, c.Failed = "the tool ran, but its result cannot be shown: "+err.Error(), true
			}
			c.Result, files = c.Result+text, append(files, more...)
		}
		if size := len(c.Result); size > l.maxResult && l.maxResult > 0 {
			c.Result = fmt.Sprintf("%s\n[This is the start of a result of %d bytes. Ask for less.]", clip(c.Result, l.maxResult), size)
		}
	}
	return files, nil
}

// call runs one call. Its outcome is a value, so that it can cross from a parallel
// branch: (reason,) for a failure that the model is to be told of, or (note, result).
func (l *loop) call(c *interp.Context, call *model.Call) (starlark.Value, error) {
	failed := func(format string, args ...any) (starlark.Value, error) {
		return starlark.Tuple{starlark.String(fmt.Sprintf(format, args...))}, nil
	}
	t := l.tools.find(call.Name)
	switch {
	case t == nil && call.Name == answerTool && l.answer.typed:
		return failed("not accepted: read the other calls' results first, then call %s once, by itself", answerTool)
	case t == nil:
		return failed("there is no tool named %q; the tools are: %s", clip(call.Name, 100), l.tools.names())
	}
	input, err := t.parse(call)
	if err != nil {
		return failed("%s was not run: %v", t.name, err)
	}

	c.Emit(interp.ToolCalled, t.name+" "+call.Args)
	result, note, err := approved(c, t.component, input)
	if err == nil {
		return starlark.Tuple{starlark.String(note), result}, nil
	}
	if e, ok := interp.Catch(err); ok && forTheModel(e) {
		return failed("%s%s (%s)", note, e.Message, e.Code)
	}
	return nil, err
}

// approved calls a component. A tool's approval is asked for here rather than inside
// the call, so that the model can be told when a person has changed its arguments.
func approved(c *interp.Context, comp *dsl.Component, input starlark.Value) (result starlark.Value, note string, err error) {
	if t, ok := comp.Impl.(*dsl.Tool); ok && t.Approval != nil {
		asked := input
		if input, err = c.Approve(comp, t.Approval, t.Approver, asked); err != nil {
			return nil, "", err
		}
		if same, _ := starlark.Equal(asked, input); !same {
			edited, _ := comp.Input.ToJSON(input)
			note = fmt.Sprintf("A person changed the arguments to %s before the tool ran.\n", edited)
		}
		cleared, clearedTool := *comp, *t
		clearedTool.Approval, cleared.Impl, comp = nil, &clearedTool, &cleared
	}
	result, err = c.Call(comp, input)
	return result, note, err
}

// forTheModel reports whether a model should hear of a tool's error and carry on.
// It must not work round a limit or an unanswered pause, and cannot supply a key.
func forTheModel(e *dsl.Error) bool {
	for ; e != nil; e = e.Cause {
		if family, _, _ := strings.Cut(e.Code, "."); family == "limit" || family == "pause" || family == "secret" || e.Code == model.CodeAuth {
			return false
		}
	}
	return true
}

// show words a component's result for the model.
func (l *loop) show(from *dsl.Component, result starlark.Value) (string, []model.File, error) {
	if from.Kind == knowledgeKind {
		if text, ok := l.cite(result); ok {
			return text, nil, nil
		}
	}
	return render(result, from.Output)
}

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
		outcomes[0], err = l.call(l.c, calls, 0)
	} else {
		outcomes, err = l.c.Parallel(len(calls), maxParallelCalls, func(c *interp.Context, i int) (starlark.Value, error) {
			return l.call(c, calls, i)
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
func (l *loop) call(c *interp.Context, calls []model.Call, i int) (starlark.Value, error) {
	call := calls[i]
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
	input, err := t.parse(&call)
	if err != nil {
		return failed("%s was not run: %v", t.name, err)
	}

	c.Emit(interp.ToolCalled, t.name+" "+call.Args)
	var result starlark.Value
	comp, input, note, err := approve(c, t.component, input)
	if err == nil {
		result, err = l.invoke(c, callPlace{len(l.messages) - l.history, i}, call, note, comp, input)
	}
	if err == nil {
		return starlark.Tuple{starlark.String(note), result}, nil
	}
	if told, ok := tell(err); ok {
		return failed("%s%s", note, told)
	}
	return nil, err
}

// approve asks for a tool's approval, and gives the component and the input to call it
// with. That is done here rather than inside the call, so that the model can be told,
// in a note, when a person has changed its arguments.
func approve(c *interp.Context, comp *dsl.Component, asked starlark.Value) (_ *dsl.Component, input starlark.Value, note string, err error) {
	t, ok := comp.Impl.(*dsl.Tool)
	if !ok || t.Approval == nil {
		return comp, asked, "", nil
	}
	if input, err = c.Approve(comp, t.Approval, t.Approver, asked); err != nil {
		return nil, nil, "", err
	}
	if same, _ := starlark.Equal(asked, input); !same {
		edited, _ := comp.Input.ToJSON(input)
		note = fmt.Sprintf("A person changed the arguments to %s before the tool ran.\n", edited)
	}
	cleared, clearedTool := *comp, *t
	clearedTool.Approval, cleared.Impl = nil, &clearedTool
	return &cleared, input, note, nil
}

// invoke calls a component. On a thread, a call that could change something is put
// on record before it begins and when it ends.
func (l *loop) invoke(c *interp.Context, at callPlace, call model.Call, note string, comp *dsl.Component, input starlark.Value) (starlark.Value, error) {
	if l.thread == nil || comp.Kind == knowledgeKind {
		return c.Call(comp, input)
	}
	_, question := cutContext(l.messages[l.history].Text)
	witness := func(outcome string) error {
		call.Result = note + outcome
		return l.thread.witness(c, at, question, call)
	}
	if err := witness(noResult); err != nil {
		return nil, err
	}
	result, err := c.Call(comp, input)
	var outcome string
	if err == nil {
		outcome, _, _ = render(result, comp.Output)
	} else if outcome, call.Failed = tell(err); !call.Failed {
		return nil, err
	}
	if failed := witness(outcome); failed != nil {
		return nil, failed
	}
	return result, err
}

// tell words a tool's error, and reports whether the model is to hear of it.
func tell(err error) (string, bool) {
	e, ok := interp.Catch(err)
	if !ok || !forTheModel(e) {
		return "", false
	}
	return fmt.Sprintf("%s (%s)", e.Message, e.Code), true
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

package ui

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.starlark.net/syntax"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/page"
	"github.com/agrun/agrun/internal/words"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stores"
)

// pace says how soon a run may have changed.
func pace(run *interp.Run) time.Duration {
	if run.Status == stores.Running {
		return lively
	}
	return calm
}

// unchanged reports whether a run has ended, and last was read after it did.
func unchanged(run *interp.Run, last parts) bool {
	return run.Status.Ended() && last["version"] == version(run)
}

func version(run *interp.Run) string { return fmt.Sprint(run.Status, run.Updated.UnixMicro()) }

func runView(r *request, last parts) (parts, time.Duration, error) {
	run, err := r.run(r.URL.Query().Get("id"))
	if err != nil {
		return nil, 0, err
	}
	now := parts{"run": run, "version": version(run), "news": r.page.news.of(run, r.Operator)}
	if last == nil && run.ID == run.RootID {
		if now["input"], err = r.input(run); err != nil {
			return nil, 0, err
		}
	}
	if !r.Operator || unchanged(run, last) {
		return now, pace(run), nil
	}
	steps, err := r.engine.History(r.Context(), run.ID)
	if err != nil {
		return nil, 0, err
	}
	now["steps"], now["outdated"] = flatten([]page.Row{}, steps, 0, run.Created), run.Program != r.engine.Program().Hash()
	if now["program"] = run.Program; last["program"] == run.Program {
		return now, pace(run), nil
	}
	// Code that no longer loads has no graph, and its steps are still worth seeing.
	if prog, err := r.engine.ProgramOf(r.Context(), run); err == nil {
		now["graph"] = graphOf(prog, run.Start)
	}
	return now, pace(run), nil
}

func flatten(rows []page.Row, steps []*interp.Step, depth int, origin time.Time) []page.Row {
	for _, s := range steps {
		row := page.Row{Depth: depth, Name: words.Clip(s.Name, previewSize), Kind: s.Kind, Status: s.Status, Branch: s.Branch}
		row.SetTimes(origin, s.Started, s.Ended)
		if !s.Effect && strings.HasSuffix(s.Node, "/"+s.Name) { // not what the node calls, or its undo
			row.Node = s.Node
		}
		if s.Attempts > 1 {
			row.Attempts = s.Attempts
		}
		row.SetSpend(s.Spend)
		rows = flatten(append(rows, row), s.Steps, depth+1, origin)
	}
	return rows
}

// maxShown is the size of the largest value that is sent to a browser whole.
const maxShown = 1 << 20

func shown(value json.RawMessage) json.RawMessage {
	if len(value) > maxShown {
		value, _ = json.Marshal(fmt.Sprintf("%s\n(%d bytes in all; agrun runs show --json prints the rest)", words.Clip(string(value), 16<<10), len(value)))
	}
	return value
}

// stepView gives one step, whose place is its index at each depth, such as 0.2.1.
func stepView(r *request, last parts) (parts, time.Duration, error) {
	if err := r.mustOperate(); err != nil {
		return nil, 0, err
	}
	run, err := r.run(r.URL.Query().Get("id"))
	if err != nil || unchanged(run, last) {
		return last, calm, err
	}
	steps, err := r.engine.History(r.Context(), run.ID)
	if err != nil {
		return nil, 0, err
	}
	step, node := interp.Step{Steps: steps}, ""
	for index := range strings.SplitSeq(r.URL.Query().Get("at"), ".") {
		i, err := strconv.Atoi(index)
		if err != nil || i < 0 || i >= len(step.Steps) {
			return nil, 0, refusal{interp.ErrNotFound, "the run has no such step"}
		}
		if step = *step.Steps[i]; step.Node != "" {
			node = step.Node
		}
	}
	step.Steps, step.Input, step.Output = nil, shown(step.Input), shown(step.Output)
	now := parts{"step": step, "version": version(run)}
	if prog, err := r.engine.ProgramOf(r.Context(), run); err == nil {
		now["source"] = excerptAt(prog, placeOf(prog, &step, node))
	}
	return now, calm, nil
}

// placeOf gives where the author wrote a step: the line that failed, or else its function, component or node.
func placeOf(prog *dsl.Program, step *interp.Step, node string) syntax.Position {
	if step.Error != nil && len(step.Error.Trace) > 0 {
		place, _, _ := strings.Cut(step.Error.Trace[0], " in ")
		if fields := strings.Split(place, ":"); len(fields) == 3 {
			if line, err := strconv.ParseInt(fields[1], 10, 32); err == nil {
				return syntax.MakePosition(&fields[0], int32(line), 1)
			}
		}
	}
	if c := prog.Component(step.Name); c != nil && c.Kind == step.Kind {
		return c.Pos
	}
	n := prog.Node(node)
	if n == nil {
		return syntax.Position{}
	}
	if n.Kind == dsl.StepNode && n.Body.Name == "" {
		n = n.Body
	}
	if fn, ok := n.Fn.(interface{ Position() syntax.Position }); ok {
		return fn.Position()
	}
	if n.Component != nil {
		return n.Component.Pos
	}
	return n.Pos
}

type excerpt struct {
	File  string   `json:"file"`
	Line  int      `json:"line"`
	First int      `json:"first"` // the number of Lines[0]
	Lines []string `json:"lines"`
}

func excerptAt(prog *dsl.Program, pos syntax.Position) *excerpt {
	if !pos.IsValid() {
		return nil
	}
	text, ok := prog.Source(pos.Filename())
	lines, line := strings.Split(text, "\n"), int(pos.Line)
	if !ok || line < 1 || line > len(lines) {
		return nil
	}
	first := max(1, line-2)
	return &excerpt{pos.Filename(), line, first, lines[first-1 : min(len(lines), line+7)]}
}

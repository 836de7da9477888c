package interp

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// pathsFrom lists the addresses of a step and of all that followed it in its branch. Of
// several visits it takes the one nearest to the failure, else the last. It looks in placed
// children only for a step that the root has not run itself.
func (e *Engine) pathsFrom(ctx context.Context, root *stores.Run, step string) ([]string, error) {
	sum, err := summaryOf(root)
	if err != nil {
		return nil, err
	}
	v := visits{step: step, names: map[string]bool{}}
	v.prog, _ = e.pinned(ctx, root.Program) // if it does not load, the retry says so
	if sum.Fault != nil {
		v.failedAt = sum.Fault.Path
	}
	if err = v.look(ctx, e, root); err == nil && v.from == "" {
		var tree []stores.Run
		tree, err = e.session.Runs(ctx, stores.RunFilter{Root: root.ID})
		for i := len(tree) - 1; i >= 0 && err == nil; i-- {
			err = v.look(ctx, e, &tree[i])
		}
	}
	if err != nil {
		return nil, err
	}
	if v.from == "" {
		return nil, refuse(ErrInvalid, "run %s has no step named %s; it has %s", root.ID, step, strings.Join(slices.Sorted(maps.Keys(v.names)), ", "))
	}
	paths := []string{v.from}
	for id := v.run; id != ""; {
		row, err := e.row(ctx, id)
		if err != nil {
			return nil, err
		}
		events, err := e.history(ctx, id)
		if err != nil {
			return nil, err
		}
		paths, id = append(paths, followers(events, v.from)...), row.Parent
	}
	return paths, nil
}

// visits picks one visit to a step out of histories.
type visits struct {
	step, failedAt string
	from, run      string          // the best so far
	names          map[string]bool // of all the steps that were seen
	prog           *dsl.Program    // that the run is on
}

func (v *visits) look(ctx context.Context, e *Engine, row *stores.Run) error {
	events, err := e.history(ctx, row.ID)
	seen := v.outdated(events)
	for _, ev := range events {
		if ev.Type != journal.StepEvent || ev.Entry.Label == "" || seen[ev.Path] || strings.Contains(ev.Path, "/"+slotUndo) {
			continue
		}
		seen[ev.Path], v.names[ev.Entry.Label] = true, true
		named := ev.Entry.Label == v.step || ev.Entry.Step == v.step && strings.HasSuffix(v.step, "/"+ev.Entry.Label)
		if named && (branchesApart(ev.Path, v.failedAt) == "" || v.from == "" || branchesApart(v.from, v.failedAt) != "") {
			v.from, v.run = ev.Path, row.ID
		}
	}
	return err
}

// outdated gives the addresses that steps had on older code alone. What follows one of those now
// need not follow its step. A step has left if the code lacks it, or a step around it has since finished without it.
func (v *visits) outdated(events []journal.Event) map[string]bool {
	moves, left, caught := 0, map[string]bool{}, map[string]bool{}
	last, finished := map[string]int{}, map[string]int{} // after how many moves
	nodes := map[string]string{}
	for _, ev := range events {
		switch {
		case beginsPass(&ev) && ev.Entry.ID != "":
			moves++
		case ev.Type == journal.MarkEvent && baseName(ev.Path) == slotCaught:
			caught[parentPath(ev.Path)] = true
		case ev.Type == journal.StepEvent && ev.Entry.Label != "":
			if last[ev.Path], nodes[ev.Path] = moves, ev.Entry.Step; ev.Entry.State == journal.Done {
				finished[ev.Path] = moves
			}
		}
	}
	for path, at := range last {
		if at == moves {
			continue
		}
		left[path] = v.prog != nil && strings.Contains(nodes[path], "/") && v.prog.Node(nodes[path]) == nil
		for above := parentPath(path); above != "" && !caught[above] && !left[path]; above = parentPath(above) {
			left[path] = finished[above] > at
		}
	}
	return left
}

// followers lists the work that came after the step at from, in its branch. Each
// retry goes through the flow again, and what any of them did first is left out.
func followers(events []journal.Event, from string) (paths []string) {
	earlier, later := map[string]bool{}, map[string]bool{}
	reached := "" // how much of from this time through has come to
	for _, ev := range events {
		if ev.Type == journal.RetryEvent {
			reached = ""
		}
		if ev.Type != journal.EffectEvent && ev.Type != journal.MarkEvent && ev.Type != journal.StepEvent || under(ev.Path, "/"+slotUndo) {
			continue
		}
		shared, path := ev.Path, "" // path is where the event parts from from
		for !under(from, shared) {
			shared, path = parentPath(shared), shared
		}
		if len(shared) > len(reached) {
			reached = shared
		}
		switch name := baseName(path); {
		case path == "" || shared == from || name == slotEpoch || branchesApart(path, from) != "":
		case len(shared) == len(reached):
			earlier[path] = name != slotCaught && name != slotHandler // those skip the flow that they belong to
		case !later[path]:
			later[path], paths = true, append(paths, path)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return earlier[path] })
}

// branchesApart gives the branch of a fan-out that holds a but not b, if the two
// addresses part there.
func branchesApart(a, b string) string {
	as, bs := strings.Split(a, "/"), strings.Split(b, "/")
	for i := range min(len(as), len(bs)) {
		if as[i] != bs[i] {
			if strings.HasPrefix(as[i], branchPrefix) && strings.HasPrefix(bs[i], branchPrefix) {
				return as[i]
			}
			break
		}
	}
	return ""
}

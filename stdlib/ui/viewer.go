package ui

import (
	"errors"
	"slices"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stores"
)

// A viewer is who is looking. One who is no operator sees what a caller over the
// network would: their own runs from outside, with no steps, code or operators' pauses.
type viewer struct {
	*auth.Identity
	allTenants bool
	starts     []*dsl.Component // for one who is no operator
}

func (v viewer) mayStart(c *dsl.Component) bool {
	return v.Operator || slices.ContainsFunc(v.starts, func(s *dsl.Component) bool { return s.Name == c.Name })
}

func (v viewer) sees(run *interp.Run) bool {
	return v.allTenants || v.Sees(run) && (v.Operator || run.ID == run.RootID)
}

// filter selects the root runs that the viewer sees.
func (v viewer) filter() stores.RunFilter {
	f := stores.RunFilter{RootsOnly: true}
	if !v.allTenants {
		f.Tenant = &v.Tenant
	}
	if !v.Operator {
		f.Owner = &v.Owner
	}
	return f
}

// trim takes from a run what the viewer may not see.
func (v viewer) trim(run *interp.Run) *interp.Run {
	if !v.Operator {
		run.Pauses, run.Signals = slices.DeleteFunc(run.Pauses, func(p interp.Pause) bool { return !v.Answers(&p) }), nil
		if run.Error != nil {
			e := v.Why(run)
			run.Error = &interp.Error{Code: e.Code, Message: e.Message}
		}
	}
	return run
}

func (v viewer) mustOperate() error {
	if !v.Operator {
		return refusal{errForbidden, "only an operator may do this"}
	}
	return nil
}

// run reads a run. One that the viewer may not see is refused as a missing one is.
func (r *request) run(id string) (*interp.Run, error) {
	run, err := r.engine.Get(r.Context(), id)
	if err = absent(err, err == nil && r.sees(run), "there is no run with the id "+id); err != nil {
		return nil, err
	}
	return r.trim(run), nil
}

// absent gives one error for what was not found and what is not visible.
func absent(err error, visible bool, text string) error {
	if errors.Is(err, interp.ErrNotFound) || err == nil && !visible {
		return refusal{interp.ErrNotFound, text}
	}
	return err
}

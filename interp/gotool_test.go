package interp_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/agrun/agrun/interp"
)

func TestGoToolTypesAndFailures(t *testing.T) {
	type Line struct {
		Cents int `json:"cents"`
	}
	type Order struct {
		Lines []Line `json:"lines"`
		Note  string `json:"note,omitempty"`
	}
	var keys []string
	r := newRig(t, `
workflow("typed", [double, lambda order: [order.note, order.lines[0].cents]])
workflow("retried", step(flaky, retry = 1))
workflow("panics", step(boom, on_error = {"step.error": lambda e: e.message}))`,
		interp.Tool("double", func(ctx context.Context, o Order) (Order, error) {
			o.Lines[0].Cents *= 2
			o.Note = interp.InfoOf(ctx).Tenant
			return o, nil
		}, interp.ToolOptions{ReadOnly: true}),
		interp.Tool("flaky", func(ctx context.Context, n int) (int, error) {
			if keys = append(keys, interp.IdempotencyKey(ctx)); len(keys) == 1 {
				return 0, errors.New("busy")
			}
			return n, nil
		}, interp.ToolOptions{Idempotent: true}),
		write("crash", func(context.Context, int) (int, error) { panic("after paying") }),
		write("pay", func(context.Context, int) (int, error) {
			return 0, fmt.Errorf("charging: %w", context.DeadlineExceeded)
		}),
		interp.Tool("boom", func(context.Context, int) (int, error) { panic("oh") }, interp.ToolOptions{Idempotent: true}),
	).open()

	r.wantOutput(r.run(interp.Request{Start: "typed", Tenant: "acme", Input: Order{Lines: []Line{{21}}}}), `["acme",42]`)
	if r.wantOutput(r.run(interp.Request{Start: "retried", Input: 1}), "1"); keys[0] == "" || keys[0] != keys[1] {
		t.Errorf("the attempts had the keys %q", keys)
	}
	r.wantOutput(r.run(interp.Request{Start: "panics", Input: 1}), `"boom panicked: oh"`)
	for _, name := range []string{"pay", "crash"} {
		if run := r.run(interp.Request{Start: name, Input: 1}); len(run.Pauses) != 1 || run.Pauses[0].Name != "outcome-unknown" {
			t.Errorf("the write %s, which may have arrived, left the run %s: %v", name, run.Status, run.Err())
		}
	}
}

package interp_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/agrun/agrun/interp"
)

// BenchmarkFlows is for profiling. Each operation is 500 steps.
func BenchmarkFlows(b *testing.B) {
	for _, flow := range []struct {
		name, source string
		runs, size   int
	}{
		{"pure", `[lambda v: v] * 500`, 1, 200},
		{"chain", `[write] * 500`, 1, 200},
		{"large", `[write] * 500`, 1, 50_000},
		{"runs", `[write] * 10`, 50, 200},
		{"children", `[lambda v: [v] * 500, each(child, max_concurrency = 64)]`, 1, 200},
		{"placed", `[lambda v: [v] * 500, each(child, max_concurrency = 64, placement = "any")]`, 1, 200},
	} {
		b.Run(flow.name, func(b *testing.B) {
			filler := strings.Repeat("x", flow.size)
			write := interp.Tool("write", func(ctx context.Context, _ string) (string, error) {
				return fmt.Sprintf("%p%s", ctx, filler), nil
			}, interp.ToolOptions{})
			r := newRig(b, `child = workflow("child", write)`+"\n"+`workflow("main", `+flow.source+`)`, write).open()
			b.ReportAllocs()
			for b.Loop() {
				var all errgroup.Group
				for range flow.runs {
					all.Go(func() error {
						run, err := r.Run(b.Context(), interp.Request{Input: ""})
						if err != nil {
							return err
						}
						return run.Err()
					})
				}
				r.check(all.Wait())
			}
		})
	}
}

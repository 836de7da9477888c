// Package abreast makes a few reads at a time, so that a long list does not wait
// for a distant store once for each of its items.
package abreast

import (
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// width leaves half of a PostgreSQL store's connections to the runs.
const width = 4

// Map gives read's result for each item, in order, or else one of its errors.
func Map[T, R any](items []T, read func(T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	var next atomic.Int64
	var all errgroup.Group
	for range min(width, len(items)) {
		all.Go(func() (err error) {
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				if results[i], err = read(items[i]); err != nil {
					next.Store(int64(len(items)))
					break
				}
			}
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}

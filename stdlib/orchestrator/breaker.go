package orchestrator

import (
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/interp"
)

// A breaker counts a route's failures in a row. It is in the store, so all workers
// share it; and it is a tenant's own, so one tenant's input cannot close a route to another.
type breaker struct {
	*turn
	key string
	row starlark.Value // nil while the route is well
}

type failures struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"` // of a failure, or of a trial's start
}

// breaker gives a route's breaker, or nil while it is open. Once it has rested, one message gets through as a trial.
func (t *turn) breaker(r *route) (_ *breaker, err error) {
	b := &breaker{turn: t, key: "b/" + r.id}
	b.row, err = t.table.Get(b.key)
	f, err := decoded[failures](b.row, err)
	if err != nil || f == nil || f.Count < t.tolerance {
		return b, err
	}
	if t.began.Sub(f.Last) < t.reset {
		return nil, nil
	}
	f.Last = t.began
	if first, err := t.table.Swap(b.row, interp.Row{Key: b.key, Value: encoded(f)}); !first {
		return nil, err
	}
	b.row = encoded(f)
	return b, nil
}

// note records how the handler did.
func (b *breaker) note(ok bool) error {
	if ok && b.row == nil {
		return nil
	} else if ok {
		return b.table.Put(interp.Row{Key: b.key})
	}
	now, err := b.now()
	for swapped := false; !swapped && err == nil; {
		var f *failures
		b.row, err = b.table.Get(b.key)
		if f, err = decoded[failures](b.row, err); err != nil {
			break
		}
		next := failures{1, now}
		if f != nil {
			next.Count += f.Count
		}
		swapped, err = b.table.Swap(b.row, interp.Row{Key: b.key, Value: encoded(next)})
	}
	return err
}

package postgres

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/stores"
)

const (
	defaultLease = 30 * time.Second
	// leaveTimeout bounds Close when the server does not answer.
	leaveTimeout = 5 * time.Second
	// pruneBatch is how many roots one transaction removes.
	pruneBatch = 64
)

// A session is one row of agrun.workers, and the calls that are made in its name.
type session struct {
	store  *Store
	worker stores.Worker
	id     int64
	epoch  atomic.Int64
	closed atomic.Bool

	life context.Context // ends with Close
	end  context.CancelFunc
	wg   sync.WaitGroup

	commits  committer
	claims   claimer
	bus      bus
	presence presence
}

// Join implements [stores.Store]. The session is a [stores.Relay], a [stores.Counter] and a [stores.Gatherer].
func (st *Store) Join(ctx context.Context, w stores.Worker) (stores.Session, error) {
	w.Lease = cmp.Or(max(w.Lease, 0), defaultLease)
	s := &session{store: st, worker: w, id: rand.Int64()}
	s.life, s.end = context.WithCancel(context.Background())
	s.presence.enter(st.lockDir, s.id)
	listening := make(chan error, 1)
	go func() { listening <- s.listen(ctx) }()
	var epoch int64
	err := s.call(ctx, &epoch, `SELECT (agrun.register($1, $2, $3)).epoch`, w.App, s.id, w.Lease)
	s.epoch.Store(epoch)
	if err = cmp.Or(err, <-listening); err != nil {
		_ = s.Close() // the first error says more
		return nil, err
	}
	return s, nil
}

func (s *session) Renew(ctx context.Context) error {
	known, epoch := s.epoch.Load(), int64(0)
	if err := s.call(ctx, &epoch, `SELECT agrun.renew($1, $2, $3, $4)`, s.worker.App, s.id, s.worker.Lease, known); err != nil || epoch == known {
		return err
	}
	s.epoch.Store(epoch)
	s.announce(stores.Notice{Kind: stores.NoticeWork})
	return stores.ErrFenced
}

func (s *session) Prune(ctx context.Context, before time.Time, limit int) (total int, err error) {
	for more := true; more; {
		most, removed := pruneBatch, 0
		if limit > 0 {
			most = min(most, limit-total)
		}
		if err := s.call(ctx, &removed, `SELECT agrun.prune($1, $2, $3)`, s.worker.App, before, most); err != nil {
			return total, err
		}
		total += removed
		more = removed == most && total != limit
	}
	first, stop := stores.DatedSpace("", time.Time{}), stores.DatedSpace("", before)
	if err := s.call(ctx, nil, `SELECT agrun.prune_dated($1, $2, $3)`, s.worker.App, first.Name, stop.Name); err != nil {
		return total, err
	}
	return total, s.call(ctx, nil, `SELECT agrun.prune_programs($1)`, s.worker.App)
}

// Close does not wait for calls under way. A lease that one of them takes after
// it runs out like any other.
func (s *session) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	err := s.dismiss(ctx, s.id, false, nil)
	s.flush(ctx)
	s.end()
	s.wg.Wait()
	s.presence.leave(err == nil)
	return err
}

// dismiss ends a worker's leases. It sets known, unless nil, to whether the server knew that worker.
func (s *session) dismiss(ctx context.Context, worker int64, crashed bool, known *bool) error {
	var freed *int64
	err := s.call(ctx, &freed, `SELECT agrun.leave($1, $2)`, worker, crashed)
	if freed != nil && *freed > 0 {
		s.announce(stores.Notice{Kind: stores.NoticeWork})
	}
	if known != nil {
		*known = freed != nil
	}
	return err
}

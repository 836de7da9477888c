package bolt

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/ledger"
	"github.com/agrun/agrun/stores/bolt/internal/share"
)

// leaveTimeout bounds Close when the process that holds the file does not answer.
const leaveTimeout = 5 * time.Second

// A session turns the contract's calls into requests to whichever process holds the file.
type session struct {
	member *share.Member
	caller ledger.Caller
	claims atomic.Uint64
	lapses atomic.Uint64 // how many losses of its leases Renew has reported
	closed atomic.Bool
}

func (s *session) do(ctx context.Context, q ledger.Request) (a ledger.Answer, err error) {
	if s.closed.Load() {
		return a, stores.ErrClosed
	}
	q.Caller = s.caller
	if err := s.member.Do(ctx, &q, &a); err != nil {
		return ledger.Answer{}, err
	}
	return a, nil
}

func (s *session) Commit(ctx context.Context, c *stores.Commit) (stores.Outcome, error) {
	a, err := s.do(ctx, ledger.Request{Op: ledger.OpCommit, Commit: c})
	return a.Outcome, err
}

func (s *session) Claim(ctx context.Context, c stores.Claim) (stores.Claimed, error) {
	a, err := s.do(ctx, ledger.Request{Op: ledger.OpClaim, Claim: c, Serial: s.claims.Add(1)})
	return a.Claimed, err
}

func (s *session) Renew(ctx context.Context) error {
	known := s.lapses.Load()
	a, err := s.do(ctx, ledger.Request{Op: ledger.OpRenew, Serial: known})
	if err == nil && a.Count != known {
		s.lapses.Store(a.Count)
		return stores.ErrFenced
	}
	return err
}

func (s *session) Runs(ctx context.Context, f stores.RunFilter) ([]stores.Run, error) {
	a, err := s.do(ctx, ledger.Request{Op: ledger.OpRuns, Runs: &f})
	return a.Runs, err
}

func (s *session) Records(ctx context.Context, run string, r stores.Range) ([]stores.Record, error) {
	a, err := s.do(ctx, ledger.Request{Op: ledger.OpRecords, Run: run, Range: r})
	return a.Records, err
}

func (s *session) Pauses(ctx context.Context, f stores.PauseFilter) ([]stores.Pause, error) {
	a, err := s.do(ctx, ledger.Request{Op: ledger.OpPauses, Pauses: &f})
	return a.Pauses, err
}

func (s *session) Cells(ctx context.Context, space stores.Space, r stores.Range) ([]stores.Cell, error) {
	a, err := s.do(ctx, ledger.Request{Op: ledger.OpCells, Space: space, Range: r})
	return a.Cells, err
}

// Count implements [stores.Counter].
func (s *session) Count(ctx context.Context, now time.Time) (stores.Census, error) {
	a, err := s.do(ctx, ledger.Request{Op: ledger.OpCount, Claim: stores.Claim{Now: now}})
	return a.Census, err
}

func (s *session) Prune(ctx context.Context, before time.Time, limit int) (int, error) {
	a, err := s.do(ctx, ledger.Request{Op: ledger.OpPrune, Before: before, Limit: limit})
	return int(a.Count), err
}

// Close does not wait for calls under way. A lease that one of them takes after
// it runs out like any other.
func (s *session) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	return s.member.Do(ctx, &ledger.Request{Op: ledger.OpLeave, Caller: s.caller}, new(ledger.Answer))
}

package postgres

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/agrun/agrun/stores"
)

type claimer struct {
	serial atomic.Int64
	tenant atomic.Pointer[string] // the last that was served
}

const claimSQL = `SELECT coalesce(id, ''), coalesce(status, ''), root, parent, tenant, owner, thread, start, program, digest, nonce,
	keep, cap, created, updated, wake, state, token, seq, mail, crashes, crashed FROM agrun.claim($1, $2, $3, $4, $5, $6, $7, $8)`

func (s *session) Claim(ctx context.Context, c stores.Claim) (got stores.Claimed, err error) {
	s.sweep(ctx)
	var doubted int64 // a claim that may have taken runs, though its answer was lost
	var reaped bool
	scan := func(row pgx.CollectableRow) (stores.Run, error) { return scanRun(row, &reaped) }
	err = s.retry(ctx, func(ctx context.Context) (err error) {
		if doubted != 0 {
			if err := s.unclaim(ctx, doubted); err != nil {
				return err
			}
		}
		last := ""
		if tenant := s.claims.tenant.Load(); tenant != nil {
			last = *tenant
		}
		doubted = s.claims.serial.Add(1)
		got.Runs, err = collect(ctx, s, s.store.mode, scan, claimSQL,
			s.worker.App, s.id, s.worker.Lease, doubted, c.Now, min(max(c.Max, 0), math.MaxInt32/2), c.Root, last)
		return err
	})
	if err != nil {
		if doubted != 0 {
			go s.unclaim(s.life, doubted) //nolint:errcheck // it tries until Close, which frees those runs too
		}
		return stores.Claimed{}, err
	}
	if n := len(got.Runs) - 1; n >= 0 {
		got.Runs, got.Next = got.Runs[:n], got.Runs[n].Wake
	}
	if n := len(got.Runs); n > 0 && c.Root == "" {
		s.claims.tenant.Store(new(got.Runs[n-1].Tenant))
	}
	if reaped { // there may be more runs than this claim took, and more dead workers
		s.announce(stores.Notice{Kind: stores.NoticeWork})
	}
	return got, nil
}

func (s *session) unclaim(ctx context.Context, serial int64) error {
	err := s.call(ctx, nil, `SELECT agrun.unclaim($1, $2, $3, $4)`, s.worker.App, s.id, s.worker.Lease, serial)
	if err == nil {
		s.announce(stores.Notice{Kind: stores.NoticeWork})
	}
	return err
}

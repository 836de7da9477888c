package postgres

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/agrun/agrun/stores"
)

// callTimeout gives up on a connection that has gone silent with data unacknowledged,
// which keep-alive probes do not notice. It doubles each time, for calls that are just slow.
const callTimeout = 20 * time.Second

// An outage logs the loss of the server once, however many calls meet it.
type outage struct {
	log  *slog.Logger
	down atomic.Bool
}

func (o *outage) failed(err error) {
	if !o.down.Swap(true) {
		o.log.Warn("lost the connection to PostgreSQL; trying again", "error", err)
	}
}

func (o *outage) succeeded() {
	if o.down.Load() && o.down.Swap(false) {
		o.log.Info("connected to PostgreSQL again")
	}
}

func codeOf(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// collided reports that another transaction got in the way, and this one was undone.
func collided(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (strings.HasPrefix(e.Code, "40") || e.Code == "55P03" || e.Code == "23505" && e.ConstraintName == "runs_by_id")
}

// lost reports that the server could not be reached, or that its answer did not come.
func lost(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if code := codeOf(err); code != "" { // the last is a primary that has become a standby
		return strings.HasPrefix(code, "08") || strings.HasPrefix(code, "57P") || code == "53300" || code == "25006"
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed)
}

// retry calls once until the server has answered it, ctx ends or the session is closed.
func (s *session) retry(ctx context.Context, once func(context.Context) error) error {
	timeout := callTimeout
	for delay := 2 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if s.life.Err() != nil {
			return stores.ErrClosed
		}
		call, cancel := context.WithTimeout(ctx, timeout)
		stop := context.AfterFunc(s.life, cancel)
		err := once(call)
		cut := call.Err() != nil
		stop()
		cancel()
		switch {
		case err == nil:
			s.store.outage.succeeded()
			return nil
		case ctx.Err() != nil || s.life.Err() != nil:
			continue
		case cut:
			timeout *= 2
			fallthrough
		case lost(err):
			s.store.outage.failed(err)
			if cut || codeOf(err) == "25006" { // the other connections lead to the same place
				s.store.pool.Reset()
			}
		case !collided(err):
			return err
		}
		pause(ctx, delay)
	}
}

// pause waits for about d, so that workers do not come back in step.
func pause(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d/2 + rand.N(d))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}

// collect runs a statement once, and reads its rows.
func collect[T any](ctx context.Context, s *session, mode pgx.QueryExecMode, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, err := s.store.pool.Query(ctx, sql, append([]any{mode}, args...)...)
	if err != nil {
		return nil, err
	}
	return pgx.AppendRows([]T(nil), rows, scan)
}

// call runs a function that is safe to repeat, and stores its result in result unless that is nil.
func (s *session) call(ctx context.Context, result any, sql string, args ...any) error {
	return s.retry(ctx, func(ctx context.Context) error {
		return s.store.pool.QueryRow(ctx, sql, append([]any{s.store.mode}, args...)...).Scan(result)
	})
}

package llm

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// rateLimit holds back a provider's requests within one process. Zero is no limit.
type rateLimit struct {
	Requests    int // a minute
	Tokens      int // a minute, prompts and replies together
	Concurrency int
}

// A limiter enforces a rateLimit. Its nil members are the limits that are not set.
type limiter struct {
	requests, tokens *rate.Limiter
	slots            *semaphore.Weighted
}

func newLimiter(r rateLimit) *limiter {
	var l limiter
	if r.Requests > 0 { // providers enforce a minute's limit over shorter spans too
		l.requests = rate.NewLimiter(rate.Limit(r.Requests)/60, max(r.Requests/60, 1))
	}
	if r.Tokens > 0 {
		l.tokens = rate.NewLimiter(rate.Limit(r.Tokens)/60, r.Tokens)
	}
	if r.Concurrency > 0 {
		l.slots = semaphore.NewWeighted(int64(r.Concurrency))
	}
	return &l
}

// enter waits for a request's turn. Unless it fails, leave must follow.
func (l *limiter) enter(ctx context.Context, promptTokens int64) error {
	if l.slots != nil {
		if err := l.slots.Acquire(ctx, 1); err != nil {
			return err
		}
	}
	err := take(ctx, l.requests, 1)
	if err == nil {
		err = take(ctx, l.tokens, promptTokens)
	}
	if err != nil {
		l.leave(0)
	}
	return err
}

// leave ends a request that used more tokens than enter was told of.
func (l *limiter) leave(more int64) {
	if l.tokens != nil && more > 0 {
		l.tokens.ReserveN(time.Now(), int(min(more, int64(l.tokens.Burst()))))
	}
	if l.slots != nil {
		l.slots.Release(1)
	}
}

// take is bucket.WaitN, except that a request larger than the bucket empties it,
// and that it fails only once ctx has ended, and with ctx's error.
func take(ctx context.Context, bucket *rate.Limiter, n int64) error {
	if bucket == nil {
		return nil
	}
	r := bucket.ReserveN(time.Now(), int(min(n, int64(bucket.Burst()))))
	select {
	case <-time.After(r.Delay()):
		return nil
	case <-ctx.Done():
		r.Cancel()
		return ctx.Err()
	}
}

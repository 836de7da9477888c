package llm

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestLimiterSpacesRequests(t *testing.T) {
	for _, c := range []struct {
		limit        rateLimit
		prompt, more int64
		want         time.Duration
	}{
		{rateLimit{}, 100, 0, 0},
		{rateLimit{Requests: 30}, 100, 0, 6 * time.Second},
		{rateLimit{Tokens: 600}, 100, 200, 40 * time.Second},
		{rateLimit{Tokens: 60}, 1000, 0, 3 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			l, start := newLimiter(c.limit), time.Now()
			for range 4 {
				if err := l.enter(t.Context(), c.prompt); err != nil {
					t.Fatal(err)
				}
				l.leave(c.more)
			}
			if got := time.Since(start).Round(time.Millisecond); got != c.want {
				t.Errorf("%+v: four requests took %s, want %s", c.limit, got, c.want)
			}
		})
	}
}

func TestLimiterBoundsConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(rateLimit{Concurrency: 1})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if first, second := l.enter(ctx, 1), l.enter(ctx, 1); first != nil || !errors.Is(second, context.DeadlineExceeded) {
			t.Fatalf("got %v and %v", first, second)
		}
		l.leave(0)
		if err := l.enter(t.Context(), 1); err != nil {
			t.Fatal(err)
		}
	})
}

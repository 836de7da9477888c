package serve

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

type limitKey struct {
	kind          int
	tenant, owner string
}

const (
	sender = iota
	stranger
	floodLog
)

// A limiter keeps a token bucket for each key. A full bucket is as good as none,
// so it holds only those of the last few seconds.
type limiter struct {
	mu      sync.Mutex
	buckets map[limitKey]*rate.Limiter
	sweepAt int
}

// wait takes a token and gives 0, or else says how long until there is one.
func (l *limiter) wait(key limitKey, perSecond float64, now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := l.buckets[key]
	if b == nil {
		if len(l.buckets) >= l.sweepAt {
			maps.DeleteFunc(l.buckets, func(_ limitKey, b *rate.Limiter) bool { return b.TokensAt(now) >= float64(b.Burst()) })
			l.sweepAt = 2*len(l.buckets) + 1024
		}
		if l.buckets == nil {
			l.buckets = map[limitKey]*rate.Limiter{}
		}
		b = rate.NewLimiter(rate.Limit(perSecond), max(1, int(2*perSecond)))
		l.buckets[key] = b
	}
	if b.AllowN(now, 1) {
		return 0
	}
	return max(time.Millisecond, time.Duration((1-b.TokensAt(now))/perSecond*float64(time.Second)))
}

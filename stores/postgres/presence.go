package postgres

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/agrun/agrun/internal/lockfile"
)

const (
	sweepEvery = 500 * time.Millisecond
	// A dead worker's file is left this long for workers of its own database to find.
	strayAge = time.Hour
)

// A presence is a session's lock file. A file whose lock is free is a dead
// worker's. It only saves waiting for a lease, so nothing fails for want of it.
type presence struct {
	dir, prefix string
	lock        *flock.Flock
	swept       atomic.Int64
}

func (p *presence) enter(dir string, worker int64) {
	host, err := os.Hostname() // locks need not reach across machines that share a folder
	if dir == "" || err != nil || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	p.dir, p.prefix = dir, host+"@"
	if lock := flock.New(filepath.Join(dir, p.prefix+strconv.FormatInt(worker, 10))); lock.Lock() == nil {
		p.lock = lock
	}
}

// leave keeps the file if the server was not told, so that the next worker tells it.
func (p *presence) leave(told bool) {
	if p.lock == nil {
		return
	}
	if told {
		lockfile.Discard(p.lock)
	}
	_ = p.lock.Close()
}

// sweep ends the leases of the workers that have died on this machine.
func (s *session) sweep(ctx context.Context) {
	p, now := &s.presence, time.Now()
	if last := p.swept.Load(); p.dir == "" || now.UnixNano()-last < int64(sweepEvery) || !p.swept.CompareAndSwap(last, now.UnixNano()) {
		return
	}
	files, _ := os.ReadDir(p.dir)
	for _, file := range files {
		number, local := strings.CutPrefix(file.Name(), p.prefix)
		worker, err := strconv.ParseInt(number, 10, 64)
		if !local || err != nil || worker == s.id {
			continue
		}
		// While this is held, a worker that is only starting cannot register.
		lock := flock.New(filepath.Join(p.dir, file.Name()), flock.SetFlag(os.O_RDWR))
		if free, _ := lock.TryLock(); !free {
			continue
		}
		var known bool
		if s.dismiss(ctx, worker, true, &known) == nil {
			if info, err := file.Info(); known || err == nil && now.Sub(info.ModTime()) > strayAge {
				lockfile.Discard(lock)
			}
		}
		_ = lock.Close()
	}
}

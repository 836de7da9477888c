// Package share lets several processes use one state directory.
//
// The process that gets the holder's lock opens the state file and serves its
// ledger on a Unix socket. The others are its guests. When it goes, one of them
// takes its place, and all send again what was left unanswered. That this is
// safe is the ledger's doing.
package share

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/agrun/agrun/internal/lockfile"
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/kv"
	"github.com/agrun/agrun/stores/bolt/internal/ledger"
)

const (
	rosterDir  = "live"
	holderLock = "holder.lock"

	openTimeout = 10 * time.Second
	// While the file changes hands, tries to reach it are this far apart.
	minPause = 500 * time.Microsecond
	maxPause = 20 * time.Millisecond
)

// A Member is one process's place in a state directory. It is safe for concurrent use.
type Member struct {
	dir      string
	roster   roster
	opts     kv.Options
	process  uint64
	presence *flock.Flock

	life context.Context // ends with Close
	end  context.CancelFunc

	holder     atomic.Pointer[holder] // once set, it stays
	guest      atomic.Pointer[guest]
	connecting chan struct{} // a lock that can be waited for with a context
	closed     bool          // guarded by connecting

	mu    sync.Mutex
	joins map[uint64]ledger.Request // by session, to be sent to each new holder
}

// Open joins the state directory dir, creating it if need be.
func Open(dir string, opts kv.Options) (*Member, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	m := &Member{
		dir: dir, roster: roster(filepath.Join(dir, rosterDir)), opts: opts,
		connecting: make(chan struct{}, 1), joins: map[uint64]ledger.Request{},
	}
	if err := os.MkdirAll(string(m.roster), 0o700); err != nil {
		return nil, fmt.Errorf("cannot use %s as the state directory: %w", dir, err)
	}
	if m.process, m.presence, err = m.roster.enter(); err != nil {
		return nil, err
	}
	m.life, m.end = context.WithCancel(context.Background())
	ctx, cancel := context.WithTimeout(m.life, openTimeout)
	defer cancel()
	if err := m.connect(ctx); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// Process returns the id that sessions of this member must carry.
func (m *Member) Process() uint64 { return m.process }

// connect returns once the member is the holder or has reached it.
func (m *Member) connect(ctx context.Context) error {
	select {
	case m.connecting <- struct{}{}:
		defer func() { <-m.connecting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		if m.life.Err() != nil {
			return stores.ErrClosed
		}
		if g := m.guest.Load(); m.holder.Load() != nil || g != nil && !g.lost() {
			return nil
		}
		if held, err := m.tryToHold(); held || err != nil {
			return err
		}
		err := m.visit(ctx)
		if err == nil || errors.Is(err, errVersion) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%s is in use, and %w; if that process is stopped, continue or end it: %w", m.dir, err, ctx.Err())
		}
	}
}

func (m *Member) tryToHold() (bool, error) {
	lock := flock.New(m.roster.path(holderLock))
	if locked, err := lock.TryLock(); !locked {
		return false, err
	}
	h, err := m.hold(lock)
	if err != nil {
		return false, errors.Join(err, lock.Unlock())
	}
	m.rejoin(func() { m.holder.Store(h) }, func(q *ledger.Request) { _ = h.ledger.Do(q, nil) })
	return true, nil
}

func (m *Member) visit(ctx context.Context) error {
	conn, err := m.roster.dial(ctx)
	if err != nil {
		return err
	}
	g := newGuest(conn)
	m.rejoin(func() { m.guest.Store(g) }, func(q *ledger.Request) { g.out.send(kindRequest, 0, q.Code) })
	go func() {
		g.listen(m.notify)
		// An idle worker has to go on hearing of work. If this fails, the next call says why.
		_ = m.connect(m.life)
	}()
	return nil
}

// rejoin introduces the sessions to a new holder, switches to it, and makes up
// for the notices that they may have missed.
func (m *Member) rejoin(switchOver func(), join func(*ledger.Request)) {
	m.mu.Lock()
	for _, q := range m.joins {
		join(&q)
	}
	switchOver()
	sessions := slices.Collect(maps.Keys(m.joins))
	m.mu.Unlock()
	for _, session := range sessions {
		m.notify(session, stores.Notice{Kind: stores.NoticeWork})
	}
}

func (m *Member) notify(session uint64, n stores.Notice) {
	m.mu.Lock()
	notify := m.joins[session].Notify
	m.mu.Unlock()
	if notify != nil {
		notify(n)
	}
}

// Do has the holder answer q, whichever process that is or comes to be.
func (m *Member) Do(ctx context.Context, q *ledger.Request, a *ledger.Answer) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if q.Op == ledger.OpJoin || q.Op == ledger.OpLeave {
		m.register(q, q.Op == ledger.OpJoin)
		defer func() { m.register(q, q.Op == ledger.OpJoin && err == nil) }()
	}
	if h := m.holder.Load(); h != nil {
		return h.ledger.Do(q, a)
	}
	switch q.Op {
	case ledger.OpClaim:
		return m.claim(ctx, *q, a)
	case ledger.OpCommit:
		q.Commit = repeatable(q.Commit)
	}
	return m.send(ctx, q, a)
}

func (m *Member) register(q *ledger.Request, joined bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if joined {
		m.joins[q.Session.Number] = *q
	} else {
		delete(m.joins, q.Session.Number)
	}
}

func (m *Member) send(ctx context.Context, q *ledger.Request, a *ledger.Answer) error {
	for {
		if h := m.holder.Load(); h != nil {
			return h.ledger.Do(q, a)
		}
		if g := m.guest.Load(); !g.lost() {
			if err := g.do(ctx, q, a); !errors.Is(err, errLost) {
				return err
			}
			q.Again = true
		}
		if err := m.connect(ctx); err != nil {
			return err
		}
	}
}

// claim sees a claim through even if its caller goes, and then gives the runs
// back. Otherwise the session would renew leases that it knows nothing of.
func (m *Member) claim(ctx context.Context, q ledger.Request, a *ledger.Answer) error {
	var got ledger.Answer
	done := make(chan error)
	go func() {
		err := m.send(m.life, &q, &got)
		select {
		case done <- err:
		case <-ctx.Done():
			q.Op = ledger.OpUnclaim
			_ = m.send(m.life, &q, &got)
		}
	}()
	select {
	case err := <-done:
		*a = got
		if errors.Is(err, context.Canceled) {
			return stores.ErrClosed
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// repeatable gives mail that has no key or nonce one, so that it arrives once
// however often it is sent. A commit with an Update is known by that.
func repeatable(c *stores.Commit) *stores.Commit {
	if c.Update != nil || len(c.Mail) == 0 {
		return c
	}
	keyed := *c
	keyed.Mail = slices.Clone(c.Mail)
	for i := range keyed.Mail {
		m := &keyed.Mail[i]
		if m.Key == "" {
			m.Key = rand.Text()
		}
		if m.Nonce == "" {
			m.Nonce = rand.Text()
		}
	}
	return &keyed
}

// Backup writes a copy of the state file.
func (m *Member) Backup(ctx context.Context, w io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	for {
		if m.life.Err() != nil {
			return stores.ErrClosed
		}
		if err := errors.Join(ctx.Err(), m.connect(ctx)); err != nil {
			return err
		}
		if h := m.holder.Load(); h != nil {
			return h.db.Backup(cancellable{ctx, w})
		}
		begun, err := fetchBackup(ctx, m.roster, w)
		if !errors.Is(err, errLost) {
			return err
		}
		if begun && ctx.Err() == nil {
			return fmt.Errorf("the backup is incomplete: %w; take it again", err)
		}
		time.Sleep(maxPause)
	}
}

type cancellable struct {
	ctx context.Context
	w   io.Writer
}

func (c cancellable) Write(b []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.w.Write(b)
}

// Close leaves the directory. From then on the process counts as dead.
func (m *Member) Close() (err error) {
	m.end()
	m.connecting <- struct{}{}
	defer func() { <-m.connecting }()
	if m.closed {
		return nil
	}
	m.closed = true
	lockfile.Discard(m.presence)
	if g := m.guest.Load(); g != nil {
		g.close()
	}
	if h := m.holder.Load(); h != nil {
		return h.close()
	}
	return nil
}

package share

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/codec"
	"github.com/agrun/agrun/stores/bolt/internal/kv"
	"github.com/agrun/agrun/stores/bolt/internal/ledger"
)

// A holder has the state file open, and answers the other processes.
type holder struct {
	lock     *flock.Flock
	roster   roster
	db       *kv.DB
	ledger   *ledger.Ledger
	address  address
	listener net.Listener
	stop     context.CancelFunc
	serving  sync.WaitGroup
}

// hold takes the state file. lock is locked, and becomes the holder's on success.
func (m *Member) hold(lock *flock.Flock) (*holder, error) {
	db, err := kv.Open(m.dir, m.opts)
	if err != nil {
		return nil, err
	}
	h := &holder{lock: lock, roster: m.roster, db: db}
	if h.listener, h.address, err = m.roster.listen(m.process); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	m.roster.sweep()
	h.ledger = ledger.New(db, func(process uint64) bool { return process == m.process || m.roster.alive(process) })
	ctx, stop := context.WithCancel(context.Background())
	h.stop = stop
	h.serving.Go(func() { h.accept(ctx) })
	return h, nil
}

func (h *holder) accept(ctx context.Context) {
	for {
		conn, err := h.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(maxPause) // out of file descriptors, most likely
			continue
		}
		h.serving.Go(func() {
			hangUp := func() { _ = conn.Close() }
			defer context.AfterFunc(ctx, hangUp)()
			defer hangUp()
			h.serve(conn)
		})
	}
}

func (h *holder) serve(conn net.Conn) {
	if _, err := io.WriteString(conn, h.address.greeting()); err != nil {
		return
	}
	in, out := newReceiver(conn), &sender{conn: conn}
	for {
		k, number, body, err := in.next()
		if err != nil {
			return
		}
		if k == kindBackup {
			_, _ = conn.Write(appendMessage(nil, kindAnswer, 0, verdictOf(h.db.Backup(chunker{conn})).code))
			return
		}
		q := new(ledger.Request)
		if q.Code(&body); body.Err() != nil || !q.Whole() {
			return
		}
		answer := func() {
			var a ledger.Answer
			v := verdictOf(h.ledger.Do(q, &a))
			out.send(kindAnswer, number, func(c *codec.Coder) { v.code(c); a.Code(c) })
		}
		if q.Op != ledger.OpJoin {
			h.serving.Go(answer)
			continue
		}
		q.Notify = func(n stores.Notice) {
			out.send(kindNotice, q.Session.Number, func(c *codec.Coder) { ledger.CodeNotice(c, &n) })
		}
		answer() // before the session's next request is read
	}
}

// A chunker sends a backup as fast as the other end takes it.
type chunker struct{ conn net.Conn }

func (w chunker) Write(b []byte) (int, error) {
	if _, err := w.conn.Write(appendMessage(nil, kindChunk, 0, func(c *codec.Coder) { codec.Bytes(c, &b) })); err != nil {
		return 0, err
	}
	return len(b), nil
}

// close hangs up on the others, who send what was unanswered to the next holder.
func (h *holder) close() error {
	_ = h.listener.Close()
	h.stop()
	h.serving.Wait()
	h.roster.removeSocket(h.address)
	h.ledger.Close()
	return errors.Join(h.db.Close(), h.lock.Unlock())
}

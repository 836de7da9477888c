package share

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/codec"
	"github.com/agrun/agrun/stores/bolt/internal/ledger"
)

// errLost means that the holder went away, before or after doing what was asked.
var errLost = errors.New("the process that held the state file has gone")

// A guest is a connection to the holder, which many calls share.
type guest struct {
	out  sender
	gone chan struct{}

	mu      sync.Mutex
	last    uint64
	waiting map[uint64]chan<- reply
}

type reply struct {
	verdict verdict
	answer  ledger.Answer
}

func newGuest(conn net.Conn) *guest {
	return &guest{out: sender{conn: conn}, gone: make(chan struct{}), waiting: map[uint64]chan<- reply{}}
}

// listen reads answers and notices until the connection ends.
func (g *guest) listen(notify func(session uint64, n stores.Notice)) {
	defer close(g.gone)
	defer g.close()
	for in := newReceiver(g.out.conn); ; {
		k, number, body, err := in.next()
		if err != nil {
			return
		}
		if k == kindNotice {
			var n stores.Notice
			ledger.CodeNotice(&body, &n)
			notify(number, n)
			continue
		}
		var r reply
		r.verdict.code(&body)
		if r.answer.Code(&body); body.Err() != nil {
			return
		}
		if to := g.take(number); to != nil {
			to <- r
		}
	}
}

func (g *guest) take(number uint64) chan<- reply {
	g.mu.Lock()
	defer g.mu.Unlock()
	to := g.waiting[number]
	delete(g.waiting, number)
	return to
}

func (g *guest) do(ctx context.Context, q *ledger.Request, a *ledger.Answer) error {
	replies := make(chan reply, 1)
	g.mu.Lock()
	g.last++
	number := g.last
	g.waiting[number] = replies
	g.mu.Unlock()
	g.out.send(kindRequest, number, q.Code)
	select {
	case r := <-replies:
		*a = r.answer
		return r.verdict.err()
	case <-g.gone:
		return errLost
	case <-ctx.Done():
		g.take(number)
		return ctx.Err()
	}
}

func (g *guest) lost() bool {
	select {
	case <-g.gone:
		return true
	default:
		return false
	}
}

func (g *guest) close() { _ = g.out.conn.Close() }

// fetchBackup copies the holder's backup to w, over a connection of its own so
// that a slow w holds no other call up. It reports whether it wrote anything.
func fetchBackup(ctx context.Context, r roster, w io.Writer) (begun bool, err error) {
	conn, err := r.dial(ctx)
	if err != nil {
		return false, errLost
	}
	hangUp := func() { _ = conn.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	defer hangUp()
	if _, err := conn.Write(appendMessage(nil, kindBackup, 0, nil)); err != nil {
		return false, errLost
	}
	for in := newReceiver(conn); ; begun = true {
		k, _, body, err := in.next()
		if err != nil {
			return begun, errLost
		}
		if k == kindAnswer {
			var v verdict
			v.code(&body)
			return begun, v.err()
		}
		var chunk []byte
		codec.Bytes(&body, &chunk)
		if _, err := w.Write(chunk); err != nil {
			return true, err
		}
	}
}

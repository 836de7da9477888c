package share

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/codec"
	"github.com/agrun/agrun/stores/bolt/internal/disk"
)

// A message is its length in eight bytes, its kind, a number, and a body.
type kind uint8

const (
	kindRequest kind = iota // the number pairs it with its answer
	kindAnswer              // a verdict, then a ledger.Answer
	kindNotice              // the number is the session's
	kindBackup              // takes the connection over: chunks follow, then an answer
	kindChunk
)

func appendMessage(b []byte, k kind, number uint64, body func(*codec.Coder)) []byte {
	start := len(b)
	c := codec.Writer(binary.BigEndian.AppendUint64(b, 0))
	codec.Int(&c, &k)
	codec.Int(&c, &number)
	if body != nil {
		body(&c)
	}
	b = c.Written()
	binary.BigEndian.PutUint64(b[start:], uint64(len(b)-start-8))
	return b
}

// keptBuffer is the largest buffer that is used again, and the backlog past which
// notices are dropped.
const keptBuffer = 1 << 20

// A receiver reads messages. Each body is good until the next is read.
type receiver struct {
	in  *bufio.Reader
	buf []byte
}

func newReceiver(c io.Reader) *receiver { return &receiver{in: bufio.NewReaderSize(c, 64<<10)} }

func (r *receiver) next() (k kind, number uint64, body codec.Coder, err error) {
	head, err := r.in.Peek(8)
	if err != nil {
		return k, number, body, err
	}
	size, b := binary.BigEndian.Uint64(head), r.buf[:0]
	_, _ = r.in.Discard(8) // they are in the buffer
	// Memory follows what arrives, whatever the length claims.
	for uint64(len(b)) < size {
		have, more := len(b), int(min(size-uint64(len(b)), uint64(max(3*len(b), keptBuffer))))
		b = slices.Grow(b, more)[:have+more]
		if _, err := io.ReadFull(r.in, b[have:]); err != nil {
			return k, number, body, err
		}
	}
	if size <= keptBuffer {
		r.buf = b
	}
	body = codec.Reader(b)
	codec.Int(&body, &k)
	codec.Int(&body, &number)
	return k, number, body, nil
}

// A sender writes messages without making its caller wait, since the process at
// the other end may be stopped. Messages that gather go out in one write.
type sender struct {
	conn    net.Conn
	mu      sync.Mutex
	queued  []byte
	spare   []byte
	writing bool
}

func (s *sender) send(k kind, number uint64, body func(*codec.Coder)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if k == kindNotice && len(s.queued) > keptBuffer {
		return
	}
	s.queued = appendMessage(s.queued, k, number, body)
	if !s.writing {
		s.writing = true
		go s.drain()
	}
}

func (s *sender) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queued) > 0 {
		b := s.queued
		s.queued, s.spare = s.spare, nil
		s.mu.Unlock()
		if _, err := s.conn.Write(b); err != nil {
			_ = s.conn.Close() // its reader takes it from here
		}
		s.mu.Lock()
		if cap(b) <= keptBuffer {
			s.spare = b[:0]
		}
	}
	s.writing = false
}

// A verdict is an error on its way between processes. It keeps its text, and its
// cause if that is one that callers test for.
type verdict struct {
	text  string // empty for success
	cause int    // counted from 1 in causes
}

func causes() []error {
	return []error{stores.ErrFenced, stores.ErrExists, stores.ErrNoProgram, disk.ErrDamaged, syscall.ENOSPC, syscall.EIO}
}

func verdictOf(err error) *verdict {
	if err == nil {
		return &verdict{}
	}
	return &verdict{err.Error(), 1 + slices.IndexFunc(causes(), func(cause error) bool { return errors.Is(err, cause) })}
}

func (v *verdict) code(c *codec.Coder) {
	codec.String(c, &v.text)
	codec.Int(c, &v.cause)
}

func (v *verdict) err() error {
	if v.text == "" {
		return nil
	}
	return v
}

func (v *verdict) Error() string { return v.text }

func (v *verdict) Unwrap() error {
	if v.cause < 1 || v.cause > len(causes()) {
		return nil
	}
	return causes()[v.cause-1]
}

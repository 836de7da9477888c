package postgres

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/fxamacker/cbor/v2"
	"github.com/jackc/pgx/v5"

	"github.com/agrun/agrun/stores"
)

const (
	// maxChunk keeps a notification under the server's 8,000 bytes.
	maxChunk = 7800
	// Past these, what waits to be sent is dropped.
	maxUnsentBytes   = 8 << 20
	maxUnsentNotices = 16384
	// deafPoll is how often a session that cannot listen looks for work.
	deafPoll = 200 * time.Millisecond
)

// A bus carries notices and messages between an app's sessions, through NOTIFY.
//
// A transaction that notifies holds a server-wide lock until it has synced. So
// notices follow their commit in a transaction of their own, which has nothing to
// sync, and all that gathers meanwhile goes in the next. If the process dies in
// between, the others find out when they poll.
type bus struct {
	mu      sync.Mutex
	unsent  packet
	size    int
	sending chan struct{} // closed once nothing is unsent; nil while that is so
}

type packet struct {
	Messages [][]byte
	Notices  []stores.Notice
}

func (s *session) channel() string {
	return fmt.Sprintf("agrun_%s_%x", s.store.channel, xxhash.Sum64String(s.worker.App))
}

// announce tells every session, this one too.
func (s *session) announce(notices ...stores.Notice) {
	s.post(notices)
	s.notifyOwn(notices)
}

func (s *session) notifyOwn(notices []stores.Notice) {
	for i, n := range notices {
		if s.worker.Notify != nil && n.Kind != stores.NoticeSettled && (i == 0 || n != notices[i-1]) {
			s.worker.Notify(n)
		}
	}
}

// post tells the other sessions.
func (s *session) post(notices []stores.Notice) {
	if len(notices) == 0 {
		return
	}
	b := &s.bus
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.unsent.Notices) < maxUnsentNotices {
		b.unsent.Notices = append(b.unsent.Notices, notices...)
	}
	s.sendSoonLocked()
}

// Broadcast implements [stores.Relay].
func (s *session) Broadcast(message []byte) {
	b := &s.bus
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size+len(message) <= maxUnsentBytes && len(b.unsent.Messages) < maxUnsentNotices {
		b.unsent.Messages, b.size = append(b.unsent.Messages, slices.Clone(message)), b.size+len(message)
	}
	s.sendSoonLocked()
}

func (s *session) sendSoonLocked() {
	b := &s.bus
	if b.sending != nil {
		return
	}
	b.sending = make(chan struct{})
	go func() {
		for {
			b.mu.Lock()
			p := b.unsent
			b.unsent, b.size = packet{}, 0
			if len(p.Messages)+len(p.Notices) == 0 {
				close(b.sending)
				b.sending = nil
				b.mu.Unlock()
				return
			}
			b.mu.Unlock()
			s.transmit(p)
		}
	}()
}

// transmit sends a packet as chunks of one transaction, which arrive together and
// in order. It tries once, as a second try could repeat text.
func (s *session) transmit(p packet) {
	seen := map[stores.Notice]bool{}
	p.Notices = slices.DeleteFunc(p.Notices, func(n stores.Notice) bool {
		repeated := seen[n]
		seen[n] = true
		return repeated
	})
	data, _ := cbor.Marshal(p) // it holds only bytes, text and numbers
	text := base64.StdEncoding.EncodeToString(data)
	var chunks []string
	for left := (len(text) - 1) / maxChunk; left >= 0; left-- {
		n := min(len(text), maxChunk)
		chunks, text = append(chunks, fmt.Sprintf("%d %d %s", s.id, left, text[:n])), text[n:]
	}
	ctx, cancel := context.WithTimeout(s.life, callTimeout)
	defer cancel()
	_, _ = s.store.pool.Exec(ctx, `SELECT pg_notify($1, unnest($2::text[]))`, s.store.mode, s.channel(), chunks)
}

// flush waits until what was posted has been sent.
func (s *session) flush(ctx context.Context) {
	s.commits.mu.Lock() // a commit that has returned posts before it lets go of this
	s.bus.mu.Lock()
	sending := s.bus.sending
	s.bus.mu.Unlock()
	s.commits.mu.Unlock()
	if sending != nil {
		select {
		case <-sending:
		case <-ctx.Done():
		}
	}
}

// listen returns once the session hears the others, and has it do so until it is closed.
func (s *session) listen(ctx context.Context) error {
	if s.worker.Notify == nil && s.worker.Hear == nil {
		return nil
	}
	if s.store.listen == nil {
		s.wg.Go(func() {
			for pause(s.life, deafPoll); s.life.Err() == nil; pause(s.life, deafPoll) {
				s.notifyOwn([]stores.Notice{{Kind: stores.NoticeWork}})
			}
		})
		return nil
	}
	conn, err := s.subscribe(ctx)
	if err != nil {
		return explain(s.store.listen.ConnString(), err)
	}
	s.wg.Go(func() {
		for s.life.Err() == nil {
			if conn != nil {
				s.receive(conn)
			}
			pause(s.life, deafPoll)
			conn, _ = s.subscribe(s.life)
			s.notifyOwn([]stores.Notice{{Kind: stores.NoticeWork}})
			if conn != nil && s.worker.Hear != nil {
				s.worker.Hear(nil)
			}
		}
		if conn != nil {
			_ = conn.Close(s.life)
		}
	})
	return nil
}

func (s *session) subscribe(ctx context.Context) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, s.store.listen)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, "LISTEN "+pgx.Identifier{s.channel()}.Sanitize()); err != nil {
		_ = conn.Close(ctx)
		return nil, err
	}
	return conn, nil
}

// receive passes on what the other sessions send, until the connection fails.
func (s *session) receive(conn *pgx.Conn) {
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = conn.Close(ctx)
	}()
	own := strconv.FormatInt(s.id, 10) + " "
	var chunks []string
	for {
		n, err := conn.WaitForNotification(s.life)
		if err != nil {
			return
		}
		fields := strings.SplitN(n.Payload, " ", 3)
		if len(fields) < 3 || strings.HasPrefix(n.Payload, own) {
			continue
		}
		if chunks = append(chunks, fields[2]); fields[1] != "0" {
			continue
		}
		text := strings.Join(chunks, "")
		chunks = nil
		var p packet
		if data, err := base64.StdEncoding.DecodeString(text); err != nil || cbor.Unmarshal(data, &p) != nil {
			continue
		}
		for i := 0; i < len(p.Messages) && s.worker.Hear != nil; i++ {
			s.worker.Hear(p.Messages[i])
		}
		for i := 0; i < len(p.Notices) && s.worker.Notify != nil; i++ {
			s.worker.Notify(p.Notices[i])
		}
	}
}

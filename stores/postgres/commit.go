package postgres

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/agrun/agrun/stores"
)

const (
	// A second transaction starts beside the first only for a crowd, as a few
	// commits gain more from sharing the next one.
	maxLanes = 2
	crowd    = 16

	maxBatchCommits = 256
	maxBatchBytes   = 8 << 20
)

// A committer merges the commits that arrive while a transaction is under way into the next.
type committer struct {
	mu      sync.Mutex
	waiting []*request
	lanes   int
}

// A request is one commit on its way. Its slices are the caller's, so they are read
// only under the committer's mutex, and only until it is settled.
type request struct {
	stores.Commit
	alone   bool // it shared a transaction that failed, and may be why
	settled bool
	outcome stores.Outcome
	err     error
	done    chan struct{}
}

func (r *request) settle(err error) {
	if !r.settled {
		r.settled, r.err = true, err
		close(r.done)
	}
}

func (s *session) Commit(ctx context.Context, c *stores.Commit) (stores.Outcome, error) {
	if err := ctx.Err(); err != nil {
		return stores.Outcome{}, err
	}
	if s.closed.Load() {
		return stores.Outcome{}, stores.ErrClosed
	}
	if err := c.Validate(); err != nil {
		return stores.Outcome{}, err
	}
	r, q := newRequest(c), &s.commits
	q.mu.Lock()
	if q.lanes == 0 { // with nothing to share, it is spared two changes of goroutine
		q.lanes++
		q.mu.Unlock()
		s.carry(ctx, []*request{r})
		q.mu.Lock()
		q.lanes--
	} else {
		q.waiting = append(q.waiting, r)
	}
	if q.lanes == 0 && len(q.waiting) > 0 || q.lanes < maxLanes && len(q.waiting) >= crowd {
		q.lanes++
		go s.drain()
	}
	q.mu.Unlock()
	select {
	case <-r.done:
	case <-ctx.Done():
		q.mu.Lock()
		r.settle(ctx.Err())
		q.mu.Unlock()
	}
	if r.err != nil {
		return stores.Outcome{}, r.err
	}
	return r.outcome, nil
}

func newRequest(c *stores.Commit) *request {
	r := &request{Commit: *c, done: make(chan struct{})}
	if r.Now.IsZero() {
		r.Now = time.Now()
	}
	r.Now = r.Now.Truncate(time.Microsecond)
	if r.Update == nil { // with nothing else to know it by, mail would arrive twice when it is sent again
		r.Mail = slices.Clone(r.Mail)
		for i := range r.Mail {
			if m := &r.Mail[i]; m.Key == "" {
				m.Key, m.Nonce = rand.Text(), "-"
			} else if m.Nonce == "" {
				m.Nonce = rand.Text()
			}
		}
	}
	return r
}

// drain sends batches until none is left.
func (s *session) drain() {
	q := &s.commits
	for {
		q.mu.Lock()
		requests := q.next()
		if len(requests) == 0 {
			q.lanes--
			q.mu.Unlock()
			return
		}
		q.mu.Unlock()
		s.carry(s.life, requests)
	}
}

// carry sends one batch, and puts back the requests that it leaves unsettled.
func (s *session) carry(ctx context.Context, requests []*request) {
	q := &s.commits
	var b *batch
	var answers []answer
	err := s.retry(ctx, func(ctx context.Context) (err error) {
		q.mu.Lock()
		b = newBatch(requests)
		q.mu.Unlock()
		if answers = nil; len(b.requests) > 0 {
			answers, err = s.send(ctx, b)
		}
		return err
	})
	if err != nil && s.life.Err() != nil {
		err = stores.ErrClosed
	}

	var notices []stores.Notice
	q.mu.Lock()
	switch {
	case err == nil:
		notices = b.conclude(answers)
	case len(requests) > 1 && s.life.Err() == nil:
		for _, r := range requests {
			r.alone = true
		}
	default:
		for _, r := range requests {
			r.settle(err)
		}
	}
	q.waiting = append(slices.DeleteFunc(requests, func(r *request) bool { return r.settled }), q.waiting...)
	s.post(notices)
	q.mu.Unlock()
	s.notifyOwn(notices)
}

// next takes the requests for one transaction, no two of which create or update one run.
func (q *committer) next() (taken []*request) {
	var left []*request
	runs, size := map[string]bool{}, 0
	for _, r := range q.waiting {
		if r.settled {
			continue
		}
		fits := len(taken) == 0 || !r.alone && !taken[0].alone && len(taken) < maxBatchCommits && size < maxBatchBytes
		if !fits || r.Update != nil && runs[r.Update.Run] || slices.ContainsFunc(r.Create, func(c stores.Create) bool { return runs[c.Run.ID] }) {
			left = append(left, r)
			continue
		}
		taken = append(taken, r)
		for i := range r.Create {
			runs[r.Create[i].Run.ID] = true
			size += sizeOf(r.Create[i].Records)
		}
		if r.Update != nil {
			runs[r.Update.Run] = true
			size += sizeOf(r.Update.Records)
		}
	}
	q.waiting = left
	return taken
}

func sizeOf(records []stores.Record) (size int) {
	for _, r := range records {
		size += len(r.Key) + len(r.Value)
	}
	return size
}

// An answer is a row of agrun.answer.
type answer struct {
	kind, status, run, root zeronull.Text
	part                    zeronull.Int4
	count                   zeronull.Int8
	parts                   []byte
}

func (s *session) send(ctx context.Context, b *batch) ([]answer, error) {
	more, err := b.more.encode()
	if err != nil {
		return nil, err
	}
	u, r := &b.updates, &b.records
	if more == nil && len(u.id) == 1 && u.status[0] == "" {
		var inbox pgtype.Int8
		err := s.store.pool.QueryRow(ctx, `SELECT agrun.advance($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`, s.store.mode,
			s.worker.App, s.id, u.id[0], u.token[0], u.seq[0], u.now[0], u.state[0], u.progress[0], r.slot, r.key, r.value).Scan(&inbox)
		if err != nil || inbox.Valid {
			return []answer{{kind: "updated", part: 1, count: zeronull.Int8(inbox.Int64), status: zeronull.Text(stores.Running)}}, err
		}
	}
	return collect(ctx, s, s.store.mode, func(row pgx.CollectableRow) (a answer, err error) {
		err = row.Scan(&a.kind, &a.part, &a.count, &a.status, &a.run, &a.root, &a.parts)
		return a, err
	}, `SELECT * FROM agrun.commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)`,
		s.worker.App, s.id, s.worker.Lease,
		u.id, u.token, u.seq, u.now, u.state, u.progress, u.program, u.status, u.wake, u.seen, u.new,
		r.slot, r.key, r.value, more, b.blobs)
}

// conclude settles the requests that the answers decide, and gives what there is to tell of them.
// Where some could not apply, nothing was written, and the rest are left to be sent again.
func (b *batch) conclude(answers []answer) (notices []stores.Notice) {
	applied := true
	for i := range answers {
		a := &answers[i]
		switch part := a.part - 1; a.kind {
		case "updated":
			b.updates.of[part].take(a)
			if stores.Status(a.status) != stores.Running {
				notices = append(notices, stores.Notice{Kind: stores.NoticeSettled, Run: b.updates.id[part], Root: string(a.root)})
			}
		case "concluded":
			b.more.Steps[part].of.take(a)
		case "work":
			notices = append(notices, stores.Notice{Kind: stores.NoticeWork, Root: string(a.root)})
		case "mail":
			notices = append(notices, stores.Notice{Kind: stores.NoticeMail, Run: string(a.run), Root: string(a.root)})
		default:
			applied = false
			notices = append(notices, b.refuse(a)...)
		}
	}
	if !applied {
		return notices
	}
	for i := range b.more.Creates {
		if c := &b.more.Creates[i]; !c.Lease {
			notices = append(notices, stores.Notice{Kind: stores.NoticeWork, Root: c.Root})
		}
	}
	for _, r := range b.requests {
		r.settle(nil)
	}
	return notices
}

// refuse deals with a part that cannot apply, or already has. The notices of the
// latter were lost with its answer, so it has everyone look again.
func (b *batch) refuse(a *answer) []stores.Notice {
	switch part := a.part - 1; a.kind {
	case "exists":
		c := &b.more.Creates[part]
		c.of.settle(fmt.Errorf("run %s: %w", c.ID, stores.ErrExists))
	case "no program":
		need := b.more.needs[part]
		for _, r := range need.by {
			r.settle(fmt.Errorf("program %s: %w", need.program, stores.ErrNoProgram))
		}
	case "fenced":
		b.updates.of[part].settle(fmt.Errorf("run %s: %w", b.updates.id[part], stores.ErrFenced))
	case "created":
		if c := &b.more.Creates[part]; !c.of.settled {
			c.of.Create = slices.DeleteFunc(slices.Clone(c.of.Create), func(made stores.Create) bool { return made.Run.ID == c.ID })
		}
		return []stores.Notice{{Kind: stores.NoticeWork}}
	case "resent":
		b.updates.of[part].take(a)
		b.updates.of[part].settle(nil)
		return []stores.Notice{{Kind: stores.NoticeWork}}
	}
	return nil
}

// take reads an outcome, in which the tries and the mail that are not named went well.
func (r *request) take(a *answer) {
	if r.settled {
		return
	}
	r.outcome.Inbox, r.outcome.Status = uint64(a.count), stores.Status(a.status)
	var parts []struct {
		Try, Mail int
		Fared     stores.Delivery
	}
	if a.parts != nil {
		_ = json.Unmarshal(a.parts, &parts) // the server built it
	}
	for _, p := range parts {
		if p.Try > 0 && p.Try <= len(r.outcome.Tries) {
			r.outcome.Tries[p.Try-1] = false
		} else if p.Mail > 0 && p.Mail <= len(r.outcome.Mail) {
			r.outcome.Mail[p.Mail-1] = p.Fared
		}
	}
}

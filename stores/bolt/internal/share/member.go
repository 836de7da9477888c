// Package share gives a process its way to the ledger of a state directory.
package share

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/agrun/agrun/stores/bolt/internal/kv"
	"github.com/agrun/agrun/stores/bolt/internal/ledger"
)

// A Member is one process's place in a state directory.
type Member struct {
	process uint64
	db      *kv.DB
	ledger  *ledger.Ledger
}

// Open joins the state directory dir.
func Open(dir string, opts kv.Options) (*Member, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	db, err := kv.Open(dir, opts)
	if err != nil {
		return nil, err
	}
	m := &Member{process: uint64(time.Now().UnixNano()), db: db}
	m.ledger = ledger.New(db, func(p uint64) bool { return p == m.process })
	return m, nil
}

// Process returns the member's id.
func (m *Member) Process() uint64 { return m.process }

// Do answers q.
func (m *Member) Do(ctx context.Context, q *ledger.Request, a *ledger.Answer) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return m.ledger.Do(q, a)
}

// Backup writes a copy of the state file.
func (m *Member) Backup(_ context.Context, w io.Writer) error { return m.db.Backup(w) }

// Close leaves the directory.
func (m *Member) Close() error {
	m.ledger.Close()
	return m.db.Close()
}

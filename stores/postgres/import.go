package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/agrun/agrun/stores"
)

// ErrOccupied means that the database already holds some state of an app.
var ErrOccupied = errors.New("the database already holds state of this app")

const (
	importChunk = 4 << 20
	// headSize is how much of a record's key agrun.head keeps.
	headSize = 1024
)

// Import stores an app's state, all or nothing, in a database that has none of
// that app. Runs that were leased are queued. After an error, mayHaveKept says that
// the last step's answer was lost.
func (s *Store) Import(ctx context.Context, app string, items iter.Seq2[stores.Item, error]) (mayHaveKept bool, err error) {
	tx, err := s.pool.Begin(ctx)
	if err != nil {
		return false, err
	}
	defer tx.Rollback(ctx) //nolint:errcheck // nothing to undo once it is committed
	// This holds off new runs of the app, and other imports.
	if _, err := tx.Exec(ctx, `SELECT agrun.be_durable(), pg_advisory_xact_lock(agrun.lock_name('programs', $1))`, replan, app); err != nil {
		return false, err
	}
	var occupied bool
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM agrun.cells WHERE app = $1) OR EXISTS (SELECT FROM agrun.runs WHERE app = $1)
		OR EXISTS (SELECT FROM agrun.tombstones WHERE app = $1)`, replan, app).Scan(&occupied)
	if err != nil {
		return false, err
	} else if occupied {
		return false, ErrOccupied
	}
	in := importer{tx: tx, app: app, rows: map[string][][]any{}}
	for item, err := range items {
		if err == nil {
			err = in.add(ctx, item)
		}
		if err != nil {
			return false, err
		}
	}
	if err := in.flush(ctx); err != nil {
		return false, err
	}
	err = tx.Commit(ctx)
	return err != nil, err
}

// An importer gathers rows, and copies them in a chunk at a time.
type importer struct {
	tx      pgx.Tx
	app     string
	rows    map[string][][]any // by table and columns
	size    int
	numbers []int64 // drawn, and not yet used
	run     int64
}

func (in *importer) row(target string, size int, values ...any) {
	in.rows[target], in.size = append(in.rows[target], values), in.size+size+256
}

func (in *importer) add(ctx context.Context, item stores.Item) error {
	switch {
	case item.Run != nil && item.Run.Status == stores.Pruned:
		in.row("tombstones app id", 0, in.app, item.Run.ID)
	case item.Run != nil:
		if len(in.numbers) == 0 {
			err := in.tx.QueryRow(ctx, `SELECT array_agg(nextval('agrun.numbers')) FROM generate_series(1, 1000)`, replan).Scan(&in.numbers)
			if err != nil {
				return err
			}
		}
		in.run, in.numbers = in.numbers[0], in.numbers[1:]
		in.addRun(item.Run)
	case item.Record != nil:
		key, hash := []byte(item.Record.Key), []byte{}
		if len(key) > headSize {
			hash = hashOf(item.Record.Key)
		}
		cut := min(len(key), headSize)
		in.row("records run head hash tail value", len(key)+len(item.Record.Value), in.run, key[:cut], hash, key[cut:], item.Record.Value)
	case item.UsedKey != nil:
		in.row("mail_keys run hash nonce", 0, in.run, hashOf(item.UsedKey.Key), []byte(item.UsedKey.Nonce))
	case item.Pause != nil:
		p := item.Pause
		in.row("pauses app id run root tenant signal opened body", len(p.Body), in.app, p.ID, p.Run, p.Root, p.Tenant, p.Signal, p.Opened, p.Body)
	case item.Held != nil:
		in.row("holds app space tenant root", 0, in.app, item.Held.Space.Name, item.Held.Space.Tenant, item.Held.Root)
	case item.Cell != nil:
		c := item.Cell
		in.row("cells app space tenant key value count", len(c.Value), in.app, c.Space.Name, c.Space.Tenant, []byte(c.Key), c.Value, c.Count)
	}
	if in.size < importChunk {
		return nil
	}
	return in.flush(ctx)
}

func hashOf(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

func (in *importer) addRun(r *stores.Run) {
	const queue = "queue app number id root tenant cap timer due"
	var ended time.Time
	switch {
	case r.Status == stores.Running:
		in.row(queue, 0, in.app, in.run, r.ID, r.Root, r.Tenant, r.Limit, false, r.Updated)
	case !r.Wake.IsZero():
		in.row(queue, 0, in.app, in.run, r.ID, r.Root, r.Tenant, r.Limit, true, r.Wake)
	case r.Status.Ended() && r.ID == r.Root:
		ended = r.Updated
	}
	in.row("runs app number id root parent tenant owner thread start program digest nonce keep cap status created updated wake ended state token seq mail crashes",
		len(r.State), in.app, in.run, r.ID, r.Root, r.Parent, r.Tenant, r.Owner, r.Thread, r.Start, r.Program, r.Digest, r.Nonce, r.Keep, r.Limit,
		string(r.Status), timestamp(r.Created), timestamp(r.Updated), timestamp(r.Wake), timestamp(ended), r.State, r.Token, r.Seq, r.Mail, r.Crashes)
}

func (in *importer) flush(ctx context.Context) error {
	for target, rows := range in.rows {
		names := strings.Fields(target)
		if _, err := in.tx.CopyFrom(ctx, pgx.Identifier{"agrun", names[0]}, names[1:], pgx.CopyFromRows(rows)); err != nil {
			return err
		}
	}
	clear(in.rows)
	in.size = 0
	return nil
}

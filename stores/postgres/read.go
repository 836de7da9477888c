package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/agrun/agrun/stores"
)

// replan has a statement planned for its arguments each time, as the best index depends on them.
const replan = pgx.QueryExecModeCacheDescribe

func read[T any](ctx context.Context, s *session, mode pgx.QueryExecMode, scan pgx.RowToFunc[T], sql string, args ...any) (found []T, err error) {
	err = s.retry(ctx, func(ctx context.Context) (err error) {
		found, err = collect(ctx, s, mode, scan, sql, args...)
		return err
	})
	if codeOf(err) == "22021" { // a name that is not text, which nothing stored has
		return nil, nil
	}
	return found, err
}

// A selection gathers conditions, in which each ? stands for an argument.
type selection struct {
	conditions []string
	args       []any
}

func (q *selection) where(condition string, args ...any) {
	for _, arg := range args {
		q.args = append(q.args, arg)
		condition = strings.Replace(condition, "?", "$"+strconv.Itoa(len(q.args)), 1)
	}
	q.conditions = append(q.conditions, condition)
}

func (q *selection) equal(column, value string) {
	if value != "" {
		q.where(column+" = ?", value)
	}
}

func (q *selection) sql(from, order string, limit int) string {
	q.args = append(q.args, zeronull.Int8(max(limit, 0)))
	return from + " WHERE " + strings.Join(q.conditions, " AND ") + " ORDER BY " + order + " LIMIT $" + strconv.Itoa(len(q.args))
}

const (
	isAsking = `(EXISTS (SELECT FROM agrun.pauses p WHERE p.run = r.id AND p.app = r.app AND NOT p.signal OFFSET 0)
		OR EXISTS (SELECT FROM agrun.pauses p WHERE p.root = r.id AND p.app = r.app AND NOT p.signal OFFSET 0))`
	shownStatus = `CASE WHEN status = 'waiting' AND ` + isAsking + ` THEN 'paused' ELSE status END`
	selectRuns  = `SELECT id, ` + shownStatus + `, root, parent, tenant, owner, thread, start, program, digest, nonce,
		keep, cap, created, updated, wake, state, token, seq, mail, crashes, crashed FROM agrun.runs r`
)

// scanRun reads of a row without an id only its wake, and whether it has crashed.
func scanRun(row pgx.CollectableRow, crashed *bool) (r stores.Run, err error) {
	var created, updated, wake zeronull.Timestamptz
	columns := []any{
		&r.ID, (*string)(&r.Status), &r.Root, &r.Parent, &r.Tenant, &r.Owner, &r.Thread, &r.Start, &r.Program, &r.Digest, &r.Nonce,
		&r.Keep, &r.Limit, &created, &updated, &wake, &r.State, &r.Token, &r.Seq, &r.Mail, &r.Crashes, crashed,
	}
	if len(row.RawValues()[0]) == 0 {
		for i, column := range columns {
			if column != any(&wake) && column != any(crashed) {
				columns[i] = nil
			}
		}
	}
	err = row.Scan(columns...)
	r.Created, r.Updated, r.Wake = time.Time(created).UTC(), time.Time(updated).UTC(), time.Time(wake).UTC()
	return r, err
}

func (s *session) Runs(ctx context.Context, f stores.RunFilter) ([]stores.Run, error) {
	var q selection
	q.where("app = ?", s.worker.App)
	q.equal("id", f.ID)
	q.equal("thread", f.Thread)
	q.equal("start", f.Start)
	if f.ID == "" {
		q.where("created IS NOT NULL")
	}
	if f.Root != "" {
		q.where("root = ? AND (id = ? OR id <> root)", f.Root, f.Root)
	}
	if f.RootsOnly {
		q.where("id >= root AND id <= root") // the planner takes id = root to be rare
	}
	if f.Tenant != nil {
		q.where("tenant = ?", *f.Tenant)
	}
	if f.Owner != nil {
		q.where("owner = ?", *f.Owner)
	}
	if len(f.Statuses) > 0 {
		var written []string
		for _, status := range f.Statuses {
			written = append(written, strings.Replace(string(status), string(stores.Paused), string(stores.Waiting), 1))
		}
		q.where("status = ANY (?)", written)
		if paused := slices.Contains(f.Statuses, stores.Paused); paused != slices.Contains(f.Statuses, stores.Waiting) {
			q.where("(status <> 'waiting' OR "+isAsking+" = ?)", paused)
		}
	}
	if !f.Since.IsZero() {
		q.where("created >= ?", f.Since)
	}
	if !f.Until.IsZero() {
		q.where("created < ?", f.Until)
	}
	if f.After != nil {
		q.where("(created, id) < (?, ?)", f.After.Time, f.After.ID)
	}
	sql := q.sql(selectRuns, "created DESC, id DESC", f.Limit)
	found, err := read(ctx, s, replan, scanListed, sql, q.args...)
	return s.orTombstone(ctx, f.ID, found, err)
}

func scanListed(row pgx.CollectableRow) (stores.Run, error) { return scanRun(row, new(bool)) }

func (s *session) Pauses(ctx context.Context, f stores.PauseFilter) ([]stores.Pause, error) {
	var q selection
	q.where("app = ? AND opened IS NOT NULL", s.worker.App)
	q.equal("id", f.ID)
	q.equal("root", f.Root)
	if f.Tenant != nil {
		q.where("tenant = ?", *f.Tenant)
	}
	if f.After != nil {
		q.where("(opened, id) > (?, ?)", f.After.Time, f.After.ID)
	}
	sql := q.sql(selectPauses, "opened, id", f.Limit)
	return read(ctx, s, replan, scanPause, sql, q.args...)
}

const selectPauses = "SELECT id, run, root, tenant, signal, opened, body FROM agrun.pauses"

func scanPause(row pgx.CollectableRow) (p stores.Pause, err error) {
	err = row.Scan(&p.ID, &p.Run, &p.Root, &p.Tenant, &p.Signal, &p.Opened, &p.Body)
	p.Opened = p.Opened.UTC()
	return p, err
}

// bounds gives a range's first key, and the first key past it or nil.
func bounds(r stores.Range) (first, stop []byte) {
	first = append([]byte{}, max(r.Prefix, r.From)...)
	for i := len(r.Prefix) - 1; i >= 0; i-- {
		if r.Prefix[i] != 0xff {
			return first, append([]byte(r.Prefix[:i]), r.Prefix[i]+1)
		}
	}
	return first, nil
}

func (s *session) Records(ctx context.Context, run string, r stores.Range) ([]stores.Record, error) {
	first, stop := bounds(r)
	return read(ctx, s, s.store.mode, func(row pgx.CollectableRow) (rec stores.Record, err error) {
		var key []byte
		err = row.Scan(&key, &rec.Value)
		rec.Key = string(key)
		return rec, err
	}, `SELECT * FROM agrun.read_records($1, $2, $3, $4, $5)`, s.worker.App, run, first, stop, zeronull.Int8(max(r.Limit, 0)))
}

func (s *session) Cells(ctx context.Context, space stores.Space, r stores.Range) ([]stores.Cell, error) {
	var q selection
	first, stop := bounds(r)
	q.where("app = ? AND space = ? AND tenant = ? AND key >= ?", s.worker.App, space.Name, space.Tenant, first)
	if stop != nil {
		q.where("key < ?", stop)
	}
	sql := q.sql("SELECT key, value, count FROM agrun.cells", "key", r.Limit)
	return read(ctx, s, replan, func(row pgx.CollectableRow) (c stores.Cell, err error) {
		var key []byte
		err = row.Scan(&key, &c.Value, &c.Count)
		c.Key = string(key)
		return c, err
	}, sql, q.args...)
}

// Count implements [stores.Counter].
func (s *session) Count(ctx context.Context, now time.Time) (stores.Census, error) {
	found, err := read(ctx, s, replan, func(row pgx.CollectableRow) (c stores.Census, err error) {
		var oldest zeronull.Timestamptz
		err = row.Scan(&c.Running, &c.Queued, &c.Waiting, &c.Paused, &oldest)
		c.Oldest = time.Time(oldest).UTC()
		return c, err
	}, `SELECT count(*) FILTER (WHERE held), count(*) FILTER (WHERE shown = 'running' AND NOT held),
			count(*) FILTER (WHERE shown = 'waiting'), count(*) FILTER (WHERE shown = 'paused'),
			(SELECT min(due) FROM agrun.queue WHERE app = $1 AND (NOT timer OR due <= $2))
		FROM (SELECT holder IS NOT NULL AS held, CASE WHEN wake <= $2 THEN 'running' ELSE `+shownStatus+` END AS shown
			FROM agrun.runs r WHERE app = $1 AND status IN ('running', 'waiting') OFFSET 0) live`, s.worker.App, now)
	if len(found) == 0 {
		return stores.Census{}, err
	}
	return found[0], nil
}

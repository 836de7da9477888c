package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/agrun/agrun/stores"
)

// orTombstone gives the runs that a filter found, or else the tombstone of the id that it names.
func (s *session) orTombstone(ctx context.Context, id string, found []stores.Run, err error) ([]stores.Run, error) {
	if id == "" || len(found) > 0 || err != nil {
		return found, err
	}
	var q selection
	q.where("app = ?", s.worker.App)
	q.equal("id", id)
	tombstone := func(pgx.CollectableRow) (stores.Run, error) { return stores.Tombstone(id), nil }
	return read(ctx, s, replan, tombstone, q.sql("SELECT id FROM agrun.tombstones", "id", 1), q.args...)
}

package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/agrun/agrun/stores"
)

// Each statement here looks its ids up one by one. OFFSET 0 holds the planner to
// that, where stale statistics would have it read a whole table for each page of runs.

// GatherOpen implements [stores.Gatherer].
func (s *session) GatherOpen(ctx context.Context, roots []string) ([]stores.Run, []stores.Pause, error) {
	runs, err := read(ctx, s, replan, scanListed, `SELECT found.* FROM unnest($2::text[]) wanted (name), LATERAL (
			SELECT * FROM (`+selectRuns+` WHERE id = wanted.name AND app = $1 OFFSET 0) own WHERE id = root AND status IN ('running', 'waiting', 'paused')
			UNION ALL (`+selectRuns+` WHERE root = wanted.name AND id <> root AND app = $1 AND status IN ('running', 'waiting') OFFSET 0)
		) found ORDER BY created DESC, id DESC`, s.worker.App, roots)
	if err != nil {
		return nil, nil, err
	}
	pauses, err := read(ctx, s, replan, scanPause, `SELECT id, run, root, tenant, signal, opened, body FROM unnest($2::text[]) wanted (name), LATERAL (
			SELECT * FROM agrun.pauses WHERE root = wanted.name OFFSET 0
		) found WHERE app = $1 AND opened IS NOT NULL ORDER BY opened, id`, s.worker.App, roots)
	return runs, pauses, err
}

// GatherRecords implements [stores.Gatherer].
func (s *session) GatherRecords(ctx context.Context, runs []string, most int) (map[string][]stores.Record, error) {
	type gathered struct {
		run          string
		keys, values [][]byte
	}
	rows, err := read(ctx, s, replan, func(row pgx.CollectableRow) (g gathered, err error) {
		err = row.Scan(&g.run, &g.keys, &g.values)
		return g, err
	}, `SELECT name, keys, contents FROM unnest($2::text[]) wanted (name),
		LATERAL (SELECT number FROM agrun.runs WHERE id = wanted.name AND app = $1
			AND (SELECT sum(octet_length(value)) FROM agrun.records WHERE run = number) <= $3 OFFSET 0) small,
		LATERAL (SELECT array_agg(head || tail ORDER BY head, tail) AS keys, array_agg(value ORDER BY head, tail) AS contents
			FROM agrun.records WHERE run = small.number) found`, s.worker.App, runs, most)
	found := make(map[string][]stores.Record, len(rows))
	for _, g := range rows {
		records := make([]stores.Record, len(g.keys))
		for i, key := range g.keys {
			records[i] = stores.Record{Key: string(key), Value: g.values[i]}
		}
		found[g.run] = records
	}
	return found, err
}

package interp

import (
	"context"
	"slices"
	"strings"

	"github.com/agrun/agrun/internal/abreast"
	"github.com/agrun/agrun/stores"
)

const (
	gatherRuns = 512
	// gatherBytes is the most that is gathered of one run. Beside more, a round trip costs little.
	gatherBytes = 64 << 10
	// accountsAtOnce bounds how many histories, which may be large, are held together.
	accountsAtOnce = 32
)

// An Account is all that is known of a run: what Get, Request and History give.
type Account struct {
	Run     *Run
	Request *Request
	Steps   []*Step
}

// Accounts calls each with the account of every run that the filter selects, whatever its
// Limit, newest first. It leaves out a run that is pruned meanwhile.
func (e *Engine) Accounts(ctx context.Context, f stores.RunFilter, each func(*Account) error) error {
	for f.Limit = gatherRuns; ; {
		rows, err := e.session.Runs(ctx, f)
		if err != nil {
			return err
		}
		reader, err := e.gather(ctx, rows, true)
		if err != nil {
			return err
		}
		for some := range slices.Chunk(rows, accountsAtOnce) {
			accounts, err := abreast.Map(some, func(row stores.Run) (*Account, error) {
				a, err := reader.account(ctx, &row)
				if err != nil && e.pruned(ctx, row.ID) {
					return nil, nil
				}
				return a, err
			})
			for i := 0; i < len(accounts) && err == nil; i++ {
				if accounts[i] != nil {
					err = each(accounts[i])
				}
			}
			if err != nil {
				return err
			}
		}
		if len(rows) < f.Limit {
			return nil
		}
		f.After = &stores.Cursor{Time: rows[f.Limit-1].Created, ID: rows[f.Limit-1].ID}
	}
}

func (e *Engine) account(ctx context.Context, row *stores.Run) (a *Account, err error) {
	a = new(Account)
	if a.Run, err = e.view(ctx, row); err != nil {
		return nil, err
	}
	if a.Request, err = e.Request(ctx, row.ID); err != nil {
		return nil, err
	}
	a.Steps, err = e.History(ctx, row.ID)
	return a, err
}

func (e *Engine) pruned(ctx context.Context, id string) bool {
	left, err := e.session.Runs(ctx, stores.RunFilter{ID: id})
	return err == nil && (len(left) == 0 || left[0].Status == stores.Pruned)
}

// gather gives an engine that can only read, and that has in hand what views of some
// runs will ask of the store. With whole, it has their records too.
func (e *Engine) gather(ctx context.Context, rows []stores.Run, whole bool) (_ *Engine, err error) {
	g := &gathered{Session: e.session, rows: map[string]*stores.Run{}, open: map[string]*openTree{}}
	store, distant := e.session.(stores.Gatherer)
	var roots, recorded []string
	for i := range rows {
		row := &rows[i]
		if g.rows[row.ID] = row; !distant {
			continue
		}
		if !row.Status.Ended() && g.open[row.Root] == nil {
			g.open[row.Root], roots = new(openTree), append(roots, row.Root)
		}
		if whole {
			recorded = append(recorded, row.ID)
		}
	}
	if len(roots) > 0 {
		runs, pauses, err := store.GatherOpen(ctx, roots)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			g.open[run.Root].runs = append(g.open[run.Root].runs, run)
		}
		for _, pause := range pauses {
			g.open[pause.Root].pauses = append(g.open[pause.Root].pauses, pause)
		}
	}
	if len(recorded) > 0 {
		g.records, err = store.GatherRecords(ctx, recorded, gatherBytes)
	}
	return &Engine{session: g}, err
}

// gathered answers the reads of views from memory where it can, and passes the rest on.
type gathered struct {
	stores.Session
	rows    map[string]*stores.Run
	open    map[string]*openTree // by root
	records map[string][]stores.Record
}

type openTree struct {
	runs   []stores.Run
	pauses []stores.Pause
}

// Runs knows the two filters that views use: that of [Engine.row], and that of [Engine.unended].
func (g *gathered) Runs(ctx context.Context, f stores.RunFilter) ([]stores.Run, error) {
	if row := g.rows[f.ID]; row != nil {
		return []stores.Run{*row}, nil
	}
	if tree := g.open[f.Root]; tree != nil {
		return tree.runs, nil
	}
	return g.Session.Runs(ctx, f)
}

func (g *gathered) Pauses(ctx context.Context, f stores.PauseFilter) ([]stores.Pause, error) {
	if tree := g.open[f.Root]; tree != nil && f == (stores.PauseFilter{Root: f.Root}) {
		return tree.pauses, nil
	}
	return g.Session.Pauses(ctx, f)
}

func (g *gathered) Records(ctx context.Context, run string, r stores.Range) (found []stores.Record, _ error) {
	records, known := g.records[run]
	if !known {
		return g.Session.Records(ctx, run, r)
	}
	for _, record := range records {
		if strings.HasPrefix(record.Key, r.Prefix) && record.Key >= r.From && (r.Limit <= 0 || len(found) < r.Limit) {
			found = append(found, record)
		}
	}
	return found, nil
}

// Package peer runs the benchmark's workloads on DBOS Transact.
package peer

import (
	"context"
	"database/sql"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // registers the driver
	"golang.org/x/sync/errgroup"
)

// Width is how many runs or children are at work at once.
const Width = 64

// Synced is DBOS's own SQLite set-up with one change: each commit is synced.
func Synced(dir string) (dbos.Config, error) {
	db, err := sql.Open("sqlite", filepath.Join(dir, "dbos.db")+
		"?_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=foreign_keys(ON)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	if err == nil {
		db.SetMaxOpenConns(8)
	}
	return dbos.Config{SQLiteSystemDB: db}, err
}

// Default is DBOS's own SQLite set-up, which does not sync at each commit.
func Default(dir string) (dbos.Config, error) {
	return dbos.Config{DatabaseURL: "sqlite:" + filepath.Join(dir, "dbos.db")}, nil
}

// DBOS is a launched instance whose every step calls one function.
type DBOS struct {
	ctx  dbos.Context
	step dbos.Step[string]
}

// Launch starts DBOS on a database.
func Launch(config dbos.Config, step func(context.Context) (string, error)) (*DBOS, error) {
	config.AppName, config.ApplicationVersion, config.Logger = "bench", "1", slog.New(slog.DiscardHandler)
	ctx, err := dbos.NewContext(context.Background(), config)
	if err != nil {
		return nil, err
	}
	d := &DBOS{ctx, step}
	dbos.RegisterWorkflow(ctx, d.chain)
	dbos.RegisterWorkflow(ctx, d.parent)
	return d, dbos.Launch(ctx)
}

// Close shuts it down.
func (d *DBOS) Close() error { return dbos.Shutdown(d.ctx, 10*time.Second) }

func (d *DBOS) chain(ctx dbos.Context, steps int) (size int, err error) {
	var out string
	for i := 0; i < steps && err == nil; i++ {
		out, err = dbos.RunAsStep(ctx, d.step)
	}
	return len(out), err
}

func (d *DBOS) parent(ctx dbos.Context, children int) (int, error) {
	var open []dbos.WorkflowHandle[int]
	for started := 0; started < children || len(open) > 0; {
		if started < children && len(open) < Width {
			h, err := dbos.RunWorkflow(ctx, d.chain, 1)
			if err != nil {
				return 0, err
			}
			open, started = append(open, h), started+1
			continue
		}
		if _, err := open[0].GetResult(); err != nil {
			return 0, err
		}
		open = open[1:]
	}
	return children, nil
}

// Runs does runs of some steps each, Width at a time.
func (d *DBOS) Runs(runs, steps int) error {
	return Spread(runs, func() error { return d.run(d.chain, steps) })
}

// Children does one run with children of one step each, Width at a time.
func (d *DBOS) Children(children int) error { return d.run(d.parent, children) }

func (d *DBOS) run(fn dbos.Workflow[int, int], n int) error {
	h, err := dbos.RunWorkflow(d.ctx, fn, n)
	if err == nil {
		_, err = h.GetResult()
	}
	return err
}

// Spread calls work n times, Width at a time.
func Spread(n int, work func() error) error {
	var g errgroup.Group
	g.SetLimit(Width)
	for range n {
		g.Go(work)
	}
	return g.Wait()
}

// Post gives a step that posts to a URL over kept connections, and returns the reply.
func Post(url string) func(context.Context) (string, error) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	return func(ctx context.Context) (string, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(`{"n":1}`))
		if err != nil {
			return "", err
		}
		resp, err := client.Do(req)
		if err != nil {
			return "", err
		}
		defer resp.Body.Close() //nolint:errcheck // it has been read
		body, err := io.ReadAll(resp.Body)
		return string(body), err
	}
}

package main

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt"
	"github.com/agrun/agrun/stores/postgres"
)

// ownDatabaseVariable lets an app without a name use PostgreSQL, for tests that give each a database.
const ownDatabaseVariable = "AGRUN_TEST_OWN_DATABASE"

// state is where the app's runs are kept.
func (a *app) state() string {
	return cmp.Or(a.cli.state, os.Getenv("AGRUN_STATE"), a.besideApp())
}

func (a *app) besideApp() string { return filepath.Join(filepath.Dir(a.path), ".agrun") }

func (a *app) onPostgres() bool { return postgres.IsURL(strings.TrimSpace(a.state())) }

// stateDir is where modules may keep their own files.
func (a *app) stateDir() string {
	if a.onPostgres() {
		return a.besideApp()
	}
	return a.state()
}

// shownState is a state without any password.
func shownState(state string) string {
	if strings.Contains(state, "://") {
		return postgres.Redact(state)
	}
	return state
}

func (a *app) openStore(ctx context.Context, o bolt.Options, log *slog.Logger) (stores.Store, error) {
	state := a.state()
	if a.onPostgres() {
		return a.openPostgres(ctx, state, log)
	}
	if err := checkDirectory(state); err != nil {
		return nil, err
	}
	return bolt.Open(state, o)
}

// checkDirectory refuses what was meant to reach a database, before it can become a folder's name.
func checkDirectory(state string) error {
	lower := strings.ToLower(state)
	if strings.Contains(lower, "://") || strings.HasPrefix(lower, "postgres:") || strings.HasPrefix(lower, "postgresql:") ||
		strings.Contains(lower, "host=") || strings.Contains(lower, "dbname=") || strings.Contains(lower, "password=") {
		return usagef("the state must be a directory, or a URL like postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	return nil
}

func (a *app) openPostgres(ctx context.Context, url string, log *slog.Logger) (*postgres.Store, error) {
	if !a.program.App.Declared && os.Getenv(ownDatabaseVariable) == "" {
		return nil, usagef("%s needs a name of its own, which keeps its runs apart from other apps' in PostgreSQL\n    add a line such as: app(\"refund-desk\")", a.path)
	}
	store, err := postgres.Open(ctx, url, postgres.Options{
		ListenURL: os.Getenv("AGRUN_LISTEN_URL"), LockDir: filepath.Join(a.besideApp(), "workers"), Log: log,
	})
	if err != nil {
		return nil, usagef("%w", err)
	}
	return store, nil
}

package postgres_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/internal/pgtest"
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/postgres"
	"github.com/agrun/agrun/stores/storetest"
)

func open(t *testing.T, url string, o postgres.Options) *postgres.Store {
	t.Helper()
	o.Log = slog.New(slog.DiscardHandler)
	store, err := postgres.Open(t.Context(), url, o)
	expect.OK(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func TestContract(t *testing.T) {
	server := pgtest.New(t)
	t.Run("Direct", func(t *testing.T) {
		url := server.Database(t)
		storetest.Run(t, func(t *testing.T) stores.Store { return open(t, url, postgres.Options{}) })
	})
	t.Run("Pooled", func(t *testing.T) {
		url := server.Database(t)
		pooled := strings.Replace(url, server.Addr, server.Pooler(t), 1)
		storetest.Run(t, func(t *testing.T) stores.Store { return open(t, pooled, postgres.Options{ListenURL: url}) })
	})
}

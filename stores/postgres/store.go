// Package postgres keeps runs in PostgreSQL, for any number of workers on any
// number of machines. It implements the contract in package stores, and leaves the
// meaning of what it keeps to the engine.
//
// The server decides everything, in the functions under schema/. Each call is one
// statement and so one transaction: a worker that freezes holds no lock, and a
// transaction-mode pooler may stand in between.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agrun/agrun/stores"
)

// Options adjusts a store. The zero value is right for most.
type Options struct {
	// ListenURL reaches the same database without a pooler. Each session holds one
	// connection to it, to hear of work and events. Behind a pooler without it,
	// sessions poll and hear no events.
	ListenURL string
	// LockDir, if set, is a directory where each session holds a file lock. Workers
	// that share it take over a dead one's runs at once, not when its leases end.
	LockDir string
	// Log is told when the server is lost and found again. The default is slog.Default.
	Log *slog.Logger
}

const (
	defaultConns   = 8
	connectTimeout = 10 * time.Second
)

// A Store is one process's pool of connections. It is safe for concurrent use.
type Store struct {
	pool    *pgxpool.Pool
	listen  *pgx.ConnConfig // nil if notifications cannot be had
	mode    pgx.QueryExecMode
	channel string // known only to those who may read the tables
	lockDir string
	outage  outage
}

var _ stores.Store = (*Store)(nil)

// IsURL reports whether state names a PostgreSQL database.
func IsURL(state string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(state), "://")
	return found && (scheme == "postgres" || scheme == "postgresql")
}

// Open connects to the database at a postgres:// URL, and creates or upgrades the
// schema agrun in it. The URL takes libpq's parameters and pgxpool's, such as
// pool_max_conns. No error holds its password.
func Open(ctx context.Context, url string, o Options) (*Store, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	s := &Store{lockDir: o.LockDir, listen: config.ConnConfig.Copy(), mode: config.ConnConfig.DefaultQueryExecMode}
	s.outage.log = cmp.Or(o.Log, slog.Default())
	// A pooler may hand over notifications that another client asked for.
	config.ConnConfig.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) {}
	if s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, explain(url, err)
	}
	if err = s.pool.AcquireFunc(ctx, func(c *pgxpool.Conn) error { return s.prepare(ctx, c.Conn()) }); err != nil {
		s.pool.Close()
		return nil, explain(url, err)
	}
	if o.ListenURL != "" {
		direct, err := parse(o.ListenURL)
		if err != nil {
			s.pool.Close()
			return nil, err
		}
		s.listen = direct.ConnConfig
	}
	return s, nil
}

// prepare learns what kind of server this is, and brings its schema up to date.
func (s *Store) prepare(ctx context.Context, conn *pgx.Conn) error {
	var pid uint32
	var version int
	var encoding, isolation string
	var standby bool
	err := conn.QueryRow(ctx, `SELECT pg_backend_pid(), current_setting('server_version_num')::int, current_setting('server_encoding'),
		current_setting('transaction_isolation'), current_setting('transaction_read_only')::bool`, pgx.QueryExecModeSimpleProtocol,
	).Scan(&pid, &version, &encoding, &isolation, &standby)
	switch {
	case err != nil:
		return err
	case version < 130000:
		return fmt.Errorf("the server is version %d\n    agrun needs PostgreSQL 13 or later", version/10000)
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return fmt.Errorf("the database's encoding is %s\n    make one with: createdb --encoding UTF8 --template template0", encoding)
	case isolation != "read committed":
		return fmt.Errorf("transactions there are %s by default\n    run: ALTER ROLE CURRENT_USER SET default_transaction_isolation = 'read committed'", isolation)
	case standby:
		return errors.New("the server is read-only\n    name the primary, or list every host and add target_session_attrs=read-write")
	}
	if pooled := pid != conn.PgConn().PID(); pooled { // a pooler makes up the number that it greets with
		s.mode, s.listen = pgx.QueryExecModeCacheDescribe, nil
	}
	s.channel, err = migrate(ctx, conn)
	return err
}

// Close implements [stores.Store].
func (s *Store) Close() error {
	closed := make(chan struct{})
	go func() { s.pool.Close(); close(closed) }()
	select {
	case <-closed:
	case <-time.After(leaveTimeout): // a server that does not answer must not hold up the exit
	}
	return nil
}

package postgres

import (
	"context"
	"crypto/rand"
	"embed"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// The schema's version is how many of these files have been applied, in order of
// name. A released file never changes.
//
//go:embed schema/*.sql
var schema embed.FS

// migrate applies the files that the database lacks, and gives its channel name.
func migrate(ctx context.Context, conn *pgx.Conn) (channel string, err error) {
	files, err := schema.ReadDir("schema")
	if err != nil {
		return "", err
	}
	version, channel, err := readVersion(ctx, conn, len(files))
	if err != nil || version == len(files) {
		return channel, err
	}
	const simple = pgx.QueryExecModeSimpleProtocol
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		// Of many workers that start at once, one does the work and the rest find it done.
		_, err := tx.Exec(ctx, `SET LOCAL idle_in_transaction_session_timeout = '30s'; SELECT pg_advisory_xact_lock(hashtextextended('agrun schema', 0))`, simple)
		if err != nil {
			return err
		}
		if version, channel, err = readVersion(ctx, conn, len(files)); err != nil {
			return err
		}
		script := ""
		if version == 0 {
			channel = rand.Text()
			// An administrator may have made the schema for a user who could not.
			script = `DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'agrun') THEN CREATE SCHEMA agrun; END IF; END $$;
				CREATE TABLE agrun.version (version int NOT NULL, channel text NOT NULL);
				INSERT INTO agrun.version VALUES (0, '` + channel + `');`
		}
		for _, file := range files[version:] {
			text, err := schema.ReadFile("schema/" + file.Name())
			if err != nil {
				return err
			}
			script += string(text)
		}
		_, err = conn.PgConn().Exec(ctx, fmt.Sprintf("%s UPDATE agrun.version SET version = %d", script, len(files))).ReadAll()
		return err
	})
	return channel, err
}

func readVersion(ctx context.Context, conn *pgx.Conn, known int) (version int, channel string, err error) {
	const simple = pgx.QueryExecModeSimpleProtocol
	var exists bool
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class
		WHERE relname = 'version' AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'agrun'))`, simple).Scan(&exists)
	if err == nil && exists {
		err = conn.QueryRow(ctx, `SELECT version, channel FROM agrun.version`, simple).Scan(&version, &channel)
	}
	if err == nil && version > known {
		err = fmt.Errorf("its schema is version %d, and this agrun knows up to %d\n    use the newer agrun", version, known)
	}
	return version, channel, err
}

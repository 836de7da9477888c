package main

import (
	"errors"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/internal/wholefile"
	"github.com/agrun/agrun/stores/bolt"
)

// backupCommand does not load the app, so that a broken edit or a missing setting cannot stop a backup.
func (c *cli) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the state to one file, while work goes on",
		Long:  "Copy the state to one file, while work goes on.\nTo restore it, put the file in an empty state directory as state.db.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a := &app{cli: c, path: appFile(cmd.Flag("app").Value.String())}
			switch misnamed := checkDirectory(a.state()); {
			case a.onPostgres():
				return usagef("PostgreSQL is backed up with its own tools\n    such as: pg_dump --schema agrun")
			case misnamed != nil:
				return misnamed
			case !exists(filepath.Join(a.state(), "state.db")):
				return usagef("there is no state at %s\n    name it with --state, or its app with --app", a.state())
			case exists(args[0]):
				return usagef("%s exists; name a new file", args[0])
			}
			store, err := bolt.Open(a.state(), bolt.Options{})
			if err != nil {
				return err
			}
			err = wholefile.Write(args[0], 0o600, func(w io.Writer) error { return store.Backup(cmd.Context(), w) })
			if err = errors.Join(err, store.Close()); err != nil || !c.json {
				return err
			}
			return c.printJSON(map[string]string{"file": args[0]})
		},
	}
}

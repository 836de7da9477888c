package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt"
	"github.com/agrun/agrun/stores/postgres"
)

func (c *cli) migrateCommand() *cobra.Command {
	var to, was string
	cmd := &cobra.Command{
		Use:   "migrate --to URL",
		Short: "Move the app's state, with its waiting runs, from its directory to PostgreSQL",
		Long: "Move the app's state, with its waiting runs, from its directory to PostgreSQL.\n" +
			"Stop the processes that use the directory first. It keeps its data, and refuses the app from then on.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a, err := c.load(cmd.Flag("app").Value.String())
			if err != nil {
				return err
			}
			return a.migrate(cmd.Context(), to, cmp.Or(was, a.program.App.Name))
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the postgres:// `URL` of the database")
	cmd.Flags().StringVar(&was, "was", "", "the `NAME` that the app had when its runs began; one that declared none was \"app\"")
	return cmd
}

// moved counts root runs.
type moved struct {
	Runs       int    `json:"runs"`
	Unfinished int    `json:"unfinished"`
	To         string `json:"to"`
}

func (m *moved) count(items iter.Seq2[stores.Item, error]) iter.Seq2[stores.Item, error] {
	return func(yield func(stores.Item, error) bool) {
		for item, err := range items {
			if r := item.Run; r != nil && r.ID == r.Root && r.Status != stores.Pruned {
				if m.Runs++; !r.Status.Ended() {
					m.Unfinished++
				}
			}
			if !yield(item, err) {
				return
			}
		}
	}
}

func (a *app) migrate(ctx context.Context, to, was string) error {
	switch {
	case !postgres.IsURL(to):
		return usagef("name the database with --to postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	case a.onPostgres():
		return usagef("the state is in PostgreSQL already\n    name the directory to move from with --state")
	}
	if err := checkDirectory(a.state()); err != nil {
		return err
	}
	target, err := a.openPostgres(ctx, to, slog.New(plainLog{a.cli}))
	if err != nil {
		return err
	}
	defer target.Close() //nolint:errcheck // all is committed by then
	name, m := a.program.App.Name, moved{To: shownState(to)}
	err = bolt.Move(a.state(), was, m.To, func(items iter.Seq2[stores.Item, error]) (bool, error) {
		return target.Import(ctx, name, m.count(items))
	})
	switch {
	case errors.Is(err, bolt.ErrNothingToMove):
		return fmt.Errorf("%s holds nothing of the app %s\n    if its runs began under another name, give that with --was; with none declared, it was: --was app", a.state(), was)
	case errors.Is(err, postgres.ErrOccupied):
		return fmt.Errorf("%s already holds state of %s, so nothing was moved now\n    an earlier move has finished, or the app has run there; two states are not merged", m.To, name)
	case err != nil:
		return err
	case a.cli.json:
		return a.cli.printJSON(m)
	}
	_, err = fmt.Fprintf(a.cli.stdout, "moved: %d runs, %d of them unfinished\n", m.Runs, m.Unfinished)
	a.cli.note("from now on use: --state %s", shellQuote(m.To))
	return err
}

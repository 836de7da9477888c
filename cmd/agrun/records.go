package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/cmd/agrun/internal/records"
	"github.com/agrun/agrun/internal/wholefile"
	"github.com/agrun/agrun/stores"
)

func (c *cli) recordsCommand() *cobra.Command {
	var tenant, out string
	var all, values bool
	var since duration
	cmd := &cobra.Command{Use: "export (--tenant NAME | --all-tenants)", Short: "Write each root run as a line of JSON, newest first", Args: cobra.NoArgs}
	flags := cmd.Flags()
	flags.StringVar(&tenant, "tenant", "", "only this tenant's runs")
	flags.BoolVar(&all, "all-tenants", false, "every tenant's runs")
	flags.StringVar(&out, "out", "", "the `FILE` to write, in place of stdout")
	flags.Var(&since, "since", "only those that began within this time")
	flags.BoolVar(&values, "values", false, "include inputs, outputs and the text of errors")
	export := c.withApp(func(ctx context.Context, a *app, _ []string) error {
		var filter stores.RunFilter
		if !all {
			filter.Tenant = &tenant
		}
		if since > 0 {
			filter.Since = a.engine.Now().Add(-time.Duration(since))
		}
		count := 0
		write := func(w io.Writer) error {
			buffer := bufio.NewWriter(w)
			e := json.NewEncoder(buffer)
			e.SetEscapeHTML(false)
			return errors.Join(records.Export(ctx, a.engine, filter, values, func(r *records.Record) error {
				count++
				return e.Encode(r)
			}), buffer.Flush())
		}
		if out == "" || out == "-" {
			return write(c.stdout)
		}
		err := writeWhole(out, write)
		if err == nil {
			c.note("runs written to %s: %d", out, count)
		}
		return err
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if all == flags.Changed("tenant") {
			return usagef("say whose runs to export, with either --tenant NAME or --all-tenants")
		}
		return export(cmd, args)
	}
	parent := group("records", "Export runs for the hub")
	parent.AddCommand(cmd)
	return parent
}

// writeWhole replaces a file only once all of its new content is written.
func writeWhole(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a pipe or a device is written in place
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(f), f.Close())
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return wholefile.Write(path, 0o600, write)
}

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

	"github.com/agrun/agrun/cmd/agrun/internal/format"
	"github.com/agrun/agrun/internal/wholefile"
)

func (c *cli) fmtCommand() *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "fmt [PATH...]",
		Short: "Format the scripts (*.star) at or under each path; - formats stdin",
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 && args[0] == "-" {
				return c.formatStream(check)
			}
			return c.formatFiles(args, check)
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "change nothing; show what would change, and exit 1 if anything would")
	return cmd
}

func (c *cli) formatStream(check bool) error {
	text, out, err := format.Source("stdin", c.stdin)
	switch {
	case err != nil:
		return usagef("%w", err)
	case check && !bytes.Equal(out, text):
		return errors.New("stdin is not formatted")
	case !check:
		_, err = c.stdout.Write(out)
	}
	return err
}

func (c *cli) formatFiles(paths []string, check bool) error {
	files, err := filesUnder(paths, ".star")
	changed := []string{}
	for _, file := range files {
		changes, failure := formatFile(file, check)
		if err = errors.Join(err, failure); changes == nil || failure != nil {
			continue
		}
		if changed = append(changed, file); !check {
			changes = []byte(file + "\n")
		}
		if !c.json {
			_, _ = fmt.Fprint(c.stdout, printable(string(changes))) // the files are what matters
		}
	}
	if c.json {
		err = errors.Join(err, c.printJSON(map[string]any{"changed": changed}))
	}
	switch {
	case err != nil:
		return usagef("%w", err)
	case check && len(changed) > 0:
		return errors.New("some files are not formatted; run agrun fmt")
	}
	return nil
}

// formatFile gives the changes that a file needs, or nil, and makes them unless dry.
func formatFile(file string, dry bool) ([]byte, error) {
	if !strings.EqualFold(filepath.Ext(file), ".star") { // JSON and .env parse as Starlark, and would be spoilt
		return nil, fmt.Errorf("%s is not a *.star file, and is left as it is\n    if it is a script, pipe it through: agrun fmt -", file)
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	text, out, err := format.Source(file, f)
	_ = f.Close() // only read
	if err != nil || bytes.Equal(out, text) {
		return nil, err
	}
	if !dry {
		err = replaceFile(file, out)
	}
	return diff.Diff(file, text, file+" (formatted)", out), err
}

// replaceFile leaves the old text or the new whatever happens, and keeps a link and the mode.
func replaceFile(file string, text []byte) error {
	file, err := filepath.EvalSymlinks(file)
	if err != nil {
		return err
	}
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	return wholefile.Write(file, info.Mode().Perm(), func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/cmd/agrun/internal/templates"
)

func (c *cli) initCommand() *cobra.Command {
	all := templates.All()
	name, list := all[0].Name, ""
	for _, t := range all {
		list += fmt.Sprintf("\n    %-9s %s", t.Name, t.Summary)
	}
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Start an app, with a scenario that passes",
		Long:  "Start an app, with a scenario that passes. The templates are:\n" + list,
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			i := slices.IndexFunc(all, func(t templates.Template) bool { return strings.EqualFold(t.Name, name) })
			if i < 0 {
				return usagef("there is no template named %s; choose among:%s", name, list)
			}
			return c.startApp(filepath.Clean(append(args, ".")[0]), all[i])
		},
	}
	cmd.Flags().StringVarP(&name, "template", "t", name, "the `NAME` of the app to start from")
	return cmd
}

func (c *cli) startApp(dir string, t templates.Template) error {
	files, err := t.Files(appNameOf(dir))
	if err != nil {
		return err
	}
	var paths []string
	for _, f := range files {
		path := filepath.Join(dir, f.Path)
		if _, err := os.Lstat(path); err == nil {
			return usagef("%s is already there, and nothing was written\n    name a new folder: agrun init my-app", path)
		}
		paths = append(paths, path)
	}
	for i, f := range files {
		if err = os.MkdirAll(filepath.Dir(paths[i]), 0o755); err == nil {
			err = os.WriteFile(paths[i], []byte(f.Text), 0o644)
		}
		if err != nil {
			return err
		}
	}
	if err := ignoreInGit(filepath.Join(dir, ".gitignore"), ".agrun/", ".env"); err != nil {
		return err
	}
	if c.json {
		return c.printJSON(map[string]any{"template": t.Name, "files": paths})
	}
	_, err = fmt.Fprintf(c.stdout, "Wrote %s: %s.\n%s", printable(strings.Join(paths, ", ")), t.Summary, nextSteps(dir, t))
	return err
}

func nextSteps(dir string, t templates.Template) string {
	steps := "\nTest it and run it"
	if t.Needs != "" {
		steps += " (the run needs " + t.Needs + ")"
	}
	steps += ":\n"
	if dir != "." {
		steps += "    cd " + shellQuote(filepath.ToSlash(dir)) + "\n"
	}
	return steps + "    agrun test\n    agrun " + t.Run + "\n" +
		"\nServe it, and from another terminal call it. Each save of app.star is served at once:\n    agrun dev\n" +
		"    curl -s http://127.0.0.1:8080" + t.Path + " -H 'Content-Type: application/json' -d " + shellQuote(t.Body) + "\n" +
		"\nagrun doc describes the builtins, and agrun init --help lists other templates.\n"
}

// appNameOf makes an app's name of its folder's.
func appNameOf(dir string) string {
	abs, _ := filepath.Abs(dir) // without it, the name is the default
	words := strings.FieldsFunc(strings.ToLower(filepath.Base(abs)), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	name := strings.TrimLeft(strings.Join(words, "-"), "0123456789-")
	return cmp.Or(name[:min(len(name), 60)], "my-app")
}

// ignoreInGit adds the patterns that a .gitignore lacks.
func ignoreInGit(file string, patterns ...string) error {
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lacking := patterns
	for line := range strings.Lines(string(text)) {
		lacking = slices.DeleteFunc(lacking, func(p string) bool { return p == strings.TrimRight(line, " \r\n") })
	}
	if len(lacking) == 0 {
		return nil
	}
	if len(text) > 0 && text[len(text)-1] != '\n' {
		lacking = slices.Insert(lacking, 0, "")
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = f.WriteString(strings.Join(lacking, "\n") + "\n")
	return errors.Join(err, f.Close())
}

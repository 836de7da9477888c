package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/cmd/agrun/internal/reference"
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib"
)

func builtinSections() []reference.Section {
	return reference.Of(slices.Concat([]dsl.Module{dsl.Core(), interp.Module()}, stdlib.All()))
}

func (c *cli) docCommand() *cobra.Command {
	var markdown, stubs bool
	cmd := &cobra.Command{
		Use:     "doc [NAME]",
		Short:   "Describe a builtin, a namespace or a module, or list them all",
		Example: "  agrun doc step\n  agrun doc http\n  agrun doc --stubs",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			sections := builtinSections()
			var text string
			switch {
			case stubs:
				return c.writeStubs(append(args, "__builtins__.pyi")[0], reference.Stubs(sections))
			case len(args) == 1:
				return c.describeBuiltin(sections, args[0])
			case c.json:
				return c.printJSON(reference.All(sections))
			case markdown:
				text = reference.Markdown(sections)
			default:
				text = reference.Index(sections)
			}
			_, err := io.WriteString(c.stdout, text)
			return err
		},
	}
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print the whole reference as Markdown")
	cmd.Flags().BoolVar(&stubs, "stubs", false, "write stubs for editors to __builtins__.pyi, or to the file given as NAME")
	return cmd
}

func (c *cli) writeStubs(file, text string) error {
	if !strings.HasSuffix(file, ".pyi") && !strings.HasSuffix(file, ".py") {
		return usagef("the stubs go in a file whose name ends in .pyi, not in %s", file)
	}
	old, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(old) > 0 && !strings.HasPrefix(string(old), reference.StubsHeading) {
		return usagef("%s exists, and agrun did not write it\n    name another file, or remove that one", file)
	}
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		return err
	}
	c.note("wrote %s; have your editor treat *.star as Python", file)
	return nil
}

func (c *cli) describeBuiltin(sections []reference.Section, name string) error {
	name = strings.TrimSuffix(strings.TrimSpace(name), "()")
	found := reference.Find(sections, name)
	switch near := reference.Mentioning(sections, name); {
	case found == nil && near != nil:
		return usagef("there is no builtin named %s\n    these mention it: %s", name, strings.Join(near[:min(len(near), 10)], ", "))
	case found == nil:
		return usagef("there is no builtin named %s\n    agrun doc lists them", name)
	case c.json:
		return c.printJSON(found)
	}
	_, err := io.WriteString(c.stdout, reference.Text(found))
	return err
}

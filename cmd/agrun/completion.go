package main

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/cmd/agrun/internal/reference"
	"github.com/agrun/agrun/cmd/agrun/internal/templates"
)

// addCompletions tells the shell's completion what a command's arguments can be.
func addCompletions(cmd *cobra.Command) {
	switch {
	case cmd.Name() == "doc":
		var names []string
		for _, e := range reference.All(builtinSections()) {
			names = append(names, e.Name)
		}
		cmd.ValidArgsFunction = cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)
	case cmd.Name() == "test":
		cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"txtar"}, cobra.ShellCompDirectiveFilterFileExt)
	case cmd.Name() == "fmt" || strings.Contains(cmd.Use, "[APP]"):
		cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"star"}, cobra.ShellCompDirectiveFilterFileExt)
	case !cmd.HasParent(): // commands, and for what begins none of them, the app
		cmd.ValidArgsFunction = func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			if typed != "" && strings.HasPrefix(defaultApp, typed) && exists(defaultApp) {
				return []string{defaultApp}, cobra.ShellCompDirectiveDefault
			}
			return nil, cobra.ShellCompDirectiveDefault
		}
	}
	var kinds []string
	for _, t := range templates.All() {
		kinds = append(kinds, cobra.CompletionWithDesc(t.Name, t.Summary))
	}
	for flag, complete := range map[string]cobra.CompletionFunc{
		"start": completeComponent, "template": cobra.FixedCompletions(kinds, cobra.ShellCompDirectiveNoFileComp),
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, complete) // most commands have no such flag
	}
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

func completeComponent(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if a, err := (&cli{stderr: io.Discard}).load(appArg(args)); err == nil {
		for _, c := range a.program.Components() {
			names = append(names, cobra.CompletionWithDesc(c.Name, c.Kind))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

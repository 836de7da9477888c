package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/stdlib/scenario"
)

// A suite is what `agrun test` is asked to do.
type suite struct {
	options  scenario.Options
	only     string
	junit    string
	parallel int
}

func (c *cli) testCommand() *cobra.Command {
	s := suite{options: scenario.Options{Timeout: 2 * time.Minute}}
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run the scenarios (*.txtar) at or under each path, with scripted models and services",
		RunE:  func(cmd *cobra.Command, args []string) error { return c.test(cmd.Context(), args, &s) },
	}
	flags := cmd.Flags()
	flags.StringVar(&s.only, "run", "", "run only the scenarios whose path matches this `REGEXP`")
	flags.BoolVar(&s.options.Update, "update", false, "rewrite the golden files that differ")
	flags.BoolVar(&s.options.Record, "record", false, "call real models and services from each record line on, and put their replies in its place")
	flags.StringVar(&s.junit, "junit", "", "write a JUnit report to this `FILE`")
	flags.BoolVarP(&s.options.Verbose, "verbose", "v", false, "show every command and its output")
	flags.IntVar(&s.parallel, "parallel", runtime.GOMAXPROCS(0), "how many scenarios to run at once")
	flags.Var((*duration)(&s.options.Timeout), "timeout", "how long each scenario may take, or 0 for no limit")
	return cmd
}

func (c *cli) test(ctx context.Context, paths []string, s *suite) (err error) {
	only, err := regexp.Compile(s.only)
	if err != nil {
		return usagef("--run: %w", err)
	}
	for i, path := range paths {
		if strings.HasSuffix(path, ".star") && exists(path) {
			paths[i] = filepath.Dir(path)
		}
	}
	all, err := filesUnder(paths, ".txtar")
	files := slices.DeleteFunc(slices.Clone(all), func(file string) bool { return !only.MatchString(filepath.ToSlash(file)) })
	switch {
	case err != nil:
		return err
	case len(all) == 0:
		return usagef("there are no scenarios here\n    write one in a file such as app.txtar; agrun init shows how")
	case len(files) == 0:
		return usagef("--run %s matches no scenario; there are %s", shellQuote(s.only), fileList(all))
	case s.parallel < 1:
		return usagef("--parallel must be at least 1")
	}
	if s.options.Command, err = os.Executable(); err != nil {
		return err
	}
	if err := preferOnPath(s.options.Command); err != nil {
		return err
	}
	report := &testReport{cli: c, verbose: s.options.Verbose, began: time.Now()}
	for i, pending := range s.start(ctx, files) {
		if result, ran := <-pending; ran && ctx.Err() == nil {
			report.add(files[i], result)
		}
	}
	if ctx.Err() != nil {
		return &exitError{status: exitInterrupted}
	}
	if s.junit != "" {
		err = report.writeJUnit(s.junit)
	}
	if err = errors.Join(err, report.finish()); err == nil && report.count("failed") > 0 {
		return &exitError{status: exitFailed}
	}
	return err
}

// start runs scenarios a few at a time. The channel of one that an interrupt kept from starting is closed.
func (s *suite) start(ctx context.Context, files []string) []chan scenario.Result {
	results, slots := make([]chan scenario.Result, len(files)), make(chan struct{}, s.parallel)
	for i := range results {
		results[i] = make(chan scenario.Result, 1)
	}
	go func() {
		for i, file := range files {
			slots <- struct{}{}
			go func() {
				if ctx.Err() == nil {
					results[i] <- scenario.Run(file, s.options)
				}
				close(results[i])
				<-slots
			}()
		}
	}()
	return results
}

// filesUnder gives the files that paths name, and those with an ending in the folders
// that they name, outside hidden folders and packages. No paths mean this folder.
func filesUnder(paths []string, ending string) (files []string, err error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	for _, root := range paths {
		root = filepath.Clean(strings.TrimSuffix(root, "/...")) // as Go spells it
		if info, err := os.Stat(root); err != nil {
			return nil, usagef("there is nothing at %s", root)
		} else if !info.IsDir() {
			files = append(files, root)
			continue
		}
		err := fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
			hidden := err == nil && name != "." && (d.Name()[0] == '.' || d.Name() == "node_modules")
			if hidden && d.IsDir() {
				return fs.SkipDir
			}
			if err == nil && !hidden && !d.IsDir() && strings.EqualFold(filepath.Ext(name), ending) {
				files = append(files, filepath.Join(root, name))
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("under %s: %w", root, err)
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib"
	"github.com/agrun/agrun/stdlib/scenario"
	"github.com/agrun/agrun/stores"
)

const defaultApp = "app.star"

// appArg is the app that a command's optional argument names.
func appArg(args []string) string {
	if len(args) == 0 {
		return defaultApp
	}
	return args[0]
}

// appFile is the app that a path names: a folder stands for its app.star.
func appFile(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, defaultApp)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// An app is a loaded program and, once opened, its store and engine.
type app struct {
	cli     *cli
	path    string // as the user would type it
	program *dsl.Program
	store   stores.Store
	engine  *interp.Engine
	detach  func() // from the scenario, if this process is part of one

	monitoring monitoring
}

// load reads the app at path: a file, or a folder that holds app.star.
func (c *cli) load(path string) (*app, error) {
	path = appFile(path)
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, usagef("there is no app at %s\n    name its .star file, or run this in its folder", path)
	}
	dir, absErr := filepath.Abs(filepath.Dir(path))
	if err = cmp.Or(err, absErr); err != nil {
		return nil, usagef("%w", err)
	}
	files := os.DirFS
	if c.files != nil {
		files = c.files
	}
	program, err := interp.Load(files(dir), filepath.Base(path), dsl.Options{
		Modules: stdlib.All(), Dir: dir, Warn: c.warn, Print: func(line string) { c.note("%s", line) },
	})
	if err != nil {
		return nil, err
	}
	return &app{cli: c, path: path, program: program}, nil
}

// open loads the app at path and opens an engine on its state. Call close when done.
func (c *cli) open(ctx context.Context, path string, o interp.Options) (*app, error) {
	a, err := c.load(path)
	if err != nil {
		return nil, err
	}
	return a, a.open(ctx, o)
}

func (a *app) open(ctx context.Context, o interp.Options) error {
	hooks, err := testHooks(&o)
	if err != nil {
		return err
	}
	if o.Log == nil {
		o.Log = slog.New(plainLog{a.cli})
	}
	if o.StateDir, err = filepath.Abs(a.stateDir()); err != nil {
		return err
	}
	if err := a.monitoring.prepare(ctx, a, &o); err != nil {
		return err
	}
	if a.store, err = a.openStore(ctx, hooks, o.Log); err != nil {
		return err
	}
	if a.engine, err = interp.Open(ctx, a.store, a.program, o); err != nil {
		return errors.Join(err, a.store.Close())
	}
	a.detach = scenario.Attach(a.engine)
	a.monitoring.serve(a)
	return nil
}

// close lets effects in flight finish, unless the user interrupts again.
func (a *app) close() {
	defer a.detach()
	if err := errors.Join(a.engine.Close(a.cli.abort), a.store.Close()); err != nil {
		a.cli.note("%v", err)
	}
	a.monitoring.close(a.cli.abort)
}

// command spells an agrun command for this app and state, ready to paste into a shell.
func (a *app) command(words ...string) string {
	if a.path != defaultApp {
		words = append(words, "--app", filepath.ToSlash(a.path)) // which no shell needs quoted
	}
	if a.cli.state != "" {
		words = append(words, "--state", filepath.ToSlash(shownState(a.cli.state)))
	}
	line := "agrun"
	for _, w := range words {
		line += " " + shellQuote(w)
	}
	return line
}

func shellQuote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:=@+"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

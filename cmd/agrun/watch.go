package main

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/agrun/agrun/cmd/agrun/internal/watch"
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/rag"
)

// errSaved ends the following of a run, which goes on unwatched with the code that it began with.
var errSaved = errors.New("a file was saved")

// A rerunner runs an app again on each save. It keeps one engine, so that child
// processes and connections stay up.
type rerunner struct {
	cli     *cli
	watcher *watch.Watcher
	path    string
	req     interp.Request
	input   string // the flag
	text    []string
	app     *app // once the app has loaded
}

func (c *cli) watch(ctx context.Context, path string, req interp.Request, input string, text []string) error {
	if req.ID != "" {
		return usagef("--watch starts a new run on each save, so it cannot take --id")
	}
	if input == "-" {
		once, err := c.readJSON("--input", input)
		if err != nil {
			return err
		}
		input = string(once)
	}
	r := &rerunner{cli: c, watcher: watch.New(), path: path, req: req, input: input, text: text}
	defer r.watcher.Close()
	defer r.close()
	c.files = r.watcher.FS
	for first := true; ctx.Err() == nil; first = false {
		err := r.load(ctx)
		if _, unloadable := errors.AsType[dsl.Diagnostics](err); first && err != nil && !unloadable {
			return err // no save would mend it
		}
		if changed := r.runUntilSaved(ctx, err); changed != nil {
			c.note("\n%s changed", fileList(changed))
		}
	}
	return &exitError{status: exitInterrupted}
}

// load makes the engine and the request ready for the files as they are now.
func (r *rerunner) load(ctx context.Context) error {
	r.watcher.Folders(nil, "")
	next, err := r.cli.load(r.path)
	if err != nil {
		return err
	}
	if file, ok := strings.CutPrefix(r.input, "@"); ok {
		r.watcher.Add(file)
	}
	typed := r.req.Input != nil && r.input == "" && len(r.text) == 0 // at the terminal, and not asked for twice
	if !typed {
		if r.req.Input, err = next.input(ctx, &r.req, r.input, r.text); err != nil {
			return err
		}
	}
	if r.app != nil && r.app.engine.Reload(next.program) == nil {
		r.app.program = next.program
		return nil
	}
	r.close() // it has a new name
	if err = next.open(ctx, interp.Options{}); err == nil {
		r.app = next
	}
	return err
}

// runUntilSaved runs the app unless it failed to load, and gives the files of the next save.
func (r *rerunner) runUntilSaved(ctx context.Context, err error) (changed []string) {
	ctx, saved := context.WithCancelCause(ctx)
	half := r.watcher.Stale()
	next := make(chan []string)
	go func() {
		changed := r.watcher.Next(ctx)
		saved(errSaved)
		next <- changed
	}()
	if err == nil && !half {
		err = r.app.follow(ctx, func() (*interp.Run, error) { return r.app.engine.Run(ctx, r.req) })
	}
	if ctx.Err() == nil {
		if exit, ok := errors.AsType[*exitError](err); err != nil && (!ok || exit.err != nil) {
			r.cli.note("%v", err)
		}
		r.watchKnowledge()
		r.cli.note("watching for a save; interrupt to stop")
	}
	return <-next
}

// watchKnowledge begins only after a run, which may itself write into a knowledge folder.
func (r *rerunner) watchKnowledge() {
	if r.app == nil {
		return
	}
	var folders []string
	for _, b := range rag.Bases(r.app.program) {
		if b.Folder != "" {
			folders = append(folders, b.Folder)
		}
	}
	state, _ := filepath.Abs(r.app.state())
	r.watcher.Folders(folders, state, r.cli.stdout, r.cli.stderr)
}

func (r *rerunner) close() {
	if r.app != nil {
		r.app.close()
		r.app = nil
	}
}

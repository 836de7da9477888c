package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/agrun/agrun/stdlib/serve"
)

// reload loads the app again and serves it. If that fails, or stale says that a file
// changed under the load, the last good program goes on serving.
func (o *serving) reload(a *app, s *serve.Server, cause string, stale func() bool) {
	began := time.Now()
	next, err := a.cli.load(a.path)
	if stale != nil && stale() {
		return
	}
	if err == nil {
		err = s.Reload(next.program)
	}
	switch log := a.engine.Log(); {
	case err == nil:
		log.Info("reloaded", "after", cause, "ms", time.Since(began).Milliseconds())
	case a.cli.json:
		log.Error("not reloaded; the last good program is still serving", "after", cause, "error", err.Error())
	default:
		a.cli.note("%v\nnot reloaded; the last good program is still serving", err)
	}
	for _, tell := range o.reloaded {
		tell(err)
	}
}

// reloadOnHangup has SIGHUP reload the app, from now until stop is called.
func (o *serving) reloadOnHangup() (stop func()) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	o.beside = append(o.beside, func(ctx context.Context, a *app, s *serve.Server) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-hangups:
				o.reload(a, s, "SIGHUP", nil)
			}
		}
	})
	return func() { signal.Stop(hangups) }
}

// fileList words a few changed files, as seen from the working directory.
func fileList(paths []string) string {
	const most = 3
	here, _ := os.Getwd() // without it, the paths stay whole
	var names []string
	for _, path := range paths[:min(len(paths), most)] {
		if near, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(near) {
			path = near
		}
		names = append(names, path)
	}
	if len(paths) > most {
		names = append(names, fmt.Sprintf("%d more", len(paths)-most))
	}
	return strings.Join(names, ", ")
}

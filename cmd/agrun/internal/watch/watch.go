// Package watch says when the files that a load read no longer hold what it read.
//
// It compares contents, so it cannot miss a save that came during the load, and a
// save that changes nothing is not reported. The kernel's events only say when to
// look. What to do about a change is left to the caller.
package watch

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// quiet is how long the files must be left alone for a save to count as over.
	quiet = 10 * time.Millisecond
	// interrupted is how long to wait for a file that was emptied or removed, which
	// is how many saves begin. An empty script would load, and serve nothing.
	interrupted = 400 * time.Millisecond
	// checkout bounds the wait for git to finish changing the tree.
	checkout = 3 * time.Second
	// poll is how often to look where no event comes, as on a network mount.
	poll = 250 * time.Millisecond
)

// A Watcher follows the files of the latest load. Its methods are for one goroutine
// at a time, but the file systems that it gives are safe for any.
type Watcher struct {
	events *fsnotify.Watcher // nil where the system has none to spare
	nudge  chan struct{}

	mu      sync.Mutex
	current *reading
	lock    string // git's index lock for the tree, if there is one
	folders *folders
}

// New gives a Watcher that follows nothing yet. Close it when done.
func New() *Watcher {
	w := &Watcher{nudge: make(chan struct{}, 1), current: newReading()}
	if events, err := fsnotify.NewWatcher(); err == nil {
		w.events = events
		go w.listen()
	}
	return w
}

// Close ends the watch.
func (w *Watcher) Close() {
	if w.events != nil {
		_ = w.events.Close() // nothing depends on it
	}
}

func (w *Watcher) listen() {
	for {
		select {
		case ev, open := <-w.events.Events:
			if !open {
				return
			}
			w.mu.Lock()
			relevant := w.current.paths[ev.Name]
			w.mu.Unlock()
			if !relevant {
				continue
			}
		case <-w.events.Errors: // some were lost
		}
		select {
		case w.nudge <- struct{}{}:
		default:
		}
	}
}

// Next waits until a save is over, and names the files that it changed. It gives
// nil once ctx has ended.
func (w *Watcher) Next(ctx context.Context) []string {
	w.seal()
	tick := time.NewTicker(poll)
	defer tick.Stop()
	for told := true; ; {
		if told || w.restamped() {
			w.settle(ctx)
			if changed, _ := w.compare(true); len(changed) > 0 && ctx.Err() == nil {
				return changed
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-w.nudge:
			told = true
		case <-tick.C:
			told = false
			if changed := w.changedDocuments(); len(changed) > 0 {
				return changed
			}
		}
	}
}

// Stale reports whether a file has changed since the load read it, in which case
// the load may have seen half of a save. Next then reports the change.
func (w *Watcher) Stale() bool {
	changed, _ := w.compare(false)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, path := range changed {
		v := w.current.files[path]
		v.content.size = -1 // so that it differs even if it is put back
		w.current.files[path] = v
	}
	return len(changed) > 0
}

// settle returns when no save seems to be under way.
func (w *Watcher) settle(ctx context.Context) {
	for began := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-w.nudge:
			if time.Since(began) < checkout {
				continue
			}
			return
		case <-time.After(quiet):
		}
		changed, lost := w.compare(false)
		waited := time.Since(began)
		if len(changed) == 0 || (!lost || waited > interrupted) && (waited > checkout || !w.gitIsWriting()) {
			return
		}
	}
}

func (w *Watcher) gitIsWriting() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	info, err := os.Stat(w.lock)
	return err == nil && time.Since(info.ModTime()) < checkout // an older one was left behind
}

func gitLock(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return filepath.Join(dir, ".git", "index.lock")
		}
	}
	return ""
}

// compare lists the files that differ from what was read, and says whether one of
// them has lost all that it held. With accept, they then count as read.
func (w *Watcher) compare(accept bool) (changed []string, lost bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(w.current.files)) {
		if accept {
			w.follow(path) // its folder may have been made, or made again
		}
		was := w.current.files[path]
		now, _ := look(path)
		if now.content != was.content {
			changed, lost = append(changed, path), lost || now.content.size == 0
		}
		if accept {
			w.current.files[path] = now
		}
	}
	return changed, lost
}

// restamped reports whether any file's size, time or identity has changed.
func (w *Watcher) restamped() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for path, was := range w.current.files {
		if info, _ := os.Stat(path); !sameStamp(info, was.info) {
			return true
		}
	}
	return false
}

// follow asks for the events of a file, of what it links to, and of the folders on
// the way to it. Folders are watched, because a save may replace the file.
func (w *Watcher) follow(path string) {
	if w.events == nil {
		return
	}
	r := w.current
	target, _ := filepath.EvalSymlinks(path)
	for _, p := range []string{path, target} {
		for watched := false; p != "" && p != filepath.Dir(p) && (!watched || len(p) > len(r.dir)); p = filepath.Dir(p) {
			r.paths[p], r.paths[filepath.Dir(p)] = true, true
			watched = w.events.Add(filepath.Dir(p)) == nil // if not, polling covers it
		}
	}
}

// seal ends the latest load, and drops the folders that it had no need of.
func (w *Watcher) seal() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.current.sealed = true
	if w.events == nil {
		return
	}
	for _, dir := range w.events.WatchList() {
		if !w.current.paths[dir] {
			_ = w.events.Remove(dir) // it may be gone
		}
	}
}

package interp

import (
	"cmp"

	"github.com/agrun/agrun/stores"
)

// A watcher is a caller that waits on a root run. Its fields are guarded by the engine's mutex.
type watcher struct {
	nudge chan struct{}
	// since is how many executions had begun to end when it came. It is not given their
	// outcomes, which a retry may have overtaken by then, and reads the store instead.
	since uint64
	ended *stores.Run
	// output is that of ended, which spares reading it back.
	output []byte
	err    error
	// unstored is why a run that was begun lazily has been given up.
	unstored error
}

func (e *Engine) watch(root string) (*watcher, func()) {
	w, stopAsking := &watcher{nudge: make(chan struct{}, 1), since: e.endings.Load()}, e.askForAll(root)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watchers[root] = append(e.watchers[root], w)
	return w, func() {
		stopAsking()
		e.mu.Lock()
		defer e.mu.Unlock()
		removeFrom(e.watchers, root, w)
	}
}

// nudge says that a root's tree, or any if root is empty, may have work or news.
func (e *Engine) nudge(root string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.nudgeLocked(root)
}

func (e *Engine) nudgeLocked(root string) {
	poke(e.work)
	if root != "" {
		pokeAll(e.watchers[root])
	} else if e.workers == 0 { // they do their own claiming
		for _, watchers := range e.watchers {
			pokeAll(watchers)
		}
	}
}

func pokeAll(watchers []*watcher) {
	for _, w := range watchers {
		poke(w.nudge)
	}
}

// trouble tells those who wait on a run that the worker cannot go on with it for now.
// One that is not yet stored is given up: it has written nothing, and its id could not be given out.
func (e *Engine) trouble(root string, err error) {
	e.mu.Lock()
	x := e.active[root]
	e.mu.Unlock()
	var unstored error
	if x != nil {
		x.mu.Lock()
		if x.create != nil {
			unstored = err
			x.halt(&halted{err})
		}
		x.mu.Unlock()
	}
	e.mu.Lock()
	watchers := e.watchers[root]
	for _, w := range watchers {
		w.err, w.unstored = err, cmp.Or(w.unstored, unstored)
	}
	pokeAll(watchers)
	e.mu.Unlock()
	if len(watchers) == 0 {
		e.log.Error("a run is held up", "run", root, "error", err)
	}
}

func (e *Engine) notice(n stores.Notice) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch n.Kind {
	case stores.NoticeMail:
		if x := e.active[n.Run]; x != nil {
			go x.checkMail()
		}
	case stores.NoticeSettled:
		pokeAll(e.watchers[n.Root])
	default:
		e.nudgeLocked(n.Root)
	}
}

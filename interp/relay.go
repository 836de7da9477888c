package interp

import (
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/agrun/agrun/stores"
)

// An observer asks again this often, and is forgotten after three silences.
const askEvery = 5 * time.Second

// A relay lets an observer of a root run hear the engines that work on it, where
// the store can pass messages. An engine sends only what another has asked for.
type relay struct {
	mu     sync.RWMutex
	out    stores.Relay // nil if the store has none
	wishes map[string][]wish
	timer  *time.Timer // set while there is something to ask for or to forget
}

// A wish is a distant observer's.
type wish struct {
	Root     string      `json:"root"`
	Observer string      `json:"observer"`
	Types    []EventType `json:"types,omitempty"`
	Over     bool        `json:"over,omitempty"`
	heard    time.Time
}

type relayed struct {
	Hello  bool   `json:"hello,omitempty"` // the sender knows no wishes yet
	Wishes []wish `json:"wishes,omitempty"`
	Event  *Event `json:"event,omitempty"`
}

func (e *Engine) startRelay() {
	e.relay.mu.Lock()
	e.relay.out, _ = e.session.(stores.Relay)
	e.relay.mu.Unlock()
	e.relay.send(relayed{Hello: true})
}

func (r *relay) send(m relayed) {
	r.mu.RLock()
	out := r.out
	r.mu.RUnlock()
	if out != nil {
		text, _ := json.Marshal(m) // it holds only text, numbers and a time
		out.Broadcast(text)
	}
}

// ask tells the other engines that o has begun to observe, or has stopped.
func (e *Engine) ask(root string, o *observer, over bool) {
	if o.id != "" {
		e.relay.send(relayed{Wishes: []wish{{Root: root, Observer: o.id, Types: o.types, Over: over}}})
		e.keepAsking()
	}
}

// askForAll has the observers of every run hear the other engines on one root.
func (e *Engine) askForAll(root string) (stop func()) {
	if _, relays := e.session.(stores.Relay); !relays {
		return func() {}
	}
	e.mu.Lock()
	working := e.workers > 0
	e.mu.Unlock()
	e.events.mu.RLock()
	all := slices.Clone(e.events.byRoot[""])
	e.events.mu.RUnlock()
	if working || len(all) == 0 {
		return func() {}
	}
	proxy := new(observer)
	for _, o := range all {
		if proxy.types = append(proxy.types, o.types...); len(o.types) == 0 {
			proxy.types = nil
			break
		}
	}
	return e.observe(root, proxy)
}

// askAgain reports whether there was anything to ask for.
func (e *Engine) askAgain() bool {
	var m relayed
	e.events.mu.RLock()
	for root, observers := range e.events.byRoot {
		for _, o := range observers {
			if o.id != "" {
				m.Wishes = append(m.Wishes, wish{Root: root, Observer: o.id, Types: o.types})
			}
		}
	}
	defer e.events.mu.RUnlock() // so that it cannot follow the word that one has stopped
	if m.Wishes != nil {
		e.relay.send(m)
	}
	return m.Wishes != nil
}

func (e *Engine) keepAsking() {
	r := &e.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil || e.isClosing() {
		return
	}
	r.timer = time.AfterFunc(askEvery, func() {
		r.mu.Lock()
		r.timer = nil
		for root := range r.wishes {
			e.forgetLocked(root, func(w wish) bool { return time.Since(w.heard) > 3*askEvery })
		}
		wished := len(r.wishes) > 0
		r.mu.Unlock()
		if e.askAgain() || wished {
			e.keepAsking()
		}
	})
}

func (e *Engine) forgetLocked(root string, gone func(wish) bool) {
	r := &e.relay
	was := len(r.wishes[root])
	r.wishes[root] = slices.DeleteFunc(r.wishes[root], gone)
	e.events.count.Add(int32(len(r.wishes[root]) - was))
	if len(r.wishes[root]) == 0 {
		delete(r.wishes, root)
	}
}

// wished reports whether another engine wants an event.
func (r *relay) wished(root string, t EventType) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.ContainsFunc(r.wishes[root], func(w wish) bool { return wants(w.Types, t) })
}

func wants(types []EventType, t EventType) bool { return len(types) == 0 || slices.Contains(types, t) }

func (e *Engine) hear(message []byte) {
	var m relayed
	if message == nil {
		e.relay.send(relayed{Hello: true})
		m.Hello = true
	} else if json.Unmarshal(message, &m) != nil {
		return
	}
	if m.Hello {
		e.askAgain()
	}
	if m.Event != nil {
		e.events.mu.RLock()
		observers := e.events.byRoot[m.Event.RootID]
		if slices.ContainsFunc(observers, func(o *observer) bool { return o.fn == nil }) {
			observers = slices.Concat(observers, e.events.byRoot[""])
		}
		for _, o := range observers {
			if o.fn != nil && wants(o.types, m.Event.Type) {
				o.add(*m.Event)
			}
		}
		e.events.mu.RUnlock()
	}
	if m.Wishes == nil {
		return
	}
	defer e.keepAsking()
	r := &e.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.wishes == nil {
		r.wishes = map[string][]wish{}
	}
	for _, w := range m.Wishes {
		e.forgetLocked(w.Root, func(old wish) bool { return old.Observer == w.Observer })
		if w.heard = time.Now(); !w.Over {
			r.wishes[w.Root] = append(r.wishes[w.Root], w)
			e.events.count.Add(1)
		}
	}
}

package interp

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/stores"
)

// EventType says what an Event reports.
type EventType string

// The types of Event.
const (
	StepStarted  EventType = "step-started"
	StepFinished EventType = "step-finished"
	StepFailed   EventType = "step-failed" // Text is the error
	StepParked   EventType = "step-parked"
	ItemsDone    EventType = "items"    // Done of Total items of an each
	Retrying     EventType = "retrying" // Text says why, and when
	Printed      EventType = "print"
	Progress     EventType = "progress"
	TextDelta    EventType = "text" // a piece of a model's reply
	ToolCalled   EventType = "tool"
	Dropped      EventType = "dropped" // the observer was too slow, and missed Done events
)

// An Event is news of a run that is being worked on. Events are not
// stored, and may tell of work that a crash then takes back; [Engine.History] is the record.
type Event struct {
	Type   EventType `json:"type"`
	Time   time.Time `json:"time"`
	RootID string    `json:"root_id"`
	RunID  string    `json:"run_id"`
	// Path is the work's address. Work inside it has this, and a slash, as a prefix.
	Path    string `json:"path"`
	Step    string `json:"step"`             // the id of the innermost node
	Branch  string `json:"branch,omitempty"` // the items and branches that it is in
	Name    string `json:"name,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Resumed bool   `json:"resumed,omitempty"` // the step had started before
	Text    string `json:"text,omitempty"`
	Done    int    `json:"done,omitempty"`
	Total   int    `json:"total,omitempty"`
}

// maxBacklog is how many events wait for an observer before it begins to miss
// those about steps. It misses text only at twice that.
const maxBacklog = 16384

type observers struct {
	count  atomic.Int32 // those of other engines too
	mu     sync.RWMutex
	byRoot map[string][]*observer
}

type observer struct {
	id       string      // set if other engines are asked for their events too
	fn       func(Event) // nil if it only asks on behalf of the observers of every run
	types    []EventType
	mu       sync.Mutex
	queue    []Event
	missed   int
	draining bool
	idle     sync.WaitGroup
}

// Observe calls fn with each event of a root run and its children, or of every
// run if root is empty. fn runs in order, apart from the run, so a slow one holds
// nothing up. stop returns once fn has seen all that came before it.
// Given types, fn gets only those, and the run is spared the cost of the others.
//
// On a store that is a [stores.Relay], an observer of one root also hears the other
// engines that work on it. An observer of every run hears this engine alone, and
// unless [Engine.Work] is under way, also the others on the runs that it waits for.
func (e *Engine) Observe(root string, fn func(Event), types ...EventType) (stop func()) {
	return e.observe(root, &observer{fn: fn, types: types})
}

func (e *Engine) observe(root string, o *observer) (stop func()) {
	all := &e.events
	if _, relays := e.session.(stores.Relay); relays && root != "" {
		o.id = newID()
	}
	defer e.ask(root, o, false)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byRoot == nil {
		all.byRoot = map[string][]*observer{}
	}
	all.byRoot[root] = append(all.byRoot[root], o)
	all.count.Add(1)
	return sync.OnceFunc(func() {
		all.mu.Lock()
		all.count.Add(-1)
		removeFrom(all.byRoot, root, o)
		all.mu.Unlock()
		e.ask(root, o, true)
		o.idle.Wait()
	})
}

func removeFrom[T comparable](lists map[string][]T, key string, item T) {
	if lists[key] = slices.DeleteFunc(lists[key], func(other T) bool { return other == item }); len(lists[key]) == 0 {
		delete(lists, key)
	}
}

func (x *execution) emit(s *scope, ev Event, f *frame) {
	all := &x.eng.events
	if all.count.Load() == 0 || x.probe != nil {
		return
	}
	fill := func() {
		if ev.RootID == "" {
			ev.Time, ev.RootID, ev.RunID, ev.Step = x.eng.clock.Now(), x.row.Root, s.run.id, s.step
			ev.Path, ev.Branch, ev.Text = f.path, branchLabel(f.path), x.eng.secrets.hide(ev.Text)
		}
	}
	if x.eng.relay.wished(x.row.Root, ev.Type) {
		fill()
		x.eng.relay.send(relayed{Event: new(ev)})
	}
	all.mu.RLock()
	defer all.mu.RUnlock()
	for _, root := range [...]string{x.row.Root, ""} {
		for _, o := range all.byRoot[root] {
			if o.fn != nil && wants(o.types, ev.Type) {
				fill()
				o.add(ev)
			}
		}
	}
}

func (o *observer) add(ev Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) >= 2*maxBacklog || len(o.queue) >= maxBacklog && ev.Text == "" {
		o.missed++
		return
	}
	o.queue = append(o.queue, ev)
	if !o.draining {
		o.draining = true
		o.idle.Go(o.drain)
	}
}

func (o *observer) drain() {
	for {
		o.mu.Lock()
		queue := o.queue
		if o.missed > 0 {
			queue = append(queue, Event{Type: Dropped, Done: o.missed})
		}
		o.queue, o.missed, o.draining = nil, 0, len(queue) > 0
		o.mu.Unlock()
		if len(queue) == 0 {
			return
		}
		for _, ev := range queue {
			o.fn(ev)
		}
	}
}

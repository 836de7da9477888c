package interp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stores"
)

// Load is dsl.Load with the engine's own builtins added.
func Load(fsys fs.FS, file string, o dsl.Options) (*dsl.Program, error) {
	o.Modules = slices.Concat([]dsl.Module{Module()}, o.Modules)
	return dsl.Load(fsys, file, o)
}

// Options adjusts an engine. The zero value is right for most.
type Options struct {
	// Slots is how many runs this engine works on at once. The default is 256.
	Slots int
	// Lease is how long a worker that has gone silent keeps its runs. The default is 30 s.
	Lease time.Duration
	// Grace is how long Close lets effects in flight finish. The default is 25 s.
	Grace time.Duration
	// StateDir is where modules keep what they can make again, such as indexes.
	StateDir string
	Limits   Limits
	Clock    Clock
	// Log receives what goes wrong where no caller waits. The default is slog.Default.
	Log   *slog.Logger
	Crash Crash
	// Monitor, if set, is told of the work for metrics and traces.
	Monitor Monitor
}

// Limits bounds what one node may do.
type Limits struct {
	ValueSize int    // of one value or response, in bytes; the default is 32 MiB
	Steps     uint64 // Starlark steps in one function; the default is 100 million
}

const defaultValueSize = 32 << 20

// An Engine runs one app on one store. Its methods are safe for concurrent use.
type Engine struct {
	session  stores.Session
	clock    Clock
	limits   Limits
	crash    Crash
	monitor  Monitor
	log      *slog.Logger
	slots    int
	lease    time.Duration
	grace    time.Duration
	stateDir string

	program  atomic.Pointer[dsl.Program]
	trusted  atomic.Pointer[time.Time] // until when the leases surely hold
	endings  atomic.Uint64             // how many executions have begun to end
	programs programCache
	secrets  secrets
	events   observers
	relay    relay
	shared   sharedValues
	shares   shares

	life context.Context // ends when Close has done all that it can
	end  context.CancelFunc
	work chan struct{} // tells Work to look for runs
	wg   sync.WaitGroup

	mu       sync.Mutex
	active   map[string]*execution
	busy     int // slots in use
	starved  bool
	workers  int
	watchers map[string][]*watcher // by root
	closing  chan struct{}
}

// Open joins a store as a worker for prog's app. The engine works on the runs that
// it starts or waits for; [Engine.Work] has it take any.
func Open(ctx context.Context, store stores.Store, prog *dsl.Program, o Options) (*Engine, error) {
	e := &Engine{
		clock: cmp.Or[Clock](o.Clock, systemClock{}), crash: o.Crash, monitor: o.Monitor, log: cmp.Or(o.Log, slog.Default()), stateDir: o.StateDir,
		slots: cmp.Or(o.Slots, 256), lease: cmp.Or(o.Lease, 30*time.Second), grace: cmp.Or(o.Grace, 25*time.Second),
		limits: Limits{ValueSize: cmp.Or(o.Limits.ValueSize, defaultValueSize), Steps: cmp.Or(o.Limits.Steps, 100_000_000)},
		work:   make(chan struct{}, 1), closing: make(chan struct{}),
		active: map[string]*execution{}, watchers: map[string][]*watcher{},
	}
	if e.slots < 0 || e.lease < 0 {
		return nil, refuse(ErrInvalid, "the slots and the lease must be positive")
	}
	e.use(prog)
	var err error
	if e.session, err = store.Join(ctx, stores.Worker{App: prog.App.Name, Lease: e.lease, Notify: e.notice, Hear: e.hear}); err != nil {
		return nil, err
	}
	e.life, e.end = context.WithCancel(context.Background())
	e.startRelay()
	go e.renew()
	return e, nil
}

// Program is the app as it is loaded now.
func (e *Engine) Program() *dsl.Program { return e.program.Load() }

// Reload has new runs use prog. Runs that have begun keep their code.
func (e *Engine) Reload(prog *dsl.Program) error {
	if was := e.Program().App.Name; prog.App.Name != was {
		return refuse(ErrConflict, "the app was named %s and is now named %s; a new name needs a restart", was, prog.App.Name)
	}
	e.use(prog)
	return nil
}

func (e *Engine) use(prog *dsl.Program) {
	for _, name := range prog.Secrets() {
		if value, ok := prog.LookupSecret(name); ok {
			e.secrets.add(name, value)
		}
	}
	e.programs.add(prog)
	e.program.Store(prog)
}

// Now reads the engine's clock.
func (e *Engine) Now() time.Time { return e.clock.Now() }

// Clock is the engine's clock.
func (e *Engine) Clock() Clock { return e.clock }

// Limits gives the limits in force, which modules hold responses to.
func (e *Engine) Limits() Limits { return e.limits }

// StateDir is Options.StateDir.
func (e *Engine) StateDir() string { return e.stateDir }

// Log is where the engine and its modules report what no caller waits for.
func (e *Engine) Log() *slog.Logger { return e.log }

// Close stops the engine without cancelling anything: effects in flight get the
// grace period to finish, and each run is left for the next worker. If ctx ends
// first, they are cut off as by a crash. The store stays open.
func (e *Engine) Close(ctx context.Context) error {
	e.mu.Lock()
	if e.isClosing() {
		e.mu.Unlock()
		return nil
	}
	close(e.closing)
	for _, x := range e.active {
		x.stop()
	}
	e.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, e.grace)
	defer cancel()
	defer context.AfterFunc(ctx, func() { e.haltAll(ErrClosed); e.end() })()
	idle := make(chan struct{})
	go func() { e.wg.Wait(); close(idle) }()
	select {
	case <-idle:
	case <-e.life.Done():
		select { // a Go function that ignores its context must not hold up the exit
		case <-idle:
		case <-time.After(time.Second):
		}
	}
	e.end()
	return errors.Join(e.shared.close(), e.session.Close())
}

func (e *Engine) isClosing() bool {
	select {
	case <-e.closing:
		return true
	default:
		return false
	}
}

func (e *Engine) haltAll(cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, x := range e.active {
		x.halt(&halted{cause})
	}
}

// The kinds of refusal. Test for them with errors.Is.
var (
	// ErrNotFound means that there is no such run, pause or component.
	ErrNotFound = errors.New("not found")
	// ErrInvalid means that a value or an option is wrong, and nothing was stored.
	ErrInvalid = errors.New("invalid")
	// ErrConflict means that the request does not fit what has already happened.
	ErrConflict = errors.New("conflict")
	// ErrClosed means that the engine has been closed.
	ErrClosed = errors.New("the engine has stopped")
)

type refusal struct {
	kind    error
	message string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

// newID draws 80 random bits, as letters and digits that are safe in a shell and a URL.
func newID() string { return strings.ToLower(rand.Text()[:16]) }

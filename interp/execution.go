package interp

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// maxCrashes is how many workers in a row may die on a run, with no progress
// between, before it waits for an operator.
const maxCrashes = 8

// An execution is one worker's turn at one run: from taking its lease to parking
// or ending it. A new run, a woken one and one whose worker died all go this way.
type execution struct {
	eng     *Engine
	row     stores.Run
	spec    *journal.Spec
	prog    *dsl.Program
	permits chan struct{}
	probe   *probe // set while newer code is tried against the journal, with no effects

	// live ends when this worker can do no more for the run; wanted also when the run
	// is cancelled; ctx also when its parent recalls it; stopping when the run should
	// park at its next chance.
	live, wanted, ctx, stopping context.Context
	halt, cancel, recall        context.CancelCauseFunc
	stop                        context.CancelFunc

	mailMu sync.Mutex // held while mail is read

	mu         sync.Mutex
	top        *frame
	sum        journal.Summary
	sumChanged bool
	woken      bool
	listeners  map[*frame]string // parked waits for signals
	loaded     bool
	mailDue    bool // mail was announced before the run was loaded
	closed     bool
	output     []byte // as JSON, once it has ended
	ending     uint64 // its place among the engine's endings

	next            *batch
	create          *stores.Create // until the first commit
	committing      bool
	committed       sync.Cond
	broken          error
	flusher         *time.Timer
	flushDue        bool
	blobs, oldBlobs map[string]uint64

	inFlight, landings int // reservations
	landing            sync.Cond
	sharing            sync.Mutex      // held from sizing a share of a budget to reserving it
	returning          sync.RWMutex    // read-held while a share is counted both in the store and as held
	short              map[*frame]bool // requests that wait for what pledges keep

	passes    int            // how often the flow has been entered
	waitsFrom map[*frame]int // the pass in which a write was put off

	lent int // fan-outs that linger; guarded by the engine's mutex
}

func (e *Engine) newExecution(row stores.Run) *execution {
	x := &execution{eng: e, row: row, next: newBatch(), listeners: map[*frame]string{}}
	x.committed.L, x.landing.L = &x.mu, &x.mu
	// These are roots, so that no run registers itself with a context that all share.
	x.live, x.halt = context.WithCancelCause(context.Background())
	x.wanted, x.cancel = context.WithCancelCause(x.live)
	if x.ctx, x.recall = x.wanted, x.cancel; row.Parent != "" {
		x.ctx, x.recall = context.WithCancelCause(x.wanted)
	}
	x.stopping, x.stop = context.WithCancel(context.Background())
	return x
}

func (x *execution) now() int64 { return x.eng.clock.Now().UnixMicro() }

// run takes the run as far as it can go, and gives it as it was left.
func (x *execution) run() (*stores.Run, error) {
	defer func() {
		x.mu.Lock()
		x.closed = true
		if x.create != nil && x.broken == nil {
			x.broken = &halted{ErrClosed}
			x.committed.Broadcast()
		}
		if x.flusher != nil {
			x.flusher.Stop()
		}
		x.mu.Unlock()
		x.halt(&halted{stores.ErrClosed})
		x.stop()
	}()
	if x.spec == nil {
		if err := x.load(); err != nil {
			return nil, err
		}
	}
	defer x.pollMail()()
	for {
		x.mu.Lock()
		x.woken = false
		x.passes++
		x.mu.Unlock()
		out, fault, err := x.pass()
		if isHalted(err) {
			return nil, err
		}
		p := asParked(err)
		x.mailMu.Lock()
		if p != nil { // a wait of the root's own may have closed without the signal that was left for it
			if err := x.offerSignals(); err != nil {
				x.mailMu.Unlock()
				return nil, err
			}
		}
		x.mu.Lock()
		again := p != nil && x.stopping.Err() == nil && (x.woken || p.wake != 0 && p.wake <= x.now())
		x.closed = !again
		x.mu.Unlock()
		x.mailMu.Unlock()
		switch {
		case again:
		case p != nil:
			return x.park(p)
		default:
			return x.end(out, fault, err)
		}
	}
}

// load reads the run's frontier and its mail.
func (x *execution) load() (err error) {
	if x.spec, err = x.eng.spec(x.live, x.row.ID); err != nil {
		return err
	}
	sum, err := summaryOf(&x.row)
	if err != nil {
		return err
	}
	top := &frame{path: x.spec.Path}
	if x.row.Seq > 0 {
		records, err := x.eng.session.Records(x.live, x.row.ID, stores.Range{Prefix: journal.FrontierPrefix})
		if err != nil {
			return err
		}
		blobs := x.eng.blobsOf(x.live, x.row.ID)
		for _, r := range records {
			f := top.reach(strings.TrimPrefix(r.Key, journal.FrontierPrefix))
			if f.entry, err = journal.Unmarshal[journal.Entry](r.Value); err == nil {
				err = blobs.fill(f.entry)
			}
			if err != nil {
				return err
			}
			for f.stored = true; f != nil && !f.begun; f = f.parent {
				f.begun = true
			}
		}
	}
	x.mu.Lock()
	if x.sum, x.top = *sum, top; x.row.Seq == 0 && x.row.Parent != "" {
		x.sum.Quiet = true
	}
	x.mu.Unlock()
	if x.row.Mail > sum.Seen {
		if err := x.read(true); err != nil {
			return err
		}
	}
	if err := x.offerSignals(); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.loaded = true; x.sum.Cancel {
		x.cancel(cancelled())
	} else if x.sum.Recall != nil {
		x.recall(x.sum.Recall)
	}
	if x.sumChanged || len(x.next.mail) > 0 {
		x.flushSoonLocked()
	}
	if x.mailDue {
		go x.checkMail()
	}
	return nil
}

func cancelled() *journal.Fault {
	return &journal.Fault{Code: codeCancelled, Message: "the run was cancelled", Owner: topOwner, Abandon: true}
}

// pass runs the flow from its frontier until it ends or can do no more.
func (x *execution) pass() (string, *journal.Fault, error) {
	run := &runScope{
		id: x.row.ID, parentID: x.row.Parent, name: x.row.Start, input: x.spec.Input,
		depth: max(x.spec.Depth, 1), maxDepth: x.spec.MaxDepth, frame: x.top, memory: x.spec.Memory,
	}
	s := &scope{ctx: x.ctx, run: run, memory: x.top, step: x.row.Start, retry: x.spec.Retry, budgets: x.spec.Budgets, undoing: x.spec.Undoing}
	unfit := x.prepare()
	if isHalted(unfit) {
		return "", nil, unfit
	}
	return x.catch(s, x.top, func(*journal.Fault) bool { return true }, func() (out string, err error) {
		if err := x.holdIfUnfit(s, unfit); err != nil {
			return "", err
		}
		if x.spec.Deadline == 0 {
			out, err = x.start(s)
		} else {
			late := faultf(codeDeadline, "the run did not finish in the time that its caller gave it")
			late.Owner = topOwner
			out, err = x.until(s, x.spec.Deadline, late, x.start)
		}
		if n := x.prog.Node(x.spec.Node); n != nil && n.Undo != nil && (err == nil || asFinished(err) != nil) {
			return out, err // the parent needs the output for the step's undo
		}
		if asParked(err) == nil && !isHalted(err) && x.ctx.Err() != nil {
			// The last step was let finish, and is now undone. If it failed, a retry does it again.
			cause := context.Cause(x.ctx)
			if stop, failed := asFault(cause), asFault(err); stop != nil && failed != nil {
				cause = withRedo(stop, failed.Redo...)
			}
			return "", cause
		}
		return out, err
	})
}

// prepare finds the run's program. If that no longer loads, the current one stands
// in, which is enough to pause or cancel the run.
func (x *execution) prepare() (unfit error) {
	if x.prog == nil || x.prog.Hash() != x.row.Program {
		prog, err := x.eng.pinned(x.live, x.row.Program)
		if unfit = err; err != nil {
			prog = x.eng.Program()
		}
		x.mu.Lock()
		x.prog = prog
		x.mu.Unlock()
	}
	if x.permits == nil {
		limit := 64
		if c := x.prog.Component(x.row.Start); c != nil {
			if w, ok := c.Impl.(*dsl.Workflow); ok && w.MaxConcurrent > 0 {
				limit = w.MaxConcurrent
			}
		}
		x.permits = make(chan struct{}, limit)
	}
	return unfit
}

// holdIfUnfit pauses a run that this worker should not simply carry on with.
func (x *execution) holdIfUnfit(s *scope, unfit error) error {
	x.mu.Lock()
	crashing := x.top.kid(slotPrefix + "crashes")
	x.mu.Unlock()
	if (unfit != nil || crashing != nil || x.row.Crashes >= maxCrashes) && x.ctx.Err() != nil {
		return context.Cause(x.ctx)
	}
	if crashing != nil || x.row.Crashes >= maxCrashes {
		crashing, _ = x.child(x.top, slotPrefix+"crashes")
		reason := fmt.Sprintf("%d workers in a row stopped while they ran this, with no progress between", maxCrashes)
		if err := x.hold(s, crashing, "keeps-crashing", reason); err != nil {
			return err
		}
		x.mu.Lock()
		x.row.Crashes = 0
		x.dropLocked(crashing)
		x.mu.Unlock()
	}
	for unfit != nil {
		if err := x.hold(s, x.top, "config-changed", "the code that the run began with does not load here: "+unfit.Error()); err != nil {
			return err
		}
	}
	x.closeHolds(x.top)
	return nil
}

// start runs what the run was created for.
func (x *execution) start(s *scope) (string, error) {
	if x.spec.Node == "" {
		c := x.prog.Component(x.row.Start)
		if c == nil {
			return "", faultf(codeError, "the app has no component named %s", x.row.Start)
		}
		return x.recorded(s, x.top, c.Name, c.Kind, x.spec.Input, func(own *frame) (string, error) {
			s.run.unclaimed = own
			return x.component(s, own, c, x.spec.Input)
		})
	}
	n := x.prog.Node(x.spec.Node)
	if n == nil {
		return "", faultf(codeError, "the app has no step named %s", x.spec.Node)
	}
	s.step, s.run.name = n.ID, parentPath(n.ID)
	if x.spec.RunInput != "" {
		s.run.input = x.spec.RunInput
	}
	if s.run.unclaimed = x.top; n.Body.Name != "" {
		s.run.unclaimed, _ = x.child(x.top, n.Body.Name)
	}
	if n.Body.Kind != dsl.CallNode {
		s.run.unclaimed = nil
	}
	// Only this run knows of the step's writes, so it applies the options that turn on them.
	inner := *s
	if n.Undo != nil {
		defer x.shield(&inner, x.top)()
	}
	return x.within(&inner, x.top, n.Timeout, codeTimeout, n.Name, func(s *scope) (string, error) {
		return x.eval(s, x.top, n.Body, x.spec.Input)
	})
}

func (x *execution) park(p *parked) (*stores.Run, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	r := &stores.Release{Status: stores.Waiting}
	if p.wake != 0 {
		r.Wake = time.UnixMicro(p.wake)
	}
	if p.ready || x.woken {
		r = &stores.Release{Status: stores.Running}
	}
	x.sum.Sleep, x.sum.Lock = p.sleep, p.lock
	if x.row.Parent != "" && !p.busy && x.top.slot(slotPrefix+"idle") == nil {
		x.setLocked(x.top.grow(slotPrefix+"idle"), &journal.Entry{State: journal.Begun})
		x.tellParentLocked(&journal.Mail{Type: journal.IdleMail})
	}
	return x.releaseLocked(r)
}

// end records the run's outcome. Its frontier goes; its history is all that a retry needs.
func (x *execution) end(out string, fault *journal.Fault, err error) (*stores.Run, error) {
	state, status := journal.Done, stores.Finished
	if done := asFinished(err); done != nil {
		state, out = journal.Finished, done.value
	} else if failed := asFault(err); failed != nil {
		fault = failed
	}
	var output []byte
	if fault == nil {
		if output, err = x.outputJSON(out); err != nil && x.row.Parent == "" {
			fault = faultf(codeOutput, "the result of %s cannot be given as JSON: %s", x.row.Start, messageOf(err))
		}
	}
	if fault != nil {
		state, status, out = journal.Failed, stores.Failed, ""
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if fault != nil && fault.Owner == topOwner && (fault.Code == codeCancelled || x.sum.Recall != nil && fault.Code == x.sum.Recall.Code) {
		status, fault = stores.Cancelled, asFault(release(fault, topOwner))
	}
	x.output, x.sum.Output, x.sum.Fault, x.sum.Sleep = output, string(output), fault, 0
	if x.row.Parent != "" {
		x.reportLocked(state, out, fault)
	}
	for name, f := range x.top.kids {
		if name != slotSignals || fault == nil {
			x.dropLocked(f)
		}
	}
	x.ending = x.eng.endings.Add(1)
	return x.releaseLocked(&stores.Release{Status: status})
}

func (x *execution) outputJSON(out string) ([]byte, error) {
	v, err := x.unpack(out)
	if err != nil {
		return nil, err
	}
	if x.row.Parent != "" {
		return dsl.Any.ToJSON(v)
	}
	return x.prog.Component(x.row.Start).Output.ToJSON(v)
}

func (x *execution) releaseLocked(r *stores.Release) (*stores.Run, error) {
	r.Seen, x.sumChanged = x.sum.Seen, true
	b := x.next
	b.release, b.progress = r, true
	if err := x.syncLocked(); err != nil {
		return nil, err
	}
	row := x.row
	row.Status, row.Wake, row.Updated, row.State = b.outcome.Status, r.Wake, x.eng.clock.Now(), b.state
	if x.monitored() && row.Parent == "" && row.Status.Ended() {
		x.eng.monitor.Ended(row.Start, row.Status, row.Updated.Sub(row.Created))
	}
	return &row, nil
}

package interp

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/agrun/agrun/interp/internal/journal"
)

// A fanOut runs branches side by side. parallel, each and Context.Parallel are
// all made of it. One goroutine coordinates; each running branch has its own.
type fanOut struct {
	count, limit int
	name         func(i int) string
	branch       func(s *scope, f *frame, i int) (string, error)
	// collect makes a branch's failure its result. With a quorum it is set too.
	collect bool
	quorum  int
	report  bool // emit ItemsDone

	x       *execution
	s       *scope
	outer   *scope
	f       *frame
	cancel  context.CancelCauseFunc
	results []*journal.Entry // Done or Failed
	verdict *journal.Entry
	winners map[string]bool // the branches whose steps the verdict keeps
	failure error           // a stop that came from outside, or a halt

	next    int   // the first branch not yet entered
	ready   []int // parked branches to enter again
	index   map[*frame]int
	running map[int]bool // true if woken meanwhile
	waiting map[int]*parked
	busy    int // waiting branches that keep their place
	wakeAt  int64
	won     []string
	lost    int
	split   split

	ended chan branchEnd
	woken []*frame // guarded by x.mu
	nudge chan struct{}
}

type branchEnd struct {
	i     int
	f     *frame
	out   string
	fault *journal.Fault
	err   error
}

// run gives an entry for each branch; under a quorum, for the winners alone.
func (o *fanOut) run(x *execution, outer *scope, f *frame) ([]*journal.Entry, error) {
	s := *outer
	s.ctx, o.cancel = context.WithCancelCause(s.ctx)
	defer o.cancel(nil)
	o.x, o.s, o.outer, o.f = x, &s, outer, f
	if o.limit <= 0 {
		o.limit = o.count
	}
	o.index, o.running, o.waiting = map[*frame]int{}, map[int]bool{}, map[int]*parked{}
	o.ended, o.nudge = make(chan branchEnd, min(o.limit, o.count)), make(chan struct{}, 1)
	o.restore()
	defer func() {
		x.mu.Lock()
		f.fan = nil
		x.mu.Unlock()
	}()

	stopped := s.ctx.Done()
	for {
		if stopped != nil && s.ctx.Err() != nil { // parked branches must hear of it too
			stopped = nil
			o.wake(func(*parked) bool { return true })
		}
		o.launch()
		if len(o.running) == 0 && (stopped != nil && s.ctx.Err() != nil || o.linger()) {
			continue
		}
		if len(o.running) == 0 {
			return o.conclude()
		}
		o.await(stopped)
	}
}

// restore picks up what earlier passes recorded.
func (o *fanOut) restore() {
	o.x.mu.Lock()
	defer o.x.mu.Unlock()
	o.f.fan = o
	o.results = make([]*journal.Entry, o.count)
	o.verdict = o.f.slot(slotVerdict)
	if len(o.f.kids) > 0 {
		for i := range o.count {
			if e := o.f.slot(o.frameName(i)); e != nil {
				o.tally(i, e)
			} else {
				o.split.count(o.f.kid(o.frameName(i)), 1)
			}
		}
	}
	if o.verdict != nil {
		o.stopBranches()
	}
}

func (o *fanOut) frameName(i int) string { return branchPrefix + o.name(i) }

func (o *fanOut) winner(i int) bool {
	return o.verdict != nil && o.winners[o.name(i)]
}

func (o *fanOut) tally(i int, e *journal.Entry) {
	o.results[i] = e
	if e.State == journal.Done {
		o.won = append(o.won, o.name(i))
	} else {
		o.lost++
	}
}

// stopFault is what stops the branches once there is a verdict. Where the fan-out
// failed, an error handler may run next, so writes in flight are settled.
func (o *fanOut) stopFault() *journal.Fault {
	fault := faultf(codeCancelled, "stopped, as the branches beside it had decided the outcome")
	fault.Owner, fault.Abandon = o.f.path+"/"+slotVerdict, o.verdict.State == journal.Done
	return fault
}

// stopBranches cancels what still runs, now that there is a verdict.
func (o *fanOut) stopBranches() {
	o.cancel(o.stopFault())
	o.winners = map[string]bool{}
	for _, name := range o.verdict.Paths {
		o.winners[name] = true
	}
}

// launch enters as many branches as there is room for.
func (o *fanOut) launch() {
	for len(o.running)+o.busy < o.limit || o.s.ctx.Err() != nil && len(o.running) < o.limit {
		var i int
		switch {
		case len(o.ready) > 0:
			i, o.ready = o.ready[0], o.ready[1:]
		case o.next < o.count:
			i = o.next
			o.next++
		default:
			return
		}
		if o.results[i] == nil {
			o.enter(i)
		}
	}
}

func (o *fanOut) enter(i int) {
	x, s := o.x, *o.s
	if o.winner(i) {
		s.ctx = o.outer.ctx // a retry of the run replays the winners that were recorded
	}
	x.mu.Lock()
	if cause := context.Cause(s.ctx); cause != nil && !unfinished(o.f.kid(o.frameName(i)), asFault(cause)) {
		o.recallLocked(o.f.kid(o.frameName(i)))
		x.mu.Unlock()
		o.stopped(cause)
		return
	}
	f := o.f.grow(o.frameName(i))
	x.mu.Unlock()
	s.memory = f
	o.index[f], o.running[i] = i, false
	go func() {
		growStack(0)
		end := branchEnd{i: i, f: f}
		body := func() (string, error) { return o.branch(&s, f, i) }
		if o.collect {
			end.out, end.fault, end.err = x.catch(&s, f, catchable, body)
		} else {
			end.out, end.err = body()
		}
		o.ended <- end
	}()
}

// recallLocked stops the placed children of a stopped branch now, since other
// branches may take long to finish. It passes over a timeout, which may start afresh.
func (o *fanOut) recallLocked(branch *frame) {
	if cause := asFault(context.Cause(o.s.ctx)); cause != nil && cause.Code == codeCancelled {
		branch.walk(func(d *frame) bool {
			if d.entry != nil && outstanding(d.entry) {
				o.x.recallChildLocked(d, cause)
			}
			return true
		})
	}
}

func (o *fanOut) stopped(cause error) {
	if o.failure == nil || isHalted(cause) {
		o.failure = cause
	}
}

// await waits for a branch to end, or for a reason to enter a parked one.
func (o *fanOut) await(stopped <-chan struct{}) {
	if o.wakeAt != 0 {
		defer o.x.eng.clock.At(time.UnixMicro(o.wakeAt), o.poke)()
	}
	select {
	case end := <-o.ended:
		o.record(end)
	case <-o.nudge:
		o.collectWoken()
	case <-stopped:
	}
}

func (o *fanOut) record(end branchEnd) {
	x, woken := o.x, o.running[end.i]
	delete(o.running, end.i)
	if p := asParked(end.err); p != nil {
		o.waiting[end.i], o.wakeAt = p, earliest(o.wakeAt, p.wake)
		if p.busy {
			o.busy++
		}
		x.mu.Lock()
		// It may have parked just before it could hear that the fan-out had stopped.
		moot := o.s.ctx.Err() != nil && !p.ready && !o.winner(end.i) && !unfinished(end.f, asFault(context.Cause(o.s.ctx)))
		x.mu.Unlock()
		if woken || moot {
			o.unpark(end.i)
		}
		return
	}
	delete(o.index, end.f)
	x.mu.Lock()
	defer x.mu.Unlock()
	o.split.count(end.f, -1)
	if done := asFinished(end.err); done != nil && o.verdict == nil && o.s.ctx.Err() == nil {
		o.decideLocked(&journal.Entry{State: journal.Finished, Value: done.value, Paths: append(slices.Clone(o.won), o.name(end.i))})
		end.err = nil
	} else if done != nil && o.winner(end.i) { // replayed by a retry, or done again
		o.decideLocked(&journal.Entry{State: journal.Finished, Value: done.value, Paths: o.verdict.Paths})
		end.err = nil
	} else if fault := asFault(end.err); fault != nil && o.winner(end.i) && o.outer.ctx.Err() == nil {
		end.fault, end.err = fault, nil
	}
	if end.err != nil {
		if o.s.ctx.Err() != nil || isHalted(end.err) {
			o.stopped(end.err)
			o.cancel(end.err)
			o.recallLocked(end.f)
			o.failedTooLocked(asFault(end.err))
		} else {
			o.decideLocked(&journal.Entry{State: journal.Failed, Fault: asFault(end.err)})
		}
		return
	}
	e := &journal.Entry{State: journal.Done, Value: end.out}
	if end.fault != nil {
		e = &journal.Entry{State: journal.Failed, Fault: end.fault}
		if o.quorum > 0 {
			o.failedTooLocked(end.fault)
		}
	}
	if end.fault == nil || o.collect && catchable(end.fault) { // else it is not yet wound up
		x.collapseLocked(o.s, end.f, e)
	}
	o.tally(end.i, e)
	if o.report {
		x.emit(o.s, Event{Type: ItemsDone, Done: len(o.won) + o.lost, Total: o.count}, o.f)
	}
	if o.quorum > 0 && o.verdict == nil && len(o.won) == o.quorum {
		o.decideLocked(&journal.Entry{State: journal.Done, Paths: slices.Clone(o.won)})
	} else if o.quorum > 0 && o.verdict == nil && o.count-o.lost < o.quorum {
		o.decideLocked(&journal.Entry{State: journal.Failed, Fault: o.quorumFailed()})
	}
}

// failedTooLocked keeps what failed in a branch once the fan-out had been stopped, for a retry of the run to redo.
func (o *fanOut) failedTooLocked(also *journal.Fault) {
	if also == nil || len(also.Redo) == 0 || o.s.ctx.Err() == nil {
		return
	}
	if e := o.f.slot(slotAlso); e != nil {
		also = withRedo(e.Fault, also.Redo...)
	}
	o.x.setLocked(o.f.grow(slotAlso), &journal.Entry{State: journal.Begun, Fault: also})
}

// withAllFailures adds what failedTooLocked kept to the error that the fan-out ends with.
func (o *fanOut) withAllFailures(err error) error {
	o.x.mu.Lock()
	defer o.x.mu.Unlock()
	if fault, also := asFault(err), o.f.slot(slotAlso); fault != nil && also != nil {
		return withRedo(fault, also.Fault.Redo...)
	}
	return err
}

func (o *fanOut) decideLocked(verdict *journal.Entry) {
	o.verdict = verdict
	if slot := o.f.grow(slotVerdict); verdict.State == journal.Failed {
		o.x.setLocked(slot, verdict)
	} else {
		o.x.settleLocked(journal.MarkEvent, slot, verdict)
	}
	o.stopBranches()
}

func (o *fanOut) quorumFailed() *journal.Fault {
	fault := faultf("quorum.failed", "%d of %d branches failed or were not accepted, so %d answers are out of reach", o.lost, o.count, o.quorum)
	for i, e := range o.results {
		if e != nil && e.Fault != nil {
			fault.Message += "; " + o.name(i) + ": " + e.Fault.Message
			fault.Redo = append(fault.Redo, e.Fault.Redo...)
			if fault.Cause == nil && e.Fault.Code != fault.Code {
				fault.Cause = e.Fault
			}
		}
	}
	return fault
}

// conclude gives the outcome once no branch can run.
func (o *fanOut) conclude() ([]*journal.Entry, error) {
	if isHalted(o.failure) {
		return nil, o.failure
	}
	if len(o.waiting) > 0 {
		all := new(parked)
		for _, p := range o.waiting {
			all.merge(p)
		}
		return nil, all
	}
	switch {
	case o.verdict == nil:
		return o.results, o.withAllFailures(o.failure)
	case o.verdict.State == journal.Failed:
		return nil, o.withAllFailures(o.verdict.Fault)
	}
	var losers []*frame
	for i, e := range o.results {
		switch {
		case !o.winner(i):
			o.results[i] = nil
			loser, _ := o.x.child(o.f, o.frameName(i))
			losers = append(losers, loser)
		case e == nil:
			return nil, o.withAllFailures(cmp.Or(context.Cause(o.outer.ctx), o.failure))
		case e.Fault != nil: // it failed when a retry did it again
			return nil, e.Fault
		}
	}
	if err := o.x.windUp(o.outer, o.stopFault(), losers...); err != nil {
		return nil, err
	}
	if o.verdict.State == journal.Finished {
		return nil, &finished{o.verdict.Value}
	}
	return o.results, nil
}

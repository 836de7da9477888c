package interp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

const (
	// flushDelay is how long a result waits for a commit to pick it up.
	flushDelay = 4 * time.Millisecond
	// A long stretch of pure steps commits its history once it has this much.
	maxPendingEvents = 4096
	maxPendingBytes  = 8 << 20
	// blobSize is the size past which a value is stored once and then named.
	blobSize = 1024
)

// A batch gathers what the next commit will hold. Every branch of a run adds to
// the same batch, and whichever first needs it on disk commits it for all.
type batch struct {
	frames   map[string]*frame // by address; nil deletes
	events   []*journal.Event
	bytes    int
	records  []stores.Record
	cells    []stores.Change
	creates  []stores.Create
	mail     []stores.Mail
	open     []stores.Pause
	close    []string
	tries    []*trial
	program  string
	progress bool
	release  *stores.Release

	state   []byte // the summary, as it was sent
	done    bool
	outcome stores.Outcome
}

func newBatch() *batch { return &batch{frames: map[string]*frame{}} }

// A trial is a stores.Try that, if it applies, sets a frame's entry.
type trial struct {
	stores.Try
	frame   *frame
	entry   *journal.Entry
	log     journal.EventType // if set, the entry joins the history too
	onApply func()            // called under the mutex
	applied bool
}

// logLocked appends to the history.
func (x *execution) logLocked(t journal.EventType, path string, e *journal.Entry) *journal.Event {
	ev := &journal.Event{Type: t, Path: path, Entry: *e}
	x.next.events = append(x.next.events, ev)
	x.next.bytes += len(e.Value) + len(e.Input)
	return ev
}

// flushSoonLocked sees that the batch is committed even if nothing asks for it.
func (x *execution) flushSoonLocked() {
	if x.flushDue || x.probe != nil || !x.loaded { // a retry reads the history as it loads, and must miss none of it
		return
	}
	x.flushDue = true
	if x.flusher != nil {
		x.flusher.Reset(flushDelay)
		return
	}
	x.flusher = time.AfterFunc(flushDelay, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.flushDue && !x.closed {
			_ = x.syncLocked() // a failure halts the execution, which reports it
		}
	})
}

// sync returns once all that was recorded before the call is on disk.
func (x *execution) sync() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.syncLocked()
}

// syncLocked releases the mutex while it waits.
func (x *execution) syncLocked() error {
	b := x.next
	for !b.done {
		switch {
		case x.broken != nil:
			return x.broken
		case x.committing:
			x.committed.Wait()
		default:
			x.commitLocked()
		}
	}
	return nil
}

// try commits t, and reports whether its conditions held.
func (x *execution) try(t *trial) (bool, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.tryLocked(t)
}

func (x *execution) tryLocked(t *trial) (bool, error) {
	x.next.tries = append(x.next.tries, t)
	err := x.syncLocked()
	return t.applied, err
}

func (x *execution) commitLocked() {
	b := x.next
	// The flusher is left to run: putting off a timer wakes no thread, as starting a stopped one does.
	x.next, x.flushDue = newBatch(), false
	if x.probe != nil {
		b.done = true
		return
	}
	c, prog := x.assembleLocked(b), x.prog
	x.committing = true
	x.mu.Unlock()
	out, err := x.send(c, prog)
	x.mu.Lock()
	x.committing = false
	defer x.committed.Broadcast()
	if err != nil {
		x.broken = &halted{err}
		x.halt(x.broken)
		return
	}
	x.row.Seq, x.create = c.Update.Seq, nil
	for i, t := range b.tries {
		if t.applied = out.Tries[i]; t.applied {
			t.frame.entry, t.frame.stored = t.entry, true
			if t.onApply != nil {
				t.onApply()
			}
		}
	}
	b.done, b.outcome = true, out
	if out.Inbox > x.sum.Seen && b.release == nil {
		go x.checkMail()
	}
	if len(b.creates)+len(b.mail) > 0 && b.release == nil {
		x.eng.nudge(x.row.Root)
	}
}

func (x *execution) assembleLocked(b *batch) *stores.Commit {
	u := &stores.Update{
		Run: x.row.ID, Token: x.row.Token, Seq: x.row.Seq + 1,
		Close: b.close, Open: b.open, Program: b.program, Progress: b.progress, Release: b.release,
	}
	x.oldBlobs, x.blobs = x.blobs, nil
	b.records = slices.Grow(b.records, len(b.frames)+1)
	var e journal.Entry // on the heap, so one serves for all
	for path, f := range b.frames {
		r := stores.Record{Key: journal.FrontierPrefix + x.rel(path)}
		if f != nil {
			e = x.storedLocked(b, *f.entry)
			r.Value, f.stored = journal.Marshal(&e), true
		}
		b.records = append(b.records, r)
	}
	if len(b.events) > 0 {
		for _, ev := range b.events {
			ev.Entry = x.storedLocked(b, ev.Entry)
		}
		b.records = append(b.records, stores.Record{Key: journal.HistoryKey(u.Seq, 0), Value: journal.Marshal(b.events)})
	}
	for i, t := range b.tries {
		e = x.storedLocked(b, *t.entry)
		t.Records = []stores.Record{{Key: journal.FrontierPrefix + x.rel(t.frame.path), Value: journal.Marshal(&e)}}
		if t.log != 0 {
			line := []journal.Event{{Type: t.log, Path: t.frame.path, Entry: e}}
			t.Records = append(t.Records, stores.Record{Key: journal.HistoryKey(u.Seq, i+1), Value: journal.Marshal(line)})
		}
		u.Tries = append(u.Tries, t.Try)
	}
	if len(x.sum.Output) > blobSize {
		x.sum.Output, x.sum.OutputBlob = "", x.blobLocked(b, x.sum.Output)
	}
	if x.sumChanged {
		u.State, x.sumChanged = journal.Marshal(&x.sum), false
	}
	u.Records, b.state = b.records, u.State
	c := &stores.Commit{Now: x.eng.clock.Now(), Cells: b.cells, Create: b.creates, Update: u, Mail: b.mail}
	if x.create != nil {
		c.Create = append([]stores.Create{*x.create}, c.Create...)
	}
	return c
}

// storedLocked gives e as the store keeps it, with its large values in blobs.
func (x *execution) storedLocked(b *batch, e journal.Entry) journal.Entry {
	if len(e.Value) > blobSize {
		e.Value, e.ValueBlob = "", x.blobLocked(b, e.Value)
	}
	if len(e.Input) > blobSize {
		e.Input, e.InputBlob = "", x.blobLocked(b, e.Input)
	}
	return e
}

// blobLocked numbers a large value. One step's result is its output, its place in
// the flow and the next step's input within two commits, so that is how long
// values are remembered.
func (x *execution) blobLocked(b *batch, value string) uint64 {
	if x.spec != nil && x.row.Parent == "" && value == x.spec.Input { // a retry may give a child another
		return journal.InputBlob
	}
	n := x.blobs[value]
	if n != 0 {
		return n
	}
	if n = x.oldBlobs[value]; n == 0 {
		x.sum.Blobs++
		x.sumChanged = true
		n = x.sum.Blobs
		b.records = append(b.records, stores.Record{Key: journal.BlobKey(n), Value: []byte(value)})
	}
	if x.blobs == nil {
		x.blobs = map[string]uint64{}
	}
	x.blobs[value] = n
	return n
}

// send commits c. While the store fails it tells those who wait and keeps trying,
// because c may hold the only record of a payment's result.
func (x *execution) send(c *stores.Commit, prog *dsl.Program) (stores.Outcome, error) {
	for delay := 50 * time.Millisecond; ; delay = min(2*delay, 5*time.Second) {
		x.eng.crashPoint(PointBeforeCommit, "")
		sent, trusted := time.Now(), x.eng.trusted.Load()
		out, err := x.eng.commit(x.eng.life, c, prog)
		if err == nil {
			// A process that was frozen meanwhile may read this answer before its timers
			// fire, and must not go on to a write that another worker has since asked about.
			if trusted != nil && sent.Before(*trusted) && time.Now().After(*x.eng.trusted.Load()) {
				x.halt(&halted{errNotRenewed})
			}
			x.eng.crashPoint(PointAfterCommit, "")
			return out, nil
		}
		if errors.Is(err, stores.ErrFenced) || errors.Is(err, stores.ErrClosed) || errors.Is(err, stores.ErrExists) {
			return out, err
		}
		err = fmt.Errorf("run %s cannot save its progress: %w", x.row.ID, err)
		x.eng.trouble(x.row.Root, err)
		select {
		case <-time.After(delay):
		case <-x.stopping.Done():
			return out, err
		case <-x.live.Done():
			return out, context.Cause(x.live)
		}
	}
}

package interp

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// Lock runs body while no other work of the tenant, in any run or process, holds
// the lock of this name. Those who wait are parked, and served in order. The lock
// is kept through waits and crashes, and freed however body ends.
func (c *Context) Lock(name string, body func() error) error {
	x := c.x
	f, e := c.next()
	if x.probe != nil || e != nil && e.State == journal.Done {
		return body()
	}
	if e == nil || e.State == journal.Queued {
		x.mu.Lock()
		err := x.interruptedLocked(c.s, nil)
		x.mu.Unlock()
		if err != nil {
			return err
		}
		sum := sha256.Sum256([]byte(name))
		if err := x.lock(f, hex.EncodeToString(sum[:])); err != nil {
			return err
		}
	}
	err := body()
	if _, caught := Catch(err); err == nil || caught { // else whoever winds this work up frees it
		if failed := x.unlock(f); failed != nil {
			return failed
		}
	}
	return err
}

func lockSpace(tenant string) stores.Space { return stores.Space{Tenant: tenant, Name: "lock"} }

// holderOf gives the root run that holds a lock, or nil.
func (e *Engine) holderOf(ctx context.Context, tenant, lock string) (*stores.Run, error) {
	cells, err := e.session.Cells(ctx, lockSpace(tenant), stores.Range{Prefix: lock, Limit: 1})
	if err != nil || len(cells) == 0 {
		return nil, err
	}
	line, err := journal.Unmarshal[[]journal.Waiter](cells[0].Value)
	if err != nil {
		return nil, err
	}
	row, err := e.row(ctx, (*line)[0].Run)
	if err != nil {
		return nil, err
	}
	return e.row(ctx, row.Root)
}

// line reads who holds a lock and who waits for it.
func (x *execution) line(id string) ([]journal.Waiter, stores.Change, error) {
	swap := stores.Change{Op: stores.Swap, Space: lockSpace(x.row.Tenant), Key: id}
	cell, err := x.cell(swap.Space, id)
	if err != nil || cell.Value == nil {
		return nil, swap, err
	}
	line, err := journal.Unmarshal[[]journal.Waiter](cell.Value)
	if err != nil {
		return nil, swap, &halted{err}
	}
	swap.Old = cell.Value
	return *line, swap, nil
}

func (x *execution) lock(f *frame, id string) error {
	me := journal.Waiter{Run: x.row.ID, Path: f.path}
	for {
		line, swap, err := x.line(id)
		if err != nil {
			return err
		}
		if len(line) > 0 && line[0] == me {
			x.set(f, &journal.Entry{State: journal.Held, Kind: "lock", ID: id})
			return nil
		}
		if slices.Contains(line, me) {
			if line[0].Run == me.Run && under(me.Path, parentPath(line[0].Path)) {
				return faultf(codeFailed, "this step waits for a lock that a step around it holds")
			}
			return &parked{lock: id}
		}
		swap.Value = journal.Marshal(append(line, me))
		e := &journal.Entry{State: journal.Queued, Kind: "lock", ID: id}
		if len(line) == 0 {
			e.State = journal.Held
		}
		ok, err := x.try(&trial{Try: stores.Try{Cells: []stores.Change{swap}}, frame: f, entry: e})
		if err != nil || ok && e.State == journal.Held {
			return err
		}
	}
}

// unlock leaves a lock's line, and wakes whoever is then first.
func (x *execution) unlock(f *frame) error {
	me, id := journal.Waiter{Run: x.row.ID, Path: f.path}, x.entry(f).ID
	for x.probe == nil {
		line, swap, err := x.line(id)
		if err != nil {
			return err
		}
		t := &trial{frame: f, entry: &journal.Entry{State: journal.Done, Kind: "lock"}}
		if line = slices.DeleteFunc(line, func(w journal.Waiter) bool { return w == me }); len(line) > 0 {
			swap.Value = journal.Marshal(line)
			t.Mail = []stores.Mail{{Run: line[0].Run, Body: journal.Marshal(&journal.Mail{Type: journal.WakeMail, Path: line[0].Path})}}
		}
		t.Cells = []stores.Change{swap}
		if ok, err := x.try(t); ok || err != nil {
			if len(line) > 0 {
				x.eng.nudge("")
			}
			return err
		}
	}
	return nil
}

package interp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// maxCellKey leaves room under a store's limit.
const maxCellKey = 1000

// rowFormat is the first byte of each stored row. It covers the value codec, and
// the layouts that the modules of this release give their rows.
const rowFormat = 1

// A Table is a tenant's named set of values that outlive runs. Its reads are
// journalled, and each write is stored in the commit that journals it, so it
// happens exactly once. Keys are at most 1,000 bytes.
type Table struct {
	c     *Context
	name  string
	space stores.Space
	hold  *batch // stores the run's hold on it, if it is a held table
}

// Table gives the run's tenant's table of a name. Its rows stay until they are deleted.
func (c *Context) Table(name string) Table {
	return Table{c: c, name: name, space: tableSpace(c.x.row.Tenant, name)}
}

// HeldTable gives the tenant's table for one subject, such as a conversation, and
// has this run hold it. The table goes, whole, when the last run that holds it is
// pruned: that is, once it has been idle for the app's retention.
//
// The first read waits for the hold to be stored. To spare that commit, take the
// table before the lock that guards it.
func (c *Context) HeldTable(name, subject string) Table {
	x := c.x
	t := Table{c: c, name: name, space: tableSpace(x.row.Tenant, HeldName(name, subject))}
	x.mu.Lock()
	defer x.mu.Unlock()
	t.hold = x.next
	x.next.cells = append(x.next.cells, stores.Change{Op: stores.Hold, Space: t.space, Key: x.row.Root})
	return t
}

// HeldName is the name by which [Engine.Scan] reads a held table.
func HeldName(name, subject string) string {
	sum := sha256.Sum256([]byte(subject))
	return fmt.Sprintf("%s/%x", name, sum[:16])
}

// In gives the table as a branch of the same run uses it.
func (t Table) In(c *Context) Table {
	t.c = c
	return t
}

// awaitHold keeps a run from seeing rows that could still be pruned under it.
func (t Table) awaitHold() error {
	if t.hold == nil {
		return nil
	}
	x := t.c.x
	x.mu.Lock()
	defer x.mu.Unlock()
	if t.hold.done {
		return nil
	}
	return x.syncLocked()
}

func tableSpace(tenant, name string) stores.Space {
	return stores.Space{Tenant: tenant, Name: "table/" + name}
}

// A Row is a key and its value. In a write, a nil Value deletes the row.
type Row struct {
	Key   string
	Value starlark.Value
}

// Get gives a key's value, or nil.
func (t Table) Get(key string) (starlark.Value, error) {
	if err := t.awaitHold(); err != nil {
		return nil, err
	}
	found, err := t.c.Do(Effect{Kind: t.name + ".get", Label: t.name + ".get " + key, Args: key,
		Run: func(*Attempt) (starlark.Value, error) {
			cell, err := t.c.x.cell(t.space, key)
			if err != nil || cell.Value == nil {
				return starlark.Tuple{}, err
			}
			enc, err := openRow(t.space, cell)
			if err != nil {
				t.c.x.halt(&halted{err}) // a newer worker can carry on
				return nil, context.Cause(t.c.x.live)
			}
			v, err := t.c.x.unpack(enc)
			return starlark.Tuple{v}, err
		}})
	if one, _ := found.(starlark.Tuple); len(one) == 1 {
		return one[0], nil
	}
	return nil, err
}

// Scan reads up to limit rows (0 for all) that have a prefix, in key order, from
// the key from on. It is not journalled, so that a long log is not copied into
// each run that reads it: scan only rows that never change, within bounds that
// came from Get.
func (t Table) Scan(prefix, from string, limit int) ([]Row, error) {
	if err := t.awaitHold(); err != nil {
		return nil, err
	}
	rows, err := t.c.x.eng.scan(t.c.x.live, t.c.x.prog, t.space, stores.Range{Prefix: prefix, From: from, Limit: limit})
	if err != nil {
		return nil, &halted{err}
	}
	return rows, nil
}

// Scan reads a tenant's table from outside any run, as [Table.Scan] does.
func (e *Engine) Scan(ctx context.Context, tenant, table, prefix, from string, limit int) ([]Row, error) {
	return e.scan(ctx, e.Program(), tableSpace(tenant, table), stores.Range{Prefix: prefix, From: from, Limit: limit})
}

// Put writes a row of a tenant's table from outside any run.
func (e *Engine) Put(ctx context.Context, tenant, table string, row Row) error {
	change := stores.Change{Op: stores.Put, Space: tableSpace(tenant, table), Key: row.Key}
	if row.Value != nil {
		enc, err := dsl.EncodeLimit(row.Value, e.limits.ValueSize)
		if err != nil {
			return refuse(ErrInvalid, "%s", messageOf(err))
		}
		change.Value = sealRow(enc)
	}
	_, err := e.session.Commit(ctx, &stores.Commit{Now: e.Now(), Cells: []stores.Change{change}})
	return err
}

func (e *Engine) scan(ctx context.Context, prog *dsl.Program, space stores.Space, r stores.Range) ([]Row, error) {
	cells, err := e.session.Cells(ctx, space, r)
	rows := make([]Row, len(cells))
	for i := 0; i < len(cells) && err == nil; i++ {
		var enc string
		if enc, err = openRow(space, cells[i]); err == nil {
			rows[i].Key = cells[i].Key
			rows[i].Value, err = dsl.Decode(enc, prog)
		}
	}
	return rows, err
}

func sealRow(enc string) []byte { return append([]byte{rowFormat}, enc...) }

func openRow(space stores.Space, cell stores.Cell) (enc string, err error) {
	if len(cell.Value) == 0 {
		return "", errors.New("a stored row is empty")
	}
	if format := cell.Value[0]; format != rowFormat {
		return "", fmt.Errorf("the row %.60q of the %s has format %d, and this agrun reads format %d: upgrade agrun",
			cell.Key, strings.Replace(space.Name, "/", " ", 1), format, rowFormat)
	}
	return string(cell.Value[1:]), nil
}

// Put writes rows, all or none.
func (t Table) Put(rows ...Row) error {
	changes := make([]stores.Change, len(rows))
	for i, row := range rows {
		var err error
		if changes[i], err = t.change(stores.Put, row); err != nil {
			return err
		}
	}
	_, err := t.write("set", changes)
	return err
}

// Swap writes row only if its key now has the value old (nil for none), and
// reports whether it did.
func (t Table) Swap(old starlark.Value, row Row) (bool, error) {
	change, err := t.change(stores.Swap, row)
	if err != nil {
		return false, err
	}
	was, err := t.change(stores.Put, Row{row.Key, old})
	if err != nil {
		return false, err
	}
	change.Old = was.Value
	return t.write("swap", []stores.Change{change})
}

func (t Table) change(op stores.CellOp, row Row) (stores.Change, error) {
	change := stores.Change{Op: op, Space: t.space, Key: row.Key}
	if len(row.Key) > maxCellKey || row.Key == "" {
		return change, dsl.Errorf("limit.size", "a key has 1 to %d bytes, and this one has %d", maxCellKey, len(row.Key))
	}
	if row.Value == nil {
		return change, nil
	}
	enc, err := t.c.x.pack(row.Value)
	change.Value = sealRow(enc)
	return change, err
}

func (t Table) write(verb string, changes []stores.Change) (bool, error) {
	x, s, kind := t.c.x, t.c.s, t.name+"."+verb
	if len(changes) == 0 {
		return true, nil
	}
	var args strings.Builder
	for _, change := range changes {
		fmt.Fprintf(&args, "%d:%s%d:%s%d:%s", len(change.Key), change.Key, len(change.Value), change.Value, len(change.Old), change.Old)
	}
	hash := hashOf(kind, args.String())
	f, e := t.c.next()
	if e != nil && e.Hash == hash {
		return e.N == 1, t.c.replayed(e)
	}
	if e != nil && (e.Kind != kind || x.probe != nil) {
		if err := x.changedWrite(e); err != nil {
			return false, err
		}
	}
	if x.probe != nil {
		return false, &parked{}
	}
	applied := noted(s, kind, kind+" "+changes[0].Key)
	applied.State, applied.Hash, applied.Write, applied.At = journal.Done, hash, true, x.now()
	refused := applied
	applied.N = 1
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.interruptedLocked(s, nil); err != nil {
		return false, err
	}
	x.beginWriteLocked(s)
	ok, err := x.tryLocked(&trial{Try: stores.Try{Cells: changes}, frame: f, entry: &applied, log: journal.EffectEvent})
	if !ok && err == nil {
		x.settleLocked(journal.EffectEvent, f, &refused)
	}
	return ok, err
}

// cell reads one cell. A missing one is zero.
func (x *execution) cell(space stores.Space, key string) (stores.Cell, error) {
	cells, err := x.eng.session.Cells(x.live, space, stores.Range{Prefix: key, Limit: 1})
	if err != nil {
		x.halt(&halted{err})
		return stores.Cell{}, context.Cause(x.live)
	}
	if i := slices.IndexFunc(cells, func(c stores.Cell) bool { return c.Key == key }); i >= 0 {
		return cells[i], nil
	}
	return stores.Cell{}, nil
}

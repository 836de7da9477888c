package interp

import (
	"context"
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

// A Table is a tenant's named set of values that outlive runs. Its reads are
// journalled, and each write is stored in the commit that journals it, so it
// happens exactly once. Keys are at most 1,000 bytes.
type Table struct {
	c     *Context
	name  string
	space stores.Space
}

// Table gives the run's tenant's table of a name.
func (c *Context) Table(name string) Table {
	return Table{c, name, tableSpace(c.x.row.Tenant, name)}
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
	found, err := t.c.Do(Effect{Kind: t.name + ".get", Label: t.name + ".get " + key, Args: key,
		Run: func(*Attempt) (starlark.Value, error) {
			cell, err := t.c.x.cell(t.space, key)
			if err != nil || cell.Value == nil {
				return starlark.Tuple{}, err
			}
			v, err := t.c.x.unpack(string(cell.Value))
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
		change.Value = []byte(enc)
	}
	_, err := e.session.Commit(ctx, &stores.Commit{Now: e.Now(), Cells: []stores.Change{change}})
	return err
}

func (e *Engine) scan(ctx context.Context, prog *dsl.Program, space stores.Space, r stores.Range) ([]Row, error) {
	cells, err := e.session.Cells(ctx, space, r)
	rows := make([]Row, len(cells))
	for i := 0; i < len(cells) && err == nil; i++ {
		rows[i].Key = cells[i].Key
		rows[i].Value, err = dsl.Decode(string(cells[i].Value), prog)
	}
	return rows, err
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
	change.Value = []byte(enc)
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

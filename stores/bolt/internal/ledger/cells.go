package ledger

import (
	"bytes"

	"github.com/agrun/agrun/stores"
)

func (rd *reader) spaceKey(s stores.Space) key { return rd.key(tableCell).space(s) }

func (rd *reader) cell(c *stores.Change) (cell stores.Cell, found bool) {
	b := rd.tx.Get(rd.spaceKey(c.Space).last(c.Key))
	if b == nil {
		return cell, false
	}
	return decode(b, codeCell), true
}

// holds reports whether the condition of c, if it has one, is met.
func (rd *reader) holds(c *stores.Change) bool {
	switch c.Op {
	case stores.Swap:
		cell, found := rd.cell(c)
		return found == (c.Old != nil) && bytes.Equal(cell.Value, c.Old)
	case stores.Reserve:
		cell, _ := rd.cell(c)
		sum := cell.Count + c.Delta
		overflowed := sum < cell.Count != (c.Delta < 0)
		return !overflowed && sum <= c.Limit
	}
	return true
}

func (w *writer) changeCells(changes []stores.Change) {
	for i := range changes {
		c := &changes[i]
		if c.Op == stores.Hold {
			w.hold(c.Space, c.Key)
			continue
		}
		counts := c.Op == stores.Add || c.Op == stores.Reserve
		if !counts && c.Value == nil {
			w.tx.Delete(w.spaceKey(c.Space).last(c.Key))
			continue
		}
		cell, found := w.cell(c)
		switch {
		case counts:
			cell.Count += c.Delta
		case found && cell.Value != nil && bytes.Equal(cell.Value, c.Value):
			continue // as when each new run brings its program along
		default:
			cell.Value = c.Value
		}
		w.tx.Put(w.spaceKey(c.Space).last(c.Key), encode(&cell, codeCell))
	}
}

func (w *writer) hold(s stores.Space, root string) {
	if k := w.key(tableHolds).name(root).space(s); !w.tx.Has(k) {
		w.tx.Put(k, nil)
		w.tally(w.key(tableHolders).space(s), +1)
	}
}

func (rd *reader) cells(s stores.Space, r stores.Range) (cells []stores.Cell) {
	rd.scan(rd.spaceKey(s), r, func(key string, value []byte) {
		cell := decode(value, codeCell)
		cell.Key = key
		cells = append(cells, cell)
	})
	return cells
}

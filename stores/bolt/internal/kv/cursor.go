package kv

import (
	"bytes"

	"github.com/tidwall/btree"
)

// A Cursor walks the keys that have one prefix. A write in its Tx invalidates it.
type Cursor struct {
	tx       *Tx
	prefix   []byte
	backward bool
	layers   []layer // newest first; the last is the file
	current  entry   // if it comes from a table
	key      []byte
	stored   record // if it comes from the file
}

// A layer is a place in a table or in the file. Its key is nil past the end.
type layer struct {
	key    []byte
	table  btree.IterG[entry]
	file   chain
	stored record
}

// Ascend returns a cursor that stands before the first key at or after prefix+from.
func (tx *Tx) Ascend(prefix, from []byte) *Cursor {
	start := bytes.Join([][]byte{prefix, from}, nil)
	return tx.cursor(start[:len(prefix)], start, false)
}

// Descend returns a cursor that goes down from the last key before prefix+below,
// or with no below from the last key that has the prefix.
func (tx *Tx) Descend(prefix, below []byte) *Cursor {
	start := bytes.Join([][]byte{prefix, below}, nil)
	if len(below) == 0 {
		for start[len(start)-1] == 0xFF {
			start = start[:len(start)-1]
		}
		start[len(start)-1]++
	}
	return tx.cursor(bytes.Clone(prefix), start, true)
}

func (tx *Tx) cursor(prefix, start []byte, backward bool) *Cursor {
	c := &Cursor{tx: tx, prefix: prefix, backward: backward, layers: make([]layer, 0, 3)}
	for _, t := range [...]*table{tx.active, tx.frozen} {
		if t == nil || t.Len() == 0 {
			continue
		}
		l := layer{table: t.Iter()}
		ok := l.table.Seek(pivot(start))
		if backward && ok {
			ok = l.table.Prev()
		} else if backward {
			ok = l.table.Last()
		}
		c.inTable(&l, ok)
		c.layers = append(c.layers, l)
	}
	l := layer{file: chain{tx.bucket().Cursor()}}
	if string(start) <= firstKey {
		start = []byte(firstKey + "\x00")
	}
	r := l.file.below(start)
	if !backward {
		r = l.file.after(r)
	}
	c.inFile(&l, r)
	c.layers = append(c.layers, l)
	return c
}

func (c *Cursor) inTable(l *layer, ok bool) {
	l.key = nil
	if ok && bytes.HasPrefix(l.table.Item().key(), c.prefix) {
		l.key = l.table.Item().key()
	}
}

func (c *Cursor) inFile(l *layer, r record) {
	l.key, l.stored = nil, r
	if bytes.HasPrefix(r.key, c.prefix) && string(r.key) != firstKey {
		l.key = r.key
	}
}

func (c *Cursor) advance(l *layer) {
	switch {
	case l.file.Cursor == nil && c.backward:
		c.inTable(l, l.table.Prev())
	case l.file.Cursor == nil:
		c.inTable(l, l.table.Next())
	case c.backward:
		c.inFile(l, l.file.before(l.stored))
	default:
		c.inFile(l, l.file.after(l.stored))
	}
}

// Next moves to the next key, and reports whether there is one.
func (c *Cursor) Next() bool {
	for {
		var first *layer
		for i := range c.layers {
			l := &c.layers[i]
			if l.key == nil {
				continue
			}
			if first == nil {
				first = l
			} else if order := bytes.Compare(l.key, first.key); order == 0 {
				c.advance(l) // hidden by a newer layer
			} else if order > 0 == c.backward {
				first = l
			}
		}
		if first == nil {
			return false
		}
		c.key, c.stored, c.current = first.key, first.stored, entry{}
		if first.file.Cursor == nil {
			c.current = first.table.Item()
			c.tx.seen = max(c.tx.seen, c.current.frame)
		}
		c.advance(first)
		if !c.current.deleted {
			return true
		}
		c.tx.skipped++
	}
}

// Key returns the whole key.
func (c *Cursor) Key() []byte { return c.key }

// Suffix returns the key without the prefix.
func (c *Cursor) Suffix() []byte { return c.key[len(c.prefix):] }

// Value returns the key's value.
func (c *Cursor) Value() []byte {
	if c.stored.key == nil {
		return c.current.value()
	}
	return c.stored.value(c.tx.file)
}

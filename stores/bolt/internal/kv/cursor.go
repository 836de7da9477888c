package kv

import (
	"bytes"

	"github.com/tidwall/btree"
	"go.etcd.io/bbolt"
)

// A Cursor walks the keys that have one prefix. A write in its Tx invalidates it.
type Cursor struct {
	tx       *Tx
	prefix   []byte
	backward bool
	layers   []layer // newest first; the last is the file
	current  entry   // if it comes from a table
	key      []byte
	stored   []byte // if it comes from the file
}

// A layer is a place in a table or in the file. Its key is nil past the end.
type layer struct {
	key    []byte
	table  btree.IterG[entry]
	file   *bbolt.Cursor
	stored []byte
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
	l := layer{file: tx.bucket().Cursor()}
	key, stored := l.file.Seek(start)
	if backward && key != nil {
		key, stored = l.file.Prev()
	} else if backward {
		key, stored = l.file.Last()
	}
	c.inFile(&l, key, stored)
	c.layers = append(c.layers, l)
	return c
}

func (c *Cursor) inTable(l *layer, ok bool) {
	l.key = nil
	if ok && bytes.HasPrefix(l.table.Item().key(), c.prefix) {
		l.key = l.table.Item().key()
	}
}

func (c *Cursor) inFile(l *layer, key, stored []byte) {
	l.key, l.stored = nil, stored
	if key == nil {
		return
	}
	unseal(key, stored) // a damaged key must not end the walk early
	if bytes.HasPrefix(key, c.prefix) {
		l.key = key
	}
}

func (c *Cursor) advance(l *layer) {
	switch {
	case l.file == nil && c.backward:
		c.inTable(l, l.table.Prev())
	case l.file == nil:
		c.inTable(l, l.table.Next())
	case c.backward:
		key, stored := l.file.Prev()
		c.inFile(l, key, stored)
	default:
		key, stored := l.file.Next()
		c.inFile(l, key, stored)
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
		if first.file == nil {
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
	if c.stored == nil {
		return c.current.value()
	}
	return resolve(c.tx.file, c.stored[:len(c.stored)-sealSize])
}

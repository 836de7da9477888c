package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tidwall/btree"
)

// A table holds the changes that the state file does not have yet.
type table = btree.BTreeG[entry]

// An entry is the latest change to a key. Its bytes never change.
type entry struct {
	// high and low are the key's first 16 bytes, which settle most comparisons
	// without a trip to data.
	high, low uint64

	data    []byte // the key, then the value
	frame   uint64 // the log frame that holds it
	keySize uint32
	deleted bool
}

func newTable() *table {
	less := func(a, b entry) bool {
		if a.high != b.high {
			return a.high < b.high
		}
		if a.low != b.low {
			return a.low < b.low
		}
		return bytes.Compare(a.key(), b.key()) < 0
	}
	return btree.NewBTreeGOptions(less, btree.Options{Degree: 16, NoLocks: true})
}

func newEntry(key, value []byte, deleted bool, frame uint64) entry {
	e := pivot(key)
	// The spare capacity lets a checkpoint seal a large value without copying it.
	e.data = bytes.Join([][]byte{key, value, make([]byte, sealSize)}, nil)[:len(key)+len(value)]
	e.deleted, e.frame = deleted, frame
	return e
}

// pivot is what to search a table with.
func pivot(key []byte) entry {
	var head [16]byte
	copy(head[:], key)
	return entry{high: binary.BigEndian.Uint64(head[:]), low: binary.BigEndian.Uint64(head[8:]), data: key, keySize: uint32(len(key))}
}

func (e entry) key() []byte   { return e.data[:e.keySize] }
func (e entry) value() []byte { return e.data[e.keySize:] }

// appendEntry appends e to a log payload: the key's length, the value's length
// plus one (zero for a deletion), the key and the value.
func appendEntry(b []byte, e entry) []byte {
	size := uint64(len(e.value())) + 1
	if e.deleted {
		size = 0
	}
	b = binary.AppendUvarint(b, uint64(e.keySize))
	return append(binary.AppendUvarint(b, size), e.data...)
}

var errPayload = errors.New("a record is malformed")

// replay applies a log payload to t, which keeps parts of it.
func replay(t *table, b []byte) error {
	for len(b) > 0 {
		keySize, n := binary.Uvarint(b)
		if n <= 0 || keySize == 0 || keySize > MaxKey {
			return errPayload
		}
		size, m := binary.Uvarint(b[n:])
		if m <= 0 {
			return errPayload
		}
		b = b[n+m:]
		valueSize := max(size, 1) - 1
		if valueSize > uint64(len(b)) || keySize+valueSize > uint64(len(b)) {
			return errPayload
		}
		e := pivot(b[:keySize])
		e.data, e.deleted = slices.Clip(b[:keySize+valueSize]), size == 0
		t.Set(e)
		b = b[keySize+valueSize:]
	}
	return nil
}

package kv

import (
	"bytes"
	"encoding/binary"

	"go.etcd.io/bbolt"
)

// Checksums show that what a read finds is sound, but damage to bbolt's tree can
// also make it find nothing. So the data bucket is a chain: each record names the
// key that follows it. A search that misses must land between two records that are
// linked, and a walk checks each link that it follows.

// firstKey begins the chain. It is always there, and sorts before all others.
const firstKey = "\x00"

// A record's body begins with one of these.
const (
	inline    = iota // the value follows
	elsewhere        // its key in the large bucket follows
)

const linkSize = 4

// A record is one key of the data bucket, stored as its body, its link and a seal.
// Its key is nil past the end.
type record struct {
	key, body []byte
	link      uint32
}

func linkTo(key []byte) uint32 { return checksum(key, nil) }

// The functions that read records must be called under guard.

func openRecord(key, stored []byte) record {
	if key == nil {
		return record{}
	}
	b := unseal(key, stored)
	n := len(b) - linkSize
	return record{key, b[:n], binary.LittleEndian.Uint32(b[n:])}
}

func packRecord(key []byte, tag byte, rest []byte, link uint32) []byte {
	b := append(append(make([]byte, 0, 1+len(rest)+linkSize+sealSize), tag), rest...)
	return seal(key, binary.LittleEndian.AppendUint32(b, link))
}

func (r record) value(tx *bbolt.Tx) []byte {
	if r.body[0] == inline {
		return r.body[1:]
	}
	return unseal(r.body[1:], tx.Bucket([]byte(largeBucket)).Get(r.body[1:]))
}

func (r record) mustLeadTo(key []byte) {
	if r.key == nil || r.link != linkTo(key) {
		panic(damage("some keys are missing or out of order"))
	}
}

// A chain is a place among the records.
type chain struct{ *bbolt.Cursor }

// A finder looks keys up. It remembers the last gap that it proved empty, since
// the keys of new runs mostly fall into one.
type finder struct {
	chain
	low, high []byte // high is nil at the end
}

// find returns the record of key, which is zero if there certainly is none.
func (f *finder) find(key []byte) record {
	if f.low != nil && bytes.Compare(f.low, key) < 0 && (f.high == nil || bytes.Compare(key, f.high) < 0) {
		return record{}
	}
	found, stored := f.Seek(key)
	if bytes.Equal(found, key) {
		return openRecord(found, stored)
	}
	f.low, f.high = f.stepBelow(key, found).key, found
	return record{}
}

// below moves to the last record before key, which is above firstKey.
func (c chain) below(key []byte) record {
	found, _ := c.Seek(key)
	return c.stepBelow(key, found)
}

// stepBelow goes back from what a search for key found.
func (c chain) stepBelow(key, found []byte) (r record) {
	if found == nil {
		r = openRecord(c.Last())
	} else {
		r = openRecord(c.Prev())
	}
	r.mustLeadTo(found)
	if bytes.Compare(r.key, key) >= 0 || found != nil && bytes.Compare(found, key) < 0 {
		panic(damage("a search went astray"))
	}
	return r
}

// after moves on from r, where c stands.
func (c chain) after(r record) record {
	next := openRecord(c.Next())
	r.mustLeadTo(next.key)
	return next
}

// before moves back from r, where c stands, and which is not the first.
func (c chain) before(r record) record {
	previous := openRecord(c.Prev())
	previous.mustLeadTo(r.key)
	return previous
}

// readAll checks every link and value, and that a search finds it.
func readAll(tx *bbolt.Tx) {
	data := tx.Bucket([]byte(dataBucket))
	walk, search := chain{data.Cursor()}, finder{chain: chain{data.Cursor()}}
	for r := walk.below([]byte(firstKey + "\x00")); r.key != nil; r = walk.after(r) {
		r.value(tx)
		if search.find(r.key).key == nil {
			panic(damage("its keys are out of order"))
		}
	}
}

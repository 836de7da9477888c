package kv

import (
	"bytes"
	"encoding/binary"

	"go.etcd.io/bbolt"
)

// A splicer works out how a table's entries, in key order, change the chain. It
// checks each link that it replaces, so a checkpoint never covers damage up.
type splicer struct {
	old   chain
	next  record // the first old record that has not been passed; old stands there
	last  draft  // the last record to come before next
	large uint64 // the last key given in the large bucket

	dataEdits, largeEdits []edit
}

// A draft is a record that waits to learn which key follows it.
type draft struct {
	key, rest []byte
	tag       byte
	stored    bool   // the file has it,
	link      uint32 // with this link
}

// An edit with a nil value deletes.
type edit struct{ key, value []byte }

// apply must be called under guard. It reads all that it needs before it writes,
// since a write unsettles bbolt's cursors.
func apply(tx *bbolt.Tx, t *table) error {
	data, large := tx.Bucket([]byte(dataBucket)), tx.Bucket([]byte(largeBucket))
	data.FillPercent, large.FillPercent = 0.85, 1
	s := splicer{old: chain{data.Cursor()}, large: large.Sequence(), dataEdits: make([]edit, 0, t.Len()+t.Len()/8)}
	t.Scan(func(e entry) bool {
		if string(e.key()) != firstKey {
			s.add(e)
		}
		return true
	})
	s.linkLast(s.next.key)
	if err := write(data, s.dataEdits); err != nil || len(s.largeEdits) == 0 {
		return err
	}
	if err := write(large, s.largeEdits); err != nil {
		return err
	}
	return large.SetSequence(s.large)
}

func (s *splicer) add(e entry) {
	key := e.key()
	if s.last.key == nil || s.next.key != nil && bytes.Compare(key, s.next.key) > 0 {
		s.linkLast(s.next.key)
		r := s.old.below(key)
		s.last, s.next = draft{key: r.key, tag: r.body[0], rest: r.body[1:], stored: true, link: r.link}, s.old.after(r)
	}
	if r := s.next; bytes.Equal(key, r.key) {
		if r.body[0] == elsewhere {
			s.largeEdits = append(s.largeEdits, edit{key: r.body[1:]})
		}
		if s.next = s.old.after(r); e.deleted {
			s.dataEdits = append(s.dataEdits, edit{key: key})
		}
	}
	if e.deleted {
		return
	}
	s.linkLast(key)
	s.last = draft{key: key, tag: inline, rest: e.value()}
	if len(e.value()) >= largeSize {
		s.large++
		ref := binary.BigEndian.AppendUint64(nil, s.large)
		s.last.tag, s.last.rest, s.largeEdits = elsewhere, ref, append(s.largeEdits, edit{ref, seal(ref, e.value())})
	}
}

// linkLast finishes the draft, now that key is known to follow it.
func (s *splicer) linkLast(key []byte) {
	if d, link := s.last, linkTo(key); d.key != nil && (!d.stored || d.link != link) {
		s.dataEdits = append(s.dataEdits, edit{d.key, packRecord(d.key, d.tag, d.rest, link)})
	}
}

func write(b *bbolt.Bucket, edits []edit) (err error) {
	for i := 0; i < len(edits) && err == nil; i++ {
		if e := edits[i]; e.value == nil {
			err = b.Delete(e.key)
		} else {
			err = b.Put(e.key, e.value)
		}
	}
	return err
}

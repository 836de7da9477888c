package kv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"

	"go.etcd.io/bbolt"

	"github.com/agrun/agrun/stores/bolt/internal/disk"
)

// A file up to this size is checked whole when it is opened. In a larger one,
// whose opening must not slow as it grows, damage is found by the read that meets it.
const smallFile = 1 << 20

// The parts of bbolt's layout (version 2) that inspect reads.
const (
	pageHeader   = 16 // id, flags, count, overflow
	elementSize  = 16
	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketLeaf   = 0x01
	boltMagic    = 0xED0CDAED
)

// inspect checks what bbolt takes on trust, and reports whether the file is small.
// Left alone, bbolt would answer one damaged header by going back to the other
// without a word, and a loop among its pages by overflowing the stack.
func inspect(path string) (small bool, err error) {
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return false, err
	}
	in := inspector{file: f, seen: map[uint64]bool{}}
	if err := in.check(uint64(info.Size())); err != nil {
		return false, disk.Damaged(path, err)
	}
	return in.small(), nil
}

type inspector struct {
	file io.ReaderAt
	header
	seen map[uint64]bool
}

type header struct{ pageSize, root, freelist, pages, txid uint64 }

func (h header) small() bool { return h.pages*h.pageSize <= smallFile }

// inspectSnapshot checks the whole tree that tx sees, which stays as it is while tx is open.
func (f *file) inspectSnapshot(tx *bbolt.Tx) error {
	pageSize := uint64(f.db.Info().PageSize)
	in := inspector{file: f.raw, seen: map[uint64]bool{}, header: header{pageSize: pageSize, pages: uint64(tx.Size()) / pageSize}}
	if err := in.checkTree(uint64(tx.Cursor().Bucket().Root())); err != nil {
		return disk.Damaged(f.path, err)
	}
	readAll(tx)
	return nil
}

func (in *inspector) readHeader(offset uint64) (header, error) {
	var page [pageHeader + 64]byte
	_, err := in.file.ReadAt(page[:], int64(offset))
	b, order := page[pageHeader:], binary.NativeEndian
	sum := fnv.New64a()
	sum.Write(b[:56])
	if err != nil || order.Uint32(b) != boltMagic || order.Uint64(b[56:]) != sum.Sum64() {
		return header{}, errors.New("its header is unreadable")
	}
	return header{uint64(order.Uint32(b[8:])), order.Uint64(b[16:]), order.Uint64(b[32:]), order.Uint64(b[40:]), order.Uint64(b[48:])}, nil
}

func (in *inspector) check(size uint64) (err error) {
	if in.header, err = in.readHeader(0); err != nil {
		return err
	}
	second, err := in.readHeader(in.pageSize)
	if err != nil {
		return err
	}
	if second.txid > in.txid {
		in.header = second
	}
	if in.pageSize < 512 || in.pages > size/in.pageSize {
		return errors.New("it was cut short")
	}
	if err := in.checkFreelist(); err != nil || !in.small() {
		return err
	}
	if err := in.checkTree(in.root); err != nil {
		return err
	}
	if uint64(len(in.seen))+2 != in.pages {
		return errors.New("some pages are neither free nor in use")
	}
	return nil
}

// account notes one use of a page.
func (in *inspector) account(id uint64) error {
	if id < 2 || id >= in.pages || in.seen[id] {
		return fmt.Errorf("page %d is out of place", id)
	}
	in.seen[id] = true
	return nil
}

func (in *inspector) readPage(id uint64) ([]byte, error) {
	if err := in.account(id); err != nil {
		return nil, err
	}
	var head [pageHeader]byte
	if _, err := in.file.ReadAt(head[:], int64(id*in.pageSize)); err != nil {
		return nil, err
	}
	if binary.NativeEndian.Uint64(head[:]) != id {
		return nil, fmt.Errorf("page %d is unreadable", id)
	}
	overflow := uint64(binary.NativeEndian.Uint32(head[12:]))
	for i := range overflow {
		if err := in.account(id + 1 + i); err != nil {
			return nil, err
		}
	}
	page := make([]byte, (1+overflow)*in.pageSize)
	_, err := in.file.ReadAt(page, int64(id*in.pageSize))
	return page, err
}

func (in *inspector) checkFreelist() error {
	page, err := in.readPage(in.freelist)
	if err != nil {
		return err
	}
	order := binary.NativeEndian
	count, ids := uint64(order.Uint16(page[10:])), page[pageHeader:]
	if count == 0xFFFF {
		count, ids = order.Uint64(ids), ids[8:]
	}
	unreadable := errors.New("its list of free pages is unreadable")
	if order.Uint16(page[8:]) != freelistPage || count > uint64(len(ids)/8) {
		return unreadable
	}
	for i, last := uint64(0), uint64(1); i < count; i++ {
		id := order.Uint64(ids[8*i:])
		if id <= last || id >= in.pages || in.small() && in.account(id) != nil {
			return unreadable
		}
		last = id
	}
	return nil
}

func (in *inspector) checkTree(id uint64) error {
	page, err := in.readPage(id)
	if err != nil {
		return err
	}
	order := binary.NativeEndian
	flags, count := order.Uint16(page[8:]), int(order.Uint16(page[10:]))
	unreadable := fmt.Errorf("page %d is unreadable", id)
	if flags != branchPage && flags != leafPage || pageHeader+count*elementSize > len(page) {
		return unreadable
	}
	// The first key lies just past the elements, which bears the count out.
	position := page[pageHeader:]
	if flags == leafPage {
		position = position[4:]
	}
	if int(order.Uint32(position)) != count*elementSize {
		return unreadable
	}
	for i := range count {
		e := page[pageHeader+i*elementSize:]
		var child uint64
		if flags == branchPage {
			child = order.Uint64(e[8:])
		} else if order.Uint32(e)&bucketLeaf != 0 {
			value := uint64(order.Uint32(e[4:])) + uint64(order.Uint32(e[8:]))
			if value+8 > uint64(len(e)) {
				return unreadable
			}
			child = order.Uint64(e[value:]) // zero for a bucket kept inline
		}
		if child != 0 {
			if err := in.checkTree(child); err != nil {
				return err
			}
		}
	}
	return nil
}

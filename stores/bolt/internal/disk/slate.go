package disk

import (
	"errors"
	"os"
	"runtime/debug"

	"github.com/blevesearch/mmap-go"
)

// A Slate is a small file that is overwritten often and never synced. It is mapped,
// so a write costs no system call, yet outlives the process.
type Slate struct {
	file   *os.File // Windows needs it to unmap
	mapped mmap.MMap
}

// NewSlate makes the file at path begin with b.
func NewSlate(path string, b []byte) (*Slate, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	s := &Slate{file: f}
	if _, err = f.WriteAt(b, 0); err == nil {
		s.mapped, err = mmap.MapRegion(f, len(b), mmap.RDWR, 0, 0)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return s, nil
}

// Write replaces the bytes with as many others. If the disk is full or has failed,
// which shows as a memory fault, they stay as they were.
func (s *Slate) Write(b []byte) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	copy(s.mapped, b)
}

// Close leaves the file where it is.
func (s *Slate) Close() { _, _ = s.mapped.Unmap(), s.file.Close() }

// Package disk makes writes durable and gives their failures one wording. Every
// crash point and injected fault passes through it. It knows no file format.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"unsafe"

	"github.com/agrun/agrun/internal/wholefile"
)

// The crash points, in the order that a store first meets them.
const (
	CreateBeforeRename     = "create.before-rename"
	CreateAfterRename      = "create.after-rename"
	LogBeforeWrite         = "log.before-write"
	LogBeforeSync          = "log.before-sync"
	LogAfterSync           = "log.after-sync"
	CheckpointBeforeCommit = "checkpoint.before-commit"
	CheckpointAfterCommit  = "checkpoint.after-commit"
	CloseBetweenLogs       = "close.between-logs"
)

// Hooks let tests watch and disturb the disk. The zero value does neither.
type Hooks struct {
	OnPoint func(name string)
	Fault   func(op, path string) error
}

// Point reports that the named crash point was reached.
func (h Hooks) Point(name string) {
	if h.OnPoint != nil {
		h.OnPoint(name)
	}
}

// Do runs op, a "write" or a "sync" of the file at path, unless a fault stands in for it.
func (h Hooks) Do(op, path string, do func() error) error {
	if h.Fault != nil {
		if err := h.Fault(op, path); err != nil {
			return Failed(op, path, err)
		}
	}
	return Failed(op, path, do())
}

// Write writes b to f at off.
func (h Hooks) Write(f *os.File, b []byte, off int64) error {
	return h.Do("write", f.Name(), func() error { return WriteAt(f, b, off) })
}

// Block is the unit of the offsets, sizes and addresses in writes that skip the cache.
const Block = 4096

// Aligned returns a buffer that begins on a block.
func Aligned(size int) []byte {
	b := make([]byte, size+Block)
	return b[-uintptr(unsafe.Pointer(&b[0]))%Block:][:size]
}

// Sync returns once f's contents are on disk.
func (h Hooks) Sync(f *os.File) error {
	return h.Do("sync", f.Name(), func() error { return datasync(f) })
}

// SyncDir returns once the names in dir are on disk.
func (h Hooks) SyncDir(dir string) error {
	return h.Do("sync", dir, func() error { return wholefile.SyncDir(dir) })
}

// Failed words the failure of op on the file at path. It is nil if err is.
func Failed(op, path string, err error) error {
	if err == nil {
		return nil
	}
	if pe, ok := errors.AsType[*fs.PathError](err); ok {
		err = pe.Err
	}
	return fmt.Errorf("cannot %s %s: %w; saved work is kept: make room on that disk or repair it, then try again", op, path, err)
}

// ErrDamaged is the cause of every error from Damaged.
var ErrDamaged = errors.New("damaged")

// Damaged words the finding that the file at path does not hold what was written.
func Damaged(path string, detail any) error {
	return fmt.Errorf("%s is %w (%v) and was left as it is; restore a backup into an empty state directory", path, ErrDamaged, detail)
}

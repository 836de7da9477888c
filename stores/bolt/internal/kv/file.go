package kv

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/rogpeppe/go-internal/robustio"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/agrun/agrun/stores/bolt/internal/disk"
	"github.com/agrun/agrun/stores/bolt/internal/redo"
)

// Format is the version of the state file, its log, and all that is kept in them.
const Format = 1

// FileName is the state file's name in its directory.
const FileName = "state.db"

// The state file has three buckets.
const (
	metaBucket = "agrun" // formatKey and markKey
	dataBucket = "data"
	// bbolt rewrites a whole leaf to change one key in it, so large values are
	// kept apart, in the order of their arrival, where they are written once.
	largeBucket = "large"
	largeSize   = 1 << 10

	formatKey = "format"
	markKey   = "mark" // the store's ID and the last log frame that the file holds
)

// A file is the state file. bbolt has no checksums of its own beyond its header,
// so each value ends with one that covers its key too.
type file struct {
	path  string
	db    *bbolt.DB
	raw   *os.File // the handle that db uses
	hooks disk.Hooks
	id    redo.ID
}

func checksum(key, value []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum(key, table), table, value)
}

const sealSize = 4

// seal appends the checksum to b.
func seal(key, b []byte) []byte { return binary.LittleEndian.AppendUint32(b, checksum(key, b)) }

// unseal must be called under guard.
func unseal(key, b []byte) []byte {
	n := len(b) - sealSize
	if n < 0 || binary.LittleEndian.Uint32(b[n:]) != checksum(key, b[:n]) {
		panic(damage("a checksum does not match"))
	}
	return b[:n]
}

// damage is the panic by which a read leaves a damaged file.
type damage string

// guard runs fn, which reads the mapped file. bbolt meets damage with a panic or
// a memory fault, and guard turns either into an error.
func (f *file) guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = disk.Damaged(f.path, p)
		}
	}()
	return fn()
}

// openFile opens the state file, creating it if need be, and returns the last
// log frame that it holds. It does not write to a file that exists.
func openFile(dir string, hooks disk.Hooks) (*file, uint64, error) {
	f := &file{path: filepath.Join(dir, FileName), hooks: hooks}
	if _, err := os.Stat(f.path); errors.Is(err, fs.ErrNotExist) {
		if err := f.create(dir); err != nil {
			return nil, 0, err
		}
	}
	small, err := inspect(f.path)
	if err != nil {
		return nil, 0, err
	}
	opts := &bbolt.Options{Timeout: 2 * time.Second, FreelistType: bbolt.FreelistMapType, NoStatistics: true}
	opts.OpenFile = func(path string, flag int, mode os.FileMode) (*os.File, error) {
		raw, err := os.OpenFile(path, flag, mode)
		if f.raw == nil {
			f.raw = raw
		}
		return raw, err
	}
	if runtime.GOOS != "windows" && strconv.IntSize == 64 {
		// Mapping anew waits for every reader, a slow backup too. Windows would
		// grow the file to this size.
		opts.InitialMmapSize = 1 << (strconv.IntSize / 2)
	}
	var frame uint64
	err = f.guard(func() (err error) {
		if f.db, err = bbolt.Open(f.path, 0o600, opts); errors.Is(err, bolterrors.ErrTimeout) {
			return fmt.Errorf("%s is open in a program other than agrun; close that program and try again", f.path)
		} else if err != nil {
			return fmt.Errorf("cannot open %s: %w", f.path, err)
		}
		return f.db.View(func(tx *bbolt.Tx) error {
			if err := f.checkFormat(tx); err != nil {
				return err
			}
			f.id, frame = readMark(tx)
			if small {
				readAll(tx)
			}
			return nil
		})
	})
	if err != nil {
		if f.db != nil {
			_ = f.db.Close()
		}
		return nil, 0, err
	}
	return f, frame, nil
}

func (f *file) checkFormat(tx *bbolt.Tx) error {
	meta := tx.Bucket([]byte(metaBucket))
	if meta == nil {
		return disk.Damaged(f.path, "it is a bbolt file, but not agrun's")
	}
	format, err := strconv.Atoi(string(meta.Get([]byte(formatKey))))
	if err == nil && format > Format {
		return fmt.Errorf("%s has format %d, and this agrun reads format %d; it was left as it is: upgrade agrun", f.path, format, Format)
	}
	if format != Format || tx.Bucket([]byte(dataBucket)) == nil || tx.Bucket([]byte(largeBucket)) == nil {
		return disk.Damaged(f.path, "its format is unknown")
	}
	return nil
}

func readMark(tx *bbolt.Tx) (redo.ID, uint64) {
	b := unseal([]byte(markKey), tx.Bucket([]byte(metaBucket)).Get([]byte(markKey)))
	return redo.ID(b), binary.BigEndian.Uint64(b[8:])
}

func writeMark(tx *bbolt.Tx, id redo.ID, frame uint64) error {
	key := []byte(markKey)
	return tx.Bucket([]byte(metaBucket)).Put(key, seal(key, binary.BigEndian.AppendUint64(id[:], frame)))
}

// create builds the file under another name, so that a crash leaves a whole
// state file or none.
func (f *file) create(dir string) error {
	if log := leftLog(dir); log != "" {
		return fmt.Errorf("%s is missing, though %s is there; put it back, or use an empty state directory", f.path, log)
	}
	draft := f.path + ".new"
	err := f.hooks.Do("write", f.path, func() error {
		if err := os.RemoveAll(draft); err != nil {
			return err
		}
		db, err := bbolt.Open(draft, 0o600, &bbolt.Options{Timeout: time.Second, NoSync: true, NoGrowSync: true})
		if err != nil {
			return err
		}
		return errors.Join(db.Update(initialise), db.Sync(), db.Close())
	})
	if err != nil {
		return err
	}
	f.hooks.Point(disk.CreateBeforeRename)
	if err := robustio.Rename(draft, f.path); err != nil {
		return disk.Failed("write", f.path, err)
	}
	f.hooks.Point(disk.CreateAfterRename)
	// dir may be new too. If it is not, its parent need not even be readable.
	if err := f.hooks.SyncDir(filepath.Dir(dir)); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return f.hooks.SyncDir(dir)
}

func initialise(tx *bbolt.Tx) error {
	for _, name := range []string{metaBucket, dataBucket, largeBucket} {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	var id redo.ID
	_, _ = rand.Read(id[:]) // never fails
	return errors.Join(
		tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte(strconv.Itoa(Format))), writeMark(tx, id, 0),
		tx.Bucket([]byte(dataBucket)).Put([]byte(firstKey), packRecord([]byte(firstKey), inline, nil, linkTo(nil))))
}

// leftLog names a log file in dir, which only a store that was not closed leaves.
func leftLog(dir string) string {
	for _, path := range redo.Paths(dir) {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// settle puts on disk the header that the page cache shows. A process that died
// in a checkpoint may have left the two different, and the log that makes up the
// difference is about to be overwritten.
func (f *file) settle() error {
	header := make([]byte, 2*f.db.Info().PageSize)
	if _, err := f.raw.ReadAt(header, 0); err != nil {
		return err
	}
	if err := f.hooks.Write(f.raw, header, 0); err != nil {
		return err
	}
	return f.hooks.Sync(f.raw)
}

// errUnsettled marks a checkpoint that bbolt shows but could not sync. Trying
// again might overwrite pages that the header on disk still names.
var errUnsettled = errors.New("agrun must be restarted first")

// absorb writes the changes in t, which end with the given frame, in one bbolt
// transaction. They go in key order, so an insert into a node that has grown
// past its page moves only the few keys that were there before.
func (f *file) absorb(t *table, frame uint64) error {
	return f.guard(func() error {
		tx, err := f.db.Begin(true)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		f.db.AllocSize = int(min(max(tx.Size()/2, 64<<10), 16<<20))
		if err := errors.Join(apply(tx, t), writeMark(tx, f.id, frame)); err != nil {
			return disk.Damaged(f.path, err)
		}
		f.hooks.Point(disk.CheckpointBeforeCommit)
		// bbolt writes and syncs in one call, so a fault in either comes before it.
		err = f.hooks.Do("sync", f.path, func() error { return nil })
		if err == nil {
			err = f.hooks.Do("write", f.path, tx.Commit)
		}
		if err == nil {
			f.hooks.Point(disk.CheckpointAfterCommit)
			return nil
		}
		if f.db.View(func(tx *bbolt.Tx) error {
			if _, shown := readMark(tx); shown == frame {
				return errUnsettled
			}
			return nil
		}) != nil {
			return fmt.Errorf("%w (%w)", err, errUnsettled)
		}
		return err
	})
}

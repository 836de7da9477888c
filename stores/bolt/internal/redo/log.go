// Package redo keeps a checksummed log in two files that are used in turn.
//
// Files are filled with zeros ahead of the log's end and overwritten on each
// turn, so that a sync has no file size or extent to record. They are written in
// whole blocks, past the page cache where the system allows. What a payload means,
// and when a file's frames are no longer needed, is left to the caller.
package redo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/agrun/agrun/stores/bolt/internal/disk"
)

const (
	minStep = 32 << 10 // a file doubles from here,
	maxStep = 1 << 20  // then grows by this much
	maxKept = 64 << 20 // a file that some huge frame took past this starts afresh

	keptBuffer = 8 << 20
)

// A Log appends frames. It is not safe for concurrent use.
type Log struct {
	dir   string
	id    ID
	hooks disk.Hooks
	files [2]file
	seen  witness
	turn  int    // the file being written
	end   int64  // of its last frame
	buf   []byte // begins with what the file's last block holds before end
}

type file struct {
	path string
	f    *os.File // nil until the first write
	size int64
}

// Paths names the log's files in dir.
func Paths(dir string) [2]string {
	return [2]string{filepath.Join(dir, "redo.0"), filepath.Join(dir, "redo.1")}
}

// Open returns the log and, in order, its frames with numbers above after.
//
// A frame is written only once the one before it is on disk, so a crash can tear
// the last alone. That one is dropped, unless the witness saw it whole. Any other
// that is missing is damage.
func Open(dir string, id ID, after uint64, hooks disk.Hooks) (*Log, []Frame, error) {
	l := &Log{dir: dir, id: id, hooks: hooks, seen: newWitness(dir)}
	var frames []Frame
	var contents [2][]byte
	for i, path := range Paths(dir) {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
		l.files[i], contents[i] = file{path: path, size: int64(len(data))}, data
		if _, ok := frameAt(data, 0); ok && ID(data) != id {
			return nil, nil, fmt.Errorf("%s belongs to another state file; restore a backup into an empty state directory", path)
		}
		for _, f := range scan(data, id) {
			if f.Number > after {
				f.File = i
				frames = append(frames, f)
			}
		}
	}
	slices.SortFunc(frames, func(a, b Frame) int { return cmp.Compare(a.Number, b.Number) })
	for i, f := range frames {
		if want := after + 1 + uint64(i); f.Number != want {
			path := l.files[f.File].path
			if f.offset == 0 && l.files[1-f.File].size > 0 {
				path = l.files[1-f.File].path
			}
			return nil, nil, disk.Damaged(path, fmt.Sprintf("record %d is unreadable or missing, yet record %d follows", want, f.Number))
		}
	}
	if err := l.seen.check(id, after+uint64(len(frames))); err != nil {
		return nil, nil, err
	}
	if len(frames) > 0 {
		// The last frame may have reached the page cache alone. It is written
		// again because a sync that once failed leaves its pages marked clean.
		last := frames[len(frames)-1]
		l.turn, l.end = last.File, last.offset
		l.buf = contents[l.turn][l.end-l.tail() : l.end : l.end]
		if err := l.write(last.Number, last.Payload); err != nil {
			return nil, nil, errors.Join(err, l.Close())
		}
	}
	return l, frames, nil
}

// Append returns once the frame is on disk. After an error the frame is not part
// of the log, and the next one must have the same number.
func (l *Log) Append(number uint64, payload []byte) error {
	err := l.write(number, payload)
	if f := l.files[l.turn].f; err != nil && f != nil {
		// If the disk refuses this too, the next frame overwrites the failed one.
		b := l.blocks(roundUp(l.tail()+headerSize, disk.Block))
		clear(b[l.tail():])
		if disk.WriteAt(f, b, l.end-l.tail()) == nil {
			_ = l.hooks.Sync(f)
		}
	}
	return err
}

func (l *Log) write(number uint64, payload []byte) error {
	cur := &l.files[l.turn]
	if err := l.open(cur); err != nil {
		return err
	}
	start, end := l.end-l.tail(), l.end+int64(headerSize+len(payload))
	stop := roundUp(end, disk.Block)
	if stop > cur.size {
		stop = roundUp(max(end, cur.size+min(cur.size, maxStep)), minStep)
	}
	b := l.blocks(stop - start)
	clear(b[len(appendFrame(b[:l.tail()], l.id, number, payload, l.end)):])
	l.hooks.Point(disk.LogBeforeWrite)
	if err := l.hooks.Write(cur.f, b, start); err != nil {
		return err
	}
	l.hooks.Point(disk.LogBeforeSync)
	if err := l.hooks.Sync(cur.f); err != nil {
		return err
	}
	l.hooks.Point(disk.LogAfterSync)
	l.seen.note(l.id, number)
	l.end, cur.size = end, max(cur.size, stop)
	if len(l.buf) > keptBuffer {
		l.buf = disk.Aligned(disk.Block)
	}
	copy(l.buf, b[end-start-l.tail():end-start])
	return nil
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

// tail is how much of the last block is in use.
func (l *Log) tail() int64 { return l.end % disk.Block }

// blocks returns size bytes to write, which begin with the tail.
func (l *Log) blocks(size int64) []byte {
	if int64(len(l.buf)) < size {
		grown := disk.Aligned(int(max(size, min(2*size, keptBuffer))))
		copy(grown, l.buf[:l.tail()])
		l.buf = grown
	}
	return l.buf[:size]
}

func (l *Log) open(cur *file) error {
	if cur.f != nil {
		return nil
	}
	flags := os.O_RDWR | os.O_CREATE
	if l.end == 0 && cur.size > maxKept {
		flags, cur.size = flags|os.O_TRUNC, 0
	}
	f, err := os.OpenFile(cur.path, flags, 0o600)
	if err != nil {
		return disk.Failed("write", cur.path, err)
	}
	if err := l.hooks.SyncDir(l.dir); err != nil {
		return errors.Join(err, f.Close())
	}
	disk.SkipCache(f)
	cur.f = f
	return nil
}

// Turn makes the next frame begin the other file, whose frames must no longer be
// needed. It may not follow a failed Append.
func (l *Log) Turn() {
	if cur := &l.files[l.turn]; cur.size > maxKept {
		_ = cur.close() // all that it holds has been synced
	}
	l.turn, l.end = 1-l.turn, 0
}

func (f *file) close() error {
	if f.f == nil {
		return nil
	}
	defer func() { f.f = nil }()
	return f.f.Close()
}

// Close closes the files.
func (l *Log) Close() error {
	l.seen.close()
	return errors.Join(l.files[0].close(), l.files[1].close())
}

// Remove deletes the files of a closed log whose frames are no longer needed.
func (l *Log) Remove() error {
	for i, path := range [...]string{l.seen.path, l.files[0].path, l.files[1].path} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if i == 1 {
			l.hooks.Point(disk.CloseBetweenLogs)
		}
	}
	return nil
}

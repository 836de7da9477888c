package folder

import (
	"io/fs"
	"os"
	"path"
	"time"
)

// A Stamp is what the file system says of a file. It differs after any change
// to the file, provided that it was Settled when the file was read.
type Stamp struct {
	Size int64
	// Modified and Changed are in nanoseconds. Unlike the first, the second
	// cannot be set back by cp -p or rsync.
	Modified, Changed int64
}

// Settled reports whether a write after now would get another stamp. File times
// come from a clock that ticks every few milliseconds, or every two seconds.
func (s Stamp) Settled(now time.Time) bool {
	tick := 20 * time.Millisecond
	if s.Changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return now.Sub(time.Unix(0, s.Changed)).Abs() > tick
}

// Open opens a listed file. It fails if a link put in the file's place since the
// scan would lead out of the folder.
func (l *Listing) Open(file File) (fs.File, error) {
	if l.fsys != nil {
		return l.fsys.Open(path.Join(l.Root, file.Target))
	}
	root, err := os.OpenRoot(l.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close() //nolint:errcheck // It was only read.
	f, err := root.OpenFile(file.Target, os.O_RDONLY|nonBlocking, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = f.Close()
		return nil, fs.ErrNotExist
	}
	return f, nil
}

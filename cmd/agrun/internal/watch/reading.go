package watch

import (
	"bytes"
	"crypto/sha256"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// maxSize is more than a load accepts of one file.
const maxSize = 33 << 20

// A reading is what one load read, or tried to.
type reading struct {
	dir    string
	files  map[string]version
	paths  map[string]bool // those whose events matter
	sealed bool
}

func newReading() *reading {
	return &reading{files: map[string]version{}, paths: map[string]bool{}}
}

// A version is a file at one moment. What is missing, unreadable or no regular file has no content.
type version struct {
	info    fs.FileInfo
	content struct {
		sum  [sha256.Size]byte
		size int
	}
}

// look reads a regular file. It gives nil data for anything else.
func look(path string) (v version, data []byte) {
	if v.info, _ = os.Stat(path); v.info == nil || !v.info.Mode().IsRegular() {
		return v, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return v, nil
	}
	defer f.Close() //nolint:errcheck // only read
	if data, err = io.ReadAll(io.LimitReader(f, maxSize)); err != nil {
		return v, nil
	}
	v.content.sum, v.content.size = sha256.Sum256(data), len(data)
	return v, data
}

func sameStamp(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.IsDir() && b.IsDir() || a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime()) && os.SameFile(a, b)
}

// FS begins a load from the folder at an absolute path. From now on w follows the
// files that are opened through the result before the next call of Next, and no others.
func (w *Watcher) FS(dir string) fs.FS {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.current, w.lock = newReading(), gitLock(dir)
	w.current.dir = dir
	return &recorder{os.DirFS(dir), w, w.current}
}

// Add follows one more file with the latest load. Call it before reading the file.
func (w *Watcher) Add(path string) {
	if abs, err := filepath.Abs(path); err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.follow(abs)
		w.current.files[abs], _ = look(abs)
	}
}

type recorder struct {
	plain   fs.FS
	watcher *Watcher
	reading *reading
}

func (r *recorder) Open(name string) (fs.File, error) {
	w := r.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.reading == w.current && !r.reading.sealed && fs.ValidPath(name) {
		path := filepath.Join(r.reading.dir, filepath.FromSlash(name))
		w.follow(path)
		v, data := look(path)
		if r.reading.files[path] = v; data != nil {
			return file{bytes.NewReader(data), v.info}, nil
		}
	}
	return r.plain.Open(name)
}

// A file gives the load the very bytes that were noted.
type file struct {
	*bytes.Reader
	info fs.FileInfo
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (file) Close() error                 { return nil }

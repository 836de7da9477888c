// Package confined reads, writes and lists files under one folder. No name and
// no symbolic link leads out of it. It knows nothing of runs or scripts.
package confined

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// The errors that callers tell apart.
var (
	ErrOutside  = errors.New("the path leads out of the folder")
	ErrTooLarge = errors.New("the file is too large")
)

// partialPrefix begins the name of a file that is still being written.
const partialPrefix = ".agrun-partial-"

// within runs f on the folder.
func within(dir string, f func(*os.Root) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	// Package os does not export this error.
	if err = f(root); err != nil && strings.HasSuffix(err.Error(), "path escapes from parent") {
		return ErrOutside
	}
	return err
}

// Read returns the content of a regular file of at most limit bytes.
func Read(dir, name string, limit int64) (data []byte, err error) {
	err = within(dir, func(root *os.Root) error {
		switch info, err := root.Stat(name); {
		case err != nil:
			return err
		case !info.Mode().IsRegular(): // opening a pipe would wait for ever
			return errors.New("it is not a file")
		case info.Size() > limit:
			return ErrTooLarge
		}
		data, err = root.ReadFile(name)
		return err
	})
	return data, err
}

// Write replaces a file so that a crash leaves the old content or the new, and
// returns once the new is on disk. A write that is tried again with the same
// key takes over what an interrupted one left.
func Write(dir, name, data, key string) error {
	if err := makeFolder(dir); err != nil {
		return err
	}
	return within(dir, func(root *os.Root) error {
		parent := path.Dir(name)
		_, err := root.Stat(parent)
		created := errors.Is(err, fs.ErrNotExist)
		if created {
			err = root.MkdirAll(parent, 0o777)
		}
		if err != nil {
			return err
		}
		old, _ := root.Stat(name)
		if old != nil && old.IsDir() {
			return errors.New("it is a folder")
		}
		sum := sha256.Sum256([]byte(key))
		partial := path.Join(parent, fmt.Sprintf("%s%x", partialPrefix, sum[:8]))
		if err = writeSynced(root, partial, data, old); err == nil {
			err = root.Rename(partial, name)
		}
		if err != nil {
			_ = root.Remove(partial)
			return err
		}
		for ; ; parent = path.Dir(parent) {
			if err := syncFolder(root.Open(parent)); err != nil || !created || parent == "." {
				return err
			}
		}
	})
}

func writeSynced(root *os.Root, name, data string, old fs.FileInfo) error {
	_ = root.Remove(name) // a fresh file, even if an earlier attempt still has the old one open
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old != nil {
		err = f.Chmod(old.Mode().Perm())
	}
	if err == nil {
		_, err = io.WriteString(f, data)
	}
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// makeFolder creates a folder and its parents, durably.
func makeFolder(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return syncFolder(os.Open(parent))
}

func syncFolder(f *os.File, err error) error {
	if err != nil {
		return err
	}
	if runtime.GOOS != "windows" { // which cannot sync a folder
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// List returns the sorted names of the regular files that match a pattern, or
// that lie under the subfolder that it names. A missing folder has none.
func List(dir, pattern string) (names []string, err error) {
	err = within(dir, func(root *os.Root) error {
		start, _ := doublestar.SplitPattern(pattern)
		if info, err := root.Stat(pattern); err == nil && info.IsDir() {
			start, pattern = pattern, "**"
		}
		return fs.WalkDir(root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || strings.HasPrefix(entry.Name(), partialPrefix) || !doublestar.MatchUnvalidated(pattern, name) {
				return err
			}
			mode := entry.Type()
			if mode == fs.ModeSymlink {
				if info, err := root.Stat(name); err == nil {
					mode = info.Mode()
				}
			}
			if mode.IsRegular() {
				names = append(names, name)
			}
			return nil
		})
	})
	if errors.Is(err, fs.ErrNotExist) && names == nil {
		return nil, nil
	}
	slices.Sort(names)
	return names, err
}

//go:build !unix

package folder

import (
	"os"
	"path/filepath"
)

const nonBlocking = 0

func openDir(name string) (*os.File, error) { return os.Open(name) }

func stampAt(dir *os.File, name string) (Stamp, error) {
	return stampPath(filepath.Join(dir.Name(), name))
}

func stampPath(name string) (Stamp, error) {
	info, err := os.Lstat(name)
	if err != nil {
		return Stamp{}, err
	}
	modified := info.ModTime().UnixNano()
	return Stamp{Size: info.Size(), Modified: modified, Changed: modified}, nil
}

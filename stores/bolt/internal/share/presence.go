package share

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/agrun/agrun/internal/lockfile"
	"github.com/agrun/agrun/stores/bolt/internal/disk"
)

// A roster is the directory in which processes show that they are alive. Each
// keeps a file there locked, and the system frees the lock however the process ends.
type roster string

const processSuffix = ".process"

func (r roster) path(name string) string { return filepath.Join(string(r), name) }

func (r roster) processPath(id uint64) string {
	return r.path(fmt.Sprintf("%016x%s", id, processSuffix))
}

// enter draws an id for this process and locks its file.
func (r roster) enter() (uint64, *flock.Flock, error) {
	for {
		var b [8]byte
		_, _ = rand.Read(b[:]) // never fails
		id := binary.BigEndian.Uint64(b[:])
		lock := flock.New(r.processPath(id))
		locked, err := lock.TryLock()
		if err != nil {
			return 0, nil, disk.Failed("write", lock.Path(), err)
		}
		// A sweep may have taken the file for a dead process's before it was locked.
		if _, err := os.Stat(lock.Path()); locked && err == nil {
			return id, lock, nil
		}
		_ = lock.Unlock()
	}
}

// alive reports whether a process still holds its lock, and clears away the file
// of one that does not. In doubt it says yes: leases run out by themselves.
func (r roster) alive(id uint64) bool {
	lock := flock.New(r.processPath(id), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if free {
		lockfile.Discard(lock)
	}
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// sweep clears away the files of all dead processes.
func (r roster) sweep() {
	entries, _ := os.ReadDir(string(r))
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), processSuffix); ok {
			if id, err := strconv.ParseUint(name, 16, 64); err == nil {
				r.alive(id)
			}
		}
	}
}

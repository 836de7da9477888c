package index

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/rogpeppe/go-internal/robustio"

	"github.com/agrun/agrun/internal/wholefile"
)

// The names that an index uses in its folder, beside its segments. Nothing else
// there is ever touched.
const (
	manifestName = "index.manifest"
	lockName     = "index.lock"
	pdfCacheName = "index.pdfium"
)

// load makes the index on disk current, if there is one with these settings.
// An index is only a copy of the folder, so whatever part of it cannot be read
// counts as not indexed yet.
func (ix *Index) load() {
	if ix.opts.Dir == "" {
		return
	}
	var open map[string]*segment
	if ix.current != nil {
		open = ix.current.held
	}
	name := filepath.Join(ix.opts.Dir, manifestName)
	data, _ := robustio.ReadFile(name)
	for {
		settings, folder, files, err := decodeManifest(data, open)
		if err != nil || settings != ix.settings {
			ix.publish(nil)
			return
		}
		loaded := newSnapshot(files)
		if loaded.foreign = folder != ix.opts.Folder; loaded.foreign {
			for i := range files {
				files[i].settled = false
			}
		}
		lost := map[*segment]bool{}
		for _, p := range loaded.parts {
			if p.data == nil && p.open(ix.opts.Dir) != nil {
				lost[p.segment] = true
			}
		}
		if len(lost) == 0 {
			ix.publish(loaded)
			return
		}
		// An update may have removed the segment since the manifest was read.
		if again, _ := robustio.ReadFile(name); !bytes.Equal(again, data) {
			loaded.closeExcept(ix.current)
			data = again
			continue
		}
		rest := loaded.without(lost)
		rest.held = loaded.held
		for seg := range lost {
			delete(rest.held, seg.name)
		}
		ix.publish(rest)
		return
	}
}

// lock takes the right to write to the index, which the system gives up for a
// process that dies. It gives up after wait, if that is not negative, and
// returns nil. waited says that another process held the lock.
func (ix *Index) lock(ctx context.Context, wait time.Duration, progress func(Progress)) (lock *flock.Flock, waited bool, err error) {
	if err := os.MkdirAll(ix.opts.Dir, 0o700); err != nil {
		return nil, false, err
	}
	lock = flock.New(filepath.Join(ix.opts.Dir, lockName), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	for began := time.Now(); ; waited = true {
		if locked, err := lock.TryLock(); err != nil || locked {
			return lock, waited, err
		}
		if wait >= 0 && time.Since(began) >= wait {
			return nil, true, nil
		}
		progress(Progress{Waiting: true})
		select {
		case <-ctx.Done():
			return nil, true, ctx.Err()
		case <-poll.C:
		}
	}
}

// commit makes s the index on disk. Its segments have been synced.
func (ix *Index) commit(s *snapshot) error {
	name := filepath.Join(ix.opts.Dir, manifestName)
	_, err := writeSynced(name+".new", bytes.NewReader(encodeManifest(ix.settings, ix.opts.Folder, s)))
	if err != nil {
		return err
	}
	// On Windows a reader of the manifest and its renaming each make the other fail for a moment.
	if err := robustio.Rename(name+".new", name); err != nil {
		return err
	}
	// The rename must be on disk before the segments that it replaces are gone.
	if err := wholefile.SyncDir(ix.opts.Dir); err != nil {
		return err
	}
	ix.sweep(s)
	return nil
}

// sweep removes the segments that s does not use, and so also those that a
// killed update left. One that cannot be removed is tried again next time.
func (ix *Index) sweep(s *snapshot) {
	entries, _ := os.ReadDir(ix.opts.Dir)
	for _, e := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !isSegmentName(e.Name()) || s.held[e.Name()] != nil }) {
		_ = os.Remove(filepath.Join(ix.opts.Dir, e.Name()))
	}
}

func writeSynced(name string, content io.WriterTo) (int64, error) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, err
	}
	size, err := content.WriteTo(f)
	if err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(name)
	}
	return size, err
}

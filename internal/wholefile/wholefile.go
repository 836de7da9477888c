// Package wholefile puts files in place so that a crash leaves the old content or the new.
// Keeping other writers out is left to the caller.
package wholefile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/rogpeppe/go-internal/robustio"
)

// Write makes path a file of the given mode, once all that write gives is on disk.
// If it fails, path is as it was. Follow it with [SyncDir] where the new name must outlast a power cut.
func Write(path string, mode fs.FileMode, write func(io.Writer) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".agrun-*")
	if err != nil {
		return err
	}
	if mode != 0o600 { // it has that already, and some file systems refuse any change
		err = f.Chmod(mode)
	}
	if err = errors.Join(err, write(f), f.Sync(), f.Close()); err == nil {
		err = robustio.Rename(f.Name(), path) // Windows refuses while another has either open
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}

// SyncDir returns once the names in dir are on disk.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // a directory cannot be flushed there; NTFS journals names itself
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

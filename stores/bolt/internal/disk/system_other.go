//go:build !linux

package disk

import "os"

// On macOS, Sync is F_FULLFSYNC, the only call that empties the drive's cache.
func datasync(f *os.File) error { return f.Sync() }

// SkipCache does nothing on this system.
func SkipCache(*os.File) {}

// WriteAt writes b to f at off.
func WriteAt(f *os.File, b []byte, off int64) error {
	_, err := f.WriteAt(b, off)
	return err
}

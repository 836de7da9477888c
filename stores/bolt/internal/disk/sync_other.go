//go:build !linux

package disk

import "os"

// On macOS, Sync is F_FULLFSYNC, the only call that empties the drive's cache.
func datasync(f *os.File) error { return f.Sync() }

package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func datasync(f *os.File) error {
	for {
		if err := unix.Fdatasync(int(f.Fd())); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// SkipCache sends f's writes straight to the disk, if its file system allows,
// which shortens the sync that must still follow. They must be whole, aligned blocks.
func SkipCache(f *os.File) { _, _ = unix.FcntlInt(f.Fd(), unix.F_SETFL, unix.O_DIRECT) }

// WriteAt writes b to f at off.
func WriteAt(f *os.File, b []byte, off int64) error {
	_, err := f.WriteAt(b, off)
	if errors.Is(err, unix.EINVAL) {
		// The disk's blocks are larger than ours, so go through the cache after all.
		if _, err = unix.FcntlInt(f.Fd(), unix.F_SETFL, 0); err == nil {
			_, err = f.WriteAt(b, off)
		}
	}
	return err
}

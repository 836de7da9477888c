//go:build unix

package folder

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// nonBlocking keeps a named pipe from holding up an open.
const nonBlocking = unix.O_NONBLOCK

func openDir(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
}

func stampAt(dir *os.File, name string) (Stamp, error) { return fstatat(int(dir.Fd()), name) }

func stampPath(name string) (Stamp, error) { return fstatat(unix.AT_FDCWD, name) }

func fstatat(dir int, name string) (Stamp, error) {
	var st unix.Stat_t
	for {
		if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); !errors.Is(err, unix.EINTR) {
			return Stamp{Size: st.Size, Modified: st.Mtim.Nano(), Changed: st.Ctim.Nano()}, err
		}
	}
}

package folder

import (
	"errors"

	"golang.org/x/sys/unix"
)

// A watch is an inotify queue that is read on demand. A library's reader
// goroutine could deliver a report after the search that needed it.
type watch struct{ fd int }

func newWatch() *watch {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &watch{fd}
}

// add reports whether changes in dir will be noticed. A folder that is gone or
// closed to us is covered by the watch on its parent.
func (w *watch) add(dir string) bool {
	const events = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE |
		unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_ONLYDIR | unix.IN_EXCL_UNLINK
	_, err := unix.InotifyAddWatch(w.fd, dir, events)
	return err == nil || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES)
}

// fired empties the queue, and reports whether anything was in it.
func (w *watch) fired() bool {
	var events [4096]byte
	for fired := false; ; fired = true {
		if _, err := unix.Read(w.fd, events[:]); err != nil {
			return fired || !errors.Is(err, unix.EAGAIN)
		}
	}
}

func (w *watch) close() { _ = unix.Close(w.fd) }

package share

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/agrun/agrun/stores/bolt/internal/disk"
	"github.com/agrun/agrun/stores/bolt/internal/kv"
	"github.com/agrun/agrun/stores/bolt/internal/ledger"
)

const (
	addressFile = "address"
	socketFile  = "agrun.sock"
	// maxSocketPath is under the limit of every system.
	maxSocketPath = 100
	greetTimeout  = time.Second
)

// An address says where the holder listens. The layout of its file stays the same
// in every version, so that two versions can tell that they differ.
type address struct {
	format, wire int
	process      uint64
	pid          int
	socket       string
}

const addressLayout = "%d %d %x %d %q\n"

// greeting is the holder's first message. Only who can read the state directory
// knows it, so a stranger at a stale path cannot pass for the holder.
func (a address) greeting() string { return fmt.Sprintf("%016x", a.process) }

func (r roster) address() (a address, err error) {
	b, err := os.ReadFile(r.path(addressFile))
	if err == nil {
		_, err = fmt.Sscanf(string(b), addressLayout, &a.format, &a.wire, &a.process, &a.pid, &a.socket)
	}
	return a, err
}

// publish overwrites the address in place, which a full disk still allows.
func (r roster) publish(a address) error {
	f, err := os.OpenFile(r.path(addressFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		_, err = fmt.Fprintf(f, addressLayout, a.format, a.wire, a.process, a.pid, a.socket)
		err = errors.Join(err, f.Close())
	}
	return disk.Failed("write", r.path(addressFile), err)
}

// listen opens the holder's socket and publishes its address. The socket lies in
// the roster if it can, where every process that sees the state directory sees it,
// and where a killed process leaves nothing lying about. Only on a file system that
// has no sockets does it lie in a private temporary directory.
func (r roster) listen(process uint64) (net.Listener, address, error) {
	old, _ := r.address()
	r.removeSocket(old)
	a := address{format: kv.Format, wire: ledger.Wire, process: process, pid: os.Getpid(), socket: r.path(socketFile)}
	l, err := listenAt(a.socket)
	for _, parent := range temporaryFolders() {
		if err == nil {
			break
		}
		var dir string
		if dir, err = os.MkdirTemp(parent, "agrun-"); err == nil {
			a.socket = filepath.Join(dir, socketFile)
			if l, err = listenAt(a.socket); err != nil {
				r.removeSocket(a)
			}
		}
	}
	if err != nil {
		return nil, a, fmt.Errorf("cannot open a socket to share %s: %w; set TMPDIR to a short path that can be written", filepath.Dir(string(r)), err)
	}
	if err := r.publish(a); err != nil {
		_ = l.Close()
		r.removeSocket(a)
		return nil, a, err
	}
	return l, a, nil
}

func temporaryFolders() []string { return []string{os.TempDir(), "/tmp"} }

// shorten gives a name for a socket that is short enough to use. A long path is
// reached through a link to its folder, which lasts until done is called.
func shorten(path string) (short string, done func(), err error) {
	if len(path) <= maxSocketPath {
		return path, func() {}, nil
	}
	for _, parent := range temporaryFolders() {
		link := filepath.Join(parent, "agrun-"+rand.Text()[:12])
		if short = filepath.Join(link, filepath.Base(path)); len(short) <= maxSocketPath && os.Symlink(filepath.Dir(path), link) == nil {
			return short, func() { _ = os.Remove(link) }, nil
		}
	}
	return "", nil, errors.New("its path is too long")
}

func listenAt(path string) (net.Listener, error) {
	short, done, err := shorten(path)
	if err != nil {
		return nil, err
	}
	defer done()
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: short})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false) // it would do so by the short name
	return l, nil
}

func dialAt(ctx context.Context, path string) (net.Conn, error) {
	short, done, err := shorten(path)
	if err != nil {
		return nil, err
	}
	defer done()
	return new(net.Dialer).DialContext(ctx, "unix", short)
}

// removeSocket clears away this roster's socket, with its temporary directory if it
// has one. A copy of a state directory names the socket of the original, which stays.
func (r roster) removeSocket(a address) {
	_ = os.Remove(r.path(socketFile))
	dir := filepath.Dir(a.socket)
	if ours, _ := filepath.Match("agrun-*", filepath.Base(dir)); !ours || filepath.Base(a.socket) != socketFile {
		return
	}
	if c, err := net.DialTimeout("unix", a.socket, greetTimeout); err == nil {
		_ = c.Close()
		return
	}
	_ = os.Remove(a.socket)
	_ = os.Remove(dir)
}

// errVersion is the one failure to reach the holder that waiting cannot cure.
var errVersion = errors.New("another version of agrun")

// dial connects to the holder.
func (r roster) dial(ctx context.Context) (net.Conn, error) {
	a, err := r.address()
	if err != nil {
		return nil, err
	}
	if (a.format != kv.Format || a.wire != ledger.Wire) && r.alive(a.process) {
		return nil, fmt.Errorf("%s is held by %w (process %d); stop it, or use the same version", filepath.Dir(string(r)), errVersion, a.pid)
	}
	// The holder may know the directory by another name, as from inside a container.
	c, err := dialAt(ctx, r.path(socketFile))
	if err != nil && a.socket != r.path(socketFile) {
		c, err = dialAt(ctx, a.socket)
	}
	if err == nil {
		if err = awaitGreeting(c, a.greeting()); err == nil {
			return c, nil
		}
		_ = c.Close()
	}
	return nil, fmt.Errorf("process %d does not answer: %w", a.pid, err)
}

func awaitGreeting(c net.Conn, want string) error {
	if err := c.SetReadDeadline(time.Now().Add(greetTimeout)); err != nil {
		return err
	}
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c, got); err != nil {
		return err
	}
	if string(got) != want {
		return errors.New("another process listens there")
	}
	return c.SetReadDeadline(time.Time{})
}

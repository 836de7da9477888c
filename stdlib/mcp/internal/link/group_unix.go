//go:build unix

package link

import (
	"os/exec"
	"sync"
	"syscall"
)

// A group is a server's process and its descendants, apart from our terminal's signals.
type group struct {
	id   int
	kill func()
}

// watch has a shell kill its own process group when its input ends. Only this
// process holds the other end, so that happens however this process dies.
const watch = `trap '' HUP INT TERM; read _; kill -s KILL 0`

func startGroup(cmd *exec.Cmd) (*group, error) {
	watcher := exec.Command("/bin/sh", "-c", watch)
	watcher.Env, watcher.Dir, watcher.SysProcAttr = []string{}, "/", &syscall.SysProcAttr{Setpgid: true}
	g := new(group)
	lifeline, err := watcher.StdinPipe()
	if err == nil && watcher.Start() == nil { // where there is no shell, the group has no watcher
		g.id = watcher.Process.Pid
	}
	g.kill = sync.OnceFunc(func() {
		if g.signal(syscall.SIGKILL); watcher.Process != nil {
			_, _ = lifeline.Close(), watcher.Wait()
		}
	})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	if err := cmd.Start(); err != nil {
		g.kill()
		return nil, err
	}
	if g.id == 0 {
		g.id = cmd.Process.Pid
	}
	return g, nil
}

func (g *group) terminate() { g.signal(syscall.SIGTERM) }

func (g *group) signal(s syscall.Signal) {
	if g.id > 0 {
		_ = syscall.Kill(-g.id, s) // it may be gone
	}
}

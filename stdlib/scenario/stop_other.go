//go:build !windows

package scenario

import (
	"os"
	"os/exec"
	"syscall"
)

func makeStoppable(*exec.Cmd) {}

// askToStop reports whether the process could be asked.
func askToStop(p *os.Process) bool { return p.Signal(syscall.SIGTERM) == nil }

package scenario

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// makeStoppable gives a process a group of its own, to which a Ctrl-Break can be sent.
func makeStoppable(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
}

// askToStop reports whether the process could be asked, which takes a console.
func askToStop(p *os.Process) bool {
	return windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(p.Pid)) == nil
}

package pgtest

import "syscall"

// dieWithParent stops the server even when a test panics or is killed.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGQUIT }

//go:build !unix

package link

import "os/exec"

// A group is only the server's own process here.
type group struct{ terminate, kill func() }

func startGroup(cmd *exec.Cmd) (*group, error) {
	kill := func() { _ = cmd.Process.Kill() } // it may be gone
	return &group{kill, kill}, cmd.Start()
}

//go:build !linux

package folder

type watch struct{}

func newWatch() *watch { return nil }

func (*watch) add(string) bool { return false }
func (*watch) fired() bool     { return true }
func (*watch) close()          {}

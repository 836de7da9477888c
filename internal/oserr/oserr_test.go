package oserr_test

import (
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/internal/oserr"
)

func TestErrorsOfRealCalls(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(t, err)
	_, inUse := net.Listen("tcp", l.Addr().String())
	expect.OK(t, l.Close())
	r, w, err := os.Pipe()
	expect.OK(t, err)
	expect.OK(t, r.Close())
	_, broken := w.WriteString("x")
	expect.OK(t, w.Close())

	for name, err := range map[syscall.Errno]error{syscall.EADDRINUSE: inUse, syscall.EPIPE: broken} {
		if !oserr.Is(err, name) || oserr.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("%#v is not taken for %q alone", err, name)
		}
	}
}

//go:build unix

package pgtest

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"testing"
)

// A Proxy stands before a server, and cuts connections between a transaction and its answer.
type Proxy struct {
	// Addr is where it listens.
	Addr string
	// Every, if positive, drops every nth answer that has rows, and the connection with it.
	Every atomic.Int64
	// Cuts counts the answers that were dropped.
	Cuts atomic.Int64

	answers atomic.Int64
}

// Proxy starts a proxy for the length of a test.
func (s *Server) Proxy(t testing.TB) *Proxy {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	need(t, err)
	t.Cleanup(func() { _ = l.Close() })
	p := &Proxy{Addr: l.Addr().String()}
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			go p.serve(client, s.Addr)
		}
	}()
	return p
}

func (p *Proxy) serve(client net.Conn, addr string) {
	defer client.Close() //nolint:errcheck // nothing is buffered
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer server.Close() //nolint:errcheck // as above
	go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
	for buf := make([]byte, 64<<10); ; {
		n, err := server.Read(buf)
		if err != nil {
			return
		}
		// The server says that it is ready and idle once it has committed.
		committed := bytes.HasSuffix(buf[:n], []byte("Z\x00\x00\x00\x05I")) && bytes.Contains(buf[:n], []byte("SELECT "))
		if every := p.Every.Load(); committed && every > 0 && p.answers.Add(1)%every == 0 {
			p.Cuts.Add(1)
			return
		}
		if _, err := client.Write(buf[:n]); err != nil {
			return
		}
	}
}

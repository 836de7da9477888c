package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const mcpApp = `
Echo = record("Echo", text = str)
mcp.expose(tool(lambda value: value, name = "echo", input = Echo, output = Echo))
`

const (
	mcpClients = 64
	mcpPeers   = "../testdata/peers"
)

func mcpSuite(b *bench) {
	if _, err := os.Stat(mcpPeers + "/node_modules"); err != nil {
		install := exec.Command("npm", "ci")
		install.Dir, install.Stderr = mcpPeers, os.Stderr
		check(install.Run())
	}
	b.mcpEcho()
	b.mcpIdle()
	b.mcpFlood()
}

func (b *bench) mcpEcho() {
	header("Echo over HTTP, 64 clients", "agrun, each call stored", "TypeScript SDK, nothing stored", "Ratio", "agrun's CPU a call", "The SDK's")
	for _, size := range []struct{ bytes, calls int }{{20, 19_200}, {20_000, 3_200}} {
		servers := []*listener{b.mcpServe(), b.listen(exec.Command("node", mcpPeers+"/echo-server.js"))}
		var sides []func() time.Duration
		for _, s := range servers {
			s.echo(size.calls, size.bytes) // to warm up
			sides = append(sides, func() time.Duration { return s.echo(size.calls, size.bytes) })
		}
		m := b.medians(sides...)
		each := func(s *listener) string { return millis(s.stop() / time.Duration(size.calls*(b.rounds+1))) }
		row(fmt.Sprintf("%d bytes", size.bytes), rate(size.calls, m[0]), rate(size.calls, m[1]), ratio(m[1], m[0]), each(servers[0]), each(servers[1]))
	}
}

func (b *bench) mcpIdle() {
	const calls, idle = 12_800, 5_000
	alone, crowded := b.mcpServe(), b.mcpServe()
	defer alone.stop()
	defer crowded.stop()
	before := crowded.memory()
	for i := range idle + 1 {
		c := crowded.dial()
		defer c.Close() //nolint:errcheck // only read
		must(fmt.Fprintf(c, "GET /mcp/sse?sessionId=s%d HTTP/1.1\r\nHost: localhost\r\n\r\n", i))
		want(must(http.ReadResponse(c.reader, nil)).StatusCode, http.StatusOK) //nolint:bodyclose // it is left unread
	}
	grown := crowded.memory() - before
	stalled, text := crowded.dial(), strings.Repeat("x", 20_000)
	defer stalled.Close()                                              //nolint:errcheck // only scratch
	for n, status := 0, 0; status != http.StatusTooManyRequests; n++ { // until all that it may be sent is waiting for it
		if status, _ = stalled.post("/mcp/messages?sessionId=s0", stalled.echo(text)); n > 100_000 {
			log.Panic("a reader that has stalled is never refused")
		}
	}
	m := b.medians(func() time.Duration { return alone.echo(calls, 20) }, func() time.Duration { return crowded.echo(calls, 20) })
	header("Echo, 64 clients", "Alone", "Beside 5,000 idle SSE clients and a stalled one", "Ratio", "Memory for each idle client")
	row("agrun", rate(calls, m[0]), rate(calls, m[1]), ratio(m[0], m[1]), fmt.Sprintf("%d kB", grown/idle/1000))
}

func (b *bench) mcpFlood() {
	const requests = 64_000
	s := b.mcpServe("--rate", "100")
	defer s.stop()
	header("A flood at --rate 100", "Seconds", "Answered", "Refused with 429", "Memory")
	for round := 1; round <= 4; round++ {
		var answered, refused atomic.Int64
		took := s.each(requests, false, func(c *mcpClient) {
			if status, _ := c.post("/mcp", c.echo("x")); status == http.StatusOK {
				answered.Add(1)
			} else {
				want(status, http.StatusTooManyRequests)
				refused.Add(1)
			}
		})
		row(fmt.Sprintf("up to request %d", round*requests), fmt.Sprintf("%.1f", took.Seconds()), fmt.Sprint(answered.Load()), fmt.Sprint(refused.Load()), megabytes(s.memory()))
	}
}

func (b *bench) mcpServe(flags ...string) *listener {
	app := filepath.Join(b.dir(), "app.star")
	check(os.WriteFile(app, []byte(mcpApp), 0o600))
	return b.listen(exec.Command(b.agrun(), append([]string{"serve", app, "--listen", "127.0.0.1:0"}, flags...)...))
}

func (s *listener) echo(calls, size int) time.Duration {
	text := strings.Repeat("x", size)
	wanted := []byte(`"structuredContent":{"text":"` + text + `"}`)
	return s.each(calls, true, func(c *mcpClient) {
		if _, reply := c.post("/mcp", c.echo(text)); !bytes.Contains(reply, wanted) {
			log.Panicf("the echo was %.300s", reply)
		}
	})
}

// each shares calls among the clients, and times all but their handshakes.
func (s *listener) each(calls int, greet bool, call func(*mcpClient)) time.Duration {
	clients := make([]*mcpClient, mcpClients)
	for i := range clients {
		clients[i] = s.dial()
		defer clients[i].Close() //nolint:errcheck // only scratch
		if greet {
			clients[i].post("/mcp", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`)
			clients[i].post("/mcp", `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		}
	}
	return timed(func() {
		var all sync.WaitGroup
		for _, c := range clients {
			all.Go(func() {
				for range calls / mcpClients {
					call(c)
				}
			})
		}
		all.Wait()
	})
}

// An mcpClient is one connection. It writes its own requests, to leave the processors to the server.
type mcpClient struct {
	net.Conn
	reader  *bufio.Reader
	session string
	lastID  int
}

func (s *listener) dial() *mcpClient {
	conn := must(net.Dial("tcp", s.address))
	return &mcpClient{Conn: conn, reader: bufio.NewReader(conn)}
}

func (c *mcpClient) echo(text string) string {
	c.lastID++
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"echo","arguments":{"text":"%s"}}}`, c.lastID, text)
}

func (c *mcpClient) post(path, body string) (status int, reply []byte) {
	must(fmt.Fprintf(c, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n%sContent-Length: %d\r\n\r\n%s", path, c.session, len(body), body))
	resp, err := http.ReadResponse(c.reader, nil)
	check(err)
	defer resp.Body.Close() //nolint:errcheck // only read
	if id := resp.Header.Get("Mcp-Session-Id"); id != "" && c.session == "" {
		c.session = "Mcp-Session-Id: " + id + "\r\nMcp-Protocol-Version: 2025-11-25\r\n"
	}
	return resp.StatusCode, must(io.ReadAll(resp.Body))
}

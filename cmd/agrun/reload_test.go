package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A devServer is `agrun dev` inside the test's process, where its memory can be seen.
type devServer struct {
	url      string
	reloaded chan error
}

func startDev(t *testing.T, app string) *devServer {
	d := &devServer{reloaded: make(chan error, 16)}
	log, stderr := io.Pipe()
	ctx, stop := context.WithCancel(context.Background())
	c, ended := &cli{stdout: io.Discard, stderr: stderr, abort: context.Background()}, make(chan error)
	o := &serving{listen: "127.0.0.1:0", reloaded: []func(error){func(err error) { d.reloaded <- err }}}
	o.server.MaxBody = 1 << 20
	go func() {
		err := c.dev(ctx, app, o)
		_ = stderr.Close()
		ended <- err
	}()
	t.Cleanup(func() {
		if stop(); t.Failed() {
			return
		}
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	for lines := bufio.NewScanner(log); d.url == "" && lines.Scan(); {
		_, d.url, _ = strings.Cut(lines.Text(), "listening on ")
	}
	if d.url == "" {
		t.Fatal(<-ended)
	}
	go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the server
	return d
}

// version asks the served tool which save it comes from.
func (d *devServer) version(client *http.Client) (n int, err error) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"version","arguments":{}}}`
	resp, err := client.Post(d.url+"/mcp", "application/json", strings.NewReader(call))
	if err != nil {
		return 0, err
	}
	body, err := io.ReadAll(resp.Body)
	_, number, _ := strings.Cut(string(body), "save-")
	if _, bad := fmt.Sscanf(number, "%d", &n); bad != nil {
		err = fmt.Errorf("%s: %s", resp.Status, body)
	}
	return n, errors.Join(err, resp.Body.Close())
}

func TestReloadsDropAndLeakNothing(t *testing.T) {
	reloads := 120
	if os.Getenv("CI") == "true" {
		reloads = 1000
	}
	app := filepath.Join(t.TempDir(), "app.star")
	save := func(n int) {
		// Each program holds about 1 MB, so that one that is kept shows.
		text := fmt.Appendf(nil, "BALLAST = 'x' * 1000000\nmcp.expose(workflow('version', lambda _: 'save-%d', input = record('Nothing')))\n", n)
		var err error
		if n%2 == 0 {
			err = os.WriteFile(app, text, 0o600)
		} else {
			err = errors.Join(os.WriteFile(app+"~", text, 0o600), os.Rename(app+"~", app))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	save(0)
	d := startDev(t, app)
	var served, requests atomic.Int64
	phase := func(count int) (goroutines int, heap uint64) {
		ctx, stop := context.WithCancel(t.Context())
		client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{}}
		var load sync.WaitGroup
		defer load.Wait()
		defer stop()
		for range 2 {
			load.Go(func() {
				for ctx.Err() == nil {
					least := served.Load()
					if got, err := d.version(client); err != nil || int64(got) < least {
						t.Errorf("after save %d was served, a request got %d: %v", least, got, err)
						return
					}
					requests.Add(1)
				}
			})
		}
		for range count {
			save(int(served.Load()) + 1)
			select {
			case err := <-d.reloaded:
				if err != nil {
					t.Fatal(err)
				}
			case <-time.After(time.Minute):
				t.Fatal("a save was missed")
			}
			served.Add(1)
		}
		stop()
		load.Wait()
		client.CloseIdleConnections()
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&m)
		return runtime.NumGoroutine(), m.HeapAlloc
	}
	goroutines, heap := phase(20) // fills the engine's cache of programs
	goroutinesAfter, heapAfter := phase(reloads)
	t.Logf("%d reloads, %d requests; goroutines %d to %d; heap %d MB to %d MB", reloads, requests.Load(), goroutines, goroutinesAfter, heap>>20, heapAfter>>20)
	const storeRoom = 40 << 20 // the store keeps what it has yet to checkpoint
	if goroutinesAfter > goroutines+15 || heapAfter > heap+storeRoom {
		t.Error("something is kept for each reload")
	}
}

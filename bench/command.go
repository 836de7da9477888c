package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/agrun/agrun/bench/peer"
)

// served runs a command against a loopback server, and gives the time from the
// first POST's arrival to the last one's, and that of the whole process.
func (w workload) served(command func(url string) *exec.Cmd) (posts, process time.Duration) {
	next, count := payloads(w.size)
	var mu sync.Mutex
	var first, last time.Time
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		if last = time.Now(); first.IsZero() {
			first = last
		}
		mu.Unlock()
		body := next()
		rw.Header().Set("Content-Length", strconv.Itoa(len(body)))
		rw.Header().Set("Content-Type", "text/plain")
		must(io.WriteString(rw, body))
	}))
	defer server.Close()
	cmd := command(server.URL)
	cmd.Stderr = os.Stderr
	process = timed(func() { check(cmd.Run()) })
	w.counted(count)
	return last.Sub(first), process
}

// agrunCommand is the workload as one agrun command. A command starts one root
// run, so many runs are its children, each placed on the queue as a run of its own.
func (b *bench) agrunCommand(w workload, dir string) func(string) *exec.Cmd {
	source := sizeSource + "URL = env(\"URL\")\ndef write(_):\n    return http.post(URL, json = {\"n\": 1}).text\n" + w.source()
	if w.runs > 1 {
		source += fmt.Sprintf("\nworkflow(\"main\", [lambda _: [\"\"] * %d, each(chain, max_concurrency = %d, placement = \"any\"), size])", w.runs, peer.Width)
	}
	app, binary := filepath.Join(dir, "app.star"), b.agrun()
	check(os.WriteFile(app, []byte(source), 0o600))
	return func(url string) *exec.Cmd {
		cmd := exec.Command(binary, app)
		cmd.Env = append(os.Environ(), "URL="+url)
		return cmd
	}
}

func commandSuite(b *bench) {
	dbosrun := filepath.Join(b.tmp, "dbosrun")
	check(exec.Command("go", "build", "-o", dbosrun, "./dbosrun").Run())
	compare := func(w workload, pick func(posts, process time.Duration) time.Duration) []time.Duration {
		return b.medians(
			b.inDir(func(dir string) time.Duration { return pick(w.served(b.agrunCommand(w, dir))) }),
			b.inDir(func(dir string) time.Duration {
				return pick(w.served(func(url string) *exec.Cmd {
					return exec.Command(dbosrun, dir, url, strconv.Itoa(w.runs), strconv.Itoa(w.steps), strconv.Itoa(w.children))
				}))
			}),
		)
	}
	header("Durable POSTs, command line", "agrun", "DBOS, synced", "Ratio")
	for _, w := range b.workloads() {
		t := compare(w, func(posts, _ time.Duration) time.Duration { return posts })
		row(w.String(), rate(w.writes(), t[0]), rate(w.writes(), t[1]), ratio(t[1], t[0]))
	}
	defer func(rounds int) { b.rounds = rounds }(b.rounds)
	b.rounds *= 5
	t := compare(workload{runs: 1, steps: 3, size: 200}, func(_, process time.Duration) time.Duration { return process })
	header("Cold start", "agrun", "DBOS, synced", "Share of its time")
	row("process start to exit, three POSTs, new state", millis(t[0]), millis(t[1]), ratio(t[0], t[1]))
}

package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/bench/peer"
	"github.com/agrun/agrun/internal/pgtest"
)

//go:embed wide.star
var wideApp []byte

// A wide is one app on one store at one size, for timing every command and route.
type wide struct {
	*bench
	runs, lines, chunks int // stored runs, lines in an input, and chunks of notes
	app, state, url     string
	order, question     string
	client              http.Client
	serial              atomic.Int64
	names               []string
	times               map[string]time.Duration
}

// wideSuite has no peer. It is for finding what is slow, or grows faster than its input.
func wideSuite(b *bench) {
	b.agrun() // so that building it is not timed
	server := must(pgtest.Start())
	defer server.Close()
	var all []*wide
	for _, state := range []func() string{b.dir, func() string { return must(server.NewDatabase()) }} {
		for _, size := range [][3]int{{100, 2, 100}, {50_000, 10_000, 20_000}} {
			w := &wide{bench: b, runs: size[0], lines: size[1], chunks: size[2], app: b.dir(), state: state(), times: map[string]time.Duration{}}
			w.measure(server)
			all = append(all, w)
		}
	}
	header("Command or route", "Directory, small", "Directory, large", "PostgreSQL, small", "PostgreSQL, large")
	for _, name := range all[0].names {
		cells := []string{name}
		for _, w := range all {
			if t, ok := w.times[name]; ok {
				cells = append(cells, fmt.Sprintf("%.1f", t.Seconds()*1000))
			} else {
				cells = append(cells, "")
			}
		}
		row(cells...)
	}
}

func (w *wide) measure(postgres *pgtest.Server) {
	corpus := newRagCorpus()
	check(os.WriteFile(filepath.Join(w.app, "app.star"), wideApp, 0o600))
	check(os.Mkdir(filepath.Join(w.app, "notes"), 0o700))
	corpus.fill(filepath.Join(w.app, "notes"), w.chunks)
	w.question, w.order = corpus.questions(1)[0], order(w.lines)
	check(os.WriteFile(filepath.Join(w.app, "order.json"), []byte(w.order), 0o600))
	w.once("rag index", func() { w.do(0, "rag", "index") })

	server := w.listen(w.command("dev", "--listen", "127.0.0.1:0", "--quiet", "--rate", "-1"))
	defer server.stop() // should a route fail
	w.url, w.client.Transport = "http://"+server.address, &http.Transport{MaxIdleConnsPerHost: peer.Width}
	check(peer.Spread(w.runs, func() error { // one in ten stays paused, and one in a hundred fails
		start := "total"
		if n := w.serial.Add(1); n%100 == 1 {
			start = "broken"
		} else if n%10 == 0 {
			start = "approve"
		}
		w.execute(start, order(2))
		return nil
	}))
	w.routes()
	check(server.cmd.Process.Signal(os.Interrupt))
	_ = server.cmd.Wait() // it exits as interrupted
	w.commands(postgres)
}

func order(lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, `,{"sku":"SKU-%06d","count":%d,"cents":%d}`, i, 1+i%7, 99+i*31%5000)
	}
	return `{"id":"A1","lines":[` + text.String()[1:] + `]}`
}

// timeOn times work, each time on something new that prepare has made.
func (w *wide) timeOn(name string, prepare func() string, work func(string)) {
	w.names = append(w.names, name)
	w.times[name] = w.medians(func() time.Duration {
		made := prepare()
		return timed(func() { work(made) })
	})[0]
}

func (w *wide) time(name string, work func()) {
	w.timeOn(name, func() string { return "" }, func(string) { work() })
}

func (w *wide) once(name string, work func()) {
	w.names, w.times[name] = append(w.names, name), timed(work)
}

func (w *wide) command(args ...string) *exec.Cmd {
	cmd := exec.Command(w.agrun(), args...)
	cmd.Dir, cmd.Env = w.app, append(os.Environ(), "AGRUN_STATE="+w.state)
	return cmd
}

// do runs a command, which must exit with status, and gives its output.
func (w *wide) do(status int, args ...string) string {
	var out, complaint bytes.Buffer
	cmd := w.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &complaint
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != status {
		log.Panicf("agrun %.200s: %s: %.500s", strings.Join(args, " "), cmd.ProcessState, &complaint)
	}
	return out.String()
}

// ask sends a request, a POST if it has a body. The reply must have a text.
func (w *wide) ask(path, body, has string) gjson.Result {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req := must(http.NewRequest(method, w.url+path, strings.NewReader(body)))
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "A2a-Version": {"1.0"}}
	resp, err := w.client.Do(req)
	check(err)
	defer resp.Body.Close() //nolint:errcheck // only read
	reply := must(io.ReadAll(resp.Body))
	if resp.StatusCode >= http.StatusMultipleChoices || !bytes.Contains(reply, []byte(has)) {
		log.Panicf("%s %.200s: %s without %s: %.500s", path, body, resp.Status, has, reply)
	}
	return gjson.ParseBytes(reply)
}

func (w *wide) execute(start, input string) gjson.Result {
	return w.ask("/a2a/execute", fmt.Sprintf(`{"start":%q,"input":%s}`, start, input), "executionId")
}

package main

import (
	"bufio"
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
)

//go:embed soak.star
var soakApp string

const (
	soakKey = "the-key-of-the-soak"
	// soakPatience bounds each wait for something that must happen.
	soakPatience = time.Minute
)

// A soakServer is `agrun serve`, from one process to the next.
type soakServer struct {
	binary, dir string
	env         []string
	client      *http.Client
	faults      faults

	mu      sync.Mutex
	changed *sync.Cond
	current *serverProcess // nil between a kill and the next start
}

type serverProcess struct {
	*exec.Cmd
	url, metrics string
	logEnded     chan struct{}
}

func newSoakServer(b *bench, env ...string) *soakServer {
	s := &soakServer{
		binary: b.agrun(), dir: b.dir(), env: append(env, "KEY="+soakKey, "AGRUN_STATE="),
		client: &http.Client{Timeout: soakPatience, Transport: &http.Transport{MaxIdleConnsPerHost: 8}},
	}
	s.changed = sync.NewCond(&s.mu)
	check(os.Mkdir(filepath.Join(s.dir, "manual"), 0o700))
	for page := range manualPages {
		s.edit(page)
	}
	s.start()
	return s
}

const manualPages = 20

// edit saves an edition of the app, and of one page of its manual.
func (s *soakServer) edit(edition int) {
	page := edition % manualPages
	text := fmt.Sprintf("# Router\n\nTo reset model m%dx, hold its button for %d seconds.\n", page, edition)
	check(os.WriteFile(filepath.Join(s.dir, "page.new"), []byte(text), 0o600))
	check(os.Rename(filepath.Join(s.dir, "page.new"), filepath.Join(s.dir, "manual", fmt.Sprint(page, ".md"))))
	source := strings.Replace(soakApp, "EDITION = 0", fmt.Sprint("EDITION = ", edition), 1)
	check(os.WriteFile(filepath.Join(s.dir, "app.star"), []byte(source), 0o600))
}

func (s *soakServer) start() {
	p := &serverProcess{logEnded: make(chan struct{})}
	p.Cmd = exec.Command(s.binary, "serve", "app.star", "--ui", "--quiet", "--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0")
	p.Dir, p.Env = s.dir, append(os.Environ(), s.env...)
	lines := bufio.NewScanner(must(p.StderrPipe()))
	check(p.Start())
	var said []string
	for p.url == "" || p.metrics == "" {
		if !lines.Scan() {
			log.Panicf("the server did not start:\n%s", strings.Join(said, "\n"))
		}
		said = append(said, lines.Text())
		if _, url, ok := strings.Cut(lines.Text(), "listening on "); ok {
			p.url = url
		} else if _, url, ok := strings.Cut(lines.Text(), "metrics at "); ok {
			p.metrics = url
		}
	}
	go func() {
		defer close(p.logEnded)
		for lines.Scan() {
			if line := lines.Text(); strings.Contains(line, "level=ERROR") || strings.HasPrefix(line, "panic") || strings.HasPrefix(line, "fatal") {
				s.faults.add("the server logged: %s", line)
			}
		}
	}()
	s.set(p)
}

func (s *soakServer) set(p *serverProcess) (was *serverProcess) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was, s.current = s.current, p
	s.changed.Broadcast()
	return was
}

// process waits until there is one, so nothing is sent to a port that was given up.
func (s *soakServer) process() *serverProcess {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.current == nil {
		s.changed.Wait()
	}
	return s.current
}

func (s *soakServer) kill() {
	if p := s.set(nil); p != nil {
		_ = p.Process.Kill() // it may have died by itself, which its log then shows
		<-p.logEnded
		_ = p.Wait()
	}
}

func (s *soakServer) hangUp() { check(s.process().Process.Signal(syscall.SIGHUP)) }

// A reply has a status of zero if the server was killed before it answered.
type reply struct {
	status int
	gjson.Result
}

// call posts body as JSON, or with a nil body gets. key, if set, is its idempotency key.
func (s *soakServer) call(path, key string, body any) reply {
	p, method, content := s.process(), http.MethodGet, io.Reader(nil)
	if body != nil {
		method, content = http.MethodPost, bytes.NewReader(must(json.Marshal(body)))
	}
	req := must(http.NewRequest(method, p.url+path, content))
	req.Header = http.Header{"Authorization": {"Bearer " + soakKey}, "Content-Type": {"application/json"}}
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	text, status, err := s.fetch(req)
	if err != nil && s.process() == p {
		s.kill() // a panic off the main goroutine would leave it running
		log.Panicf("%s failed with no kill: %v\n%v", path, err, s.faults.err())
	} else if err != nil {
		return reply{}
	}
	return reply{status, gjson.Parse(text)}
}

func (s *soakServer) fetch(req *http.Request) (text string, status int, err error) {
	resp, err := s.client.Do(req)
	if err != nil {
		return "", 0, err
	}
	defer resp.Body.Close() //nolint:errcheck // only read
	body, err := io.ReadAll(resp.Body)
	return string(body), resp.StatusCode, err
}

// insist repeats a call that is safe to repeat, until it is answered.
func (s *soakServer) insist(path, key string, body any) (r reply) {
	for r.status == 0 {
		r = s.call(path, key, body)
	}
	return r
}

// metric sums the series whose lines have the prefix.
func (s *soakServer) metric(prefix string) (sum float64) {
	text, _, err := s.fetch(must(http.NewRequest(http.MethodGet, s.process().metrics, nil)))
	check(err)
	return sumLines(text, prefix)
}

// awaitIdle waits until every run has ended.
func (s *soakServer) awaitIdle() {
	for began := time.Now(); s.metric("agrun_runs{") > 0; time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > soakPatience {
			s.faults.add("%v runs never ended; open pauses: %.500s", s.metric("agrun_runs{"), s.call("/ui/inbox", "", nil).Raw)
			return
		}
	}
}

package main

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/agrun/agrun/internal/expect"
)

// A receiver is the outside world. It counts each write by its path, as it arrives.
type receiver struct {
	*httptest.Server
	mu    sync.Mutex
	keys  map[string][]string // by path
	order []string
	conns int
	hook  func(path string) // runs after a write is counted and before it is answered
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{keys: map[string][]string{}}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodPost {
			return
		}
		r.mu.Lock()
		r.keys[req.URL.Path] = append(r.keys[req.URL.Path], req.Header.Get("Idempotency-Key"))
		r.order = append(r.order, req.URL.Path)
		hook := r.hook
		r.mu.Unlock()
		if hook != nil {
			hook(req.URL.Path)
		}
		_, _ = io.WriteString(w, "ok"+req.Header.Get("Authorization"))
	}))
	r.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		r.mu.Lock()
		defer r.mu.Unlock()
		switch state {
		case http.StateNew:
			r.conns++
		case http.StateClosed:
			r.conns--
		}
	}
	r.Start()
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) sent(path string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keys[path]
}

func (r *receiver) total() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.order)
}

func (r *receiver) onWrite(hook func(path string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hook = hook
}

// saw reports whether a key has arrived, once all that dead processes sent has.
func (r *receiver) saw(t *testing.T, key string) bool {
	req, _ := http.NewRequest(http.MethodGet, r.URL, nil)
	req.Close = true
	resp, err := r.Client().Do(req) // connections are accepted in order
	if err != nil {
		t.Fatal(err)
	}
	_ = resp.Body.Close()
	expect.Eventually(t, "the receiver is idle", func() bool { r.mu.Lock(); defer r.mu.Unlock(); return r.conns == 0 })
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, keys := range r.keys {
		for _, k := range keys {
			if k == key {
				return true
			}
		}
	}
	return false
}

// A site is a folder with an app, a state and a receiver.
type site struct {
	t     *testing.T
	dir   string
	world *receiver
	env   []string
}

func newSite(t *testing.T, source string) *site {
	s := &site{t: t, dir: t.TempDir(), world: newReceiver(t)}
	s.env = []string{"URL=" + s.world.URL, "GORACE=atexit_sleep_ms=0 halt_on_error=1", "AGRUN_STATE="}
	if err := os.WriteFile(filepath.Join(s.dir, "app.star"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr output
}

// An output can be read while its process writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (s *site) start(env string, args ...string) *process {
	p := &process{Cmd: exec.Command("agrun", args...), t: s.t}
	p.Dir, p.Env, p.Stdout, p.Stderr = s.dir, slices.Concat(os.Environ(), s.env, strings.Fields(env)), &p.stdout, &p.stderr
	if err := p.Start(); err != nil {
		s.t.Fatal(err)
	}
	watchdog := time.AfterFunc(3*time.Minute, func() { _ = p.Process.Signal(syscall.SIGQUIT) }) // which shows where it hangs
	s.t.Cleanup(func() { watchdog.Stop(); _ = p.Process.Kill() })
	return p
}

const killed = -1

func (p *process) status() int {
	_ = p.Wait()
	return p.ProcessState.ExitCode()
}

type printed struct {
	Status string
	Output json.RawMessage
	Pauses []struct {
		ID, Name string
		Payload  json.RawMessage
	}
	Spend struct {
		Total float64 `json:"total_usd"`
	}
}

func (p *process) printed() (run printed) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), &run); err != nil {
		p.t.Fatalf("%v: %v\n%s%s", p.Args, err, &p.stdout, &p.stderr)
	}
	return run
}

// answer is what an honest operator says to a pause.
func (s *site) answer(name string, payload json.RawMessage) string {
	if name != "outcome-unknown" {
		return map[bool]string{true: `{"action": "retry"}`, false: `{"approved": true}`}[name == "keeps-crashing"]
	}
	var asked struct {
		Key string `json:"idempotency_key"`
	}
	_ = json.Unmarshal(payload, &asked)
	if s.world.saw(s.t, asked.Key) {
		return `{"action": "result", "value": "ok"}`
	}
	return `{"action": "retry"}`
}

// drive takes the run "r" to its end, answering its pauses. launch starts each
// process, and may see to its death. It gives the run, and how many died.
func (s *site) drive(launch func(args ...string) *process) (printed, int) {
	s.t.Helper()
	first := []string{"app.star", "--id", "r", "--json"}
	args, deaths := first, 0
	for range 1000 {
		p := launch(args...)
		switch args = first; p.status() {
		case killed:
			deaths++
		case 0:
			return p.printed(), deaths
		case exitPaused:
			for _, pause := range p.printed().Pauses {
				if pause.Name != "never" {
					args = []string{"runs", "resume", pause.ID, "--json", "--decision", s.answer(pause.Name, pause.Payload)}
				}
			}
		default:
			s.t.Fatalf("%v failed:\n%s%s", p.Args, &p.stdout, &p.stderr)
		}
	}
	s.t.Fatal("the run never ended")
	return printed{}, 0
}

// stateHolds reports whether any file of the state has text in it.
func (s *site) stateHolds(text string) (found bool) {
	err := filepath.WalkDir(filepath.Join(s.dir, ".agrun"), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			found = found || bytes.Contains(data, []byte(text))
		}
		return err
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return found
}

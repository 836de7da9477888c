package scenario

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// A take is one line of a recording: a setting, a model's turn or a reply over HTTP.
type take struct {
	Setting, Value string `json:",omitempty"`
	Secret         bool   `json:",omitempty"`

	Turn  *model.Reply `json:",omitempty"`
	Asked string       `json:",omitempty"` // the last message
	// Branched says that some run had branches, whose requests a replay may make in another order.
	Branched bool `json:",omitempty"`

	Method, URL string      `json:",omitempty"`
	Status      int         `json:",omitempty"`
	Header      http.Header `json:",omitempty"`
	Body        []byte      `json:",omitempty"`
	// Upkeep marks a request that keeps a connection, which a replay may make more or less often.
	Upkeep bool `json:",omitempty"`
}

// A recorder sends a process's requests for real, and notes the replies. No secret leaves it.
type recorder struct {
	board       board
	engine      *interp.Engine
	real        *http.Transport
	hidden      *regexp.Regexp
	credentials *regexp.Regexp
	stop        func()
	endpoints   sync.Map // those that take messages by POST, as MCP does
}

// standIn is the value that a secret has when a recording is replayed.
func standIn(name string) string { return "recorded-" + name }

func newRecorder(b board, e *interp.Engine) *recorder {
	const credential = `[\w-]*(?:token|secret|password|api[_-]?key|signature)`
	r := &recorder{
		board: b, engine: e, real: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		hidden:      regexp.MustCompile(`<secret ([\w.-]+)>`),
		credentials: regexp.MustCompile(`(?i)("` + credential + `"\s*:\s*")(?:[^"\\]|\\.)+|((?:^|[?&])` + credential + `=)[^&\s"]+`),
	}
	prog := e.Program()
	for name, value := range prog.Env() {
		b.add(recordingLog, take{Setting: name, Value: r.clean(value)})
	}
	for _, name := range prog.Secrets() {
		if _, set := prog.LookupSecret(name); set {
			b.add(recordingLog, take{Setting: name, Value: standIn(name), Secret: true})
		}
	}
	llm.Overhear(e, r.turn)
	branched := sync.OnceFunc(func() { b.add(recordingLog, take{Branched: true}) })
	r.stop = e.Observe("", func(ev interp.Event) {
		if ev.Branch != "" {
			branched()
		}
	}, interp.StepStarted)
	return r
}

// clean takes out the app's secrets, and values whose names say that they are credentials.
func (r *recorder) clean(text string) string {
	text = r.hidden.ReplaceAllString(r.engine.Hide(text), standIn("$1"))
	return r.credentials.ReplaceAllStringFunc(text, func(found string) string {
		if strings.Contains(found, standIn("")) {
			return found
		}
		return r.credentials.ReplaceAllString(found, "${1}${2}removed")
	})
}

func (r *recorder) turn(req *model.Request, reply *model.Reply) {
	kept := model.Reply{Message: model.Message{Text: r.clean(reply.Message.Text)}, Usage: reply.Usage}
	for _, call := range reply.Message.Calls {
		kept.Message.Calls = append(kept.Message.Calls, model.Call{Name: call.Name, Args: r.clean(call.Args)})
	}
	last := req.Messages[len(req.Messages)-1]
	if n := len(last.Calls); n > 0 {
		last.Text = last.Calls[n-1].Result
	}
	r.board.add(recordingLog, take{Turn: &kept, Asked: r.clean(last.Text)})
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.real.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	address := url.URL{Scheme: req.URL.Scheme, Host: req.URL.Host, Path: r.clean(req.URL.Path)}
	query := req.URL.Query()
	for _, values := range query {
		for i := range values {
			values[i] = r.clean(values[i])
		}
	}
	address.RawQuery = r.clean(query.Encode())
	t := take{Method: req.Method, URL: address.String(), Status: resp.StatusCode, Header: http.Header{}}
	for _, name := range []string{"Content-Type", "Location", "Link", "Retry-After"} {
		if value := resp.Header.Get(name); value != "" {
			t.Header.Set(name, r.clean(value))
		}
	}
	if req.Method == http.MethodPost && strings.Contains(req.Header.Get("Accept"), "text/event-stream") {
		r.endpoints.Store(t.URL, true)
	} else if _, known := r.endpoints.Load(t.URL); known && req.Method != http.MethodPost {
		r.board.add(recordingLog, take{Method: t.Method, URL: t.URL, Status: http.StatusMethodNotAllowed, Upkeep: true})
		return resp, nil
	}
	body := &taped{body: resp.Body}
	body.end = sync.OnceFunc(func() {
		body.mu.Lock()
		defer body.mu.Unlock()
		t.Body = []byte(r.clean(body.read.String()))
		r.board.add(recordingLog, t)
	})
	resp.Body = body
	return resp, nil
}

// A taped body keeps what is read from it, so that a stream still arrives piece by piece.
type taped struct {
	body io.ReadCloser
	end  func()

	mu   sync.Mutex
	read bytes.Buffer
}

func (t *taped) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	t.mu.Lock()
	t.read.Write(p[:n])
	t.mu.Unlock()
	if err != nil {
		t.end()
	}
	return n, err
}

func (t *taped) Close() error {
	t.end()
	return t.body.Close()
}

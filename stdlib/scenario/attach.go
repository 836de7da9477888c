package scenario

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/internal/outbound"
)

// boardVariable names a scenario's board.
const boardVariable = "AGRUN_SCENARIO"

// A board is the folder through which a scenario and its processes speak.
type board string

// The files on a board. A process adds to a log only if the scenario has made it.
const (
	stubAddress  = "address"
	routesLog    = "routes" // of the stubs that name no host
	reachedLog   = "reached"
	recordingLog = "recording"
)

func (b board) path(name string) string { return filepath.Join(string(b), name) }

func hostFile(host string) string { return "host-" + url.QueryEscape(strings.ToLower(host)) }

func servedFile(address string) string {
	return "served-" + address[strings.LastIndex(address, ":")+1:]
}

func (b board) has(name string) bool {
	_, err := os.Stat(b.path(name))
	return err == nil
}

func (b board) put(name, text string) error { return os.WriteFile(b.path(name), []byte(text), 0o600) }

// add appends a line to a log, in one write so that processes do not mix theirs.
func (b board) add(log string, entry any) {
	line, err := json.Marshal(entry)
	if err != nil {
		return
	}
	if f, err := os.OpenFile(b.path(log), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_, _ = f.Write(append(line, '\n')) // the scenario may be over
		_ = f.Close()
	}
}

func entries[T any](b board, log string) (all []T) {
	text, _ := os.ReadFile(b.path(log)) // no log, no entries
	for line := range strings.Lines(string(text)) {
		var entry T
		if json.Unmarshal([]byte(line), &entry) == nil { // a kill may have cut the last
			all = append(all, entry)
		}
	}
	return all
}

func setUpBoard(env *testscript.Env) (board, error) {
	dir := filepath.Join(env.WorkDir, ".tmp", "scenario")
	env.Setenv(boardVariable, dir)
	return board(dir), os.MkdirAll(dir, 0o700)
}

func boardOf(ts *testscript.TestScript) board { return board(ts.Getenv(boardVariable)) }

// Attach joins an engine that has yet to run anything to the scenario that started
// this process, and does nothing if none did. Its requests to other machines then go
// to the scenario's stubs. Call detach once the engine is closed.
func Attach(e *interp.Engine) (detach func()) {
	b := board(os.Getenv(boardVariable))
	if b == "" {
		return func() {}
	}
	address, _ := os.ReadFile(b.path(stubAddress)) // without it, requests fail and still go nowhere
	d := &diverter{board: b, address: string(address), direct: &http.Transport{}}
	var stops []func()
	if b.has(recordingLog) {
		d.recorder = newRecorder(b, e)
		stops = append(stops, d.recorder.stop)
	}
	t := outbound.Transport(e)
	t.TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{} // HTTP/2 would claim https
	t.ForceAttemptHTTP2 = false
	t.RegisterProtocol("http", d)
	t.RegisterProtocol("https", d)
	if b.has(reachedLog) {
		stops = append(stops, noteReach(b, e))
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// originHeader tells the stubs where a request was meant to go.
const originHeader = "Agrun-Meant-For"

// A diverter takes the requests for other machines, and those for this one
// that a stub answers, to the scenario's stubs.
type diverter struct {
	board    board
	address  string
	direct   *http.Transport
	recorder *recorder // if the scenario is recording, what it has not stubbed is real
}

func (d *diverter) RoundTrip(req *http.Request) (*http.Response, error) {
	ip, _ := netip.ParseAddr(req.URL.Hostname())
	local := ip.IsLoopback() || ip.IsUnspecified() || strings.EqualFold(req.URL.Hostname(), "localhost")
	switch {
	case req.URL.Host == d.address:
		return nil, http.ErrSkipAltProtocol
	case d.board.has(hostFile(req.URL.Host)):
	case local && d.stubbed(req):
	case d.recorder != nil:
		return d.recorder.RoundTrip(req)
	case local:
		return nil, http.ErrSkipAltProtocol
	}
	diverted := req.Clone(req.Context())
	diverted.Header.Set(originHeader, req.URL.Scheme+"://"+req.URL.Host)
	diverted.URL.Scheme, diverted.URL.Host = "http", d.address
	diverted.Close = true // a transport sends nothing twice on a connection that is new
	resp, err := d.direct.RoundTrip(diverted)
	if err == nil {
		resp.Request = req
	}
	return resp, err
}

// stubbed reports whether a stub for any host answers a request to this machine.
// The servers that the scenario itself has started answer for themselves.
func (d *diverter) stubbed(req *http.Request) bool {
	for _, variable := range []string{"MODEL_URL", "MCP_URL"} {
		if own, err := url.Parse(os.Getenv(variable)); err == nil && own.Host == req.URL.Host {
			return false
		}
	}
	c := call{Method: req.Method, Path: req.URL.Path, Query: req.URL.RawQuery}
	return !d.board.has(servedFile(req.URL.Host)) &&
		slices.ContainsFunc(entries[[2]string](d.board, routesLog), func(r [2]string) bool { return route{r[0], r[1]}.matches(c) })
}

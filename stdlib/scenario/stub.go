package scenario

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// stubs is a scenario's HTTP server, at $STUB_URL. Requests for other machines come to it too.
type stubs struct {
	mu        sync.Mutex
	replies   []*reply
	calls     []call
	unstubbed []string
}

// A route is a pattern of paths. It may begin with an origin, and end with parameters that must be among a request's.
type route struct{ method, pattern string }

func (r route) matches(c call) bool {
	if r.method != "*" && !strings.EqualFold(r.method, c.Method) {
		return false
	}
	pattern, query, _ := strings.Cut(r.pattern, "?")
	if !strings.Contains(query, "=") { // so it stands for one character
		pattern, query = r.pattern, ""
	}
	if origin := r.origin(); origin != "" {
		if pattern = cmp.Or(pattern[len(origin):], "/"); !strings.EqualFold(origin, c.Origin) {
			return false
		}
	}
	want, _ := url.ParseQuery(query) // what is malformed asks for nothing
	got, _ := url.ParseQuery(c.Query)
	for name := range want {
		if !slices.Equal(want[name], got[name]) {
			return false
		}
	}
	literal, _ := url.PathUnescape(pattern)
	ok, _ := path.Match(pattern, c.Path) // a bad pattern matches nothing, which is reported
	return ok || pattern == "*" || literal == c.Path
}

func (r route) origin() string {
	if u, err := url.Parse(r.pattern); err == nil && u.Host != "" && strings.HasPrefix(r.pattern, u.Scheme+"://"+u.Host) {
		return u.Scheme + "://" + u.Host
	}
	return ""
}

type reply struct {
	route
	status     int
	header     http.Header
	body       string
	times      int // left; negative for any number
	delay      time.Duration
	after      string        // a route whose next request the reply waits for
	due        chan struct{} // closed by that request
	hang, drop bool
	echo       bool
}

type call struct {
	Method  string            `json:"method"`
	Origin  string            `json:"origin"`
	Path    string            `json:"path"`
	Query   string            `json:"query"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	JSON    json.RawMessage   `json:"json,omitempty"`
}

func stubsOf(ts *testscript.TestScript) *stubs { return ts.Value((*stubs)(nil)).(*stubs) }

// stub answers a route. Replies with -times are used first, in order; of the
// others, the last one that matches.
func stub(ts *testscript.TestScript, neg bool, args []string) {
	r, quoted := &reply{header: http.Header{}}, false
	args = parse(ts, args, func(f *flag.FlagSet) {
		f.IntVar(&r.status, "status", http.StatusOK, "")
		f.IntVar(&r.times, "times", -1, "")
		f.DurationVar(&r.delay, "delay", 0, "")
		f.StringVar(&r.after, "after", "", "")
		f.BoolVar(&r.hang, "hang", false, "")
		f.BoolVar(&r.drop, "drop", false, "")
		f.BoolVar(&r.echo, "echo", false, "")
		f.BoolVar(&quoted, "quoted", false, "")
		headerFlag(f, r.header)
	})
	if len(args) > 3 && strings.ContainsAny(args[2], `{["`) {
		ts.Fatalf("the body is %d words; put it in single quotes", len(args)-2)
	}
	if neg || len(args) < 2 || len(args) > 3 {
		ts.Fatalf("usage: stub [-status N] [-header 'NAME: VALUE'] [-times N] [-after ROUTE] [-delay D] [-hang|-drop|-echo|-quoted] METHOD PATH|URL [BODY|@FILE]")
	}
	r.route, r.body = route{args[0], args[1]}, textArg(ts, append(args, "")[2])
	if quoted {
		var err error
		r.body, err = strconv.Unquote(r.body)
		ts.Check(err)
	}
	if _, host, named := strings.Cut(r.origin(), "://"); named {
		ts.Check(boardOf(ts).put(hostFile(host), ""))
	} else {
		boardOf(ts).add(routesLog, [2]string{r.method, r.pattern})
	}
	if r.after != "" {
		r.due = make(chan struct{})
	}
	s := stubsOf(ts)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies = append(s.replies, r)
}

func setUpStubs(env *testscript.Env) error {
	b, err := setUpBoard(env)
	if err != nil {
		return err
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s := new(stubs)
	server := &http.Server{Handler: s, ReadHeaderTimeout: patience}
	go server.Serve(l) //nolint:errcheck // it ends when it is closed
	env.Values[(*stubs)(nil)] = s
	env.Setenv("STUB_URL", "http://"+l.Addr().String())
	env.Defer(func() {
		_ = server.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		problems := slices.Compact(s.unstubbed)
		for _, r := range s.replies {
			if r.times > 0 {
				problems = append(problems, fmt.Sprintf("the stub for %s %s has %d unused replies", r.method, r.pattern, r.times))
			}
		}
		fail(env.T(), problems)
	})
	return errors.Join(b.put(stubAddress, l.Addr().String()), b.put(routesLog, ""))
}

func (s *stubs) take(c call) *reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, c)
	for _, r := range s.replies {
		if r.after != "" && (route{"*", r.after}).matches(c) {
			r.after = ""
			close(r.due)
		}
	}
	for _, r := range s.replies {
		if r.times > 0 && r.matches(c) {
			r.times--
			return r
		}
	}
	for _, r := range slices.Backward(s.replies) {
		if r.times < 0 && r.matches(c) {
			return r
		}
	}
	s.unstubbed = append(s.unstubbed, fmt.Sprintf("nothing stubs %s %s\n    add before the run: stub %[1]s %[3]s 'THE REPLY'", c.Method, strings.TrimSuffix(c.Origin+c.Path+"?"+c.Query, "?"), c.Path))
	return &reply{status: http.StatusNotFound, body: "no stub for this route"}
}

func (s *stubs) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return
	}
	c := call{Method: req.Method, Path: req.URL.Path, Query: req.URL.RawQuery, Headers: map[string]string{}, Body: string(body)}
	c.Origin = cmp.Or(req.Header.Get(originHeader), "http://"+req.Host)
	req.Header.Del(originHeader)
	for name := range req.Header {
		c.Headers[name] = req.Header.Get(name)
	}
	if json.Valid(body) {
		c.JSON = body
	}
	r := s.take(c)
	if r.due != nil {
		select {
		case <-r.due:
		case <-req.Context().Done():
		}
	}
	wait := r.delay
	if r.hang {
		wait = time.Hour
	}
	select {
	case <-time.After(wait):
	case <-req.Context().Done():
	}
	if r.drop {
		panic(http.ErrAbortHandler)
	}
	for name, values := range r.header {
		w.Header()[name] = values
	}
	w.WriteHeader(r.status)
	if r.echo {
		_ = json.NewEncoder(w).Encode(c) // the caller may be gone
		return
	}
	_, _ = io.WriteString(w, r.body)
}

// calls prints the requests to a route as a JSON array, and checks how many there were.
func calls(ts *testscript.TestScript, neg bool, args []string) {
	var wait bool
	args = parse(ts, args, func(f *flag.FlagSet) { f.BoolVar(&wait, "wait", false, "") })
	if neg || len(args) < 2 || len(args) > 3 || wait && len(args) < 3 {
		ts.Fatalf("usage: calls [-wait] METHOD PATH [COUNT]")
	}
	s, r := stubsOf(ts), route{args[0], args[1]}
	matching := func() []call {
		s.mu.Lock()
		defer s.mu.Unlock()
		return slices.DeleteFunc(append([]call{}, s.calls...), func(c call) bool { return !r.matches(c) })
	}
	want := -1
	if len(args) == 3 {
		var err error
		want, err = strconv.Atoi(args[2])
		ts.Check(err)
	}
	if wait {
		eventually(func() bool { return len(matching()) >= want })
	}
	got := matching()
	ts.Check(json.NewEncoder(ts.Stdout()).Encode(got))
	if want >= 0 && (len(got) < want || len(got) > want && !wait) {
		ts.Fatalf("%s %s was called %d times, want %d", r.method, r.pattern, len(got), want)
	}
}

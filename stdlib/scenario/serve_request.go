package scenario

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func headerFlag(f *flag.FlagSet, into http.Header) {
	f.Func("header", "", func(line string) error {
		name, value, _ := strings.Cut(line, ":")
		into.Add(name, strings.TrimSpace(value))
		return nil
	})
}

// textArg gives an argument, or the file that it names as @FILE.
func textArg(ts *testscript.TestScript, arg string) string {
	if file, ok := strings.CutPrefix(arg, "@"); ok {
		return ts.ReadFile(file)
	}
	return arg
}

// requestCommand sends an HTTP request. The reply's body goes to stdout, and its
// status and headers to stderr. Negated, it wants no reply at all.
func requestCommand(ts *testscript.TestScript, neg bool, args []string) {
	header, status, until := http.Header{}, 0, ""
	args = parse(ts, args, func(f *flag.FlagSet) {
		headerFlag(f, header)
		f.IntVar(&status, "status", status, "")
		f.StringVar(&until, "until", "", "")
	})
	if len(args) < 2 || len(args) > 3 {
		ts.Fatalf("usage: request [-status N] [-header 'NAME: VALUE'] [-until REGEXP] METHOD URL|/PATH [BODY|@FILE]")
	}
	address, body := args[1], textArg(ts, append(args, "")[2])
	if strings.HasPrefix(address, "/") {
		address = ts.Getenv("URL") + address
	}
	if body != "" && header.Get("Content-Type") == "" {
		header.Set("Content-Type", "application/json")
	}
	want, err := regexp.Compile(until)
	ts.Check(err)
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	var resp *http.Response
	var reply []byte
	matched := eventually(func() bool {
		req, bad := http.NewRequest(args[0], address, strings.NewReader(body))
		ts.Check(bad)
		req.Header, req.Host = header, header.Get("Host")
		if resp, err = client.Do(req); err == nil { //nolint:bodyclose // closed just below
			reply, err = io.ReadAll(resp.Body)
			_ = resp.Body.Close()
		}
		return err != nil && (neg || until == "") || err == nil && want.Match(reply) // -until also waits for a listener
	})
	if neg {
		if err == nil {
			ts.Fatalf("%s answered with %s, and should not have answered", address, resp.Status)
		}
		return
	}
	ts.Check(err)
	_, _ = ts.Stdout().Write(reply)
	_, _ = fmt.Fprintln(ts.Stderr(), resp.Status)
	ts.Check(resp.Header.Write(ts.Stderr()))
	if !matched {
		ts.Fatalf("the reply did not match %s within %s", until, patience)
	}
	if status == 0 && resp.StatusCode/100 != 2 {
		ts.Fatalf("the status is %s, want a success; to expect this one, add -status %d", resp.Status, resp.StatusCode)
	} else if status != 0 && resp.StatusCode != status {
		ts.Fatalf("the status is %s, want %d", resp.Status, status)
	}
}

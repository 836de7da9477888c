package scenario

import (
	"cmp"
	"errors"
	"flag"
	"net"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// A service is an agrun process that listens on loopback.
type service struct {
	process *os.Process
	log     string // the file that holds its output
	exited  chan struct{}
	status  int
}

type services map[string]*service

func setUpServices(env *testscript.Env) { env.Values[(*services)(nil)] = services{} }

const serveUsage = "usage: serve [-as VARIABLE] [-dev] [--] [APP] [FLAG...], or serve [-as VARIABLE] -reserve|-stop|-kill|-wait|-reload|-log [REGEXP]"

// serveCommand starts `agrun serve` on a loopback port, and keeps its address in a
// variable, $URL by default. If that is already set, the service takes that address.
func serveCommand(ts *testscript.TestScript, neg bool, args []string) {
	name, verb := "URL", "serve"
	args = parse(ts, args, func(f *flag.FlagSet) {
		f.StringVar(&name, "as", name, "")
		for _, v := range []string{"dev", "reserve", "stop", "kill", "wait", "reload", "log"} {
			f.BoolFunc(v, "", func(string) error { verb = v; return nil })
		}
	})
	all := ts.Value((*services)(nil)).(services)
	s := all[name]
	switch {
	case neg:
		ts.Fatalf(serveUsage)
	case verb == "serve" || verb == "dev":
		all[name] = startService(ts, name, append([]string{verb}, args...))
	case verb == "reserve":
		l, err := net.Listen("tcp", "127.0.0.1:0")
		ts.Check(err)
		ts.Setenv(name, "http://"+l.Addr().String())
		ts.Setenv(name+"_ADDR", l.Addr().String()) // for a program that the scenario starts itself
		ts.Check(errors.Join(boardOf(ts).put(servedFile(l.Addr().String()), ""), l.Close()))
	case s == nil:
		ts.Fatalf("nothing was started as %s", name)
	case verb == "reload" && runtime.GOOS == "windows":
		ts.Fatalf("Windows has no SIGHUP; start the service with serve -dev, which reloads on each save")
	case verb == "reload":
		ts.Check(s.process.Signal(syscall.SIGHUP))
	case verb == "log":
		s.await(ts, strings.Join(args, " "))
		_, _ = ts.Stdout().Write([]byte(s.output()))
	case verb == "stop" && !s.ended() && askToStop(s.process):
		if s.wait(ts); s.status != 0 {
			ts.Fatalf("the service exited with %d:\n%s", s.status, s.output())
		}
	case verb == "kill" || verb == "stop":
		ts.Check(s.process.Kill())
		s.wait(ts)
	default:
		s.wait(ts)
	}
}

func startService(ts *testscript.TestScript, name string, args []string) *service {
	address, known := strings.CutPrefix(ts.Getenv(name), "http://")
	if !known {
		address = "127.0.0.1:0"
	}
	log, err := os.CreateTemp(cmp.Or(ts.Getenv("TMPDIR"), ts.Getenv("TMP")), "serve-*.log")
	ts.Check(err)
	defer log.Close() //nolint:errcheck // the process has its own copy
	cmd := program(ts, "agrun", append(args, "--listen", address)...)
	cmd.Stdout, cmd.Stderr = log, log
	makeStoppable(cmd)
	ts.Check(cmd.Start())
	s := &service{process: cmd.Process, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the status says how it ended
		s.status = cmd.ProcessState.ExitCode()
		close(s.exited)
	}()
	ts.Defer(func() {
		_ = s.process.Kill() // it may have ended
		<-s.exited
		ts.Logf("[the log of %s]\n%s", name, s.output())
		if strings.Contains(s.output(), "WARNING: DATA RACE") {
			failAtEnd(ts, []string{name + " had a data race"})
		}
	})
	ts.Setenv(name, s.await(ts, `listening on (http://\S+)\n`)[1])
	ts.Check(boardOf(ts).put(servedFile(ts.Getenv(name)), ""))
	return s
}

// program prepares a program on the scenario's PATH, with its folder and environment.
func program(ts *testscript.TestScript, name string, args ...string) *exec.Cmd {
	cmd := &exec.Cmd{Args: append([]string{name}, args...), Dir: ts.MkAbs("."), Err: errors.New(name + " is not on the scenario's PATH")}
	for dir := range strings.SplitSeq(ts.Getenv("PATH"), string(os.PathListSeparator)) {
		if path, err := exec.LookPath(dir + string(os.PathSeparator) + name); err == nil {
			cmd.Path, cmd.Err = path, nil
			break
		}
	}
	// testscript has no method that lists its variables, and runs only programs that it waits for.
	variables := reflect.ValueOf(ts).Elem().FieldByName("env")
	for i := range variables.Len() {
		cmd.Env = append(cmd.Env, variables.Index(i).String())
	}
	return cmd
}

func (s *service) output() string {
	text, _ := os.ReadFile(s.log) // no log, no output
	return string(text)
}

func (s *service) ended() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// await gives the first match of a pattern in the service's output, once there is one.
func (s *service) await(ts *testscript.TestScript, pattern string) []string {
	want, err := regexp.Compile("(?m)" + pattern)
	ts.Check(err)
	eventually(func() bool { return s.ended() || want.MatchString(s.output()) })
	match := want.FindStringSubmatch(s.output())
	if match == nil {
		ts.Fatalf("the service never printed %s:\n%s", pattern, s.output())
	}
	return match
}

func (s *service) wait(ts *testscript.TestScript) {
	select {
	case <-s.exited:
	case <-time.After(patience):
		ts.Fatalf("the service did not end within %s", patience)
	}
}

package main

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A listener is a process that listens on loopback.
type listener struct {
	cmd     *exec.Cmd
	address string
}

// listen starts a server, and returns once it has said where it listens.
func (b *bench) listen(cmd *exec.Cmd) *listener {
	output := must(os.Create(filepath.Join(b.dir(), "log")))
	defer output.Close() //nolint:errcheck // the process has its own copy
	cmd.Stderr = output
	check(cmd.Start())
	ready := regexp.MustCompile(`listening on http://(\S+)\n`)
	for end := time.Now().Add(30 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if m := ready.FindSubmatch(must(os.ReadFile(output.Name()))); m != nil {
			return &listener{cmd, string(m[1])}
		}
	}
	_ = cmd.Process.Kill()
	log.Panicf("%s did not start: %s", cmd, must(os.ReadFile(output.Name())))
	return nil
}

// stop gives the processor time that it used.
func (s *listener) stop() time.Duration {
	_, _ = s.cmd.Process.Kill(), s.cmd.Wait()
	return s.cmd.ProcessState.UserTime() + s.cmd.ProcessState.SystemTime()
}

func (s *listener) memory() int64 {
	out := must(exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(s.cmd.Process.Pid)).Output())
	return 1024 * must(strconv.ParseInt(strings.TrimSpace(string(out)), 10, 64))
}

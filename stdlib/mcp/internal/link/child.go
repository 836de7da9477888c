package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
)

// stopTime is how long a server gets at each step: after its input is closed, and after it is asked to end.
const stopTime = time.Second

// A child is a server's process, with all that it starts.
type child struct {
	stdout io.Reader
	stdin  *os.File
	group  *group
	exited chan struct{}

	writing sync.Mutex
}

// inherited names what a child is given unasked. It cannot find its own programs without them.
func inherited() []string {
	names := []string{"PATH", "HOME", "TMPDIR", "LANG"}
	if runtime.GOOS == "windows" {
		names = append(names, "APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE",
			"PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE")
	}
	return names
}

// startChild starts a server. ended is told why, once it is of no more use.
func startChild(a *Address, limit int, ended func(error)) (*child, error) {
	cmd := exec.Command(a.Command[0], a.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = a.Dir, []string{}, 200*time.Millisecond
	for _, name := range inherited() {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, a.Env...)
	theirIn, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close() //nolint:errcheck // the child has its own
	out, theirOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	defer theirOut.Close() //nolint:errcheck // likewise
	stderr := new(tail)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirIn, theirOut, stderr
	c := &child{stdin: in, exited: make(chan struct{})}
	if c.group, err = startGroup(cmd); err != nil {
		_, _ = in.Close(), out.Close()
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
			err = fmt.Errorf("there is no program %s; install it, or give its full path", a.Command[0])
		}
		return nil, err
	}
	lines := &boundedLines{file: out, limit: limit, ended: ended, read: make(chan struct{})}
	c.stdout = lines
	go func() {
		_ = cmd.Wait() // the state says how it ended
		c.group.kill()
		select { // what it wrote before it ended still counts
		case <-lines.read:
		case <-time.After(stopTime):
		}
		_ = out.Close()
		ended(fmt.Errorf("it ended with %s%s", cmd.ProcessState, stderr))
		close(c.exited)
	}()
	return c, nil
}

// Write sends whole messages, one at a time.
func (c *child) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.stdin.Write(p)
}

// Close ends the child's input, which asks it to end.
func (c *child) Close() error { return c.stdin.Close() }

// awaitEnd gives a child that has closed its pipes a moment to end, so that its last words are known.
func (c *child) awaitEnd(life context.Context) {
	select {
	case <-life.Done():
	case <-time.After(stopTime):
	}
}

func (c *child) stop() {
	_ = c.Close() // it may be closed already
	for _, urge := range []func(){c.group.terminate, c.group.kill} {
		select {
		case <-c.exited:
			return
		case <-time.After(stopTime):
			urge()
		}
	}
	<-c.exited
}

// boundedLines refuses a line past a limit, which the library would read whole.
type boundedLines struct {
	file        *os.File
	limit, size int
	ended       func(error)
	read        chan struct{} // closed at the first error
	once        sync.Once
}

func (b *boundedLines) Read(p []byte) (int, error) {
	n, err := b.file.Read(p)
	if i := bytes.LastIndexByte(p[:n], '\n'); i >= 0 {
		b.size = n - i - 1
	} else if b.size += n; b.size > b.limit {
		n, err = 0, transport.ErrMessageTooLarge
		b.ended(err)
	}
	if err != nil {
		b.once.Do(func() { close(b.read) })
	}
	return n, err
}

// A tail takes any amount of a child's stderr, and keeps its last lines.
type tail struct {
	text []byte
	cut  bool
}

const tailSize = 2048

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p[max(0, len(p)-tailSize-1):]...)
	if over := len(t.text) - tailSize; over > 0 {
		t.text, t.cut = t.text[:copy(t.text, t.text[over:])], true
	}
	return len(p), nil
}

// String leaves out a line that was cut, since part of a secret could not be hidden.
func (t *tail) String() string {
	text := string(t.text)
	if t.cut {
		_, text, _ = strings.Cut(text, "\n")
	}
	if text = strings.TrimSpace(strings.ToValidUTF8(text, "")); text == "" {
		return ""
	}
	return "; its last output: " + text
}

package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

const tutorial = "docs/tutorial.md"

// TestDocsTutorial does as the tutorial says. It saves the blocks marked file=NAME or
// append=NAME, runs each command of a console block, and compares what that prints.
func TestDocsTutorial(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("the tutorial needs curl")
	}
	r := &tutorialReader{t: t, dir: t.TempDir()}
	addresses := strings.NewReplacer("127.0.0.1:8080", unusedAddress(t), "127.0.0.1:9000", unusedAddress(t))
	for _, b := range readManualPage(t, tutorial).blocks {
		text := addresses.Replace(b.text)
		if how, name, isFile := strings.Cut(b.note, "="); isFile {
			r.save(filepath.Join(r.dir, name), text, how == "append")
			continue
		}
		if b.language != "console" {
			t.Fatalf("%s is neither a file nor a console", b.place)
		}
		for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
			command, want, _ := strings.Cut(step, "\n")
			r.follow(command, strings.TrimSpace(want))
		}
	}
}

func unusedAddress(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close() //nolint:errcheck // nothing was accepted
	return l.Addr().String()
}

// A tutorialReader is the shell of someone who follows the tutorial.
type tutorialReader struct {
	t          *testing.T
	dir        string
	background *exec.Cmd // the latest, which is $!
}

func (r *tutorialReader) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *tutorialReader) save(path, text string, add bool) {
	if add {
		old, err := os.ReadFile(path)
		r.must(err)
		text = string(old) + "\n" + text
	}
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(text), 0o600))
}

func (r *tutorialReader) follow(command, want string) {
	if folder, ok := strings.CutPrefix(command, "cd "); ok {
		r.dir = filepath.Join(r.dir, folder)
		return
	}
	if strings.Contains(command, "$!") {
		command = strings.ReplaceAll(command, "$!", strconv.Itoa(r.background.Process.Pid))
		defer r.background.Wait() //nolint:errcheck // it is being killed
	}
	// A line of dots stands for any lines, and dots within a line for any part of that one.
	pattern := strings.NewReplacer("\n\\.\\.\\.\n", `\n(?:.*\n)*`, `\.\.\.`, `.*`).Replace("\n" + regexp.QuoteMeta(want) + "\n")
	matches := regexp.MustCompile("^" + pattern + "$").MatchString
	command, inBackground := strings.CutSuffix(command, " &")
	printed := r.start(command, inBackground)
	for deadline := time.Now().Add(time.Minute); !matches("\n" + printed() + "\n"); time.Sleep(5 * time.Millisecond) {
		listing := strings.HasPrefix(command, "agrun runs list") // which may be ahead of a server
		if !inBackground && !listing || time.Now().After(deadline) {
			r.t.Fatalf("$ %s\n%s\n\nbut the tutorial says:\n%s", command, printed(), want)
		}
		if listing {
			printed = r.start(command, false)
		}
	}
}

// start runs a command, and gives a function for what it has printed so far.
func (r *tutorialReader) start(command string, inBackground bool) func() string {
	out, err := os.CreateTemp(r.t.TempDir(), "")
	r.must(err)
	defer out.Close() //nolint:errcheck // the process has its own copy
	if inBackground {
		command = "exec " + command
	}
	cmd := exec.CommandContext(r.t.Context(), "sh", "-c", command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.dir, out, out
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + r.t.TempDir()}
	r.must(cmd.Start())
	if inBackground {
		r.background = cmd
		r.t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	} else {
		_ = cmd.Wait() // what it printed says how it ended
	}
	return func() string {
		text, _ := os.ReadFile(out.Name())
		return strings.TrimSpace(string(text))
	}
}

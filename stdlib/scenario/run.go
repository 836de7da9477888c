package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/agrun/agrun/internal/textfile"
)

// Options says how [Run] runs a scenario.
type Options struct {
	// Command is the path of the program that the scenario knows as agrun.
	Command string
	// Update rewrites the golden files that cmp finds wrong.
	Update bool
	// Record lets a record line reach real models and services, and replaces it with their replies.
	Record bool
	// Verbose keeps the log of the parts that passed.
	Verbose bool
	Timeout time.Duration // 0 for none
}

// A Result is what became of one scenario.
type Result struct {
	Failed, Skipped bool
	// Rewritten says that its file was updated or recorded.
	Rewritten bool
	Log       string
	Took      time.Duration
	// Nodes are those of its app, if it ran that.
	Nodes []Node
}

// Run runs the scenario in a file outside `go test`, in a fresh folder with a copy
// of the nearest app at or above it, unless it names or holds its own.
func Run(file string, o Options) Result {
	began := time.Now()
	r := &runner{file: file, options: o}
	if err := r.run(); err != nil {
		r.Failed, r.Log = true, r.Log+fmt.Sprintf("FAIL: %s: %v\n", file, err)
	}
	r.Took = time.Since(began)
	return r.Result
}

// A runner is one call of Run.
type runner struct {
	Result
	file      string
	options   Options
	recording recording
	last      string // the failures that were found at the end
}

func (r *runner) run() error {
	text, err := readScenario(r.file)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "agrun-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // only scratch files
	archive, script := txtar.Parse(text), filepath.Join(dir, "scenario.txtar")
	lines := strings.Split(string(archive.Comment), "\n")
	if !slices.ContainsFunc(lines, func(line string) bool { return commandOf(line) != "" && commandOf(line)[0] != '#' }) {
		return errors.New("it has no commands; they go above the first -- file -- line")
	}
	bin, err := folderWith(r.options.Command, dir)
	if err = errors.Join(err, os.WriteFile(script, text, 0o600)); err != nil {
		return err
	}
	p := testscript.Params{Files: []string{script}, UpdateScripts: r.options.Update, RequireUniqueNames: true}
	if r.options.Timeout > 0 {
		p.Deadline = time.Now().Add(r.options.Timeout)
	}
	if r.options.Record {
		p.Cmds = map[string]command{"record": r.recording.begin}
	}
	namesApp := slices.ContainsFunc(lines, func(line string) bool { return commandOf(line) == "app" && len(strings.Fields(line)) == 2 }) ||
		slices.ContainsFunc(archive.Files, func(f txtar.File) bool { return f.Name == appFile })
	p.Setup = func(env *testscript.Env) error { return r.setUp(env, bin, namesApp) }
	tester{r}.Run("", func(t testscript.T) { testscript.RunT(t, Params(p)) })
	if r.last != "" {
		r.Log = strings.Replace("\n"+r.Log, "\nPASS\n", "\n", 1)[1:] + r.last
	}
	r.Log = strings.ReplaceAll(r.Log, script, r.file)
	return r.rewrite(script, text)
}

// folderWith gives a folder in which the command is named agrun. On Windows few users may make links.
func folderWith(command, scratch string) (string, error) {
	if runtime.GOOS != "windows" {
		return scratch, os.Symlink(command, filepath.Join(scratch, "agrun"))
	}
	if !strings.EqualFold(filepath.Base(command), "agrun.exe") {
		return "", errors.New("scenarios need this program to be named agrun.exe")
	}
	return filepath.Dir(command), nil
}

// readScenario reads a file however it was saved. Spaces after a "-- name --" are
// dropped, since they cannot be seen and would make that line part of the file above.
func readScenario(file string) (text []byte, err error) {
	saved, err := os.ReadFile(file)
	if err == nil {
		saved, err = io.ReadAll(textfile.NewReader(bytes.NewReader(saved)))
	}
	for line := range bytes.Lines(saved) {
		if marker := bytes.TrimRight(line, " \t\n"); bytes.HasPrefix(marker, []byte("-- ")) && bytes.HasSuffix(marker, []byte(" --")) {
			line = slices.Concat(marker, []byte("\n"))
		}
		text = append(text, line...)
	}
	return text, err
}

func (r *runner) setUp(env *testscript.Env, bin string, namesApp bool) error {
	env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
	env.Setenv("GOTRACEBACK", "none") // a timeout would dump every goroutine
	b, c := board(env.Getenv(boardVariable)), copiesOf(func(key any) any { return env.Values[key] })
	c.home = filepath.Dir(r.file)
	env.Defer(func() { r.Nodes = c.reached(b) })
	if from := nearestApp(c.home); from != "" && !namesApp {
		if err := c.copy(from, env.WorkDir); err != nil {
			return err
		}
	}
	return b.put(reachedLog, "")
}

// rewrite brings what was updated or recorded back to the scenario's own file.
func (r *runner) rewrite(script string, was []byte) error {
	text, err := os.ReadFile(script)
	if err == nil && r.recording.begun && !r.Failed {
		archive := txtar.Parse(text)
		err = r.recording.replay(archive)
		text = txtar.Format(archive)
	}
	if err != nil || bytes.Equal(text, was) {
		return err
	}
	r.Rewritten = true
	return os.WriteFile(r.file, text, 0o600)
}

// A tester gives a runner the methods of a testscript.T.
type tester struct{ *runner }

func (t tester) Run(_ string, f func(testscript.T)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if fault := recover(); fault != nil { // as from a condition that needs `go test`
				t.Failed, t.last = true, t.last+fmt.Sprintf("FAIL: %v\n", fault)
			}
		}()
		f(t)
	}()
	<-done
}

func (t tester) Log(args ...any) {
	text := strings.TrimRight(fmt.Sprint(args...), "\n") + "\n"
	if strings.HasPrefix(text, "FAIL: ") {
		t.last += text
	} else {
		t.Result.Log += text
	}
}

func (t tester) FailNow() {
	t.Failed = true
	runtime.Goexit()
}

func (t tester) Fatal(args ...any) {
	t.Log(args...)
	t.FailNow()
}

func (t tester) Skip(args ...any) {
	t.Log(args...)
	t.Skipped = true
	runtime.Goexit()
}

func (tester) Parallel()       {}
func (t tester) Verbose() bool { return t.options.Verbose }

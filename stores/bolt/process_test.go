//go:build unix

package bolt_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt"
)

// The test binary doubles as the other process.
const roleVariable = "AGRUN_BOLT_TEST_ROLE"

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		if err := play(role, os.Args[1], os.Args[2]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func play(role, dir, arg string) (err error) {
	ctx, opts, lease := context.Background(), bolt.Options{CheckpointBytes: 5000}, time.Hour
	switch role {
	case "crash":
		var reached atomic.Int32
		opts.OnPoint = func(name string) {
			if name == arg && (!strings.HasPrefix(name, "log.") || reached.Add(1) == 40) {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
				select {}
			}
		}
	case "fill":
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 128 << 10, Max: 128 << 10}); err != nil {
			return err
		}
	case "hold":
		if lease, err = time.ParseDuration(arg); err != nil {
			return err
		}
	}
	store, err := bolt.Open(dir, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	s, err := store.Join(ctx, stores.Worker{App: "app", Lease: lease})
	if err == nil && role != "serve" {
		_, err = s.Commit(ctx, create(true, newRun("a")))
	}
	if err != nil || role == "serve" || role == "hold" {
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return err
	}
	for seq := uint64(1); seq <= 100 || role == "fill"; seq++ {
		if _, err := s.Commit(ctx, step("a", 1, seq, 200)); err != nil {
			return err
		}
		fmt.Println(seq)
	}
	return nil
}

type process struct {
	*exec.Cmd
	in  io.Closer
	out *bufio.Reader
}

func start(t *testing.T, role, dir, arg string) *process {
	t.Helper()
	cmd := exec.Command(os.Args[0], dir, arg)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0"), os.Stderr
	in, err := cmd.StdinPipe()
	expect.OK(t, err)
	out, err := cmd.StdoutPipe()
	expect.OK(t, err)
	expect.OK(t, cmd.Start())
	p := &process{cmd, in, bufio.NewReader(out)}
	t.Cleanup(p.kill)
	if role == "serve" || role == "hold" {
		if line, _ := p.out.ReadString('\n'); line != "ready\n" {
			t.Fatalf("the process said %q", line)
		}
	}
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

// finish returns the last step that the process acknowledged, and what it said then.
func (p *process) finish() (seq uint64, rest string) {
	for {
		line, _ := p.out.ReadString('\n')
		if _, err := fmt.Sscanln(line, &seq); err != nil {
			_ = p.Wait()
			return seq, line
		}
	}
}

func TestKillAtEachPoint(t *testing.T) {
	t.Parallel()
	for _, point := range bolt.Points() {
		t.Run(point, func(t *testing.T) {
			dir := t.TempDir()
			p := start(t, "crash", dir, point)
			acknowledged, said := p.finish()
			if p.ProcessState.Exited() {
				t.Fatalf("the point was not reached: %s", said)
			}
			s := join(t, open(t, dir, bolt.Options{}))
			seq := progress(t, s, "a")
			if seq < acknowledged || seq > acknowledged+2 {
				t.Fatalf("%d steps were acknowledged, and %d survived", acknowledged, seq)
			}
			commit(t, s, create(false, newRun("a")))
			got, err := s.Claim(t.Context(), stores.Claim{Max: 1})
			if err != nil || len(got.Runs) != 1 {
				t.Fatalf("a claim gave %v, %v", got, err)
			}
			commit(t, s, step("a", got.Runs[0].Token, seq+1, 200))
		})
	}
}

// Here the system itself refuses to let a file grow, inside bbolt too.
func TestFileSizeLimit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	acknowledged, said := start(t, "fill", dir, "").finish()
	mentions(t, errors.New(said), "cannot write "+dir, syscall.EFBIG.Error())
	if seq := progress(t, join(t, open(t, dir, bolt.Options{})), "a"); seq != acknowledged || seq == 0 {
		t.Fatalf("%d steps were acknowledged, and %d survived", acknowledged, seq)
	}
}

// holderPID reads which process has the state file.
func holderPID(dir string) string {
	b, _ := os.ReadFile(filepath.Join(dir, "live", "address"))
	return append(strings.Fields(string(b)), "", "", "", "")[3]
}

func TestHolderGoesUnderLoad(t *testing.T) {
	t.Parallel()
	for round := range 8 {
		// Half of the directories are too deep to hold a socket.
		dir := filepath.Join(t.TempDir(), strings.Repeat("d", round%2*120))
		var others []*process
		for range 3 {
			others = append(others, start(t, "serve", dir, ""))
		}
		store := open(t, dir, bolt.Options{})
		s, ctx := join(t, store), t.Context()
		commit(t, s, create(true, newRun("inbox")))

		// Each lane queues a run, claims one, ends it, and mails the inbox with no key.
		var done atomic.Int64
		var stop atomic.Bool
		lap := func(id string) error {
			if _, err := s.Commit(ctx, create(false, newRun(id))); err != nil {
				return err
			}
			got, err := s.Claim(ctx, stores.Claim{Max: 1, Root: id})
			if err != nil || len(got.Runs) != 1 || got.Runs[0].Token != 1 {
				return errors.Join(err, fmt.Errorf("claimed %v", got))
			}
			c := step(id, 1, 1, 200)
			c.Cells = []stores.Change{{Op: stores.Add, Key: "laps", Delta: 1}}
			c.Update.Release = &stores.Release{Status: stores.Finished}
			_, err = s.Commit(ctx, c)
			_, mailErr := s.Commit(ctx, &stores.Commit{Mail: []stores.Mail{{Run: "inbox", Body: []byte(id)}}})
			done.Add(1)
			return errors.Join(err, mailErr)
		}
		var wg sync.WaitGroup
		for lane := range 16 {
			wg.Go(func() {
				for i := 0; !stop.Load(); i++ {
					if err := lap(fmt.Sprint(lane, "/", i)); err != nil {
						t.Error(err)
						stop.Store(true)
					}
				}
			})
		}
		for gone := true; gone; {
			goal := done.Load() + 50
			expect.Eventually(t, "progress", func() bool { return done.Load() > goal || stop.Load() })
			gone = false
			pid := holderPID(dir)
			for _, p := range others {
				if fmt.Sprint(p.Process.Pid) != pid || stop.Load() {
					continue
				}
				if gone = true; round%4 == 3 {
					expect.OK(t, errors.Join(p.in.Close(), p.Wait()))
				}
				p.kill()
			}
		}
		stop.Store(true)
		wg.Wait()

		cells, err := s.Cells(ctx, stores.Space{}, stores.Range{})
		expect.OK(t, err)
		running, err := s.Runs(ctx, stores.RunFilter{Statuses: []stores.Status{stores.Running}})
		expect.OK(t, err)
		if n := done.Load(); cells[0].Count != n || len(running) != 1 || running[0].Mail != uint64(n) {
			t.Fatalf("after %d laps the count is %d, and these run: %v", n, cells[0].Count, running)
		}
		// The inbox's lease has carried over.
		if got, err := join(t, store).Claim(ctx, stores.Claim{Max: 9}); err != nil || len(got.Runs) > 0 {
			t.Fatalf("a claim gave %v, %v", got, err)
		}
		commit(t, s, step("inbox", 1, 1, 10))
		for _, p := range others {
			p.kill()
		}
		expect.OK(t, store.Close())
	}
}

// awaitRun waits for a notice that is followed by a successful claim of the one run.
func awaitRun(t *testing.T, store *bolt.Store, disturb func()) {
	t.Helper()
	notices := make(chan stores.Notice, 1)
	s, err := store.Join(t.Context(), stores.Worker{App: "app", Notify: func(n stores.Notice) {
		select {
		case notices <- n:
		default:
		}
	}})
	expect.OK(t, err)
	disturb()
	for {
		select {
		case <-notices:
		case <-time.After(time.Minute):
			t.Fatal("no notice came")
		}
		got, err := s.Claim(t.Context(), stores.Claim{Max: 9})
		if expect.OK(t, err); len(got.Runs) == 1 && got.Runs[0].Crashes == 1 {
			return
		}
	}
}

func TestRunsOfALostProcessAreFreed(t *testing.T) {
	t.Parallel()
	t.Run("a killed holder", func(t *testing.T) {
		dir := t.TempDir()
		p := start(t, "hold", dir, "1h")
		awaitRun(t, open(t, dir, bolt.Options{}), p.kill)
	})
	t.Run("a killed guest", func(t *testing.T) {
		dir := t.TempDir()
		open(t, dir, bolt.Options{})
		awaitRun(t, open(t, dir, bolt.Options{}), start(t, "hold", dir, "1h").kill)
	})
	t.Run("a stopped guest", func(t *testing.T) {
		dir := t.TempDir()
		awaitRun(t, open(t, dir, bolt.Options{}), func() { expect.OK(t, start(t, "hold", dir, "300ms").Process.Signal(syscall.SIGSTOP)) })
	})
}

func TestStoppedHolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := start(t, "serve", dir, "")
	store := open(t, dir, bolt.Options{})
	s := join(t, store)
	commit(t, s, create(false, newRun("a")))
	const lease = 2 * time.Second
	other, err := store.Join(t.Context(), stores.Worker{App: "app", Lease: lease})
	expect.OK(t, err)
	commit(t, other, create(true, newRun("b")))
	expect.OK(t, p.Process.Signal(syscall.SIGSTOP))
	_, err = syscall.Wait4(p.Process.Pid, nil, syscall.WUNTRACED, nil)
	expect.OK(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), lease+100*time.Millisecond)
	defer cancel()
	if _, err := s.Claim(ctx, stores.Claim{Max: 1}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a claim gave %v", err)
	}
	expect.OK(t, p.Process.Signal(syscall.SIGCONT))
	expect.Eventually(t, "the abandoned claim to take the run", func() bool {
		runs, err := s.Runs(t.Context(), stores.RunFilter{ID: "a"})
		return err == nil && runs[0].Token == 1
	})
	expect.OK(t, other.Renew(t.Context())) // it could not renew meanwhile, and has lost nothing
	expect.Eventually(t, "the run to be given back", func() bool {
		got, err := s.Claim(t.Context(), stores.Claim{Max: 1, Root: "a"})
		return err == nil && len(got.Runs) == 1
	})
}

func TestManyOpenANewDirectoryAtOnce(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new")
	spread(t, 20, 60, func(_, i int) error {
		store, err := bolt.Open(dir, bolt.Options{})
		if err != nil {
			return err
		}
		s, err := store.Join(t.Context(), stores.Worker{App: "app"})
		if err == nil {
			_, err = s.Commit(t.Context(), create(true, newRun(fmt.Sprint(i))))
			err = errors.Join(err, s.Close())
		}
		return errors.Join(err, store.Close())
	})
	got, err := join(t, open(t, dir, bolt.Options{})).Claim(t.Context(), stores.Claim{Max: 99})
	if err != nil || len(got.Runs) != 60 {
		t.Fatalf("claimed %d runs, %v", len(got.Runs), err)
	}
	expect.OK(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Type() != fs.ModeSocket && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestHolderOfAnotherVersion(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	open(t, dir, bolt.Options{})
	path := filepath.Join(dir, "live", "address")
	address, err := os.ReadFile(path)
	expect.OK(t, err)
	expect.OK(t, os.WriteFile(path, append([]byte("9"), address...), 0o600))
	_, err = bolt.Open(dir, bolt.Options{})
	mentions(t, err, dir, "another version of agrun", fmt.Sprint("process ", os.Getpid()))
}

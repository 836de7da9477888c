package bolt_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt"
)

func isLog(path string) bool { return strings.HasPrefix(filepath.Base(path), "redo.") }

// progressIn opens a copy of the files and returns the progress of run "a".
func progressIn(t *testing.T, im image) uint64 {
	t.Helper()
	store := open(t, im.restore(t), bolt.Options{})
	defer func() { expect.OK(t, store.Close()) }()
	return progress(t, join(t, store), "a")
}

// stepped returns a store in which run "a" has made some steps.
func stepped(t *testing.T, dir string, opts bolt.Options, steps uint64, size int) (*bolt.Store, stores.Session) {
	t.Helper()
	store := open(t, dir, opts)
	s := join(t, store)
	commit(t, s, create(true, newRun("a")))
	for seq := range steps {
		commit(t, s, step("a", 1, seq+1, size))
	}
	return store, s
}

func TestOneSyncPerCommitAndNoneForReads(t *testing.T) {
	t.Parallel()
	var syncs atomic.Int32
	_, s := stepped(t, t.TempDir(), bolt.Options{Fault: func(op, _ string) error {
		if op == "sync" {
			syncs.Add(1)
		}
		return nil
	}}, 0, 0)
	before := syncs.Load()
	for seq := range uint64(50) {
		commit(t, s, step("a", 1, seq+1, 2000))
		progress(t, s, "a")
		expect.OK(t, s.Renew(t.Context()))
		_, err := s.Claim(t.Context(), stores.Claim{Max: 1})
		expect.OK(t, err)
		if got := syncs.Load() - before; got != int32(seq+1) {
			t.Fatalf("%d syncs for %d commits", got, seq+1)
		}
	}
}

func TestConcurrentCommitsShareSyncs(t *testing.T) {
	t.Parallel()
	const commits = 640
	var syncs atomic.Int32
	s := join(t, open(t, t.TempDir(), bolt.Options{OnPoint: func(name string) {
		if name == "log.before-sync" {
			syncs.Add(1)
			runtime.Gosched() // a disk takes time, even where the test's is memory
		}
	}}))
	spread(t, 64, commits, func(_, i int) error {
		_, err := s.Commit(t.Context(), create(false, newRun(fmt.Sprint(i))))
		return err
	})
	if got := syncs.Load(); got > commits/2 {
		t.Fatalf("%d syncs for %d commits", got, commits)
	}
}

// The disk here has only what was synced, and the power fails after each commit in turn.
func TestPowerLoss(t *testing.T) {
	t.Parallel()
	dir, synced := t.TempDir(), image{}
	var mu sync.Mutex
	keep := func(name string) {
		mu.Lock()
		defer mu.Unlock()
		synced[name], _ = os.ReadFile(filepath.Join(dir, name))
	}
	_, s := stepped(t, dir, bolt.Options{
		CheckpointBytes: 3000,
		Fault: func(op, path string) error {
			if op == "sync" && isLog(path) {
				keep(filepath.Base(path))
			}
			return nil
		},
		OnPoint: func(name string) {
			if name == "create.after-rename" || name == "checkpoint.after-commit" {
				keep("state.db")
			}
		},
	}, 0, 0)
	for seq := uint64(1); seq <= 60; seq++ {
		commit(t, s, step("a", 1, seq, 2+int(seq*97%1500)))
		mu.Lock()
		im := maps.Clone(synced)
		mu.Unlock()
		if got := progressIn(t, im); got != seq {
			t.Fatalf("%d of %d acknowledged steps survived", got, seq)
		}
	}
}

func TestTornLastRecord(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, s := stepped(t, dir, bolt.Options{}, 3, 10)
	before := capture(t, dir)
	commit(t, s, step("a", 1, 4, 10))
	old, whole := before["redo.0"], capture(t, dir)["redo.0"]
	for cut := len(bytes.TrimRight(old, "\x00")); cut <= len(bytes.TrimRight(whole, "\x00")); cut++ {
		// The disk may have written either end of it.
		torn := slices.Concat(whole[:cut], old[cut:])
		if cut%8 == 0 {
			before["redo.0"] = slices.Concat(old[:cut], whole[cut:])
			if got := progressIn(t, before); got < 3 {
				t.Fatalf("%d steps survived the loss of all before offset %d", got, cut)
			}
		}
		want := uint64(3)
		if bytes.Equal(torn, whole) {
			want = 4
		}
		before["redo.0"] = torn
		if got := progressIn(t, before); got != want {
			t.Fatalf("%d steps survived a tear at offset %d, want %d", got, cut, want)
		}
	}
}

func TestDiskFails(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		op, file string
		cause    error
	}{{"write", "redo.", syscall.ENOSPC}, {"sync", "redo.", syscall.EIO}, {"write", "state.db", syscall.ENOSPC}, {"sync", "state.db", syscall.EIO}} {
		t.Run(c.op+" "+c.file, func(t *testing.T) {
			var failing atomic.Bool
			dir := t.TempDir()
			stepped(t, dir, bolt.Options{CheckpointBytes: 2000, Fault: func(op, path string) error {
				if failing.Load() && op == c.op && strings.Contains(path, string(filepath.Separator)+c.file) {
					return c.cause
				}
				return nil
			}}, 10, 200)
			s := join(t, open(t, dir, bolt.Options{}))
			commit(t, s, create(false, newRun("queued")))
			failing.Store(true)
			done, err := uint64(9), error(nil)
			for ; err == nil && done < 1000; done++ {
				_, err = s.Commit(t.Context(), step("a", 1, done+2, 200))
			}
			mentions(t, err, "cannot "+c.op+" "+filepath.Join(dir, c.file), c.cause.Error())
			if !errors.Is(err, c.cause) {
				t.Fatalf("%v has lost its cause", err)
			}
			_, err = s.Claim(t.Context(), stores.Claim{Max: 9})
			mentions(t, err, c.cause.Error())
			if live, copied := progress(t, s, "a"), progressIn(t, capture(t, dir)); live != done || copied != done {
				t.Fatalf("%d steps were acknowledged, but the store has %d and its files %d", done, live, copied)
			}

			failing.Store(false)
			commit(t, s, step("a", 1, done+1, 200))
			got, err := s.Claim(t.Context(), stores.Claim{Max: 9})
			if err != nil || len(got.Runs) != 1 || progress(t, s, "a") != done+1 {
				t.Fatalf("after the repair a claim gave %v, %v", got, err)
			}
		})
	}
}

func TestReadsWaitForTheSync(t *testing.T) {
	t.Parallel()
	var stall atomic.Bool
	stalled, fail := make(chan struct{}), make(chan struct{})
	_, s := stepped(t, t.TempDir(), bolt.Options{Fault: func(op, _ string) error {
		if op == "sync" && stall.Swap(false) {
			close(stalled)
			<-fail
			return syscall.EIO
		}
		return nil
	}}, 1, 10)
	stall.Store(true)
	var wg sync.WaitGroup
	wg.Go(func() { _, _ = s.Commit(t.Context(), step("a", 1, 2, 10)) })
	<-stalled
	wg.Go(func() {
		if runs, err := s.Runs(t.Context(), stores.RunFilter{}); err != nil || runs[0].Seq != 1 {
			t.Errorf("read %v, %v from a commit that failed", runs, err)
		}
	})
	// Reads that the commit does not touch go ahead, which gives the one above its turn.
	for range 1000 {
		_, err := s.Cells(t.Context(), stores.ProgramSpace(), stores.Range{})
		expect.OK(t, err)
		runtime.Gosched()
	}
	close(fail)
	wg.Wait()
}

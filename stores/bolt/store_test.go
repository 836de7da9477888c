package bolt_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt"
)

func TestDeepDirectoryLeavesNothingInTheTemporaryFolder(t *testing.T) {
	dir, temporary := filepath.Join(t.TempDir(), strings.Repeat("deep", 30)), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	stepped(t, dir, bolt.Options{}, 1, 10)
	if got := progress(t, join(t, open(t, dir, bolt.Options{})), "a"); got != 1 {
		t.Fatalf("the guest sees %d steps", got)
	}
	_, err := os.Stat(filepath.Join(dir, "live", "agrun.sock"))
	if left, _ := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Fatalf("a kill now would leave %v (%v)", left, err)
	}
}

func TestBackupOfABusyStore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	holder, s := stepped(t, dir, bolt.Options{CheckpointBytes: 20_000}, 0, 0)
	guest := open(t, dir, bolt.Options{})
	var done atomic.Uint64
	var stop atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop.Store(true)
	wg.Go(func() {
		for seq := uint64(1); !stop.Load(); seq++ {
			if _, err := s.Commit(t.Context(), step("a", 1, seq, 2+int(seq%3)*700)); err != nil {
				t.Error(err)
				return
			}
			done.Store(seq)
		}
	})
	for i := range uint64(6) {
		expect.Eventually(t, "steps", func() bool { return done.Load() > 30*i })
		before, file := done.Load(), new(bytes.Buffer)
		expect.OK(t, []*bolt.Store{holder, guest}[i%2].Backup(t.Context(), file))
		restored := join(t, open(t, image{"state.db": file.Bytes()}.restore(t), bolt.Options{}))
		got, err := restored.Claim(t.Context(), stores.Claim{Max: 1})
		if seq := progress(t, restored, "a"); seq < before || err != nil || len(got.Runs) != 1 {
			t.Fatalf("the backup has %d of %d steps, and a claim gave %v, %v", seq, before, got, err)
		}
	}
}

func TestPrunedSpaceIsUsedAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const perRound = 1 << 20
	for round := range 12 {
		store := open(t, dir, bolt.Options{})
		s := join(t, store)
		_, err := s.Prune(t.Context(), time.Now().Add(time.Hour), 0)
		expect.OK(t, err)
		for i := range 10 {
			c := create(true, newRun(fmt.Sprint(round, "/", i)))
			c.Update = step(c.Create[0].Run.ID, 1, 1, perRound/20).Update
			for j := range uint64(100) {
				c.Update.Records = append(c.Update.Records, stores.Record{Key: historyKey(2 + j), Value: make([]byte, perRound/2000)})
			}
			c.Update.Release = &stores.Release{Status: stores.Finished}
			commit(t, s, c)
		}
		expect.OK(t, store.Close())
	}
	if size := len(capture(t, dir)["state.db"]); size > 5*perRound {
		t.Fatalf("the file has grown to %d bytes, with %d in use", size, perRound)
	}
}

func TestBadCommitsAreRefused(t *testing.T) {
	t.Parallel()
	_, s := stepped(t, t.TempDir(), bolt.Options{}, 0, 0)
	update := func(u stores.Update) *stores.Commit {
		u.Run, u.Token, u.Seq = "a", 1, 1
		return &stores.Commit{Update: &u}
	}
	long := strings.Repeat("x", 40_000)
	for want, c := range map[string]*stores.Commit{
		"without NUL":        create(false, newRun("a\x00b")),
		"the most is 1024":   {Cells: []stores.Change{{Key: long}}},
		"needs an Update":    {Cells: []stores.Change{{Op: stores.Add}}},
		"the most is 16384":  update(stores.Update{Records: []stores.Record{{Key: long}}}),
		"an empty value":     update(stores.Update{Records: []stores.Record{{Value: []byte{}}}}),
		"cannot be released": update(stores.Update{Release: &stores.Release{Status: stores.Paused}}),
		"too long to store":  update(stores.Update{Open: []stores.Pause{{ID: long}}, Release: &stores.Release{Status: stores.Running}}),
	} {
		_, err := s.Commit(t.Context(), c)
		mentions(t, err, want)
	}
	commit(t, s, step("a", 1, 1, 10))
}

package bolt_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt"
)

func isLog(path string) bool { return strings.HasPrefix(filepath.Base(path), "redo.") }

// progressIn opens a copy of the files and returns the progress of run "a".
func progressIn(t *testing.T, im image) uint64 {
	t.Helper()
	store := open(t, im.restore(t), bolt.Options{})
	defer func() { check(t, store.Close()) }()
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
		check(t, s.Renew(t.Context()))
		_, err := s.Claim(t.Context(), stores.Claim{Max: 1})
		check(t, err)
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

// refused checks that the files are refused, with an error that has these parts, and left alone.
func refused(t *testing.T, im image, parts ...string) {
	t.Helper()
	dir := im.restore(t)
	for range 2 {
		_, err := bolt.Open(dir, bolt.Options{})
		mentions(t, err, append(parts, dir)...)
	}
	if !reflect.DeepEqual(capture(t, dir), im) {
		t.Fatal("the refused files were changed")
	}
}

func (im image) with(name string, b []byte) image {
	changed := maps.Clone(im)
	changed[name] = b
	return changed
}

func flipped(b []byte, offset int, bits byte) []byte {
	b = bytes.Clone(b)
	b[offset] ^= bits
	return b
}

func TestDamagedLogIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, s := stepped(t, dir, bolt.Options{}, 2, 10)
	end := len(bytes.TrimRight(capture(t, dir)["redo.0"], "\x00"))
	commit(t, s, step("a", 1, 3, 10))
	im := capture(t, dir)
	for offset := 0; offset < end; offset += 7 {
		refused(t, im.with("redo.0", flipped(im["redo.0"], offset, 0x10)), "redo.0 is damaged")
	}
	refused(t, image{"redo.0": im["redo.0"]}, "state.db is missing")

	other := t.TempDir()
	open(t, other, bolt.Options{})
	refused(t, im.with("state.db", capture(t, other)["state.db"]), "redo.0 belongs to another state file")
}

func TestLossOfAnAcknowledgedLastRecordIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, s := stepped(t, dir, bolt.Options{}, 2, 10)
	earlier := capture(t, dir)["redo.0"]
	commit(t, s, step("a", 1, 3, 10))
	im := capture(t, dir)
	start, end := len(bytes.TrimRight(earlier, "\x00")), len(bytes.TrimRight(im["redo.0"], "\x00"))
	logs := [][]byte{earlier, im["redo.0"][:end-1], make([]byte, end)}
	for offset := start; offset < end; offset += 7 {
		logs = append(logs, flipped(im["redo.0"], offset, 0x10))
	}
	for _, log := range logs {
		refused(t, im.with("redo.0", log), "is damaged", "delete", "redo.last")
	}
	refused(t, image{"state.db": im["state.db"], "redo.last": im["redo.last"]}, "only 0 can be read")

	// A witness that a power failure garbled accuses nobody, and the way out works.
	for offset := range im["redo.last"] {
		if got := progressIn(t, im.with("redo.last", flipped(im["redo.last"], offset, 0x40))); got != 3 {
			t.Fatalf("%d steps are left", got)
		}
	}
	if got := progressIn(t, image{"state.db": im["state.db"], "redo.0": earlier}); got != 2 {
		t.Fatalf("%d steps are left", got)
	}
}

func closedImage(t *testing.T, steps uint64, size int) image {
	t.Helper()
	dir := t.TempDir()
	store, _ := stepped(t, dir, bolt.Options{CheckpointBytes: 20 * size}, steps, size)
	check(t, store.Close())
	im := capture(t, dir)
	if len(im) != 1 {
		t.Fatalf("a closed store left %v", slices.Sorted(maps.Keys(im)))
	}
	return im
}

func TestUnusableStateFileIsRefused(t *testing.T) {
	t.Parallel()
	im := closedImage(t, 60, 200)
	good := im["state.db"]
	for _, bad := range [][]byte{{}, []byte("notes\n"), make([]byte, len(good)), good[:3*os.Getpagesize()], flipped(good, 40, 1), flipped(good, os.Getpagesize()+40, 1)} {
		refused(t, image{"state.db": bad}, "state.db is damaged", "restore a backup")
	}
	edited := func(edit func(*bbolt.Tx) error) image {
		dir := im.restore(t)
		db, err := bbolt.Open(filepath.Join(dir, "state.db"), 0o600, nil)
		check(t, err)
		check(t, errors.Join(db.Update(edit), db.Close()))
		return capture(t, dir)
	}
	refused(t, edited(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("agrun")).Put([]byte("format"), []byte("2")) }), "state.db has format 2", "upgrade agrun")
	refused(t, edited(func(tx *bbolt.Tx) error { return tx.DeleteBucket([]byte("agrun")) }), "not agrun's")
}

// Random damage is either harmless or reported, in a small file when it is opened.
func TestRandomDamage(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(5, 6))
	const steps = 100
	good, page := closedImage(t, steps, 200)["state.db"], os.Getpagesize()
	used, refusals := len(bytes.TrimRight(good, "\x00"))/page, 0
	for range 400 {
		// Most of a page's structure lies at its start.
		offset := r.IntN(used)*page + r.IntN([]int{16, 64, page}[r.IntN(3)])
		im := image{"state.db": flipped(good, offset, 1<<r.IntN(8))}
		dir := im.restore(t)
		store, err := bolt.Open(dir, bolt.Options{})
		if err != nil {
			refusals++
			refused(t, im, "state.db")
			continue
		}
		if got := progress(t, join(t, store), "a"); got != steps {
			t.Fatalf("damage at offset %d left %d of %d steps", offset, got, steps)
		}
		check(t, store.Close())
	}
	if refusals < 100 {
		t.Fatalf("only %d files were refused", refusals)
	}
}

func TestDamageInALargeFileStopsWrites(t *testing.T) {
	t.Parallel()
	good := closedImage(t, 40, 50_000)["state.db"]
	im := image{"state.db": bytes.ReplaceAll(good, historyValue(7, 50_000), make([]byte, 50_000))}
	dir := im.restore(t)
	store := open(t, dir, bolt.Options{})
	s := join(t, store)
	_, err := s.Records(t.Context(), "a", stores.Range{})
	mentions(t, err, "state.db is damaged")
	_, err = s.Commit(t.Context(), create(false, newRun("b")))
	mentions(t, err, "state.db is damaged")
	mentions(t, store.Backup(t.Context(), new(bytes.Buffer)), "state.db is damaged")
	mentions(t, store.Close(), "state.db is damaged")
	if !reflect.DeepEqual(capture(t, dir), im) {
		t.Fatal("the damaged file was changed")
	}
}

func TestBackupFindsKeysThatDamageHides(t *testing.T) {
	t.Parallel()
	file := closedImage(t, 40, 50_000)["state.db"]
	const flags, count, leaf = 8, 10, 2 // in the header of a bbolt page
	for offset := 0; offset < len(file); offset += os.Getpagesize() {
		if page := file[offset:]; page[flags] == leaf && page[count] > 10 {
			page[count]--
		}
	}
	store := open(t, image{"state.db": file}.restore(t), bolt.Options{})
	mentions(t, store.Backup(t.Context(), new(bytes.Buffer)), "state.db is damaged")
}

// In a file too large to check at the start, no damage makes a run or a record seem absent.
func TestDamageHidesNoKey(t *testing.T) {
	t.Parallel()
	const runs, trials = 400, 150
	dir := t.TempDir()
	store, s := stepped(t, dir, bolt.Options{}, 1, 1<<20)
	all := create(true)
	for i := range runs {
		all.Create = append(all.Create, stores.Create{Run: newRun(fmt.Sprint(i)), Records: []stores.Record{{Key: "paid", Value: []byte("yes")}}})
	}
	commit(t, s, all)
	check(t, store.Close())
	good, size := capture(t, dir)["state.db"], os.Getpagesize()
	const flags, branch, leaf = 8, 1, 2 // in the header of a bbolt page
	pages := map[byte][]int{}
	for offset := 0; offset < len(good); offset += size {
		if binary.NativeEndian.Uint64(good[offset:]) == uint64(offset/size) {
			pages[good[offset+flags]] = append(pages[good[offset+flags]], offset)
		}
	}
	r, found := rand.New(rand.NewPCG(7, 8)), 0
	for trial := range trials {
		among := pages[[]byte{branch, leaf}[trial%2]]
		offset := among[r.IntN(len(among))] + []int{10, 16 + r.IntN(256), r.IntN(size / 2)}[r.IntN(3)]
		check(t, os.WriteFile(filepath.Join(dir, "state.db"), flipped(good, offset, 1<<r.IntN(8)), 0o600))
		store, err := bolt.Open(dir, bolt.Options{})
		if err == nil {
			err = readBack(t, join(t, store), runs)
			_ = store.Close()
		}
		if err != nil {
			found++
			mentions(t, fmt.Errorf("offset %d: %w", offset, err), "state.db is damaged")
		}
	}
	if found < trials/5 {
		t.Fatalf("only %d of %d were reported", found, trials)
	}
}

func readBack(t *testing.T, s stores.Session, runs int) error {
	for i := range runs {
		if records, err := s.Records(t.Context(), fmt.Sprint(i), stores.Range{}); err != nil || len(records) != 1 {
			return cmp.Or(err, fmt.Errorf("run %d has %d records", i, len(records)))
		}
	}
	listed, err := s.Runs(t.Context(), stores.RunFilter{})
	if err == nil && len(listed) != runs+1 {
		return fmt.Errorf("%d runs are listed", len(listed))
	}
	return err
}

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
		check(t, err)
		runtime.Gosched()
	}
	close(fail)
	wg.Wait()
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
		eventually(t, "steps", func() bool { return done.Load() > 30*i })
		before, file := done.Load(), new(bytes.Buffer)
		check(t, []*bolt.Store{holder, guest}[i%2].Backup(t.Context(), file))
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
		check(t, err)
		for i := range 10 {
			c := create(true, newRun(fmt.Sprint(round, "/", i)))
			c.Update = step(c.Create[0].Run.ID, 1, 1, perRound/20).Update
			for j := range uint64(100) {
				c.Update.Records = append(c.Update.Records, stores.Record{Key: historyKey(2 + j), Value: make([]byte, perRound/2000)})
			}
			c.Update.Release = &stores.Release{Status: stores.Finished}
			commit(t, s, c)
		}
		check(t, store.Close())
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

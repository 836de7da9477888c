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
	"slices"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt"
)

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
	expect.OK(t, store.Close())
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
		expect.OK(t, err)
		expect.OK(t, errors.Join(db.Update(edit), db.Close()))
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
		expect.OK(t, store.Close())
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
	expect.OK(t, store.Close())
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
		expect.OK(t, os.WriteFile(filepath.Join(dir, "state.db"), flipped(good, offset, 1<<r.IntN(8)), 0o600))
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

package kv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/agrun/agrun/stores/bolt/internal/disk"
)

// Several goroutines each keep a map in step with their own keys, while updates
// are aborted, the disk fails at random, and the DB is backed up and reopened.
func TestAgainstAMap(t *testing.T) {
	var calls atomic.Uint64
	var faulty atomic.Bool
	opts := Options{CheckpointBytes: 6000, Hooks: disk.Hooks{Fault: func(_, _ string) error {
		if n := calls.Add(1); faulty.Load() && rand.New(rand.NewPCG(n, 0)).IntN(25) == 0 {
			return syscall.EIO
		}
		return nil
	}}}
	dir, models := t.TempDir(), make([]map[string]string, 6)
	for round := range uint64(4) {
		db, err := Open(dir, opts)
		if err != nil {
			t.Fatal(err)
		}
		faulty.Store(true)
		var wg sync.WaitGroup
		for i := range models {
			wg.Go(func() {
				r, prefix := rand.New(rand.NewPCG(round, uint64(i))), string([]byte{'a' + byte(i), 0xFF})
				for n := 0; n < 200 && !t.Failed(); n++ {
					models[i] = mutate(t, db, r, prefix, models[i])
					compare(t, db, r, prefix, models[i])
				}
			})
		}
		wg.Wait()
		// An odd round's Close may fail, and leave its log for the next Open.
		faulty.Store(round%2 == 1)
		if err := db.Close(); err != nil && !errors.Is(err, syscall.EIO) {
			t.Fatal(err)
		}
		faulty.Store(false)
	}
}

func mutate(t *testing.T, db *DB, r *rand.Rand, prefix string, model map[string]string) map[string]string {
	next := map[string]string{}
	maps.Copy(next, model)
	err := db.Update(func(tx *Tx) error {
		for range r.IntN(8) {
			key := fmt.Sprint(r.IntN(150))
			if value, ok := next[key]; tx.Has([]byte(prefix+key)) != ok || string(tx.Get([]byte(prefix+key))) != value {
				t.Errorf("key %s is wrong", key)
			}
			if r.IntN(3) == 0 {
				delete(next, key)
				tx.Delete([]byte(prefix + key))
			} else {
				next[key] = strings.Repeat(fmt.Sprint(r.IntN(10)), r.IntN(1<<r.IntN(13)))
				tx.Put([]byte(prefix+key), []byte(next[key]))
			}
		}
		if r.IntN(10) == 0 {
			return syscall.EIO
		}
		return nil
	})
	if err == nil {
		model = next
	}
	if err == nil && r.IntN(100) == 0 {
		err = db.Backup(io.Discard)
	}
	if err != nil && !errors.Is(err, syscall.EIO) {
		t.Error(err)
	}
	return model
}

func compare(t *testing.T, db *DB, r *rand.Rand, prefix string, model map[string]string) {
	bound := []string{"", fmt.Sprint(r.IntN(150))}[r.IntN(2)]
	keys := slices.Sorted(maps.Keys(model))
	split, _ := slices.BinarySearch(keys, bound)
	up, down := keys[split:], slices.Clone(keys[:split])
	if bound == "" {
		down = slices.Clone(keys)
	}
	slices.Reverse(down)
	walk := func(c *Cursor, want []string) error {
		var got []string
		for c.Next() {
			if got = append(got, string(c.Suffix())); string(c.Value()) != model[string(c.Suffix())] {
				return fmt.Errorf("the value of %s is wrong", c.Suffix())
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("from %q got %q, want %q", bound, got, want)
		}
		return nil
	}
	if err := db.View(func(tx *Tx) error {
		return errors.Join(walk(tx.Ascend([]byte(prefix), []byte(bound)), up), walk(tx.Descend([]byte(prefix), []byte(bound)), down))
	}); err != nil {
		t.Error(err)
	}
}

// Any payload is refused, or gives a table that survives being logged again.
func FuzzReplay(f *testing.F) {
	f.Add(appendEntry(appendEntry(nil, newEntry([]byte("k"), []byte("v"), false, 0)), newEntry([]byte("gone"), nil, true, 0)))
	f.Add([]byte("\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01k"))
	f.Fuzz(func(t *testing.T, payload []byte) {
		first, second := newTable(), newTable()
		if replay(first, payload) != nil {
			return
		}
		var again []byte
		for _, e := range first.Items() {
			again = appendEntry(again, e)
		}
		if err := replay(second, again); err != nil || !slices.EqualFunc(first.Items(), second.Items(), func(a, b entry) bool {
			return bytes.Equal(a.data, b.data) && a.keySize == b.keySize && a.deleted == b.deleted
		}) {
			t.Fatalf("the table changed: %v", err)
		}
	})
}

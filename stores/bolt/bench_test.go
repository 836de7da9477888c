package bolt_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt"
)

// BenchmarkDisk is the yardstick: an append and a sync.
func BenchmarkDisk(b *testing.B) {
	for _, size := range []int{200, 50_000} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			f, err := os.Create(filepath.Join(b.TempDir(), "file"))
			expect.OK(b, err)
			for data := make([]byte, size); b.Loop(); {
				_, err := f.Write(data)
				expect.OK(b, err)
				expect.OK(b, f.Sync())
			}
			expect.OK(b, f.Close())
		})
	}
}

// spread has some goroutines call fn for each number below n.
func spread(t testing.TB, goroutines, n int, fn func(goroutine, i int) error) {
	var next atomic.Int64
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := fn(g, i); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func BenchmarkSteps(b *testing.B) {
	for _, c := range []struct {
		committers, size int
		guest            bool
	}{{1, 200, false}, {64, 200, false}, {1, 50_000, false}, {64, 50_000, false}, {1, 200, true}, {64, 200, true}} {
		b.Run(fmt.Sprintf("%dx%dB/guest=%t", c.committers, c.size, c.guest), func(b *testing.B) {
			dir := b.TempDir()
			store := open(b, dir, bolt.Options{})
			if c.guest {
				store = open(b, dir, bolt.Options{})
			}
			s, seqs, value := join(b, store), make([]uint64, c.committers), make([]byte, c.size)
			var ids []string
			for g := range c.committers {
				ids = append(ids, rand.Text())
				commit(b, s, create(true, newRun(ids[g])))
			}
			b.ResetTimer()
			spread(b, c.committers, b.N, func(g, _ int) error {
				seqs[g]++
				next := step(ids[g], 1, seqs[g], 2)
				next.Update.Records[0].Value = value
				_, err := s.Commit(b.Context(), next)
				return err
			})
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
		})
	}
}

// BenchmarkRuns makes whole runs of ten steps, 64 at a time.
func BenchmarkRuns(b *testing.B) {
	s := join(b, open(b, b.TempDir(), bolt.Options{}))
	commit(b, s, create(false))
	b.ResetTimer()
	spread(b, 64, b.N, func(_, _ int) (err error) {
		id := rand.Text()
		for seq := uint64(1); seq <= 10 && err == nil; seq++ {
			c := step(id, 1, seq, 200)
			switch seq {
			case 1:
				c.Create = []stores.Create{{Run: newRun(id), Lease: true}}
			case 10:
				c.Update.Release = &stores.Release{Status: stores.Finished}
			}
			_, err = s.Commit(b.Context(), c)
		}
		return err
	})
	b.ReportMetric(10*float64(b.N)/b.Elapsed().Seconds(), "commits/s")
}

func BenchmarkNewDirectory(b *testing.B) {
	for parent := b.TempDir(); b.Loop(); {
		store, err := bolt.Open(filepath.Join(parent, rand.Text()), bolt.Options{})
		expect.OK(b, err)
		commit(b, join(b, store), create(true, newRun("a")))
		expect.OK(b, store.Close())
	}
}

// BenchmarkFanOut writes frontier records in one commit and deletes them a hundred at a time.
func BenchmarkFanOut(b *testing.B) {
	for _, n := range []uint64{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				store := open(b, b.TempDir(), bolt.Options{})
				s, c := join(b, store), create(true, newRun("a"))
				for i := range n {
					c.Create[0].Records = append(c.Create[0].Records, stores.Record{Key: frontierKey(i), Value: make([]byte, 100)})
				}
				commit(b, s, c)
				for seq := range n / 100 {
					u := &stores.Update{Run: "a", Token: 1, Seq: seq + 1}
					for i := range uint64(100) {
						u.Records = append(u.Records, stores.Record{Key: frontierKey(100*seq + i)})
					}
					commit(b, s, &stores.Commit{Update: u})
				}
				expect.OK(b, store.Close())
			}
		})
	}
}

func heapMB() uint64 {
	var mem runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&mem)
	return mem.HeapAlloc >> 20
}

// BenchmarkParked times what the engine asks often, over 100,000 paused runs.
func BenchmarkParked(b *testing.B) {
	dir, ctx, wake := b.TempDir(), b.Context(), time.Now().Add(time.Hour)
	store := open(b, dir, bolt.Options{})
	s, ids := join(b, store), make([]string, 100_000)
	began := time.Now()
	spread(b, 64, len(ids), func(_, i int) error {
		ids[i] = rand.Text()
		c := create(true, newRun(ids[i]))
		c.Create[0].Run.Tenant, c.Update = fmt.Sprint(i%100), step(ids[i], 1, 1, 200).Update
		c.Update.Open = []stores.Pause{{ID: ids[i] + "/p", Run: ids[i], Root: ids[i], Opened: time.Now(), Body: make([]byte, 100)}}
		c.Update.Release = &stores.Release{Status: stores.Waiting, Wake: wake}
		_, err := s.Commit(ctx, c)
		return err
	})
	took, busy := time.Since(began), heapMB()
	expect.OK(b, store.Backup(ctx, io.Discard)) // waits for the checkpoints
	settled := heapMB()
	expect.OK(b, store.Close())
	b.Logf("parked in %v, with %d MB of heap, then %d MB; the file has %d MB", took, busy, settled, len(capture(b, dir)["state.db"])>>20)

	b.Run("restart", func(b *testing.B) {
		for b.Loop() {
			store := open(b, dir, bolt.Options{})
			_, err := join(b, store).Claim(ctx, stores.Claim{Now: time.Now(), Max: 64})
			expect.OK(b, err)
			expect.OK(b, store.Close())
		}
	})
	s = join(b, open(b, dir, bolt.Options{}))
	live := []stores.Status{stores.Running, stores.Waiting, stores.Paused}
	for _, c := range []struct {
		name string
		call func(id string) (any, error)
	}{
		{"run", func(id string) (any, error) { return s.Runs(ctx, stores.RunFilter{ID: id}) }},
		{"live of root", func(id string) (any, error) { return s.Runs(ctx, stores.RunFilter{Root: id, Statuses: live, Limit: 1}) }},
		{"pauses of root", func(id string) (any, error) { return s.Pauses(ctx, stores.PauseFilter{Root: id}) }},
		{"claim of root", func(id string) (any, error) { return s.Claim(ctx, stores.Claim{Now: began, Max: 1, Root: id}) }},
		{"page of roots", func(string) (any, error) { return s.Runs(ctx, stores.RunFilter{RootsOnly: true, Limit: 50}) }},
		{"none failed for tenant", func(string) (any, error) {
			return s.Runs(ctx, stores.RunFilter{RootsOnly: true, Tenant: new("7"), Statuses: []stores.Status{stores.Failed}, Limit: 50})
		}},
		{"wake", func(string) (any, error) { return s.Claim(ctx, stores.Claim{Now: wake, Max: 16}) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				_, err := c.call(ids[i%len(ids)])
				expect.OK(b, err)
			}
		})
	}
}

// BenchmarkListing asks for the few oldest of 100,000 runs, by each filter that a listing has.
func BenchmarkListing(b *testing.B) {
	s := join(b, open(b, b.TempDir(), bolt.Options{}))
	for batch := range 100 {
		runs := make([]stores.Run, 1000)
		for i := range runs {
			runs[i] = newRun(fmt.Sprint(batch, "/", i))
			if batch > 0 || i >= 10 {
				runs[i].Start, runs[i].Owner = "common", "busy"
			} else {
				runs[i].Start = "rare"
			}
		}
		commit(b, s, create(false, runs...))
	}
	for name, f := range map[string]stores.RunFilter{
		"start":            {Start: "rare"},
		"owner and status": {Owner: new(""), Tenant: new(""), Statuses: []stores.Status{stores.Running}},
	} {
		b.Run(name, func(b *testing.B) {
			f.RootsOnly, f.Limit = true, 50
			for b.Loop() {
				if runs, err := s.Runs(b.Context(), f); err != nil || len(runs) != 10 {
					b.Fatal(len(runs), err)
				}
			}
		})
	}
}

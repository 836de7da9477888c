package bolt_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt"
)

func open(t testing.TB, dir string, opts bolt.Options) *bolt.Store {
	t.Helper()
	store, err := bolt.Open(dir, opts)
	expect.OK(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func join(t testing.TB, store stores.Store) stores.Session {
	t.Helper()
	s, err := store.Join(t.Context(), stores.Worker{App: "app", Lease: time.Hour})
	expect.OK(t, err)
	return s
}

func mentions(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("the error %q does not mention %q", fmt.Sprint(err), part)
		}
	}
}

func newRun(id string) stores.Run { return stores.Run{ID: id, Root: id, Program: "p", Nonce: id} }

// create is a commit that adds runs, and their program.
func create(lease bool, runs ...stores.Run) *stores.Commit {
	c := &stores.Commit{Cells: []stores.Change{{Space: stores.ProgramSpace(), Key: "p", Value: []byte("source")}}}
	for _, r := range runs {
		c.Create = append(c.Create, stores.Create{Run: r, Lease: lease})
	}
	return c
}

func commit(t testing.TB, s stores.Session, c *stores.Commit) {
	t.Helper()
	_, err := s.Commit(t.Context(), c)
	expect.OK(t, err)
}

func historyKey(seq uint64) string { return "h" + stores.MailKey(seq)[1:] }

func frontierKey(seq uint64) string { return "f" + stores.MailKey(seq)[1:] }

func historyValue(seq uint64, size int) []byte { return bytes.Repeat([]byte{byte(seq), 1}, size/2) }

// step is a commit as the engine makes them: it adds to the history and moves the frontier.
func step(run string, token, seq uint64, size int) *stores.Commit {
	return &stores.Commit{Update: &stores.Update{Run: run, Token: token, Seq: seq, Records: []stores.Record{
		{Key: historyKey(seq), Value: historyValue(seq, size)},
		{Key: frontierKey(seq - 1)},
		{Key: frontierKey(seq), Value: []byte("the intent of the next effect")},
	}}}
}

// progress returns how many steps a run has made, having checked that each is there whole.
func progress(t testing.TB, s stores.Session, run string) uint64 {
	t.Helper()
	runs, err := s.Runs(t.Context(), stores.RunFilter{ID: run})
	expect.OK(t, err)
	records, err := s.Records(t.Context(), run, stores.Range{})
	expect.OK(t, err)
	if len(records) == 0 && (len(runs) == 0 || runs[0].Seq == 0) {
		return 0
	}
	seq := runs[0].Seq
	if uint64(len(records)) != seq+1 || records[0].Key != frontierKey(seq) {
		t.Fatalf("run %s has %d records after %d steps", run, len(records), seq)
	}
	for i, r := range records[1:] {
		if seq := uint64(i + 1); r.Key != historyKey(seq) || !bytes.Equal(r.Value, historyValue(seq, len(r.Value))) {
			t.Fatalf("step %d of run %s is wrong", seq, run)
		}
	}
	return seq
}

// An image is the contents of a state directory's files, by name.
type image map[string][]byte

func capture(t testing.TB, dir string) image {
	t.Helper()
	im := image{}
	for _, name := range []string{"state.db", "redo.0", "redo.1", "redo.last"} {
		if b, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			im[name] = b
		}
	}
	return im
}

func (im image) restore(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, b := range im {
		expect.OK(t, os.WriteFile(filepath.Join(dir, name), b, 0o600))
	}
	return dir
}

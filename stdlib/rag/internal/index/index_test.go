package index

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stdlib/rag/internal/analysis"
)

func options(folder, dir string) Options {
	language, _ := analysis.Lookup("")
	return Options{Folder: folder, Dir: dir, Language: language, ChunkSize: DefaultChunkSize}
}

func open(t *testing.T, opts Options) *Index {
	ix := New(opts)
	t.Cleanup(ix.Close)
	return ix
}

func write(t *testing.T, folder, name, text string) {
	t.Helper()
	expect.OK(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
}

func search(t *testing.T, ix *Index, text string) ([]Hit, Report) {
	t.Helper()
	hits, report, err := ix.Search(t.Context(), Query{Text: text, TopK: 10})
	expect.OK(t, err)
	return hits, report
}

func sources(hits []Hit) string {
	var all []string
	for _, h := range hits {
		all = append(all, h.Source)
	}
	return strings.Join(all, " ")
}

func segments(t *testing.T, dir string) []string {
	names, err := filepath.Glob(filepath.Join(dir, "*.zap"))
	expect.OK(t, err)
	return names
}

func prose(random *rand.Rand, sections int) string {
	var text strings.Builder
	for i := range sections {
		fmt.Fprintf(&text, "## Part %d\n", i)
		for range 1 + random.IntN(30) {
			fmt.Fprintf(&text, "w%d ", random.IntN(1+random.IntN(60)))
		}
		text.WriteString("\n")
	}
	return text.String()
}

func TestScoresAreTextbookBM25(t *testing.T) {
	folder := t.TempDir()
	write(t, folder, "c.jsonl", `{"_id": "a", "title": "cat", "text": "the cat sat"}
{"_id": "b", "text": "dog cat"}
{"_id": "c", "text": "dog barks loudly outside today again tonight"}`)
	hits, _ := search(t, open(t, options(folder, "")), "the cat, cat")
	idf, average := math.Log(1+1.5/2.5), (4.0+2+6)/3
	for i, c := range []struct{ frequency, length float64 }{{3, 4}, {1, 2}} {
		want := 2 * idf * c.frequency * 2.2 / (c.frequency + 1.2*(0.25+0.75*c.length/average))
		if len(hits) != 2 || math.Abs(hits[i].Score-want) > 1e-9 {
			t.Fatalf("got %v, want hit %d to score %v", hits, i, want)
		}
	}
}

func TestAnyHistoryRanksAsAFreshIndex(t *testing.T) {
	folder, dir := t.TempDir(), t.TempDir()
	random := rand.New(rand.NewPCG(5, 6))
	// Two take turns on one folder, as two processes would.
	indexes := []*Index{open(t, options(folder, dir)), open(t, options(folder, dir)), open(t, options(folder, ""))}
	name := func() string { return filepath.Join(folder, fmt.Sprint(random.IntN(40), ".md")) }
	for step := range 150 {
		switch random.IntN(5) {
		case 0:
			_ = os.Remove(name())
		case 1:
			_ = os.Rename(name(), name())
		default:
			expect.OK(t, os.WriteFile(name(), []byte(prose(random, random.IntN(8))), 0o644))
		}
		q := Query{Text: fmt.Sprintf("w%d w%d part", random.IntN(9), random.IntN(60)), TopK: 1 + random.IntN(20), Expand: step%2 == 0}
		fresh := New(options(folder, ""))
		want, _, err := fresh.Search(t.Context(), q)
		expect.OK(t, err)
		fresh.Close()
		got, _, err := indexes[random.IntN(len(indexes))].Search(t.Context(), q)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("step %d: got %v, %v\nwant %v", step, got, err, want)
		}
	}
	if n := len(segments(t, dir)); n > 2*fanIn {
		t.Errorf("%d segments are left for 40 small files", n)
	}
}

func TestOnlyWhatChangedIsIndexed(t *testing.T) {
	folder, dir := t.TempDir(), t.TempDir()
	opts := options(folder, dir)
	finds := func(question, want string, added, changed, removed int) {
		t.Helper()
		hits, r := search(t, open(t, opts), question)
		if sources(hits) != want || r.Added != added || r.Changed != changed || r.Removed != removed {
			t.Fatalf("%s: got %q, %+v", question, sources(hits), r)
		}
	}
	write(t, folder, "a.txt", "apples")
	write(t, folder, "b.txt", "melons")
	finds("apple", "a.txt", 2, 0, 0)
	finds("apple", "a.txt", 0, 0, 0)
	write(t, folder, "a.txt", "apples")
	finds("apple", "a.txt", 0, 0, 0)

	info, err := os.Stat(filepath.Join(folder, "a.txt"))
	expect.OK(t, err)
	write(t, folder, "a.txt", "grapes")
	expect.OK(t, os.Chtimes(filepath.Join(folder, "a.txt"), time.Time{}, info.ModTime()))
	finds("grape", "a.txt", 0, 1, 0)

	expect.OK(t, os.Remove(filepath.Join(folder, "a.txt")))
	finds("grape", "", 0, 0, 1)
	opts.Language, _ = analysis.Lookup("none")
	finds("melon", "", 1, 0, 0)
}

func TestADamagedIndexIsRebuilt(t *testing.T) {
	for name, damage := range map[string]func(dir, segment string) error{
		"no segment":     func(_, segment string) error { return os.Remove(segment) },
		"short segment":  func(_, segment string) error { return os.Truncate(segment, 20) },
		"short manifest": func(dir, _ string) error { return os.Truncate(filepath.Join(dir, manifestName), 40) },
		"scrambled segment": func(_, segment string) error {
			data, err := os.ReadFile(segment)
			copy(data, slices.Repeat([]byte{0xff}, 60))
			return errors.Join(err, os.WriteFile(segment, data, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			folder, dir := t.TempDir(), t.TempDir()
			write(t, folder, "a.txt", "apples")
			write(t, dir, "notes.txt", "not the index's")
			search(t, open(t, options(folder, dir)), "apple")
			expect.OK(t, damage(dir, segments(t, dir)[0]))
			if hits, _ := search(t, open(t, options(folder, dir)), "apple"); len(hits) != 1 || hits[0].Text != "apples" {
				t.Errorf("got %v", hits)
			}
			_, err := os.Stat(filepath.Join(dir, "notes.txt"))
			expect.OK(t, err)
		})
	}
}

// TestMain lets a test start an update in a process of its own, which stops for
// good once it has written a segment, and says so.
func TestMain(m *testing.M) {
	if folder, dir := os.Getenv("INDEX_FOLDER"), os.Getenv("INDEX_DIR"); folder != "" {
		_, err := New(options(folder, dir)).Update(context.Background(), func(Progress) {
			if names, _ := filepath.Glob(filepath.Join(dir, "*.zap")); len(names) > 1 {
				fmt.Print("!")
				_, _ = os.Stdin.Read(make([]byte, 1))
			}
		})
		fmt.Print("finished: ", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func TestSearchDuringAnUpdateAndAfterItIsKilled(t *testing.T) {
	folder, dir := t.TempDir(), t.TempDir()
	write(t, folder, "kept.txt", "apples")
	write(t, folder, "gone.txt", "apples")
	search(t, open(t, options(folder, dir)), "apple")
	expect.OK(t, os.Remove(filepath.Join(folder, "gone.txt")))
	write(t, folder, "new.jsonl", `"apples"`+strings.Repeat("\n\"x\"", 60_000))

	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), "INDEX_FOLDER="+folder, "INDEX_DIR="+dir)
	out, err := child.StdoutPipe()
	expect.OK(t, err)
	_, err = child.StdinPipe()
	expect.OK(t, err)
	expect.OK(t, child.Start())
	defer child.Process.Kill() //nolint:errcheck // It is dead unless the test failed.
	said := make([]byte, 100)
	if n, _ := out.Read(said); string(said[:n]) != "!" {
		t.Fatalf("the update said %q", said[:n])
	}

	ix := open(t, options(folder, dir))
	if hits, report := search(t, ix, "apple"); sources(hits) != "kept.txt" || !report.Stale {
		t.Errorf("during the update: %q, %+v", sources(hits), report)
	}
	expect.OK(t, child.Process.Kill())
	_ = child.Wait()
	expect.OK(t, os.Remove(filepath.Join(folder, "new.jsonl")))
	write(t, folder, "later.txt", "apples")
	if hits, r := search(t, ix, "apple"); sources(hits) != "kept.txt later.txt" || r.Stale || r.Added != 1 || r.Removed != 1 {
		t.Errorf("after the kill: %q, %+v", sources(hits), r)
	}
	if left := segments(t, dir); len(left) != 2 {
		t.Errorf("the killed update's segments are still there: %v", left)
	}
}

func TestACancelledUpdateLeavesNothing(t *testing.T) {
	folder, dir := t.TempDir(), t.TempDir()
	write(t, folder, "a.jsonl", strings.Repeat("\"x\"\n", 20_000))
	ix := open(t, options(folder, dir))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := ix.Update(ctx, func(p Progress) {
		if p.Done > p.Total/2 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) || len(segments(t, dir)) > 0 {
		t.Errorf("got %v, and the segments %v", err, segments(t, dir))
	}
	if _, report := search(t, ix, "x"); report.Chunks != 20_000 {
		t.Errorf("then got %+v", report)
	}
}

func TestConcurrentSearchesSeeTheirOwnWrites(t *testing.T) {
	folder, dir := t.TempDir(), t.TempDir()
	indexes := []*Index{open(t, options(folder, dir)), open(t, options(folder, dir))}
	var all sync.WaitGroup
	for g := range 4 {
		all.Go(func() {
			for i := range 25 {
				word := fmt.Sprintf("g%dv%d", g, i)
				err := os.WriteFile(filepath.Join(folder, fmt.Sprint(g, ".txt")), []byte(word), 0o644)
				hits, report, err2 := indexes[g%2].Search(t.Context(), Query{Text: word, TopK: 3})
				if err != nil || err2 != nil || len(hits) != 1 && !report.Stale {
					t.Errorf("%s: %v, %v, %v", word, hits, err, err2)
				}
			}
		})
	}
	all.Wait()
}

func TestExpandFindsPassagesInOtherWords(t *testing.T) {
	folder := t.TempDir()
	write(t, folder, "1.txt", "A refund is a reimbursement to your card.")
	write(t, folder, "2.txt", "Reimbursement takes a week.")
	write(t, folder, "3.txt", "We ship on Mondays.")
	ix := open(t, options(folder, ""))
	for expand, want := range map[bool]string{false: "1.txt", true: "1.txt 2.txt"} {
		if hits, _, err := ix.Search(t.Context(), Query{Text: "refund", TopK: 5, Expand: expand}); err != nil || sources(hits) != want {
			t.Errorf("expand %v: got %q, %v", expand, sources(hits), err)
		}
	}
}

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/rag"
	"github.com/agrun/agrun/stores/bolt"
)

// ragSuite compares a folder's knowledge base with SQLite FTS5 (see fts5.py).
// BEIR may list folders, as PATH does, that each hold corpus.jsonl, queries.jsonl
// and qrels.tsv; the ranking is then compared on those.
func ragSuite(b *bench) {
	sizes := []int{10_000, 100_000}
	if b.large {
		sizes = append(sizes, 1_000_000)
	}
	corpus := newRagCorpus()
	var indexing, searching [][]string
	for _, chunks := range sizes {
		s := ragSize{bench: b, dir: b.dir(), chunks: chunks, corpus: corpus}
		check(os.WriteFile(filepath.Join(s.dir, "app.star"), []byte(`rag("docs", top_k = 10, folder = "docs")`), 0o600))
		s.someFile = corpus.fill(filepath.Join(s.dir, "docs"), chunks)
		indexing = append(indexing, s.index())
		searching = append(searching, s.search())
		check(os.RemoveAll(s.dir))
	}
	header("Chunks", "agrun rag index", "FTS5", "agrun / FTS5", "agrun's CPU time", "agrun's peak memory", "A run after one changed file", "Of a full index", "Cold agrun rag search")
	for _, cells := range indexing {
		row(cells...)
	}
	header("Chunks", "Search, median", "FTS5", "FTS5 / agrun", "Search, p95", "FTS5", "FTS5 / agrun", "As a journalled run, median")
	for _, cells := range searching {
		row(cells...)
	}
	if folders := filepath.SplitList(os.Getenv("BEIR")); len(folders) > 0 {
		header("Collection", "nDCG@10", "With expand", "FTS5")
		for _, folder := range folders {
			folder = must(filepath.Abs(folder))
			row(filepath.Base(folder), b.ndcg(folder, "False"), b.ndcg(folder, "True"), fmt.Sprintf("%.4f", fts5("", "rank", folder)[0]))
		}
	}
}

type ragSize struct {
	*bench
	corpus        *ragCorpus
	chunks        int
	dir, someFile string
}

// command runs agrun on the app, and checks that its output says want.
func (s *ragSize) command(want string, args ...string) (time.Duration, *os.ProcessState) {
	cmd := exec.Command(s.agrun(), append(args, "--state", s.state())...)
	cmd.Dir = s.dir
	var out []byte
	took := timed(func() { out = must(cmd.CombinedOutput()) })
	if !strings.Contains(string(out), want) {
		log.Panicf("agrun %v did not print %q:\n%s", args, want, out)
	}
	return took, cmd.ProcessState
}

func (s *ragSize) state() string { return filepath.Join(s.dir, "state") }
func (s *ragSize) db() string    { return filepath.Join(s.dir, "fts5.db") }

// index times agrun as a whole process, and FTS5 without Python's start.
func (s *ragSize) index() []string {
	var peak int64
	var cpu []time.Duration
	debug.FreeOSMemory() // a child's peak starts from its parent's size
	full := s.medians(func() time.Duration {
		check(os.RemoveAll(s.state()))
		took, process := s.command(fmt.Sprint(s.chunks, " chunks"), "rag", "index")
		peak, cpu = max(peak, peakMemory(process)), append(cpu, process.UserTime()+process.SystemTime())
		return took
	}, func() time.Duration {
		check(os.RemoveAll(s.db()))
		return fromSeconds(fts5("", "index", s.db(), filepath.Join(s.dir, "docs"))[0])
	})
	s.command("source", "app.star", s.corpus.words(10)) // makes the store
	later := s.medians(func() time.Duration {
		check(os.WriteFile(s.someFile, s.corpus.file(), 0o600))
		took, _ := s.command("(1 changed)", "app.star", s.corpus.words(10))
		return took
	}, func() time.Duration {
		took, _ := s.command("score", "rag", "search", "docs", s.corpus.words(10))
		return took
	})
	seconds := func(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }
	return []string{
		strconv.Itoa(s.chunks), seconds(full[0]), seconds(full[1]), ratio(full[0], full[1]), seconds(quantile(cpu, 0.5)), fmt.Sprintf("%d MB", peak/1e6),
		millis(later[0]), fmt.Sprintf("%.1f%%", 100*later[0].Seconds()/full[0].Seconds()), millis(later[1]),
	}
}

func peakMemory(process *os.ProcessState) int64 {
	peak := process.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak * 1024
}

// search asks each side the same questions, once each, after some others to warm
// it up. agrun's times include its check of the folder for changes.
func (s *ragSize) search() []string {
	const warmUp, measured = 20, 200
	ctx, questions := context.Background(), s.corpus.questions(warmUp+measured)
	each := func(ask func(question string)) (times []time.Duration) {
		for _, question := range questions {
			times = append(times, timed(func() { ask(question) }))
		}
		return times[warmUp:]
	}
	prog := must(interp.Load(os.DirFS(s.dir), "app.star", dsl.Options{Dir: s.dir, Modules: []dsl.Module{rag.Module()}}))
	h := must(rag.Open(prog, "docs", rag.Options{StateDir: s.state()}))
	ours := each(func(question string) {
		if len(must(h.Search(ctx, question, 0)).Hits) == 0 {
			log.Panicf("nothing was found for %q", question)
		}
	})
	h.Close()

	store := must(bolt.Open(s.state(), bolt.Options{}))
	engine := must(interp.Open(ctx, store, prog, interp.Options{StateDir: s.state()}))
	journalled := each(func(question string) { check(must(engine.Run(ctx, interp.Request{Input: question})).Err()) })
	check(engine.Close(ctx))
	check(store.Close())

	fts5("", "optimize", s.db())
	var theirs []time.Duration
	for _, took := range fts5(strings.Join(questions, "\n"), "search", s.db())[warmUp:] {
		theirs = append(theirs, fromSeconds(took))
	}
	cells := []string{strconv.Itoa(s.chunks)}
	for _, q := range []float64{0.5, 0.95} {
		cells = append(cells, millis(quantile(ours, q)), millis(quantile(theirs, q)), ratio(quantile(theirs, q), quantile(ours, q)))
	}
	return append(cells, millis(quantile(journalled, 0.5)))
}

func (b *bench) ndcg(folder, expand string) string {
	app := filepath.Join(b.dir(), "app.star")
	check(os.WriteFile(app, fmt.Appendf(nil, `rag("docs", top_k = 10, folder = %q, include = "corpus.jsonl", db = ":memory:", expand = %s)`, folder, expand), 0o600))
	out := must(exec.Command(b.agrun(), "rag", "eval", "docs", "--app", app, "--json",
		"--queries", filepath.Join(folder, "queries.jsonl"), "--qrels", filepath.Join(folder, "qrels.tsv")).Output())
	var scores rag.Scores
	check(json.Unmarshal(out, &scores))
	return fmt.Sprintf("%.4f", scores.NDCG)
}

// fts5 runs the peer, and gives the numbers that it prints.
func fts5(stdin string, args ...string) (numbers []float64) {
	cmd := exec.Command("python3", append([]string{"fts5.py"}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), os.Stderr
	for field := range strings.FieldsSeq(string(must(cmd.Output()))) {
		numbers = append(numbers, must(strconv.ParseFloat(field, 64)))
	}
	return numbers
}

func fromSeconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

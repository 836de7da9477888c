package hub

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/agrun/agrun/cmd/agrun/internal/records"
	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/textfile"
)

const (
	batchSize = 512 << 10 // of the lines whose rows are packed together
	maxLine   = 256 << 20
)

// A batch is some lines of one file, and then what they held.
type batch struct {
	file   string
	first  int // the number of its first line
	text   []byte
	runs   []*run
	damage []string
	packed []byte
}

// filesAt lists a file, or the files with one of the extensions in and under a folder.
func filesAt(path string, extensions ...string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) {
			files = append(files, filepath.Join(path, name))
		}
		return err
	})
	return files, err
}

func recordFiles(path string) ([]string, error) { return filesAt(path, ".jsonl", ".ndjson") }

// read decodes on every core, and keeps of each record only what the views need.
func (h *Hub) read(path string, traces bool) error {
	files, err := recordFiles(path)
	if err != nil {
		return err
	}
	var batches []*batch
	var workers sync.WaitGroup
	queue := make(chan *batch)
	for range min(runtime.GOMAXPROCS(0), 8) {
		workers.Go(func() {
			var z *gzip.Writer
			if traces {
				z = newPacker()
			}
			for b := range queue {
				b.decode(z)
			}
		})
	}
	for _, file := range files {
		if err := split(file, func(b *batch) { batches = append(batches, b); queue <- b }); err != nil {
			h.damage(err.Error())
		}
	}
	close(queue)
	workers.Wait()

	// Exports that overlap hold a run twice. The one that has ended, or else the later one, counts.
	seen := map[[2]string]int{}
	for i, b := range batches {
		for _, text := range b.damage {
			h.damage(text)
		}
		for _, r := range b.runs {
			r.chunk = i
			if at, twice := seen[[2]string{r.app, r.id}]; !twice {
				seen[[2]string{r.app, r.id}], h.runs = len(h.runs), append(h.runs, r)
			} else if r.took >= h.runs[at].took {
				h.runs[at] = r
			}
		}
		h.chunks = append(h.chunks, b.packed)
	}
	slices.SortStableFunc(h.runs, func(a, b *run) int { return b.started.Compare(a.started) })
	return nil
}

func split(file string, each func(*batch)) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close() //nolint:errcheck // only read
	in := bufio.NewReaderSize(textfile.Lenient(bufio.NewReaderSize(f, 1<<20)), 1<<20)
	b := &batch{file: file, first: 1, text: make([]byte, 0, batchSize+4096)}
	for line, size := 1, 0; ; {
		piece, err := in.ReadSlice('\n')
		if size += len(piece); size <= maxLine {
			b.text = append(b.text, piece...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if size > maxLine {
			b.text = b.text[:bytes.LastIndexByte(b.text, '\n')+1]
			b.damage = append(b.damage, fmt.Sprintf("%s:%d: the line is longer than %d MiB", file, line, maxLine>>20))
		}
		if line++; err != nil || len(b.text) >= batchSize || size > maxLine {
			each(b)
			b = &batch{file: file, first: line, text: make([]byte, 0, batchSize+4096)}
		}
		if size = 0; errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// decode packs the runs' rows with z, unless that is nil.
func (b *batch) decode(z *gzip.Writer) {
	var timelines [][]row
	options := json.WithUnmarshalers(json.UnmarshalFunc(readMoney))
	number := b.first - 1
	for line := range bytes.Lines(b.text) {
		line = textfile.TrimMark(line)
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var record records.Record
		if err := decodeLine(line, &record, options); err != nil {
			b.damage = append(b.damage, fmt.Sprintf("%s:%d: %v", b.file, number, err))
			continue
		}
		r, rows := reduce(&record)
		r.slot = len(timelines)
		b.runs, timelines = append(b.runs, r), append(timelines, rows)
	}
	if b.text = nil; z != nil {
		b.packed = pack(z, timelines)
	}
}

// readMoney spares small amounts, which a float holds to the billionth, the cost of big numbers.
func readMoney(text []byte, m *dsl.Money) error {
	if dollars, err := strconv.ParseFloat(string(text), 64); err == nil && math.Abs(dollars) < 1e5 {
		*m = dsl.Money(math.Round(dollars * float64(dsl.Dollar)))
		return nil
	}
	return m.UnmarshalJSON(text)
}

func decodeLine(line []byte, r *records.Record, options json.Options) error {
	err := json.Unmarshal(line, r, options)
	wrong, misshapen := errors.AsType[*json.SemanticError](err)
	switch {
	case r.Schema > records.Version:
		return fmt.Errorf("the record has the format %d, and this agrun reads %d; use a newer one", r.Schema, records.Version)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the line is cut short")
	case misshapen && wrong.JSONPointer != "":
		return fmt.Errorf("the record's %.100s has a value of the wrong kind", string(wrong.JSONPointer)[1:])
	case err != nil && !misshapen:
		return errors.New("the line is not JSON")
	case err != nil || r.Schema < 1 || r.ID == "" || r.Application == "":
		return errors.New("the line is not a record of agrun records export")
	}
	return nil
}

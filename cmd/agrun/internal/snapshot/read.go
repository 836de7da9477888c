package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/agrun/agrun/internal/textfile"
)

// ReadAll reads one snapshot, or each .json file in and under a folder, in the order of
// their names. It gives those that it could read, and an error that names each other one.
func ReadAll(path string) ([]*Snapshot, error) {
	var files []string
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	root := path
	if info.IsDir() {
		root += string(filepath.Separator) // so that a link to a folder is followed
	}
	err = filepath.WalkDir(root, func(file string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case file != root && d.IsDir() && strings.HasPrefix(d.Name(), "."):
			return fs.SkipDir
		case d.IsDir() || file != root && (!strings.EqualFold(filepath.Ext(file), ".json") || strings.HasPrefix(d.Name(), ".")):
			return nil
		}
		files = append(files, file)
		return nil
	})
	all, problems := make([]*Snapshot, len(files)), make([]error, len(files))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		readers.Go(func() (err error) {
			if all[i], err = read(file); err != nil {
				problems[i] = fmt.Errorf("%s: %w", file, err)
			}
			return nil
		})
	}
	_ = readers.Wait() // each keeps its own error
	return slices.DeleteFunc(all, func(s *Snapshot) bool { return s == nil }), errors.Join(append(problems, err)...)
}

const maxSize = 256 << 20

func read(file string) (*Snapshot, error) {
	const wayOut = "\n    write one with: agrun describe APP --json"
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // only read
	text, err := textfile.Read(f, maxSize)
	if errors.Is(err, textfile.ErrTooLarge) {
		return nil, fmt.Errorf("not a snapshot: it is larger than %d MiB"+wayOut, maxSize>>20)
	} else if err != nil {
		return nil, err
	}
	s := &Snapshot{File: file}
	err = jsonv2.Unmarshal([]byte(text), s)
	switch {
	case s.Schema > Version:
		return nil, fmt.Errorf("the snapshot has format %d, and this agrun reads up to %d; upgrade agrun", s.Schema, Version)
	case err != nil:
		return nil, fmt.Errorf("not a snapshot: %w"+wayOut, err)
	case s.Schema < 1 || s.Application.Name == "":
		return nil, errors.New("not a snapshot: it names no schema or no application" + wayOut)
	}
	return s, nil
}

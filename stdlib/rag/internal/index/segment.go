package index

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	segmentapi "github.com/blevesearch/scorch_segment_api/v2"
	zap "github.com/blevesearch/zapx/v17"

	"github.com/agrun/agrun/stdlib/rag/internal/document"
)

// The fields of a chunk in a segment. Only textField has terms.
const (
	anchorField  = "_id"
	headingField = "heading"
	textField    = "text"
)

// A segment is an immutable batch of chunks with their postings.
type segment struct {
	name     string
	size     int64
	checksum uint32
	count    uint32
	// path is empty for a segment in memory.
	path string
	data segmentapi.Segment
}

func newSegment() *segment { return &segment{name: "index." + rand.Text() + ".zap"} }

func isSegmentName(name string) bool {
	return strings.HasPrefix(name, "index.") && strings.HasSuffix(name, ".zap") && filepath.Base(name) == name
}

// save moves a segment from memory to a file in dir.
func (s *segment) save(dir string) (err error) {
	inMemory := s.data.(*zap.SegmentBase)
	sum := crc32.NewIEEE()
	if s.size, err = writeSynced(filepath.Join(dir, s.name), summed{inMemory, sum}); err != nil {
		return err
	}
	s.checksum = sum.Sum32()
	return s.open(dir)
}

type summed struct {
	content io.WriterTo
	sum     io.Writer
}

func (s summed) WriteTo(w io.Writer) (int64, error) {
	return s.content.WriteTo(io.MultiWriter(w, s.sum))
}

func (s *segment) open(dir string) error {
	path := filepath.Join(dir, s.name)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() != s.size {
		return &damageError{"a segment is cut short"}
	}
	return guard(func() error {
		data, err := new(zap.ZapPlugin).Open(path)
		if err == nil {
			s.path, s.data = path, data
		}
		return err
	})
}

func (s *segment) close() {
	if s.data != nil {
		_ = s.data.Close() // It was only read.
	}
}

// intact reads the whole segment and compares it with its checksum.
func (s *segment) intact() bool {
	if s.path == "" {
		return true
	}
	f, err := os.Open(s.path)
	if err != nil {
		return false
	}
	defer f.Close() //nolint:errcheck // It was only read.
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, f)
	return err == nil && sum.Sum32() == s.checksum
}

func (s *segment) chunk(number uint32) (c document.Chunk, err error) {
	err = s.data.VisitStoredFields(uint64(number), func(field string, _ byte, value []byte, _ []uint64) bool {
		switch field {
		case anchorField:
			c.Anchor = string(value)
		case headingField:
			c.Heading = string(value)
		case textField:
			c.Body = string(value)
		}
		return true
	})
	if err != nil {
		return c, &damageError{err}
	}
	return c, nil
}

// A damageError says that a segment does not hold what was written to it.
type damageError struct{ cause any }

func (e *damageError) Error() string { return fmt.Sprintf("the index is damaged (%v)", e.cause) }

// guard runs read, which reads mapped segments. The library trusts their bytes,
// so damage shows as a panic or a memory fault.
func guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = &damageError{p}
		}
	}()
	return read()
}

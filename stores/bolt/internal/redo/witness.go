package redo

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/agrun/agrun/stores/bolt/internal/disk"
)

// A witness tells a last frame that was damaged from one that was torn. Its file
// names the latest frame that reached the disk, and is written after that frame's
// sync but never synced itself. So it survives any death of the process, and after
// a power failure it may lag, but never leads.
type witness struct {
	path  string
	slate *disk.Slate // nil until the first write
	buf   []byte
}

func newWitness(dir string) witness { return witness{path: filepath.Join(dir, "redo.last")} }

func appendTestimony(b []byte, id ID, number uint64) []byte {
	b = binary.LittleEndian.AppendUint64(append(b, id[:]...), number)
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)))
}

// check refuses a log that ends before a frame which it is known to have had. A
// file that is not whole, or is another store's, says nothing.
func (w *witness) check(id ID, last uint64) error {
	b, _ := os.ReadFile(w.path)
	if len(b) < len(id)+8 {
		return nil
	}
	seen := binary.LittleEndian.Uint64(b[len(id):])
	if seen <= last || !bytes.HasPrefix(b, appendTestimony(nil, id, seen)) {
		return nil
	}
	return fmt.Errorf("the log in %s is %w (it had %d records, and only %d can be read) and was left as it is\n"+
		"    put its files back, or restore a backup into an empty state directory\n"+
		"    to go on without the lost commits, and risk repeating the writes that they recorded, delete %s",
		filepath.Dir(w.path), disk.ErrDamaged, seen, last, w.path)
}

// note cannot fail the frame, which is on disk whatever happens here.
func (w *witness) note(id ID, number uint64) {
	w.buf = appendTestimony(w.buf[:0], id, number)
	if w.slate == nil {
		w.slate, _ = disk.NewSlate(w.path, w.buf)
	} else {
		w.slate.Write(w.buf)
	}
}

func (w *witness) close() {
	if w.slate != nil {
		w.slate.Close()
		w.slate = nil
	}
}

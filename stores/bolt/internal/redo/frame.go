package redo

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// A frame is a header and a payload. The header holds the store's ID, the
// frame's number, the payload's length, and a CRC-32C of those, of the payload
// and of the frame's offset in its file. The offset keeps a frame that is quoted
// inside a payload from passing for one.
const headerSize = 8 + 8 + 8 + 4

// An ID ties a log to its state file, and marks where frames begin.
type ID [8]byte

// A Frame is one batch of changes. Frames are numbered from 1 without gaps.
type Frame struct {
	Number  uint64
	Payload []byte
	File    int
	offset  int64
}

func checksum(frame []byte, offset int64) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	sum := crc32.Update(uint32(offset), table, frame[:headerSize-4])
	return crc32.Update(sum, table, frame[headerSize:])
}

// appendFrame appends the frame that belongs at offset in its file.
func appendFrame(b []byte, id ID, number uint64, payload []byte, offset int64) []byte {
	start := len(b)
	b = append(b, id[:]...)
	b = binary.LittleEndian.AppendUint64(b, number)
	b = binary.LittleEndian.AppendUint64(b, uint64(len(payload)))
	b = append(append(b, 0, 0, 0, 0), payload...)
	binary.LittleEndian.PutUint32(b[start+headerSize-4:], checksum(b[start:], offset))
	return b
}

// frameAt reads the frame at offset, if a whole and sound one is there.
func frameAt(file []byte, offset int) (Frame, bool) {
	b := file[offset:]
	if len(b) < headerSize {
		return Frame{}, false
	}
	size := binary.LittleEndian.Uint64(b[16:])
	if size == 0 || size > uint64(len(b)-headerSize) {
		return Frame{}, false
	}
	b = b[:headerSize+size]
	if binary.LittleEndian.Uint32(b[headerSize-4:]) != checksum(b, int64(offset)) {
		return Frame{}, false
	}
	return Frame{Number: binary.LittleEndian.Uint64(b[8:]), Payload: b[headerSize:], offset: int64(offset)}, true
}

// scan finds every sound frame in a file, those beyond damage included.
func scan(file []byte, id ID) []Frame {
	var frames []Frame
	for offset := 0; ; {
		i := bytes.Index(file[offset:], id[:])
		if i < 0 {
			return frames
		}
		offset += i
		if f, ok := frameAt(file, offset); ok {
			frames = append(frames, f)
			offset += headerSize + len(f.Payload)
		} else {
			offset++
		}
	}
}

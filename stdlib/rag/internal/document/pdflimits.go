package document

import "time"

// A small file can expand without bound, in so many ways that only reading it tells. So
// what reading may take is in step with the file's size, far above what a real one needs.

func pdfTime(size int) time.Duration {
	return min(10*time.Second+time.Duration(size)*time.Minute>>20, 10*time.Minute).Round(time.Second)
}

func pdfBytes(size int) uint64 { return min(96<<20+128*uint64(size), 512<<20) }

// usualMemory holds the reading of most files.
const usualMemory = 32 << 20

// A sandboxMemory is the memory of one reading. It moves at most once, where the
// runtime's own would leave a copy behind at each step of its growth.
type sandboxMemory struct {
	limit uint64
	full  func() // called when more than the limit is asked for
	bytes []byte
}

// Reallocate implements experimental.LinearMemory.
func (m *sandboxMemory) Reallocate(size uint64) []byte {
	if size > m.limit {
		m.full()
		return nil
	}
	if size > uint64(cap(m.bytes)) {
		room := m.limit
		if size <= usualMemory {
			room = usualMemory
		}
		m.bytes = append(make([]byte, 0, room), m.bytes...)
	}
	m.bytes = m.bytes[:size]
	return m.bytes
}

// Free implements experimental.LinearMemory. The collector frees the bytes.
func (*sandboxMemory) Free() {}

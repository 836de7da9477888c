package index

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
)

// magic begins a manifest. Raise its number with any change to the format, to
// chunking or to analysis: an index with another number is simply built again.
const magic = "agrun knowledge index 1\n"

var errManifest = errors.New("the manifest is damaged or of another version")

// encodeManifest writes varints and counted strings. A search from a cold start
// reads the manifest whole, and JSON would take ten times as long.
func encodeManifest(settings, folder string, s *snapshot) []byte {
	out := append(make([]byte, 0, 256+100*len(s.files)), magic...)
	number := func(values ...int64) {
		for _, v := range values {
			out = binary.AppendVarint(out, v)
		}
	}
	text := func(values ...string) {
		for _, v := range values {
			number(int64(len(v)))
			out = append(out, v...)
		}
	}
	text(settings, folder)
	number(int64(len(s.parts)))
	position := map[*segment]int64{}
	for i, p := range s.parts {
		position[p.segment] = int64(i)
		text(p.name)
		number(p.size, int64(p.checksum), int64(p.count))
	}
	number(int64(len(s.files)))
	for _, e := range s.files {
		settled := int64(0)
		if e.settled {
			settled = 1
		}
		text(e.path, e.digest, e.problem)
		number(e.stamp.Size, e.stamp.Modified, e.stamp.Changed, settled, int64(len(e.spans)))
		for _, sp := range e.spans {
			number(position[sp.segment], int64(sp.first), int64(sp.count), sp.terms, sp.weight)
		}
	}
	return binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(out))
}

// decodeManifest returns entries whose segments are not open yet, or are those
// of the same name in open.
func decodeManifest(data []byte, open map[string]*segment) (settings, folder string, files []entry, err error) {
	end := len(data) - crc32.Size
	if end < len(magic) || string(data[:len(magic)]) != magic || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return "", "", nil, errManifest
	}
	d := decoder{data: data[len(magic):end], shared: string(data[len(magic):end])}
	settings, folder = d.text(), d.text()
	segments := make([]*segment, d.count())
	for i := range segments {
		seg := &segment{name: strings.Clone(d.text()), size: d.number(), checksum: uint32(d.number()), count: uint32(d.number())}
		d.failed = d.failed || !isSegmentName(seg.name)
		if segments[i] = seg; open[seg.name] != nil {
			segments[i] = open[seg.name]
		}
	}
	files = make([]entry, d.count())
	for i := range files {
		e := &files[i]
		e.path, e.digest, e.problem = d.text(), d.text(), d.text()
		e.stamp.Size, e.stamp.Modified, e.stamp.Changed, e.settled = d.number(), d.number(), d.number(), d.number() == 1
		for range d.count() {
			at := d.number()
			if at < 0 || at >= int64(len(segments)) {
				return "", "", nil, errManifest
			}
			e.spans = append(e.spans, &span{segments[at], uint32(d.number()), uint32(d.number()), d.number(), d.number()})
		}
	}
	if d.failed {
		return "", "", nil, errManifest
	}
	return settings, folder, files, nil
}

type decoder struct {
	data   []byte
	shared string // the same bytes, so that strings need no copy each
	at     int
	failed bool
}

func (d *decoder) number() int64 {
	v, n := binary.Varint(d.data[d.at:])
	if n <= 0 {
		d.failed = true
		return 0
	}
	d.at += n
	return v
}

// count reads a number of things, each of which takes a byte or more.
func (d *decoder) count() int {
	n := d.number()
	if n < 0 || n > int64(len(d.data)-d.at) {
		d.failed = true
		return 0
	}
	return int(n)
}

func (d *decoder) text() string {
	n := d.count()
	d.at += n
	return d.shared[d.at-n : d.at]
}

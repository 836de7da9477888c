package index

import (
	"cmp"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/agrun/agrun/stdlib/rag/internal/folder"
)

// An entry is what the index knows of one file.
type entry struct {
	path  string
	stamp folder.Stamp
	// settled is false if the file must be looked at again even though its
	// stamp is the same.
	settled bool
	// digest is of the content. It is empty if the file could not be read.
	digest  string
	problem string
	spans   []*span
}

// A span is a run of one file's chunks in one segment.
type span struct {
	segment      *segment
	first, count uint32
	// terms and weight are the chunks' total length for ranking, and in bytes.
	terms, weight int64
}

// A snapshot is one immutable state of the index.
type snapshot struct {
	files []entry // sorted by path
	parts []*part
	// held are the segments to keep open, which may be more than parts use.
	held map[string]*segment

	// foreign is set if the index was made from a folder at another path. Files
	// with the same content need not be indexed again, but the rest may be
	// someone else's.
	foreign bool

	chunks int
	terms  int64
}

// canStandIn reports whether s, which may be nil, may answer during an update.
func (s *snapshot) canStandIn() bool { return s != nil && !s.foreign }

// A part is a segment as one snapshot sees it.
type part struct {
	*segment
	owners []owner         // sorted by first
	dead   *roaring.Bitmap // chunks that no file owns any more; nil if none
	live   uint32
	weight int64
}

// An owner ties a span to its file. rank numbers its first chunk among all, in
// order of path and position, to break ties the same way in any layout.
type owner struct {
	first, count uint32
	file, rank   int
}

func newSnapshot(files []entry) *snapshot {
	s := &snapshot{files: files, held: map[string]*segment{}}
	parts := map[*segment]*part{}
	for i, file := range files {
		for _, sp := range file.spans {
			p := parts[sp.segment]
			if p == nil {
				p = &part{segment: sp.segment}
				parts[sp.segment], s.held[p.name] = p, p.segment
				s.parts = append(s.parts, p)
			}
			p.owners = append(p.owners, owner{sp.first, sp.count, i, s.chunks})
			p.live += sp.count
			p.weight += sp.weight
			s.chunks += int(sp.count)
			s.terms += sp.terms
		}
	}
	for _, p := range s.parts {
		slices.SortFunc(p.owners, func(a, b owner) int { return cmp.Compare(a.first, b.first) })
		if p.live < p.count {
			p.dead = roaring.New()
			for _, o := range p.owners {
				p.dead.AddRange(uint64(o.first), uint64(o.first+o.count))
			}
			p.dead.Flip(0, uint64(p.count))
		}
	}
	return s
}

// owner returns the owner of a live chunk.
func (p *part) owner(chunk uint32) owner {
	i, found := slices.BinarySearchFunc(p.owners, chunk, func(o owner, chunk uint32) int { return cmp.Compare(o.first, chunk) })
	if !found {
		i--
	}
	return p.owners[i]
}

// matches reports whether s, which may be nil, is an index of exactly these files.
func (s *snapshot) matches(listing *folder.Listing) bool {
	return s.canStandIn() && slices.EqualFunc(s.files, listing.Files, func(e entry, f folder.File) bool {
		return e.path == f.Path && e.current(f)
	})
}

func (e *entry) current(f folder.File) bool { return e.settled && e.stamp == f.Stamp }

// only returns s without the files that are no longer listed. It keeps all of
// s's segments open.
func (s *snapshot) only(listing *folder.Listing) *snapshot {
	files := slices.DeleteFunc(slices.Clone(s.files), func(e entry) bool {
		_, listed := slices.BinarySearchFunc(listing.Files, e.path, func(f folder.File, path string) int { return strings.Compare(f.Path, path) })
		return !listed
	})
	if len(files) == len(s.files) {
		return s
	}
	masked := newSnapshot(files)
	masked.held, masked.foreign = s.held, s.foreign
	return masked
}

// verified returns s without the files that have a chunk in a damaged segment.
// It reads only the segments that intact does not know, and adds them to it.
func (s *snapshot) verified(intact map[string]bool) *snapshot {
	damaged := map[*segment]bool{}
	for _, p := range s.parts {
		if _, known := intact[p.name]; !known {
			intact[p.name] = p.intact()
		}
		if !intact[p.name] {
			damaged[p.segment] = true
		}
	}
	if len(damaged) == 0 {
		return s
	}
	return s.without(damaged)
}

func (s *snapshot) without(damaged map[*segment]bool) *snapshot {
	rest := newSnapshot(slices.DeleteFunc(slices.Clone(s.files), func(e entry) bool {
		return slices.ContainsFunc(e.spans, func(sp *span) bool { return damaged[sp.segment] })
	}))
	rest.foreign = s.foreign
	return rest
}

// closeExcept closes the segments that next does not hold. Either may be nil.
func (s *snapshot) closeExcept(next *snapshot) {
	if s == nil {
		return
	}
	for name, seg := range s.held {
		if next == nil || next.held[name] != seg {
			seg.close()
		}
	}
}

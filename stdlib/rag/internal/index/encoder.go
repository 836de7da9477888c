package index

import (
	"path"
	"strings"
	"unsafe"

	api "github.com/blevesearch/bleve_index_api"
	zap "github.com/blevesearch/zapx/v17"

	"github.com/agrun/agrun/stdlib/rag/internal/analysis"
	"github.com/agrun/agrun/stdlib/rag/internal/document"
)

// A tally counts the terms of one chunk.
type tally struct {
	analyzer *analysis.Analyzer
	terms    []*analysis.Term
	// length counts the words that carry meaning.
	length int
}

// count replaces the tally with that of a chunk. The chunk's own heading counts
// twice; the headings above it, and the file's name, once.
func (t *tally) count(file string, c document.Chunk) {
	t.reset()
	t.analyzer.Trim()
	if document.FormatOf(file) != document.JSONLines {
		t.add(strings.TrimSuffix(file, path.Ext(file)))
		t.length = 0
	}
	t.add(c.Heading)
	t.add(c.Heading[strings.LastIndex(c.Heading, " > ")+1:])
	t.add(c.Body)
	t.length = max(t.length, 1)
}

func (t *tally) add(text string) {
	note := func(term *analysis.Term) {
		if term.Count++; term.Count == 1 {
			t.terms = append(t.terms, term)
		}
	}
	t.analyzer.Tokens(text, func(token analysis.Token) {
		for _, term := range token.Parts {
			if note(term); !term.Stop {
				t.length++
			}
		}
		for _, term := range token.Also {
			note(term)
		}
	})
}

func (t *tally) reset() {
	for _, term := range t.terms {
		term.Count = 0
	}
	t.terms, t.length = t.terms[:0], 0
}

// An encoder turns batches into segments. It reuses its memory from one to the
// next.
type encoder struct {
	tally
	records []*record
	// frequencies[n] stands for any term that occurs n times: the segment
	// writer reads nothing else from it.
	frequencies map[int]*api.TokenFreq
}

func (e *encoder) encode(b *batch) (err error) {
	docs := make([]api.Document, len(b.chunks))
	for _, piece := range b.pieces {
		for i := piece.first; i < piece.first+piece.count; i++ {
			e.count(piece.file, b.chunks[i])
			piece.terms += int64(e.length)
			if int(i) == len(e.records) {
				e.records = append(e.records, &record{terms: make(api.TokenFrequencies, len(e.terms))})
			}
			docs[i] = e.fill(e.records[i], b.chunks[i])
		}
	}
	b.segment.count = uint32(len(docs))
	b.segment.data, _, err = new(zap.ZapPlugin).New(docs)
	return err
}

func (e *encoder) fill(r *record, c document.Chunk) *record {
	clear(r.terms)
	for _, term := range e.terms {
		frequency := e.frequencies[term.Count]
		if frequency == nil {
			frequency = new(api.TokenFreq)
			frequency.SetFrequency(term.Count)
			e.frequencies[term.Count] = frequency
		}
		r.terms[term.Text] = frequency
	}
	r.fields = [...]field{
		{name: anchorField, value: c.Anchor},
		{name: headingField, value: c.Heading},
		{name: textField, value: c.Body, terms: r.terms, length: e.length},
	}
	return r
}

// record and field present an analysed chunk to bleve's segment writer.
type record struct {
	fields [3]field
	terms  api.TokenFrequencies
}

func (r *record) VisitFields(visit api.FieldVisitor) {
	for i := range r.fields {
		visit(&r.fields[i])
	}
}

func (r *record) ID() string                             { return r.fields[0].value }
func (*record) Size() int                                { return 0 }
func (*record) VisitComposite(api.CompositeFieldVisitor) {}
func (*record) HasComposite() bool                       { return false }
func (*record) NumPlainTextBytes() uint64                { return 0 }
func (*record) AddIDField()                              {}
func (*record) StoredFieldsBytes() uint64                { return 0 }
func (*record) Indexed() bool                            { return true }

type field struct {
	name, value string
	terms       api.TokenFrequencies
	length      int
}

// Value is only read by the segment writer, so it needs no copy.
func (f *field) Value() []byte { return unsafe.Slice(unsafe.StringData(f.value), len(f.value)) }

func (f *field) Name() string                                   { return f.name }
func (f *field) AnalyzedLength() int                            { return f.length }
func (f *field) AnalyzedTokenFrequencies() api.TokenFrequencies { return f.terms }
func (*field) Options() api.FieldIndexingOptions                { return api.IndexField | api.StoreField }
func (*field) ArrayPositions() []uint64                         { return nil }
func (*field) EncodedFieldType() byte                           { return 't' }
func (*field) Analyze()                                         {}
func (*field) NumPlainTextBytes() uint64                        { return 0 }

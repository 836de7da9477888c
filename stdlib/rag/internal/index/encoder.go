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
//
// Stop words would be a fifth of the index. They are kept only where a question
// of nothing else has a fair target: in names, headings ("Who we are") and code.
func (t *tally) count(file string, c document.Chunk) {
	t.reset()
	t.analyzer.Trim()
	format := document.FormatOf(file)
	if format != document.JSONLines {
		t.add(strings.TrimSuffix(file, path.Ext(file)), true)
		t.length = 0
	}
	t.add(c.Heading, true)
	t.add(c.Heading[strings.LastIndex(c.Heading, " > ")+1:], true)
	t.add(c.Body, format == document.Code)
	t.length = max(t.length, 1)
}

func (t *tally) add(text string, withStopWords bool) {
	note := func(term *analysis.Term) {
		if term.Count++; term.Count == 1 {
			t.terms = append(t.terms, term)
		}
	}
	t.analyzer.Tokens(text, func(token analysis.Token) {
		for _, term := range token.Parts {
			if !term.Stop {
				t.length++
			}
			if !term.Stop || withStopWords {
				note(term)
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
	counts []termCount
	// frequencies[n] stands for any term that occurs n times: the segment
	// writer reads nothing else from it.
	frequencies []*api.TokenFreq
	// The segment writer wants a map of each chunk's terms, and is done with
	// one before it asks for the next. A map for each would be most of the
	// memory that indexing takes, so they take turns with this one.
	shared api.TokenFrequencies
	wide   bool
}

type termCount struct {
	term      string
	frequency *api.TokenFreq
}

func (e *encoder) encode(b *batch) (err error) {
	records := make([]record, len(b.chunks))
	docs := make([]api.Document, len(b.chunks))
	e.counts = e.counts[:0]
	for _, piece := range b.pieces {
		for i := piece.first; i < piece.first+piece.count; i++ {
			c, from := b.chunks[i], len(e.counts)
			e.count(piece.file, c)
			piece.terms += int64(e.length)
			for _, term := range e.terms {
				e.counts = append(e.counts, termCount{term.Text, e.frequency(term.Count)})
			}
			records[i].fields = [...]field{
				{name: anchorField, value: c.Anchor},
				{name: headingField, value: c.Heading},
				{name: textField, value: c.Body, encoder: e, from: from, to: len(e.counts), length: e.length},
			}
			docs[i] = &records[i]
		}
	}
	b.segment.count = uint32(len(docs))
	b.segment.data, _, err = new(zap.ZapPlugin).New(docs)
	return err
}

func (e *encoder) frequency(n int) *api.TokenFreq {
	for len(e.frequencies) <= n {
		frequency := new(api.TokenFreq)
		frequency.SetFrequency(len(e.frequencies))
		e.frequencies = append(e.frequencies, frequency)
	}
	return e.frequencies[n]
}

// record and field present an analysed chunk to bleve's segment writer.
type record struct{ fields [3]field }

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
	// The field's terms, if it has any, are encoder.counts[from:to].
	encoder          *encoder
	from, to, length int
}

func (f *field) AnalyzedTokenFrequencies() api.TokenFrequencies {
	if f.encoder == nil {
		return nil
	}
	e := f.encoder
	// One long chunk must not leave a large map for all the others to walk.
	if clear(e.shared); e.shared == nil || f.to-f.from > 400 || e.wide {
		e.shared, e.wide = make(api.TokenFrequencies, f.to-f.from), f.to-f.from > 400
	}
	for _, c := range e.counts[f.from:f.to] {
		e.shared[c.term] = c.frequency
	}
	return e.shared
}

// Value is only read by the segment writer, so it needs no copy.
func (f *field) Value() []byte { return unsafe.Slice(unsafe.StringData(f.value), len(f.value)) }

func (f *field) Name() string                    { return f.name }
func (f *field) AnalyzedLength() int             { return f.length }
func (*field) Options() api.FieldIndexingOptions { return api.IndexField | api.StoreField }
func (*field) ArrayPositions() []uint64          { return nil }
func (*field) EncodedFieldType() byte            { return 't' }
func (*field) Analyze()                          {}
func (*field) NumPlainTextBytes() uint64         { return 0 }

// Package document reads one file into chunks: passages that follow the file's
// own sections, are small enough to show a model, and can be cited. Which files
// to read is left to package folder, and what words they hold to package
// analysis.
package document

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/yuin/goldmark/parser"

	"github.com/agrun/agrun/internal/words"
)

// A Chunk is one passage of a file.
type Chunk struct {
	// Anchor says where in the file the passage is: a heading's slug,
	// "page=3", "row=2", "L10-L24" or a record's id. It is empty for the top.
	Anchor string
	// Heading is the path of headings above the passage, or a record's title.
	Heading string
	Body    string
}

// Text returns the passage under its heading path.
func (c Chunk) Text() string {
	if c.Heading == "" || c.Body == "" {
		return c.Heading + c.Body
	}
	return c.Heading + "\n\n" + c.Body
}

// A Format is a way of reading a file.
type Format int

const (
	// Unknown is anything that is not named below.
	Unknown Format = iota
	// Office is a document that people expect to search but that has no reader.
	Office
	Markdown
	Text
	Code
	HTML
	PDF
	CSV
	JSONLines
)

// FormatOf tells a file's format from its name, in any letter case.
//
// Settings files (JSON, YAML, TOML, INI) are Unknown, because they so often
// hold credentials.
func FormatOf(name string) Format {
	base := strings.ToLower(path.Base(name))
	switch path.Ext(base) {
	case ".md", ".markdown", ".mdx", ".mdown", ".mkd", ".rmd", ".qmd":
		return Markdown
	case ".txt", ".text", ".rst", ".adoc", ".asciidoc", ".org", ".tex":
		return Text
	case ".html", ".htm", ".xhtml":
		return HTML
	case ".pdf":
		return PDF
	case ".csv", ".tsv":
		return CSV
	case ".jsonl", ".ndjson":
		return JSONLines
	case ".go", ".py", ".pyi", ".star", ".bzl", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte",
		".java", ".kt", ".kts", ".scala", ".groovy", ".clj", ".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp",
		".cs", ".fs", ".vb", ".m", ".mm", ".swift", ".rs", ".zig", ".dart", ".rb", ".php", ".pl", ".pm", ".lua",
		".r", ".jl", ".hs", ".ml", ".ex", ".exs", ".erl", ".sh", ".bash", ".zsh", ".ps1", ".bat", ".sql",
		".proto", ".graphql", ".css", ".scss", ".tf", ".nix", ".cmake", ".mk":
		return Code
	case ".doc", ".docx", ".odt", ".rtf", ".pages", ".ppt", ".pptx", ".odp", ".xls", ".xlsx", ".ods", ".epub":
		return Office
	}
	switch base {
	case "readme", "license", "licence", "notice", "changelog", "faq":
		return Text
	case "makefile", "dockerfile":
		return Code
	}
	return Unknown
}

// MaxSize bounds a file that is read whole, and one line of JSON Lines. CSV and
// JSON Lines files are streamed, and may be of any size.
const MaxSize = 64 << 20

// Skipped is the error for a file that was read but for some of its lines or pages. The
// chunks that were emitted stand.
type Skipped struct {
	Unit  string // "line" or "page"
	Count int
	First error
}

func (s *Skipped) Error() string {
	if s.Count == 1 {
		return fmt.Sprintf("%v; the other %ss are indexed", s.First, s.Unit)
	}
	return fmt.Sprintf("%v; that %s and %d more are left out, the others are indexed", s.First, s.Unit, s.Count-1)
}

// A Reader reads files into chunks. Several goroutines may use one at once.
type Reader struct {
	size   int
	blocks parser.Parser
	pdf    pdfReader
}

// NewReader returns a Reader whose chunks have at most chunkSize characters of
// body. If cacheDir is not empty, the Reader may keep there what makes the next
// one start faster.
func NewReader(chunkSize int, cacheDir string) *Reader {
	return &Reader{size: chunkSize, blocks: newBlockParser(), pdf: pdfReader{cacheDir: cacheDir}}
}

// Close frees what reading PDFs has taken.
func (r *Reader) Close() { r.pdf.close() }

// Read calls emit for each chunk of src, in order. After any error but
// *Skipped, the caller must discard the chunks. Errors are worded for the
// file's owner and do not name the file.
func (r *Reader) Read(ctx context.Context, format Format, src io.Reader, emit func(Chunk)) (err error) {
	defer func() {
		// Parsers meet files of every sort. One file must not end the process.
		if p := recover(); p != nil {
			err = fmt.Errorf("it could not be parsed: %v", p)
		}
	}()
	switch format {
	case Unknown, Office:
		return errors.New("this format cannot be read; save it as PDF, HTML, CSV or text")
	case PDF:
		return r.readPDF(ctx, src, emit)
	case CSV:
		return r.readCSV(Decode(src), emit)
	case JSONLines:
		return r.readJSONLines(Decode(src), emit)
	}
	text, err := readAll(Decode(src))
	if err != nil {
		return err
	}
	switch format {
	case Markdown:
		return r.readMarkdown(text, emit)
	case HTML:
		return r.readHTML(ctx, text, emit)
	}
	r.readPlain(tidy(string(text)), format == Code, emit)
	return nil
}

func readAll(src io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(src, MaxSize+1))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it is larger than %d MiB; split it into several files", MaxSize>>20)
	}
	return data, err
}

// emitProse emits text, which has no markup, in as many chunks as it needs.
func (r *Reader) emitProse(anchor, heading, text string, emit func(Chunk)) {
	text = strings.TrimSpace(tidy(text))
	if text == "" && heading == "" {
		return
	}
	heading = clip(heading)
	for body := range cut(text, r.size) {
		emit(Chunk{Anchor: anchor, Heading: heading, Body: body})
	}
}

// clip puts a heading on one line and bounds it, since each chunk repeats it.
func clip(heading string) string {
	const maxHeading = 500
	heading = strings.Join(strings.Fields(heading), " ")
	return words.Head(heading, maxHeading)
}

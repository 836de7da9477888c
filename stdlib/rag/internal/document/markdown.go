package document

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
	"go.yaml.in/yaml/v3"
)

func (r *Reader) readMarkdown(source []byte, emit func(Chunk)) error {
	title, source := cutFrontMatter(source)
	return r.readSections(title, source, func(s string) string { return s }, emit)
}

// readSections chunks Markdown by its headings. Text outside code blocks passes
// through clean.
func (r *Reader) readSections(title string, source []byte, clean func(string) string, emit func(Chunk)) error {
	source = []byte(tidy(string(source)))
	limits := &blockLimits{Context: parser.NewContext()}
	root := r.blocks.Parse(text.NewReader(source), parser.WithContext(limits))
	if limits.err != nil {
		return limits.err
	}
	startOf := func(n ast.Node) int {
		if n == nil {
			return len(source)
		}
		return bytes.LastIndexByte(source[:min(max(n.Pos(), 0), len(source))], '\n') + 1
	}
	if hasOwnTitle(root) {
		title = ""
	}
	o := outline{size: r.size, title: clip(title), emit: emit, slugs: map[string]int{}}
	for n := root.FirstChild(); n != nil; n = n.NextSibling() {
		start := startOf(n)
		raw := trimBlankLines(string(source[start:max(start, startOf(n.NextSibling()))]))
		switch n := n.(type) {
		case *ast.Heading:
			words, id := headingText(n.Lines().Value(source))
			o.heading(n.Level, words, id)
		case *ast.ThematicBreak:
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			o.block(raw)
		case *ast.HTMLBlock:
			if n.HTMLBlockType == ast.HTMLBlockType2 {
				// A comment is not meant for readers.
				_, raw, _ = strings.Cut(raw, "-->")
			}
			o.block(strings.TrimSpace(raw))
		default:
			o.block(clean(raw))
		}
	}
	o.heading(0, "", "")
	return nil
}

// newBlockParser returns a parser that finds only where blocks begin. They are
// shown as they were written, so nothing inline matters.
func newBlockParser() parser.Parser {
	blocks := parser.DefaultBlockParsers()
	for i, block := range blocks {
		if block.Value == parser.NewParagraphParser() {
			blocks[i].Value = shortParagraphs{parser.NewParagraphParser()}
		}
		blocks[i].Value = limitedBlocks{blocks[i].Value.(parser.BlockParser)}
	}
	return parser.NewParser(parser.WithBlockParsers(blocks...))
}

// shortParagraphs keeps only the start of each paragraph, which the parser would
// go on to scan a byte at a time, unless the next line may make it a heading.
type shortParagraphs struct{ parser.BlockParser }

func (p shortParagraphs) Close(node ast.Node, reader text.Reader, pc parser.Context) {
	p.BlockParser.Close(node, reader, pc)
	if next, _ := reader.PeekLine(); node.Lines().Len() > 0 && !bytes.ContainsAny(next, "=-") {
		start := node.Lines().At(0).Start
		node.Lines().Clear()
		node.Lines().Append(text.NewSegment(start, start+1))
	}
}

// hasOwnTitle reports whether the first heading is the only one of level 1.
func hasOwnTitle(root ast.Node) bool {
	found := false
	for n := root.FirstChild(); n != nil; n = n.NextSibling() {
		if heading, ok := n.(*ast.Heading); ok {
			if found == (heading.Level == 1) {
				return false
			}
			found = true
		}
	}
	return found
}

// blockLimits is the context of one parse. It refuses so many blocks, or ones nested so
// deeply, that parsing them would take time or memory out of all proportion.
type blockLimits struct {
	parser.Context
	opened int
	err    error
}

type limitedBlocks struct{ parser.BlockParser }

func (p limitedBlocks) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	const maxBlocks, maxNesting = 1_000_000, 128
	limits := pc.(*blockLimits)
	if limits.err != nil {
		return nil, parser.NoChildren
	}
	node, state := p.BlockParser.Open(parent, reader, pc)
	if node == nil {
		return nil, state
	}
	depth := 0
	for n := parent; n.Parent() != nil; n = n.Parent() {
		if n.Kind() != ast.KindList { // its item counts
			depth++
		}
	}
	if limits.opened++; limits.opened > maxBlocks {
		limits.err = errors.New("it has more than a million headings, paragraphs and list items; split it into several files")
	} else if line, _ := reader.Position(); depth > maxNesting {
		limits.err = fmt.Errorf("line %d nests quotes or lists more than %d deep", line+1, maxNesting)
	}
	return node, state
}

// cutFrontMatter removes YAML or TOML front matter, and returns its title.
// Prose between two rules is not front matter.
func cutFrontMatter(source []byte) (title string, rest []byte) {
	const maxFrontMatter = 64 << 10
	trimmed := bytes.TrimLeft(source, " \t\n")
	first, body, _ := bytes.Cut(trimmed, []byte("\n"))
	fence := string(bytes.TrimSpace(first))
	if fence != "---" && fence != "+++" {
		return "", source
	}
	end := 0
	for line := range bytes.Lines(body) {
		if closer := string(bytes.TrimSpace(line)); closer == fence || fence == "---" && closer == "..." {
			if title, ok := frontMatterTitle(body[:end], fence); ok {
				return title, body[end+len(line):]
			}
			break
		}
		if end += len(line); end > maxFrontMatter {
			break
		}
	}
	return "", source
}

// frontMatterTitle goes line by line, because front matter is often not quite
// valid ("title: Refunds: a guide") and is still not part of the text.
func frontMatterTitle(matter []byte, fence string) (title string, ok bool) {
	separator := ":"
	if fence == "+++" {
		separator = "="
	}
	for line := range strings.Lines(string(matter)) {
		key, value, found := strings.Cut(line, separator)
		if key = strings.TrimRight(key, " \t"); !found || strings.ContainsAny(key, " \t") {
			if first := strings.TrimSpace(line); !ok && !found && first != "" && !strings.ContainsAny(first[:1], "#[") {
				return "", false // it begins with prose
			}
			continue
		}
		ok = true
		if strings.EqualFold(key, "title") && title == "" && yaml.Unmarshal([]byte(value), &title) != nil {
			title = strings.TrimSpace(value)
		}
	}
	return title, ok || len(bytes.TrimSpace(matter)) == 0
}

// headingText returns a heading's words without markup, and its {#id}.
func headingText(source []byte) (words, id string) {
	source = bytes.TrimSpace(source[:min(len(source), 2000)])
	if i := bytes.LastIndex(source, []byte("{#")); i >= 0 && bytes.HasSuffix(source, []byte("}")) {
		id, _, _ = strings.Cut(string(source[i+2:len(source)-1]), " ")
		source = source[:i]
	}
	if !bytes.ContainsAny(source, "*_`[<\\&") {
		return clip(string(source)), id
	}
	root := parser.NewParser(
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 1)),
		parser.WithInlineParsers(parser.DefaultInlineParsers()...),
	).Parse(text.NewReader(source))
	var plain strings.Builder
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // The visitor never fails.
		switch n := n.(type) {
		case *ast.Text:
			if entering && n.IsRaw() {
				plain.Write(n.Value(source))
			} else if entering {
				plain.WriteString(unescape(string(n.Value(source))))
			} else if n.SoftLineBreak() {
				plain.WriteByte(' ')
			}
		case *ast.AutoLink:
			if entering {
				plain.Write(n.Label(source))
			}
		}
		return ast.WalkContinue, nil
	})
	return clip(plain.String()), id
}

// unescape resolves Markdown's backslashes and entities.
func unescape(markdown string) string {
	return html.UnescapeString(string(util.UnescapePunctuations([]byte(markdown))))
}

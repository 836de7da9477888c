package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/agrun/agrun/stdlib/scenario"
)

// The tests in docs*_test.go check every example in the manual. What a fragment
// takes for granted stands in testdata/docs: in common.txtar, or in PAGE.txtar.

const repository = "../.."

// A manualPage is what the tests need of one Markdown file.
type manualPage struct {
	name    string // from the repository's root
	blocks  []codeBlock
	spans   []string // of inline code
	links   []string
	anchors []string
}

type codeBlock struct {
	place    string // as page:line
	language string
	note     string // what follows the language, which readers do not see
	text     string
}

func readManual(t *testing.T) (pages []*manualPage) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "examples/*/README.md"} {
		names, _ := fs.Glob(os.DirFS(repository), pattern)
		for _, name := range names {
			pages = append(pages, readManualPage(t, name))
		}
	}
	if len(pages) == 0 {
		t.Fatal("the manual is missing")
	}
	return pages
}

func readManualPage(t *testing.T, name string) *manualPage {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(repository, name))
	if err != nil {
		t.Fatal(err)
	}
	p, notInSlug, headings := &manualPage{name: name}, regexp.MustCompile(`[^\pL\pN_ -]`), map[string]int{}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.FencedCodeBlock:
			line := 1 + strings.Count(string(source[:n.Lines().At(0).Start]), "\n")
			b := codeBlock{place: fmt.Sprintf("%s:%d", name, line), text: string(n.Lines().Value(source))}
			if n.Info != nil {
				b.language, b.note, _ = strings.Cut(string(n.Info.Value(source)), " ")
			}
			p.blocks = append(p.blocks, b)
		case *ast.CodeSpan:
			p.spans = append(p.spans, inlineText(n, source))
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.Heading:
			slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(inlineText(n, source)), ""), " ", "-")
			if headings[slug]++; headings[slug] > 1 {
				slug = fmt.Sprintf("%s-%d", slug, headings[slug]-1)
			}
			p.anchors = append(p.anchors, slug)
		}
		return ast.WalkContinue, nil
	})
	return p
}

func inlineText(n ast.Node, source []byte) (all string) {
	if leaf, ok := n.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		all += inlineText(child, source)
	}
	return all
}

// in gives the page's blocks in a language, less the files that the tutorial's own test writes and runs.
func (p *manualPage) in(language string) []codeBlock {
	return slices.DeleteFunc(slices.Clone(p.blocks), func(b codeBlock) bool {
		return b.language != language || p.name == tutorial && b.note != ""
	})
}

// context gives the files that the page's examples take for granted: the common ones, then its own.
func (p *manualPage) context(t *testing.T) (files []txtar.File) {
	t.Helper()
	for _, name := range []string{"common", strings.TrimSuffix(filepath.Base(p.name), ".md")} {
		archive, err := txtar.ParseFile(filepath.Join(repository, "testdata/docs", name+".txtar"))
		if err == nil {
			files = append(files, archive.Files...)
		} else if !errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
	}
	return files
}

func TestDocsLinks(t *testing.T) {
	for _, p := range readManual(t) {
		for _, link := range p.links {
			if strings.Contains(link, "://") {
				continue
			}
			target, anchor, _ := strings.Cut(link, "#")
			if target = filepath.Join(filepath.Dir(p.name), target); strings.HasPrefix(link, "#") {
				target = p.name
			}
			if !exists(filepath.Join(repository, target)) {
				t.Errorf("%s links to %s, which is not there", p.name, link)
			} else if anchor != "" && !slices.Contains(readManualPage(t, target).anchors, anchor) {
				t.Errorf("%s links to %s, and there is no such heading", p.name, link)
			}
		}
	}
}

// A block in a language that no test knows would go unchecked, and so would a mistyped one.
func TestDocsLanguages(t *testing.T) {
	for _, p := range readManual(t) {
		for _, b := range p.blocks {
			switch b.language {
			case "json":
				if !json.Valid([]byte(b.text)) {
					t.Errorf("%s is not JSON", b.place)
				}
			case "python", "go", "sh", "console", "txtar":
			case "", "text", "markdown", "mermaid": // output, and prose
			default:
				t.Errorf("%s: no test checks blocks of %s", b.place, b.language)
			}
		}
	}
}

func TestDocsScenarios(t *testing.T) {
	dir := t.TempDir()
	for _, p := range readManual(t) {
		for _, b := range p.in("txtar") {
			archive := txtar.Parse([]byte(b.text))
			archive.Files = append(p.context(t), archive.Files...)
			name := strings.ReplaceAll(filepath.Base(b.place), ":", "-") + ".txtar"
			if err := os.WriteFile(filepath.Join(dir, name), txtar.Format(archive), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	testscript.Run(t, scenario.Params(testscript.Params{Dir: dir, Setup: setup}))
}

func TestDocsCommands(t *testing.T) {
	invocation := regexp.MustCompile(`(?m)(?:^|^\$ |^exec |^exits \d+ |^kill-at \S+ |&& |\$\(|<\(|go run \./cmd/)agrun ((?:'[^']*'|"[^"]*"|[^\n#()&;<>])*)`)
	grouped := regexp.MustCompile(`^(runs|rag|records|hub) [a-z]`)
	checked := 0
	for _, p := range readManual(t) {
		texts := slices.Clone(p.spans)
		for _, b := range slices.Concat(p.in("sh"), p.in("console"), p.in("txtar"), p.in("")) {
			texts = append(texts, strings.ReplaceAll(b.text, "\\\n", " "))
		}
		for _, text := range texts {
			if grouped.MatchString(text) {
				text = "agrun " + text
			}
			for _, match := range invocation.FindAllStringSubmatch(text, -1) {
				if checked++; checkInvocation(match[1]) != nil {
					t.Errorf("%s: agrun %s: %v", p.name, match[1], checkInvocation(match[1]))
				}
			}
		}
	}
	if checked == 0 || checkInvocation("runs lsit") == nil || checkInvocation("serve --port 1") == nil || checkInvocation("srve") == nil {
		t.Error("this test cannot fail")
	}
}

// checkInvocation checks the command and flags of a line, which may be a synopsis with [OPTIONS].
func checkInvocation(line string) error {
	line, _, _ = strings.Cut(regexp.MustCompile(`'[^']*'|"[^"]*"`).ReplaceAllString(line, "TEXT"), " | ")
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t[]|", r) })
	root := new(cli).rootCommand()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	isName := regexp.MustCompile(`^[a-z]+$`).MatchString
	if len(words) > 0 && !isName(words[0]) && !strings.HasPrefix(words[0], "-") {
		words = slices.Insert(words, 0, "run")
	}
	cmd, rest, err := root.Find(words)
	if err != nil {
		return err
	}
	if cmd.HasSubCommands() && len(rest) > 0 && isName(rest[0]) {
		return fmt.Errorf("%s has no command %s", cmd.Name(), rest[0])
	}
	cmd.InitDefaultHelpFlag()
	for _, word := range rest {
		name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if strings.HasPrefix(word, "-") && name != "" && cmd.Flag(name) == nil && (len(name) > 1 || cmd.Flags().ShorthandLookup(name) == nil) {
			return fmt.Errorf("%s has no flag %s", cmd.Name(), word)
		}
	}
	return nil
}

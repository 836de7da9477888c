package document

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// readHTML chunks the content of a page as Markdown.
func (r *Reader) readHTML(ctx context.Context, source []byte, emit func(Chunk)) error {
	page, err := html.Parse(bytes.NewReader(source))
	if err != nil {
		return fmt.Errorf("it is not valid HTML: %w", err)
	}
	title := ""
	if n := element(page, "title"); n != nil {
		title = dom.CollectText(n)
	}
	if main := element(page, "main"); main != nil {
		page = main
	}
	prune(page)
	simplify(page, 0)
	markdown, err := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(),
		table.NewTablePlugin(
			table.WithHeaderPromotion(true),
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
			table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal),
		),
	)).ConvertNode(page, converter.WithContext(ctx))
	if err != nil {
		return fmt.Errorf("its HTML could not be converted: %w", err)
	}
	return r.readSections(title, markdown, unescape, emit)
}

func element(root *html.Node, name string) *html.Node {
	for n := range root.Descendants() {
		if isElement(n, name) && !isHidden(n) {
			return n
		}
	}
	return nil
}

// prune leaves what a person reads: no menus, hidden parts or link targets, and
// an image's description in place of the image.
func prune(root *html.Node) {
	for _, n := range slices.Collect(root.Descendants()) {
		if n.Type != html.ElementNode {
			continue
		}
		switch {
		case isHidden(n), n.Data == "nav", n.Data == "svg", n.Data == "template", dom.GetAttributeOr(n, "role", "") == "navigation":
			dom.RemoveNode(n)
		case n.Data == "a" && strings.Trim(dom.CollectText(n), "#¶§ \n\u200b") == "" && element(n, "img") == nil:
			dom.RemoveNode(n)
		case n.Data == "a":
			dom.UnwrapNode(n)
		case n.Data == "img":
			dom.ReplaceNode(n, &html.Node{Type: html.TextNode, Data: " " + dom.GetAttributeOr(n, "alt", "") + " "})
		case n.Data == "td", n.Data == "th":
			// Cells of a layout table, which is not converted, must not run together.
			n.AppendChild(&html.Node{Type: html.TextNode, Data: " "})
		}
	}
}

// isHidden is false of a folded section, which a browser's search opens.
func isHidden(n *html.Node) bool {
	how, hidden := dom.GetAttribute(n, "hidden")
	return hidden && !strings.EqualFold(how, "until-found")
}

// simplify rewrites what the converter would take quadratic time over, and keeps its
// words: runs of text nodes, deep indentation and sparse tables.
func simplify(parent *html.Node, indents int) {
	const maxIndents = 16
	if isElement(parent, "blockquote", "ul", "ol") {
		if indents++; indents > maxIndents {
			rename(parent, atom.Div)
		}
	} else if isElement(parent, "table") {
		boundTable(parent)
	}
	for n := range parent.ChildNodes() {
		if n.Type == html.TextNode && n.NextSibling != nil && n.NextSibling.Type == html.TextNode {
			run := []string{n.Data}
			for next := n.NextSibling; next != nil && next.Type == html.TextNode; next = n.NextSibling {
				run = append(run, next.Data)
				parent.RemoveChild(next)
			}
			n.Data = strings.Join(run, "")
		}
		simplify(n, indents)
	}
}

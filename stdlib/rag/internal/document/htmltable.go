package document

import (
	"slices"
	"strconv"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// boundTable keeps a table's cost in proportion to its cells. The converter lays out a
// full grid, which spans or one very wide row can make far larger.
func boundTable(table *html.Node) {
	const maxSpanned, slack = 10_000, 10
	var cells, rows []*html.Node
	width, spanned := 0, 0
	for row := range table.Descendants() {
		if !isElement(row, "tr") {
			continue
		}
		rows = append(rows, row)
		before := len(cells)
		for c := range row.ChildNodes() {
			if isElement(c, "td", "th") {
				cells = append(cells, c)
				spanned += span(c, "colspan")*span(c, "rowspan") - 1
			}
		}
		width = max(width, len(cells)-before)
	}
	if spanned > maxSpanned || (width+spanned)*len(rows) > maxSpanned*100+slack*len(cells) {
		for _, c := range cells {
			c.Attr = nil
		}
	}
	if width*len(rows) > maxSpanned+slack*len(cells) {
		for _, n := range append(rows, table) {
			rename(n, atom.Div)
		}
	}
}

func span(cell *html.Node, attribute string) int {
	n, _ := strconv.Atoi(dom.GetAttributeOr(cell, attribute, "")) // what is no number spans one cell
	return min(max(n, 1), 1<<15)
}

func isElement(n *html.Node, names ...string) bool {
	return n.Type == html.ElementNode && n.Namespace == "" && slices.Contains(names, n.Data)
}

func rename(n *html.Node, to atom.Atom) { n.Data, n.DataAtom = to.String(), to }

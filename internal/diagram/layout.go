package diagram

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agrun/agrun/internal/words"
)

// A Graph is a component's flow, laid out from top to bottom in pixels. A flow is a
// tree of rows and columns, so no two of its edges need to cross.
type Graph struct {
	Name   string  `json:"name"`
	Width  int     `json:"width"`
	Height int     `json:"height"`
	Boxes  []Box   `json:"boxes"`
	Frames []Frame `json:"frames"` // outer ones first
	Edges  []Edge  `json:"edges"`
}

// A Rect is a place and a size.
type Rect struct {
	X int `json:"x"`
	Y int `json:"y"`
	W int `json:"w"`
	H int `json:"h"`
}

// A Box is a node that edges meet.
type Box struct {
	Rect
	Node   string `json:"node,omitempty"` // the ID of the Node
	Kind   string `json:"kind"`           // a Node's, or input, output, join or on_error
	Label  string `json:"label"`
	Detail string `json:"detail,omitempty"`
	Source string `json:"source,omitempty"`
	Frame  int    `json:"frame"` // the index of the frame around it, or -1
}

// A Frame is a step, an each or a loop, around the boxes of its body.
type Frame Box

// An Edge leads from one box to another, by their indexes.
type Edge struct {
	From    int      `json:"from"`
	To      int      `json:"to"`
	Label   string   `json:"label,omitempty"`
	LabelAt [2]int   `json:"label_at"`
	Dashed  bool     `json:"dashed,omitempty"` // taken on an error, or for another visit
	Points  [][2]int `json:"points"`
}

const (
	boxHeight, pillHeight = 46, 28
	rowGap, forkGap       = 32, 36
	columnGap, margin     = 24, 16
	frameTop, framePad    = 16, 20
	letterWidth           = 8
	smallLetterWidth      = 7
	maxLetters            = 44
)

// Layout places a component's flow. One that has none is a single box.
func Layout(c *Component) *Graph {
	flow := c.Graph
	if flow == nil {
		flow = &Node{Kind: c.Kind, Name: c.Name, Source: c.Source, Options: c.Models, Uses: c.Uses}
	}
	l := &layout{Graph: &Graph{Name: c.Name, Frames: []Frame{}}, frame: -1, widths: map[*Node]int{}}
	in, out := pill("input", c.InputType), pill("output", c.OutputType)
	l.Width = max(l.width(flow), in.W, out.W) + 2*margin
	middle := l.Width / 2
	ends, y := l.box(in, middle, margin, nil)
	ends, y = l.place(flow, middle, y, ends)
	if len(ends) > 0 {
		_, y = l.box(out, middle, y, ends)
	}
	l.Height = y - rowGap + margin
	return l.Graph
}

type layout struct {
	*Graph
	frame  int
	widths map[*Node]int
}

func shorten(text string) string {
	return words.Fit(strings.Join(strings.Fields(text), " "), maxLetters)
}

func textWidth(text string, letter int) int {
	wide := (len(text) - utf8.RuneCountInString(text)) / 2 // letters of three bytes are about twice as wide
	return (utf8.RuneCountInString(text)+wide)*letter + 24
}

func pill(kind, label string) Box {
	label = shorten(label)
	return Box{Kind: kind, Label: label, Rect: Rect{W: textWidth(label, letterWidth), H: pillHeight}}
}

// details says what the node's name does not.
// Details gives what a drawing says under a node's name.
func (n *Node) Details() (details []string) {
	if n.Kind != strings.TrimRight(n.Name, "#0123456789") {
		details = append(details, n.Kind)
	}
	details = append(details, n.Options...)
	if uses := slices.DeleteFunc(slices.Clone(n.Uses), func(u string) bool { return u == n.Component }); len(uses) > 0 {
		details = append(details, "calls "+strings.Join(uses, ", "))
	}
	return details
}

func boxOf(n *Node) Box {
	b := pill(n.Kind, cmp.Or(n.Name, n.Kind))
	b.Node, b.Source, b.Detail = n.ID, n.Source, shorten(strings.Join(n.Details(), " · "))
	if b.Detail != "" {
		b.W, b.H = max(b.W, textWidth(b.Detail, smallLetterWidth)), boxHeight
	}
	return b
}

// errorPaths gives the ways on from a node that has on_error: first the plain one.
func errorPaths(n *Node) []Branch { return append([]Branch{{}}, n.OnError...) }

func (l *layout) width(n *Node) int {
	if n == nil {
		return 0
	}
	w, known := l.widths[n]
	if known {
		return w
	}
	for _, item := range n.Items {
		w = max(w, l.width(item))
	}
	if b := boxOf(n); n.Body != nil {
		w = max(l.width(n.Body)+2*framePad, 2*textWidth(b.Label+" · "+b.Detail, smallLetterWidth))
	} else if n.Kind != "sequence" {
		w = max(b.W, l.span(n.Branches))
	}
	if len(n.OnError) > 0 {
		w = max(w, l.span(errorPaths(n)))
	}
	l.widths[n] = w
	return w
}

func (l *layout) column(b Branch) int {
	return max(l.width(b.Flow), textWidth(shorten(b.Label), smallLetterWidth))
}

func (l *layout) span(branches []Branch) int {
	w := -columnGap
	for _, b := range branches {
		w += l.column(b) + columnGap
	}
	return w
}

// box adds a box under the edges that lead to it. Like place, it gives the edges that
// lead on, which have no end yet, and the top of the next row.
func (l *layout) box(b Box, middle, y int, ends []Edge) ([]Edge, int) {
	b.X, b.Y, b.Frame = middle-b.W/2, y, l.frame
	for _, e := range turn(ends, middle, y-rowGap/2) {
		e.To, e.Points = len(l.Boxes), append(e.Points, [2]int{middle, y})
		l.Edges = append(l.Edges, e)
	}
	l.Boxes = append(l.Boxes, b)
	return []Edge{{From: len(l.Boxes) - 1, Points: [][2]int{{middle, y + b.H}}}}, y + b.H + rowGap
}

// turn leads edges down to y, and across to x.
func turn(ends []Edge, x, y int) []Edge {
	ends = slices.Clone(ends)
	for i, e := range ends {
		if from := e.Points[len(e.Points)-1][0]; from != x {
			ends[i].Points = append(slices.Clip(e.Points), [2]int{from, y}, [2]int{x, y})
		}
	}
	return ends
}

func (l *layout) place(n *Node, middle, y int, ends []Edge) ([]Edge, int) {
	switch {
	case n == nil:
		return ends, y
	case n.Kind == "sequence":
		for _, item := range n.Items {
			ends, y = l.place(item, middle, y, ends)
		}
	case n.Body != nil:
		ends, y = l.framed(n, middle, y, ends)
	default:
		ends, y = l.box(boxOf(n), middle, y, ends)
		if len(n.Branches) > 0 {
			ends, y = l.fork(n.Branches, middle, y, ends[0], false)
		}
		switch n.Kind {
		case "parallel":
			ends, y = l.box(pill("join", "join"), middle, y, ends)
		case "finish":
			ends = nil
		}
	}
	if len(n.OnError) > 0 {
		if n.Body != nil {
			ends, y = l.box(pill("on_error", "on_error"), middle, y, ends)
		}
		if len(ends) > 0 {
			ends, y = l.fork(errorPaths(n), middle, y, ends[0], true)
		}
	}
	return ends, y
}

func (l *layout) fork(branches []Branch, middle, y int, from Edge, onError bool) (ends []Edge, bottom int) {
	x := middle - l.span(branches)/2
	for i, b := range branches {
		w := l.column(b)
		from.Label, from.LabelAt, from.Dashed = shorten(b.Label), [2]int{x + w/2, y + 4}, onError && i > 0
		more, end := l.place(b.Flow, x+w/2, y+forkGap, turn([]Edge{from}, x+w/2, y-rowGap/2))
		ends, bottom, x = append(ends, more...), max(bottom, end), x+w+columnGap
	}
	return ends, bottom
}

func (l *layout) framed(n *Node, middle, y int, ends []Edge) ([]Edge, int) {
	f, index, first := Frame(boxOf(n)), len(l.Frames), len(l.Boxes)
	f.W = max(l.width(n.Body)+2*framePad, 2*textWidth(f.Label+" · "+f.Detail, smallLetterWidth))
	f.X, f.Y, f.Frame = middle-f.W/2, y, l.frame
	l.Frames, l.frame = append(l.Frames, f), index
	ends, y = l.place(n.Body, middle, y+frameTop+rowGap/2, turn(ends, middle, y-rowGap/2))
	if n.Kind == "loop" && first < len(l.Boxes) {
		top, side := l.Boxes[first], f.X+f.W-framePad/2
		for _, e := range turn(ends, side, y-rowGap/2) {
			e.To, e.Dashed = first, true
			e.Points = append(e.Points, [2]int{side, top.Y + top.H/2}, [2]int{top.X + top.W, top.Y + top.H/2})
			l.Edges = append(l.Edges, e)
		}
	}
	l.Frames[index].H, l.frame = y-f.Y, f.Frame
	return ends, y + rowGap
}

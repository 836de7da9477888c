package diagram

import (
	"fmt"
	"html"
	"strings"
	"unicode"
)

// Mermaid draws graphs as one flowchart.
func Mermaid(graphs []*Graph) string {
	var b strings.Builder
	b.WriteString("flowchart TD\n")
	for i, g := range graphs {
		id := fmt.Sprintf("g%d", i)
		fmt.Fprintf(&b, "  subgraph %s[%s]\n", id, mermaidText(g.Name, ""))
		g.mermaidFrame(&b, id, -1, "    ")
		for _, e := range g.Edges {
			arrow := "-->"
			if e.Dashed {
				arrow = "-.->"
			}
			if e.Label != "" {
				arrow += "|" + mermaidText(e.Label, "") + "|"
			}
			fmt.Fprintf(&b, "    %sn%d %s %[1]sn%[4]d\n", id, e.From, arrow, e.To)
		}
		b.WriteString("  end\n")
	}
	return b.String()
}

func (g *Graph) mermaidFrame(b *strings.Builder, id string, frame int, indent string) {
	for i, box := range g.Boxes {
		if box.Frame != frame {
			continue
		}
		shape := "[%s]"
		switch tone(box.Kind) {
		case "end":
			shape = "([%s])"
		case "choice":
			shape = "{{%s}}"
		case "remote":
			shape = "[[%s]]"
		}
		fmt.Fprintf(b, "%s%sn%d"+shape+"\n", indent, id, i, mermaidText(box.Label, box.Detail))
	}
	for i, f := range g.Frames {
		if f.Frame == frame {
			fmt.Fprintf(b, "%ssubgraph %sf%d[%s]\n", indent, id, i, mermaidText(f.Title(), ""))
			g.mermaidFrame(b, id, i, indent+"  ")
			b.WriteString(indent + "end\n")
		}
	}
}

// Title is a frame's label and detail on one line.
func (f *Frame) Title() string { return strings.TrimSuffix(f.Label+" · "+f.Detail, " · ") }

// mermaidText quotes one or two lines, with a numeric entity for whatever could be syntax.
func mermaidText(first, second string) string {
	var b strings.Builder
	for i, line := range []string{first, second} {
		if i > 0 && line != "" {
			b.WriteString("<br>")
		}
		for _, r := range line {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" _-.,/()·…", r) {
				b.WriteRune(r)
			} else {
				fmt.Fprintf(&b, "#%d;", r)
			}
		}
	}
	return `"` + b.String() + `"`
}

// tone groups the kinds that are drawn alike.
func tone(kind string) string {
	switch kind {
	case "input", "output", "finish":
		return "end"
	case "switch", "router", "parallel", "join", "on_error":
		return "choice"
	case "a2a", "mcp":
		return "remote"
	case "agent":
		return "model"
	}
	return "plain"
}

const svgStyle = `svg{--page:#fff;--ink:#1f2430;--soft:#667085;--line:#98a2b3;--plain:#f6f7f9;--end:#e7f6ec;--choice:#fff4de;--remote:#e4efff;--model:#f1e9ff}
@media (prefers-color-scheme:dark){svg{--page:#14171c;--ink:#e8eaee;--soft:#a0a8b6;--line:#667085;--plain:#222730;--end:#193324;--choice:#3a2f16;--remote:#182c4a;--model:#2e2247}}
text{font:13px ui-monospace,Menlo,Consolas,monospace;fill:var(--ink);text-anchor:middle;dominant-baseline:central}
rect,polyline{fill:none;stroke:var(--line)}marker path{fill:var(--line)}.page{fill:var(--page);stroke:none}
.small{font-size:11px;fill:var(--soft);paint-order:stroke}.halo{stroke:var(--page);stroke-width:6px}.left{text-anchor:start}.title{font-weight:700}.dashed{stroke-dasharray:5 4}
.plain{fill:var(--plain)}.end{fill:var(--end)}.choice{fill:var(--choice)}.remote{fill:var(--remote)}.model{fill:var(--model)}`

// SVG draws graphs side by side, as one picture that needs no other file.
func SVG(graphs []*Graph) string {
	const titleHeight = 28
	var b strings.Builder
	width, height := 0, 0
	text := func(class string, x, y int, text string) {
		if text = strings.Map(printing, text); text != "" {
			fmt.Fprintf(&b, `<text class="%s" x="%d" y="%d">%s</text>`+"\n", class, x, y, html.EscapeString(text))
		}
	}
	rect := func(class string, r Rect, radius int) {
		fmt.Fprintf(&b, `<rect class="%s" x="%d" y="%d" width="%d" height="%d" rx="%d"/>`+"\n", class, r.X, r.Y, r.W, r.H, radius)
	}
	for _, g := range graphs {
		name := shorten(g.Name)
		room := max(g.Width, textWidth(name, letterWidth))
		fmt.Fprintf(&b, `<g transform="translate(%d %d)">`+"\n", width+(room-g.Width)/2, titleHeight)
		text("title", g.Width/2, -4, name)
		for _, f := range g.Frames {
			rect("dashed", f.Rect, 8)
			text("small left", f.X+10, f.Y+13, f.Title())
		}
		for _, e := range g.Edges {
			class := "solid"
			if e.Dashed {
				class = "dashed"
			}
			fmt.Fprintf(&b, `<polyline class="%s" marker-end="url(#arrow)" points="%s"/>`+"\n", class, strings.NewReplacer("[", "", "]", "").Replace(fmt.Sprint(e.Points)))
		}
		for _, e := range g.Edges {
			text("small halo", e.LabelAt[0], e.LabelAt[1], e.Label)
		}
		for _, box := range g.Boxes {
			radius := 6
			if tone(box.Kind) == "end" {
				radius = pillHeight / 2
			}
			rect(tone(box.Kind), box.Rect, radius)
			text("label", box.X+box.W/2, box.Y+pillHeight/2, box.Label)
			text("small", box.X+box.W/2, box.Y+boxHeight-13, box.Detail)
		}
		b.WriteString("</g>\n")
		width, height = width+room, max(height, g.Height+titleHeight)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">
<style>%s</style>
<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto"><path d="M0 0L8 4L0 8z"/></marker>
<rect class="page" width="100%%" height="100%%"/>
%s</svg>
`, width, height, svgStyle, b.String())
}

// printing drops the characters that XML cannot hold.
func printing(r rune) rune {
	if unicode.IsGraphic(r) {
		return r
	}
	return -1
}

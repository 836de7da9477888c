package reference

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const width = 100

// wrap fills lines with text, each after an indent.
func wrap(indent, text string) string {
	var b strings.Builder
	column := 0
	for word := range strings.FieldsSeq(text) {
		if column > 0 && column+1+utf8.RuneCountInString(word) > width {
			b.WriteString("\n")
			column = 0
		}
		gap := " "
		if column == 0 {
			gap = indent
		}
		b.WriteString(gap + word)
		column += len(gap) + utf8.RuneCountInString(word)
	}
	return strings.TrimPrefix(b.String()+"\n", "\n")
}

// Index lists every name, for a terminal.
func Index(sections []Section) string {
	var b strings.Builder
	for _, s := range sections {
		var names []string
		for _, e := range s.Entries {
			names = append(names, e.Name)
		}
		b.WriteString(wrap("", s.Name+": "+s.Doc) + wrap("    ", strings.Join(names, " ")) + "\n")
	}
	return b.String() + "agrun doc NAME describes one of them.\n"
}

// Text describes one entry in full, or several in brief, for a terminal.
func Text(entries []Entry) string {
	var b strings.Builder
	for _, e := range entries {
		b.WriteString(e.Signature + "\n" + wrap("    ", e.prose()))
	}
	if len(entries) > 1 {
		return b.String()
	}
	e := entries[0]
	for i, p := range e.Params {
		if i == 0 {
			b.WriteString("\n")
		}
		fmt.Fprintf(&b, "    %s\n%s", strings.TrimSuffix(p.Name+": "+p.Type, ": "), wrap("        ", p.Doc))
	}
	for _, m := range e.Methods {
		fmt.Fprintf(&b, "\n    %s\n%s", m.Signature, wrap("        ", m.prose()))
	}
	if e.Example != "" {
		b.WriteString("\nExample:\n    " + strings.ReplaceAll(e.Example, "\n", "\n    ") + "\n")
	}
	return b.String()
}

// Markdown gives the reference page.
func Markdown(sections []Section) string {
	var b strings.Builder
	b.WriteString("# Reference\n\nEvery predeclared name. `agrun doc NAME` prints the same text, and `agrun doc --markdown` writes this page.\n\n| Module | Holds |\n|---|---|\n")
	for _, s := range sections {
		fmt.Fprintf(&b, "| [%s](#module-%[1]s) | %s |\n", s.Name, cell(s.Doc))
	}
	for _, s := range sections {
		fmt.Fprintf(&b, "\n## Module %s\n", s.Name)
		for _, e := range s.Entries {
			fmt.Fprintf(&b, "\n### `%s`\n\n", e.Name)
			e.markdown(&b)
			for _, m := range e.Methods {
				b.WriteString("\n")
				m.markdown(&b)
			}
		}
	}
	return b.String()
}

func (e Entry) markdown(b *strings.Builder) {
	if e.Signature != e.Name {
		fmt.Fprintf(b, "`%s`\n\n", e.Signature)
	}
	b.WriteString(e.prose() + "\n")
	for i, p := range e.Params {
		if i == 0 {
			b.WriteString("\n| Name | Type | Meaning |\n|---|---|---|\n")
		}
		fmt.Fprintf(b, "| `%s` | `%s` | %s |\n", p.Name, cell(p.typeName()), cell(p.Doc))
	}
	if e.Example != "" {
		fmt.Fprintf(b, "\n```python\n%s\n```\n", e.Example)
	}
}

func cell(text string) string { return strings.NewReplacer("|", `\|`, "\n", " ").Replace(text) }

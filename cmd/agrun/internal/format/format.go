// Package format lays out Starlark as buildifier does, without its reordering.
//
// Buildifier has a parser of its own, so each result is checked with the engine's:
// it must be the same program with the same comments.
package format

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bazelbuild/buildtools/build"
	"go.starlark.net/syntax"
)

// Source formats a script. It keeps a byte-order mark, and ends every line as the first one ends.
func Source(name, text string) (string, error) {
	body, marked := strings.CutPrefix(text, "\ufeff")
	// To Starlark a lone CR ends a line too.
	out, err := layOut(name, strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(body))
	if i := strings.IndexAny(body, "\r\n"); i >= 0 && strings.HasPrefix(body[i:], "\r\n") {
		out = strings.ReplaceAll(out, "\n", "\r\n")
	} else if i >= 0 {
		out = strings.ReplaceAll(out, "\n", body[i:i+1])
	}
	if marked {
		out = "\ufeff" + out
	}
	return out, err
}

func parse(name, text string) (*syntax.File, error) {
	options := syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
	return options.Parse(name, text, syntax.RetainComments)
}

func layOut(name, text string) (string, error) {
	before, err := parse(name, text)
	if err != nil {
		return "", fmt.Errorf("%w\n    agrun check says more about it", err)
	}
	text, restore := disguise(before, text)
	file, err := build.ParseDefault(name, []byte(text))
	if err != nil {
		return "", fmt.Errorf("%w\n    the script is valid, but the formatter cannot read this; the file is left as it is", err)
	}
	out := restore.Replace(string(build.FormatWithoutRewriting(file)))
	if after, err := parse(name, out); err != nil || !slices.Equal(essence(before), essence(after)) {
		return "", errors.New(name + ": formatting would change what it means or lose a comment, so the file is left as it is")
	}
	return out, nil
}

// disguise respells what buildifier lacks: a while as a for, a bytes literal as a name, and tabs as spaces.
func disguise(file *syntax.File, text string) (string, *strings.Replacer) {
	mark := "kept_"
	for strings.Contains(text, mark) {
		mark += "_"
	}
	loop := "for " + mark + " in "
	type edit struct {
		pos      syntax.Position
		was, now string
	}
	var edits []edit
	pairs := []string{loop, "while "}
	lines := strings.Split(text, "\n")
	untab := func(pos syntax.Position) {
		line := &lines[pos.Line-1]
		if indent := (*line)[:len(*line)-len(strings.TrimLeft(*line, " \t"))]; strings.Contains(indent, "\t") && len(indent) == int(pos.Col)-1 {
			edits = append(edits, edit{syntax.MakePosition(nil, pos.Line, 1), indent, strings.ReplaceAll(indent, "\t", "        ")})
			*line = ""
		}
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		if stmt, ok := n.(syntax.Stmt); ok {
			untab(syntax.Start(stmt))
			if branch, ok := stmt.(*syntax.IfStmt); ok && branch.ElsePos.IsValid() {
				untab(branch.ElsePos)
			}
			if comments := stmt.Comments(); comments != nil {
				for _, comment := range comments.Before {
					untab(comment.Start)
				}
			}
		}
		if while, ok := n.(*syntax.WhileStmt); ok {
			edits = append(edits, edit{while.While, "while", loop})
		} else if lit, ok := n.(*syntax.Literal); ok && lit.Token == syntax.BYTES {
			name := fmt.Sprintf("%s%d_", mark, len(edits))
			edits, pairs = append(edits, edit{lit.TokenPos, lit.Raw, name + " "}), append(pairs, name, lit.Raw)
		}
		return true
	})
	slices.SortFunc(edits, func(a, b edit) int {
		return cmp.Or(cmp.Compare(a.pos.Line, b.pos.Line), cmp.Compare(a.pos.Col, b.pos.Col))
	})
	var out strings.Builder
	line, col, done := int32(1), int32(1), 0
	for i, r := range text {
		if len(edits) > 0 && edits[0].pos.Line == line && edits[0].pos.Col == col {
			out.WriteString(text[done:i] + edits[0].now)
			done, edits = i+len(edits[0].was), edits[1:]
		}
		if col++; r == '\n' {
			line, col = line+1, 1
		}
	}
	return out.String() + text[done:], strings.NewReplacer(pairs...)
}

// essence lists all of a script but its layout: its tree, and then its comments.
func essence(file *syntax.File) []string {
	var tree, comments []string
	var open []bool
	syntax.Walk(file, func(n syntax.Node) bool {
		if n == nil {
			if open[len(open)-1] {
				tree = append(tree, ")")
			}
			open = open[:len(open)-1]
			return true
		}
		if c := n.Comments(); c != nil {
			for _, comment := range slices.Concat(c.Before, c.Suffix, c.After) {
				comments = append(comments, strings.TrimSpace(comment.Text))
			}
		}
		var detail any
		switch n := n.(type) {
		case *syntax.ParenExpr:
			open = append(open, false)
			return true
		case *syntax.Ident:
			detail = n.Name
		case *syntax.Literal:
			detail = []any{n.Token, n.Value}
		case *syntax.BinaryExpr:
			detail = n.Op
		case *syntax.UnaryExpr:
			detail = n.Op
		case *syntax.AssignStmt:
			detail = n.Op
		case *syntax.BranchStmt:
			detail = n.Token
		case *syntax.IfStmt:
			detail = len(n.True)
		case *syntax.SliceExpr:
			detail = []bool{n.Lo == nil, n.Hi == nil}
		case *syntax.Comprehension:
			detail = n.Curly
		}
		tree, open = append(tree, fmt.Sprintf("%T %v", n, detail)), append(open, true)
		return true
	})
	slices.Sort(comments)
	return append(tree, comments...)
}

// Package format lays out Starlark as buildifier does, without its reordering.
//
// Buildifier has a parser of its own, so each result is checked with the engine's:
// it must be the same program with the same comments.
package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bazelbuild/buildtools/build"
	"go.starlark.net/syntax"

	"github.com/agrun/agrun/internal/starfile"
	"github.com/agrun/agrun/internal/textfile"
)

// Source reads a script and formats it. It gives the bytes that it read, and those that
// should replace them, which keep the encoding, a byte-order mark and the line ends.
func Source(name string, src io.Reader) (was, now []byte, err error) {
	var saved bytes.Buffer
	text, err := textfile.Read(io.TeeReader(src, &saved), starfile.MaxFile)
	if errors.Is(err, textfile.ErrTooLarge) {
		return nil, nil, fmt.Errorf("%s is larger than %d MiB", name, starfile.MaxFile>>20)
	} else if err != nil {
		return nil, nil, fmt.Errorf("%s cannot be read: %w", name, err)
	}
	if text, err = layOut(name, text); err != nil {
		return nil, nil, err
	}
	now, err = textfile.SaveLike(saved.Bytes(), text)
	return saved.Bytes(), now, err
}

func parse(name, text string) (*syntax.File, error) {
	return starfile.Parse(name, text, syntax.RetainComments)
}

func layOut(name, text string) (string, error) {
	before, err := parse(name, text)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return "", errors.New(cause + "\n    agrun check says more about it")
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

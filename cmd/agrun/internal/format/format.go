// Package format lays out Starlark as buildifier does, without its reordering.
//
// Buildifier has a parser of its own, so each result is checked with the engine's:
// it must be the same program with the same comments.
package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bazelbuild/buildtools/build"
	"go.starlark.net/syntax"
)

// Source formats a script. It keeps a byte-order mark, and CRLF if the first line ends so.
func Source(name, text string) (string, error) {
	body, marked := strings.CutPrefix(text, "\ufeff")
	first, _, _ := strings.Cut(body, "\n")
	out, err := layOut(name, strings.ReplaceAll(body, "\r\n", "\n"))
	if strings.HasSuffix(first, "\r") {
		out = strings.ReplaceAll(out, "\n", "\r\n")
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
	// Buildifier has no while, so each passes through it as a for.
	variable := "while_"
	for strings.Contains(text, variable) {
		variable += "_"
	}
	disguise, lines := "for "+variable+" in ", strings.Split(text, "\n")
	syntax.Walk(before, func(n syntax.Node) bool {
		if loop, ok := n.(*syntax.WhileStmt); ok {
			lines[loop.While.Line-1] = strings.Replace(lines[loop.While.Line-1], "while", disguise, 1)
		}
		return true
	})
	file, err := build.ParseDefault(name, []byte(strings.Join(lines, "\n")))
	if err != nil {
		return "", fmt.Errorf("%w\n    the script is valid, but the formatter cannot read this; the file is left as it is", err)
	}
	out := strings.ReplaceAll(string(build.FormatWithoutRewriting(file)), disguise, "while ")
	if after, err := parse(name, out); err != nil || !slices.Equal(essence(before), essence(after)) {
		return "", errors.New(name + ": formatting would change what it means or lose a comment, so the file is left as it is")
	}
	return out, nil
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

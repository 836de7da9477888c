// Package starfile parses agrun's Starlark, for the loader and the formatter alike.
// It refuses what would exhaust the stack of whoever walks the tree next, and leaves
// the wording of other syntax errors to its callers.
package starfile

import (
	"fmt"
	"strings"

	"go.starlark.net/syntax"
)

const (
	// MaxFile bounds a script, and any other file that loading reads.
	MaxFile = 32 << 20
	// maxDepth bounds a chain of operators, calls, clauses or elifs, which the parser does not.
	maxDepth = 10000
)

// Parse parses a script. Its error is a syntax.Error.
func Parse(name, text string, mode syntax.Mode) (*syntax.File, error) {
	options := &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
	file, err := options.Parse(name, text, 0)
	if failure, ok := err.(syntax.Error); ok && strings.Contains(failure.Msg, "excessive nesting") { //nolint:errorlint // the parser wraps nothing
		failure.Msg = "the code is nested too deeply\ngive its inner parts names of their own"
		return nil, failure
	} else if err != nil {
		return nil, err
	}
	for _, stmt := range file.Stmts {
		if tooDeep(stmt) {
			return nil, syntax.Error{Pos: firstPosition(stmt), Msg: fmt.Sprintf("the expression has more than %d parts in a row\nput the parts in a list, and join or sum that", maxDepth)}
		}
	}
	if mode != 0 { // the parser itself walks the tree to keep comments
		return options.Parse(name, text, mode)
	}
	return file, nil
}

func tooDeep(stmt syntax.Stmt) (deep bool) {
	depth := 0
	syntax.Walk(stmt, func(n syntax.Node) bool {
		if c, ok := n.(*syntax.Comprehension); ok && len(c.Clauses) > maxDepth {
			deep = true
		}
		if n == nil {
			depth--
		} else if deep = deep || depth >= maxDepth; !deep {
			depth++
		}
		return !deep
	})
	return deep
}

// firstPosition finds a place in a statement without the recursion of syntax.Start.
func firstPosition(stmt syntax.Stmt) (pos syntax.Position) {
	syntax.Walk(stmt, func(n syntax.Node) bool {
		if pos.IsValid() {
			return false
		}
		switch n := n.(type) {
		case *syntax.BinaryExpr:
			pos = n.OpPos
		case *syntax.DotExpr:
			pos = n.Dot
		case *syntax.CallExpr:
			pos = n.Lparen
		case *syntax.IndexExpr:
			pos = n.Lbrack
		case *syntax.SliceExpr:
			pos = n.Lbrack
		case *syntax.Comprehension:
			pos = n.Lbrack
		case *syntax.IfStmt:
			pos = n.If
		}
		return !pos.IsValid()
	})
	return pos
}

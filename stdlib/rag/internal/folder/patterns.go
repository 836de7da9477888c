package folder

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/agrun/agrun/internal/textfile"
)

// A pattern is one line of a .gitignore, or one item of include or exclude.
type pattern struct {
	glob            string
	negated, dirs   bool
	anchored        bool   // it is matched against the path, not the last name
	prefix, subpath string // add the first to a path and strip the second, to see it as the .gitignore does
}

type patterns []pattern

func parsePattern(line string) pattern {
	var p pattern
	line, p.negated = strings.CutPrefix(line, "!")
	line, p.dirs = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	p.glob = strings.TrimPrefix(strings.TrimPrefix(line, "./"), "/")
	if strings.HasSuffix(p.glob, "/**") {
		// It means what is inside the folder, and not the folder too.
		p.glob += "/*"
	}
	return p
}

// match reports whether the last pattern that fits name selects it.
func (ps patterns) match(name string, isDir bool) bool {
	matched, _ := ps.decide(name, isDir)
	return matched
}

func (ps patterns) decide(name string, isDir bool) (matched, decided bool) {
	for _, p := range slices.Backward(ps) {
		subject := path.Base(name)
		if p.anchored {
			subject = p.prefix + strings.TrimPrefix(name, p.subpath)
		}
		if (isDir || !p.dirs) && doublestar.MatchUnvalidated(p.glob, subject) {
			return !p.negated, true
		}
	}
	return false, false
}

// covers reports whether the patterns select a file, or a folder above it.
func (ps patterns) covers(name string) bool {
	for isDir := false; name != "."; name, isDir = path.Dir(name), true {
		if matched, decided := ps.decide(name, isDir); decided {
			return matched
		}
	}
	return false
}

// Rules choose the files of a folder. The zero value chooses every document.
type Rules struct{ include, exclude patterns }

// NewRules checks and compiles patterns, which are written as in a .gitignore,
// may use {a,b}, and match in any letter case.
func NewRules(include, exclude []string) (Rules, error) {
	compile := func(name string, lines []string) (patterns, error) {
		var ps patterns
		for _, line := range lines {
			p := parsePattern(caseless(line))
			if p.glob == "" || !doublestar.ValidatePattern(p.glob) || slices.Contains(strings.Split(p.glob, "/"), "..") {
				return nil, fmt.Errorf(`%s has the bad pattern %q; write one for paths inside the folder, such as "*.md" or "guides/**"`, name, line)
			}
			ps = append(ps, p)
		}
		return ps, nil
	}
	in, err1 := compile("include", include)
	ex, err2 := compile("exclude", exclude)
	return Rules{in, ex}, errors.Join(err1, err2)
}

// Without returns rules that also leave out the file or folder at a path.
func (r Rules) Without(name string) Rules {
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`).Replace(caseless(name))
	r.exclude = append(slices.Clone(r.exclude), pattern{glob: literal, anchored: true})
	return r
}

func caseless(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// asksFor reports whether include spells out the file's type or name, as
// "*.yaml" does and "guides/**" does not.
func (r Rules) asksFor(name string) bool {
	for _, p := range r.include {
		if !p.negated && !strings.HasSuffix(p.glob, "*") && (patterns{p}).match(name, false) {
			return true
		}
	}
	return false
}

// readIgnore reads the .gitignore in dir, if there is one.
func readIgnore(dir, prefix, subpath string) (patterns, error) {
	name := filepath.Join(dir, ".gitignore")
	if info, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return parseIgnore(data, prefix, subpath)
}

func parseIgnore(data []byte, prefix, subpath string) (patterns, error) {
	data, err := io.ReadAll(textfile.Lenient(bytes.NewReader(data)))
	if err != nil {
		return nil, err
	}
	var ps patterns
	literalBraces := strings.NewReplacer("{", `\{`, "}", `\}`)
	for line := range strings.SplitSeq(string(data), "\n") {
		if !strings.HasSuffix(line, `\ `) {
			line = strings.TrimRight(line, " \t")
		}
		if p := parsePattern(literalBraces.Replace(line)); p.glob != "" && line[0] != '#' && doublestar.ValidatePattern(p.glob) {
			p.prefix, p.subpath = prefix, subpath
			ps = append(ps, p)
		}
	}
	return ps, nil
}

// inherited returns the patterns of the .gitignore files between root and the
// top of its repository. A folder that is itself ignored inherits none: it was
// named on purpose, and is simply not kept in git.
func inherited(root string, visit func(dir string)) (patterns, error) {
	var above []string
	for dir := root; ; above = append(above, dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			break
		}
		if filepath.Dir(dir) == dir {
			return nil, nil
		}
		dir = filepath.Dir(dir)
	}
	var all patterns
	for _, dir := range slices.Backward(above) {
		visit(dir)
		down := filepath.ToSlash(strings.TrimLeft(root[len(dir):], string(filepath.Separator)))
		ps, err := readIgnore(dir, down+"/", "")
		if err != nil {
			return nil, err
		}
		all = append(all, ps...)
		// Ask about the next folder on the way down, as each file above sees it.
		asked := slices.Clone(all)
		next, below, _ := strings.Cut(down+"/", "/")
		for i := range asked {
			asked[i].prefix = strings.TrimSuffix(asked[i].prefix, next+"/"+below)
		}
		if asked.match(next, true) {
			return nil, nil
		}
	}
	return all, nil
}

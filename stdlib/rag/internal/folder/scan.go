// Package folder finds the files that a knowledge base may read, and notices
// when they change. It never lists a hidden file, a .env file, or anything that
// a link reaches outside the folder. Reading the files is left to package
// document.
package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agrun/agrun/stdlib/rag/internal/document"
)

// A File is a document in the folder.
type File struct {
	// Path is relative to the folder, with forward slashes.
	Path string
	// Target is Path with its links resolved.
	Target string
	Format document.Format
	Stamp  Stamp
}

// A Problem is a file or folder that could not be read, or only in part.
type Problem struct {
	Path  string `json:"path"`
	Cause string `json:"cause"`
}

func (p Problem) String() string { return "cannot read " + p.Path + ": " + p.Cause }

// A Listing is what a folder held when it was scanned.
type Listing struct {
	// Root is the folder's absolute path, with its links resolved.
	Root string
	// fsys, if not nil, is the file system that Root is a path in.
	fsys fs.FS
	// Files is sorted by Path.
	Files    []File
	Problems []Problem
	// Entries counts every name that was looked at.
	Entries int
	// Ignored, Excluded and Unknown count what .gitignore, the rules and an
	// unknown file type have left out.
	Ignored, Excluded, Unknown int
}

// Scan lists the documents in dir. It calls visit with each folder whose
// contents affect the listing, before it reads that folder.
func Scan(ctx context.Context, dir string, rules Rules, visit func(dir string)) (*Listing, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the folder %s does not exist", dir)
	} else if err != nil {
		return nil, fmt.Errorf("the folder %s cannot be read: %s", dir, Cause(err))
	}
	if info, err := os.Stat(root); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file, not a folder; name its folder, and give include = [%q]", dir, filepath.Base(dir))
	}
	s := scanner{Listing: Listing{Root: root}, ctx: ctx, rules: rules, visit: visit, reachable: map[string]patterns{}}
	ignore, err := inherited(root, visit)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which files to leave out: %w", err)
	}
	if err := s.walk("", "", ignore); err != nil {
		return nil, fmt.Errorf("the folder %s cannot be read: %s", dir, Cause(err))
	}
	s.followLinks()
	return s.finish()
}

func (s *scanner) finish() (*Listing, error) {
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	slices.SortFunc(s.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	slices.SortFunc(s.Problems, func(a, b Problem) int { return strings.Compare(a.Path, b.Path) })
	return &s.Listing, nil
}

// Cause words a file system error without the path.
func Cause(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}

type scanner struct {
	Listing
	ctx   context.Context
	rules Rules
	visit func(dir string)

	// reachable has the patterns in force in each folder that was walked.
	reachable map[string]patterns
	links     []string
	// listed is nil until links are followed; then it has every Target so far.
	listed map[string]bool
}

func (s *scanner) abs(name string) string { return filepath.Join(s.Root, filepath.FromSlash(name)) }

func (s *scanner) problem(name, cause string) {
	if s.listed == nil || cause == outside {
		s.Problems = append(s.Problems, Problem{name, cause})
	}
}

// private reports whether a name is one that is never read. The last case is the
// lock file that Microsoft Office keeps beside an open document.
func private(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasSuffix(strings.ToLower(name), ".env") || strings.HasPrefix(name, "~$")
}

// walk lists the folder at target, whose files are known by paths under name.
// Both are empty or end in a slash.
func (s *scanner) walk(name, target string, ignore patterns) error {
	s.visit(s.abs(target))
	dir, err := openDir(s.abs(target))
	if err != nil {
		return err
	}
	defer dir.Close() //nolint:errcheck // It was only read.
	entries, err := dir.ReadDir(-1)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".gitignore" }) {
		own, err := readIgnore(s.abs(target), "", target)
		if err != nil {
			return fmt.Errorf("its .gitignore cannot be read: %s", Cause(err))
		}
		ignore = slices.Concat(ignore, own)
	}
	if s.listed == nil {
		s.reachable[target] = ignore
	}
	s.Entries += len(entries)
	for _, e := range entries {
		if s.ctx.Err() != nil {
			return nil
		}
		file := File{Path: name + e.Name()}
		if file.Target = file.Path; name != target {
			file.Target = target + e.Name()
		}
		switch {
		case private(e.Name()), s.leftOut(file, e.IsDir(), ignore):
		case e.IsDir():
			if err := s.walk(file.Path+"/", file.Target+"/", ignore); err != nil {
				s.problem(file.Path+"/", Cause(err))
			}
		case e.Type()&fs.ModeSymlink != 0 && s.listed == nil:
			s.links = append(s.links, file.Path)
		case e.Type()&fs.ModeIrregular != 0:
			s.problem(file.Path, "it is a junction or the like, which is not followed; copy it in to have it indexed")
		case e.Type().IsRegular():
			s.add(file, func() (Stamp, error) { return stampAt(dir, e.Name()) })
		}
	}
	return nil
}

func (s *scanner) leftOut(file File, isDir bool, ignore patterns) bool {
	switch exclude := s.rules.exclude; {
	case ignore.match(file.Target, isDir):
		s.Ignored++
	case len(exclude) > 0 && (exclude.match(caseless(file.Path), isDir) || exclude.match(caseless(file.Target), isDir)):
		s.Excluded++
	default:
		return false
	}
	return true
}

func (s *scanner) add(file File, stamp func() (Stamp, error)) {
	if s.listed[file.Target] {
		return
	}
	if len(s.rules.include) > 0 && !s.rules.include.covers(caseless(file.Path)) {
		s.Excluded++
		return
	}
	if file.Format = document.FormatOf(file.Target); file.Format == document.Unknown {
		if len(s.rules.include) == 0 || !s.rules.asksFor(caseless(file.Target)) {
			s.Unknown++
			return
		}
		file.Format = document.Code
	}
	var err error
	if file.Stamp, err = stamp(); err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			s.problem(file.Path, Cause(err))
		}
		return
	}
	s.Files = append(s.Files, file)
	if s.listed != nil {
		s.listed[file.Target] = true
	}
}

const outside = "it is a link that leaves the folder; copy it in to have it indexed"

// followLinks lists what links lead to, unless it is listed already or would be
// left out under its own name.
func (s *scanner) followLinks() {
	if len(s.links) == 0 {
		return
	}
	s.listed = map[string]bool{}
	for _, file := range s.Files {
		s.listed[file.Target] = true
	}
	slices.Sort(s.links)
	for _, link := range s.links {
		resolved, err := filepath.EvalSymlinks(s.abs(link))
		var info fs.FileInfo
		if err == nil {
			info, err = os.Stat(resolved)
		}
		if err != nil {
			if document.FormatOf(link) != document.Unknown {
				s.Problems = append(s.Problems, Problem{link, "it is a broken link: " + Cause(err)})
			}
			continue
		}
		relative, err := filepath.Rel(s.Root, resolved)
		if err != nil || !filepath.IsLocal(relative) {
			if info.IsDir() || document.FormatOf(link) != document.Unknown {
				s.problem(link, outside)
			}
			continue
		}
		file := File{Path: link, Target: filepath.ToSlash(relative)}
		parent, base := path.Split(file.Target)
		ignore, ok := s.reachable[parent]
		if isProjected(parent) {
			ignore, ok = s.reachable[""], true
		}
		switch {
		case !ok, private(base), s.leftOut(file, info.IsDir(), ignore):
		case info.IsDir():
			_ = s.walk(link+"/", file.Target+"/", ignore) // Its problems were named under its own path.
		case info.Mode().IsRegular():
			s.add(file, func() (Stamp, error) { return stampPath(resolved) })
		}
	}
}

// isProjected recognises where Kubernetes keeps the files of a mounted
// ConfigMap: each visible name is a link into "..2027_01_04_10_00_00.123/".
func isProjected(dir string) bool {
	return strings.HasPrefix(dir, "..2") && strings.Count(dir, "/") == 1
}

package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"
)

// scanFS is Scan for a folder in a file system such as an embed.FS. It follows
// no links. A file without a time is stamped with since, so that its content is
// compared once in each process: the next build may have changed it.
func scanFS(ctx context.Context, fsys fs.FS, dir string, rules Rules, since time.Time) (*Listing, error) {
	s := scanner{Listing: Listing{Root: dir, fsys: fsys}, ctx: ctx, rules: rules}
	var walk func(name string, ignore patterns) error
	walk = func(name string, ignore patterns) error {
		entries, err := fs.ReadDir(fsys, path.Join(dir, name))
		if err != nil {
			return err
		}
		data, err := fs.ReadFile(fsys, path.Join(dir, name, ".gitignore"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("its .gitignore cannot be read: %s", Cause(err))
		}
		own, err := parseIgnore(data, "", name)
		if err != nil {
			return err
		}
		ignore = slices.Concat(ignore, own)
		s.Entries += len(entries)
		for _, e := range entries {
			switch file := (File{Path: name + e.Name(), Target: name + e.Name()}); {
			case private(e.Name()), s.leftOut(file, e.IsDir(), ignore):
			case e.IsDir():
				if err := walk(file.Path+"/", ignore); err != nil {
					s.problem(file.Path+"/", Cause(err))
				}
			case e.Type().IsRegular():
				s.add(file, func() (Stamp, error) {
					info, err := e.Info()
					if err != nil {
						return Stamp{}, err
					}
					modified := info.ModTime()
					if modified.IsZero() {
						modified = since.Add(-time.Minute)
					}
					return Stamp{info.Size(), modified.UnixNano(), modified.UnixNano()}, nil
				})
			}
		}
		return nil
	}
	if err := walk("", nil); err != nil {
		return nil, fmt.Errorf("the folder %s cannot be read: %s", dir, Cause(err))
	}
	return s.finish()
}

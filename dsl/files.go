package dsl

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/agrun/agrun/dsl/internal/spell"
	"github.com/agrun/agrun/internal/starfile"
	"github.com/agrun/agrun/internal/textfile"
)

// resolvePath returns the name in the app's file system of a path written in the file from.
func resolvePath(from, written string) (string, error) {
	slashed := strings.ReplaceAll(written, `\`, "/")
	name := path.Join(path.Dir(from), slashed)
	if path.IsAbs(slashed) || !fs.ValidPath(name) {
		return "", fmt.Errorf("%s is outside the app's folder\nmove it inside, and write its path relative to %s", shorten(written), from)
	}
	return name, nil
}

// Path returns the name in [Program.FS] of a path that the calling file wrote.
func (c *Call) Path(written string) (string, error) {
	return resolvePath(c.callSite().Filename(), written)
}

// ReadFile reads a text file while the app loads, and stores it with the
// program. The path is relative to the calling file.
func (c *Call) ReadFile(written string) (string, error) {
	l := loaderOf(c.Thread)
	if l == nil {
		return "", errNotLoading
	}
	name, err := c.Path(written)
	if err != nil {
		return "", err
	}
	if strings.EqualFold(path.Base(name), ".env") {
		return "", errors.New(".env cannot be read as a file, which would store it with the program\nuse env(name) or secret(name)")
	}
	return l.read(name)
}

// read returns a file's text, which is the same however often it is asked for.
func (l *loader) read(name string) (string, error) {
	p := l.program
	if text, ok := p.texts[name]; ok {
		return text, nil
	}
	if l.restoring {
		return "", fmt.Errorf("%s is not part of the stored program", name)
	}
	text, err := readText(p.fsys, name)
	if err == nil {
		p.texts[name] = text
	}
	return text, err
}

// readText reads a file, however it was saved, with \n ending each line.
func readText(fsys fs.FS, name string) (string, error) {
	f, err := fsys.Open(name)
	text := ""
	if err == nil {
		defer f.Close() //nolint:errcheck // only read
		text, err = textfile.Read(f, starfile.MaxFile)
	}
	var pathError *fs.PathError
	switch {
	case errors.Is(err, fs.ErrNotExist):
		siblings, _ := fs.ReadDir(fsys, path.Dir(name))
		return "", fmt.Errorf("%s does not exist%s", name, spell.Hint(path.Base(name), mapped(siblings, fs.DirEntry.Name)))
	case errors.As(err, &pathError):
		return "", fmt.Errorf("%s cannot be read: %w", name, pathError.Err)
	case errors.Is(err, textfile.ErrTooLarge):
		return "", fmt.Errorf("%s is larger than %d MiB", name, starfile.MaxFile>>20)
	case err != nil:
		return "", fmt.Errorf("%s cannot be read: %w", name, err)
	}
	return text, nil
}

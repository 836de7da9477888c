package dsl

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/agrun/agrun/dsl/internal/spell"
)

// maxFileSize bounds each file that loading reads.
const maxFileSize = 32 << 20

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
	if path.Base(name) == ".env" {
		return "", errors.New(".env cannot be read as a file, which would store it with the program\nuse env(name) or secret(name)")
	}
	return l.read(name)
}

// read returns a file's text, which is the same however often it is asked for.
func (l *loader) read(name string) (string, error) {
	p := l.program
	p.touched[name] = true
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

// readText reads a UTF-8 file, without its byte-order mark and with \n ending each line.
func readText(fsys fs.FS, name string) (string, error) {
	data, err := readLimited(fsys, name)
	var pathError *fs.PathError
	switch {
	case errors.Is(err, fs.ErrNotExist):
		siblings, _ := fs.ReadDir(fsys, path.Dir(name))
		return "", fmt.Errorf("%s does not exist%s", name, spell.Hint(path.Base(name), mapped(siblings, fs.DirEntry.Name)))
	case errors.As(err, &pathError):
		return "", fmt.Errorf("%s cannot be read: %w", name, pathError.Err)
	case err != nil:
		return "", fmt.Errorf("%s cannot be read: %w", name, err)
	case len(data) > maxFileSize:
		return "", fmt.Errorf("%s is larger than %d MiB", name, maxFileSize>>20)
	}
	text := strings.TrimPrefix(string(data), byteOrderMark)
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return "", fmt.Errorf("%s is not UTF-8 text\nsave it with the encoding UTF-8", name)
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), nil
}

func readLimited(fsys fs.FS, name string) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, maxFileSize+1))
}

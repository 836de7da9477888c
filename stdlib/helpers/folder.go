package helpers

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/textfile"
	"github.com/agrun/agrun/internal/words"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/helpers/internal/confined"
)

func folderBuiltin() *dsl.Builtin {
	name := param("name", dsl.Str, "A path inside the folder, with / between its parts.")
	methods := []*dsl.Builtin{{
		Name: "folder.read", Kind: dsl.Read, Fn: readFile,
		Doc:     `A file's text, without a byte-order mark and with \n ending each line. A file that is not there is the error folder.not-found.`,
		Example: `OUT.read("report.md")`,
		Params:  []dsl.Param{name, option("binary", dsl.Bool, starlark.False, "Gives the exact bytes in place of text.")},
	}, {
		Name: "folder.write", Kind: dsl.Write, Fn: writeFile,
		Doc:     "Replaces a file, all at once and synced to disk, making folders as needed. Returns the name.",
		Example: `OUT.write("2027/report.md", text)`,
		Params:  []dsl.Param{name, param("data", dsl.OneOf(dsl.Str, dsl.Bytes, dsl.File), "The content.")},
	}, {
		Name: "folder.list", Kind: dsl.Read, Fn: listFiles,
		Doc:     "The sorted names of the files, those in subfolders included.",
		Example: `OUT.list("**/*.md")`,
		Params:  []dsl.Param{option("pattern", dsl.Str, starlark.String("**"), "A subfolder, or a pattern in which * stays within a folder and ** does not.")},
	}}
	return &dsl.Builtin{
		Name: "folder", Methods: methods,
		Doc:     "A folder whose files a run may read, write and list. No name or link leads out of it. Inside a function, its path must be written out in quotes.",
		Example: `OUT = folder("out")`,
		Params:  []dsl.Param{param("path", dsl.Str, "Absolute, or relative to the file that names it.")},
		Fn:      func(c *dsl.Call) (starlark.Value, error) { return newFolder(c, methods) },
	}
}

// A folder is what folder(...) returns.
type folder struct {
	written string // as the script has it
	dir     string // for the operating system; empty if the app is in no folder
	methods []*dsl.Builtin
}

func newFolder(c *dsl.Call, methods []*dsl.Builtin) (starlark.Value, error) {
	p, written := c.Program(), c.String("path")
	if written == "" {
		return nil, errors.New("folder: the path is empty\nfor the app's own folder, write \".\"")
	}
	if p.Declared("folder", written) == nil && !p.Mentions("folder", written) {
		// A path that came with a run's input must not choose the folder.
		if !c.Loading() {
			return nil, fmt.Errorf("the folder %q is not declared\ncall folder at top level, and put what varies in the file's name", words.Head(written, 200))
		}
		if err := c.Declare("folder", written, written); err != nil {
			return nil, err
		}
	}
	f := &folder{written: written, methods: methods}
	if filepath.IsAbs(written) {
		f.dir = written
	} else if p.Dir() != "" {
		f.dir = filepath.Join(p.Dir(), path.Dir(c.Pos().Filename()), written)
	}
	return f, nil
}

func (f *folder) String() string        { return fmt.Sprintf("folder(%q)", f.written) }
func (f *folder) Type() string          { return "folder" }
func (f *folder) Freeze()               {}
func (f *folder) Truth() starlark.Bool  { return true }
func (f *folder) Hash() (uint32, error) { return starlark.String(f.written).Hash() }
func (f *folder) AttrNames() []string   { return []string{"list", "read", "write"} }

func (f *folder) Attr(name string) (starlark.Value, error) {
	for _, m := range f.methods {
		if m.Name == "folder."+name {
			return m.Bind(f), nil
		}
	}
	return nil, nil
}

// fileEffect makes a call of a folder's method on the named argument an effect of the run.
func fileEffect(c *dsl.Call, argument string, effect interp.Effect, run func(a *interp.Attempt, dir, name string) (starlark.Value, error)) (starlark.Value, error) {
	f, name := c.Receiver.(*folder), path.Clean(filepath.ToSlash(c.String(argument)))
	shown := path.Join(f.written, words.Head(name, 200))
	switch {
	case interp.From(c) == nil:
		return nil, fmt.Errorf("%s can only be used in a run", c.Name())
	case !filepath.IsLocal(name) && fs.ValidPath(name) && filepath.VolumeName(name) == "":
		return nil, dsl.Errorf("folder.failed", "%q cannot be a file's name on Windows, which allows no colon, and no name of a device such as NUL", words.Head(name, 200))
	case !filepath.IsLocal(name):
		return nil, dsl.Errorf("folder.outside", "%q is outside the folder %s", words.Head(name, 200), f.written)
	case f.dir == "":
		return nil, dsl.Errorf("folder.failed", "the app was not loaded from a folder, so the path %s must be absolute", f.written)
	}
	effect.Kind, effect.Label = c.Name(), strings.TrimPrefix(c.Name(), "folder.")+" "+shown
	effect.Args = f.written + "\x00" + name + "\x00" + effect.Args
	effect.Run = func(a *interp.Attempt) (starlark.Value, error) {
		v, err := run(a, f.dir, name)
		if err != nil {
			return nil, fileError(shown, err)
		}
		return v, nil
	}
	return interp.From(c).Do(effect)
}

func fileError(shown string, err error) error {
	var pathError *fs.PathError
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return dsl.Errorf("folder.not-found", "%s does not exist", shown)
	case errors.Is(err, confined.ErrOutside):
		return dsl.Errorf("folder.outside", "%s leads out of the folder", shown)
	case errors.Is(err, confined.ErrTooLarge):
		return dsl.Errorf("limit.size", "%s: %v", shown, err)
	case errors.As(err, &pathError):
		err = pathError.Err
	}
	return dsl.Errorf("folder.failed", "%s: %v", shown, err)
}

func readFile(c *dsl.Call) (starlark.Value, error) {
	binary := c.Bool("binary")
	return fileEffect(c, "name", interp.Effect{Args: fmt.Sprint(binary)}, func(_ *interp.Attempt, dir, name string) (starlark.Value, error) {
		data, err := confined.Read(dir, name, int64(interp.From(c).Engine().Limits().ValueSize))
		if err != nil || binary {
			return starlark.Bytes(data), err
		}
		text, err := textfile.Read(bytes.NewReader(data), 2*len(data)) // UTF-16 grows by half at most
		if err != nil {
			return nil, fmt.Errorf("%w, or add binary = True to get bytes", err)
		}
		return starlark.String(text), nil
	})
}

func writeFile(c *dsl.Call) (starlark.Value, error) {
	data := c.String("data")
	if file, ok := c.Value("data").(*dsl.Record); ok {
		content, _ := file.Get("data").(starlark.Bytes)
		data = string(content)
	}
	return fileEffect(c, "name", interp.Effect{Args: data, Write: true, Repeatable: true}, func(a *interp.Attempt, dir, name string) (starlark.Value, error) {
		return starlark.String(name), confined.Write(dir, name, data, a.Key())
	})
}

func listFiles(c *dsl.Call) (starlark.Value, error) {
	if !doublestar.ValidatePattern(c.String("pattern")) {
		return nil, c.Errorf("pattern", "%q has a bracket or brace that is not closed", words.Head(c.String("pattern"), 200))
	}
	return fileEffect(c, "pattern", interp.Effect{}, func(_ *interp.Attempt, dir, pattern string) (starlark.Value, error) {
		names, err := confined.List(dir, pattern)
		return stringList(names), err
	})
}

package scenario

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

const appFile = "app.star"

// copies is what a scenario knows of the apps that were copied into its folder.
type copies struct {
	home    string            // the folder of the scenario's file
	sources map[string]string // of each script that was copied
	folders map[string]string // of each app
}

func copiesOf(values func(any) any) *copies { return values((*copies)(nil)).(*copies) }

func setUpCopies(env *testscript.Env, p testscript.Params) {
	c := &copies{home: p.Dir, sources: map[string]string{}, folders: map[string]string{}}
	for _, file := range p.Files {
		if c.home == "" || filepath.Base(env.WorkDir) == "script-"+strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) {
			c.home = filepath.Dir(file)
		}
	}
	env.Values[(*copies)(nil)] = c
}

// appCommand copies in the app at a path from the scenario's file.
func appCommand(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 1 || len(args) > 2 {
		ts.Fatalf("usage: app FOLDER|FILE [INTO]")
	}
	c, source := copiesOf(ts.Value), args[0]
	if !filepath.IsAbs(source) {
		source = filepath.Join(c.home, source)
	}
	info, err := os.Stat(source)
	if err != nil {
		ts.Fatalf("there is no app at %s\nwrite its path from the scenario's file", source)
	}
	if !info.IsDir() {
		source = filepath.Dir(source)
	}
	ts.Check(c.copy(source, ts.MkAbs(append(args, ".")[1])))
}

// nearestApp gives the nearest folder at or above dir that holds an app, or "".
func nearestApp(dir string) string {
	for ; ; dir = filepath.Join(dir, "..") {
		if _, err := os.Stat(filepath.Join(dir, appFile)); err == nil {
			return dir
		}
		if abs, err := filepath.Abs(dir); err != nil || abs == filepath.Dir(abs) {
			return ""
		}
	}
}

// copy copies an app's folder, without its state, secrets and scenarios. What the
// scenario holds itself is kept, and folders of packages are only linked.
func (c *copies) copy(from, into string) error {
	c.folders[into] = from
	return fs.WalkDir(os.DirFS(from), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		source, target := filepath.Join(from, name), filepath.Join(into, name)
		var pass error
		if d.IsDir() {
			pass = fs.SkipDir
		}
		base := d.Name()
		info, err := os.Stat(source)
		switch {
		case name == ".":
			return os.MkdirAll(into, 0o750)
		case err != nil, base == ".agrun", base == ".git", base == ".tmp", base == ".env" && !info.IsDir(), strings.HasSuffix(base, ".txtar"):
			return pass // a link may lead nowhere
		case info.IsDir() && (!d.IsDir() || base == "node_modules" || base == ".venv" || base == ".env"):
			if source, err = filepath.Abs(source); err == nil {
				err = os.Symlink(source, target)
			}
			if err != nil && !errors.Is(err, fs.ErrExist) && runtime.GOOS == "windows" { // where few users may make links
				err = os.CopyFS(target, os.DirFS(source))
			}
			if err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
			return pass
		case info.IsDir() && holds(source, into):
			return pass
		case info.IsDir():
			return os.MkdirAll(target, 0o750)
		case !info.Mode().IsRegular():
			return nil
		}
		if err = copyFile(source, target, info.Mode().Perm()|0o200); err == nil && strings.HasSuffix(base, ".star") {
			c.sources[target] = source
		} else if errors.Is(err, fs.ErrExist) {
			return nil
		}
		return err
	})
}

// holds reports whether a path is in a folder, as the scenario's own is when the app lies above it.
func holds(folder, path string) bool {
	folder, _ = filepath.Abs(folder)
	rest, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rest)
}

// copyFile leaves a target that exists alone.
func copyFile(source, target string, mode fs.FileMode) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close() //nolint:errcheck // only read
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

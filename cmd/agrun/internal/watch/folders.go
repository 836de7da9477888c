package watch

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// scanShare keeps the scans of large folders to a twentieth of a core.
const scanShare = 20

// folders are trees of documents, which are compared by their files' stamps alone.
type folders struct {
	roots   []string
	except  string
	files   map[string]fs.FileInfo
	next    time.Time
	outputs []fs.FileInfo
}

// Folders has Next also report the documents under some folders that change from now
// on. Hidden entries, editors' backups, the folder except and the files that outputs write to are left out.
func (w *Watcher) Folders(roots []string, except string, outputs ...io.Writer) {
	f := &folders{roots: roots, except: except}
	for _, out := range outputs {
		if file, ok := out.(*os.File); ok {
			info, _ := file.Stat() // nil is the same as no file
			f.outputs = append(f.outputs, info)
		}
	}
	f.rescan()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.folders = f
}

func (w *Watcher) changedDocuments() []string {
	w.mu.Lock()
	f := w.folders
	w.mu.Unlock()
	if f == nil || time.Now().Before(f.next) {
		return nil
	}
	return f.rescan()
}

func (f *folders) rescan() (changed []string) {
	began, was := time.Now(), f.files
	f.files = make(map[string]fs.FileInfo, len(was))
	for _, root := range f.roots {
		root += string(filepath.Separator) // which follows a link
		_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
			if err != nil {
				return nil // what cannot be read is not a document
			}
			name := d.Name()
			skipped := path != root && (path == f.except || name[0] == '.' || name == "node_modules" || strings.HasSuffix(name, "~"))
			if skipped && d.IsDir() {
				return fs.SkipDir
			}
			if info, err := d.Info(); err == nil && !skipped && !d.IsDir() && !f.isOutput(info) {
				f.files[path] = info
			}
			return nil
		})
	}
	for path, info := range f.files {
		if !sameStamp(info, was[path]) {
			changed = append(changed, path)
		}
		delete(was, path)
	}
	for path := range was {
		changed = append(changed, path)
	}
	f.next = time.Now().Add(scanShare * time.Since(began))
	slices.Sort(changed)
	return changed
}

func (f *folders) isOutput(info fs.FileInfo) bool {
	return slices.ContainsFunc(f.outputs, func(out fs.FileInfo) bool { return os.SameFile(out, info) })
}

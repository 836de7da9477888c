package folder

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tree makes files; content that starts with "->" makes a link.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		name = filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if target, isLink := strings.CutPrefix(content, "->"); isLink && err == nil {
			err = os.Symlink(target, name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func names(l *Listing) string {
	var all []string
	for _, f := range l.Files {
		all = append(all, f.Path)
	}
	for _, p := range l.Problems {
		all = append(all, "!"+p.Path)
	}
	return strings.Join(all, " ")
}

func TestScan(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		files            files
		include, exclude []string
		want             string
	}{
		"types": {files: files{"kb/A.MD": "", "kb/b.Pdf": "", "kb/README": "", "kb/c.png": "", "kb/keys.yaml": ""}, want: "A.MD README b.Pdf"},
		"private": {
			files:   files{"kb/.env": "", "kb/prod.env": "", "kb/.a.md": "", "kb/.git/b.md": "", "kb/c.md": "", "kb/d.txt": "->.env", "kb/e": "->.git", "kb/f.md": "->.git/b.md"},
			include: []string{"**", ".env", "*.env"}, want: "c.md",
		},
		"links": {
			files: files{"out/s.md": "", "kb/a.md": "", "kb/again.md": "->a.md", "kb/out.md": "->../out/s.md", "kb/dir": "->../out", "kb/loop": "->.", "kb/x/up": "->..", "kb/gone.md": "->none"},
			want:  "a.md !dir !gone.md !out.md",
		},
		"a link is no way round the rules": {
			files:   files{"kb/.gitignore": "drafts/", "kb/drafts/a.md": "", "kb/hr/b.md": "", "kb/k.yaml": "", "kb/a.md": "->drafts/a.md", "kb/b": "->hr", "kb/k.md": "->k.yaml"},
			exclude: []string{"hr"},
		},
		"included by a link": {files: files{"kb/v1/a.md": "", "kb/v2/a.md": "", "kb/now": "->v2"}, include: []string{"now/"}, want: "now/a.md"},
		"config map":         {files: files{"kb/..2027_01/a.md": "", "kb/..data": "->..2027_01", "kb/a.md": "->..data/a.md"}, want: "a.md"},
		"patterns": {
			files:   files{"kb/a.MD": "", "kb/x/b.md": "", "kb/x/old/c.md": "", "kb/d.txt": "", "kb/api.yaml": "", "kb/g/e.txt": "", "kb/g/k.json": ""},
			include: []string{"*.{md,yaml}", "./g/**"}, exclude: []string{"old/"}, want: "a.MD api.yaml g/e.txt x/b.md",
		},
		"gitignore": {
			files: files{
				"kb/.gitignore": "\ufeff/top.md\r\n# note\r\n*.txt \r\n!keep.txt\r\nb/**\r\n!b/in.md\r\n", "kb/top.md": "", "kb/x/top.md": "", "kb/a.txt": "", "kb/keep.txt": "",
				"kb/b/in.md": "", "kb/b/out.md": "", "kb/x/.gitignore": "!own.txt\n/y/z.md", "kb/x/own.txt": "", "kb/x/y/z.md": "",
			},
			want: "b/in.md keep.txt x/own.txt x/top.md",
		},
		"gitignore above":      {files: files{".git/HEAD": "", ".gitignore": "/kb/a.md\ndrafts", "kb/a.md": "", "kb/b.md": "", "kb/drafts/c.md": ""}, want: "b.md"},
		"the folder's ignored": {files: files{".git/HEAD": "", ".gitignore": "/kb/\n*.md", "kb/a.md": ""}, want: "a.md"},
		"no repository":        {files: files{".gitignore": "*.md", "kb/a.md": ""}, want: "a.md"},
	} {
		t.Run(name, func(t *testing.T) {
			rules, err := NewRules(c.include, c.exclude)
			if err != nil {
				t.Fatal(err)
			}
			l, err := Scan(t.Context(), filepath.Join(tree(t, c.files), "kb"), rules, func(string) {})
			if err != nil || names(l) != c.want {
				t.Errorf("got %q, %v; want %q", names(l), err, c.want)
			}
		})
	}
}

func TestAWatchedFolderMissesNoChange(t *testing.T) {
	root := tree(t, map[string]string{"v1/a.md": "", "v2/b.md": "", "kb": "->v1"})
	m := NewMonitor(nil, filepath.Join(root, "kb"), Rules{})
	defer m.Close()
	m.spent = 2 * watchCost
	list := func(err error) *Listing {
		t.Helper()
		l, err2 := m.Listing(t.Context(), false)
		if err != nil || err2 != nil {
			t.Fatal(err, err2)
		}
		return l
	}
	if first := list(nil); m.watch != nil && list(nil) != first {
		t.Error("an unchanged folder was scanned again")
	}
	dir := filepath.Join(root, "v1")
	for i := range 20 {
		dir = filepath.Join(dir, "d")
		list(os.Mkdir(dir, 0o755))
		if l := list(os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".md")), nil, 0o644)); len(l.Files) != i+2 {
			t.Fatalf("after %d new files: %s", i+1, names(l))
		}
	}
	if err := os.Remove(m.dir); err != nil {
		t.Fatal(err)
	}
	if got := names(list(os.Symlink("v2", m.dir))); got != "b.md" {
		t.Errorf("after the link was moved: %s", got)
	}
}

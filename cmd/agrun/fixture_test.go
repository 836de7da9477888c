package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agrun/agrun/internal/pgtest"
	"github.com/agrun/agrun/stdlib/scenario"
)

var makeFixtures = flag.Bool("make-fixtures", false, "write the state fixtures that are missing")

// A fixture is the state that one release left in one store: the zip file that its
// folder's make.txtar saves, and that its resume.txtar carries on.
type fixture struct {
	dir, store string
	server     *pgtest.Server
}

const (
	dumpFile = "postgres.sql"
	noteFile = "note" // what make.txtar tells resume.txtar, as $NOTE
)

func (f fixture) path() string { return filepath.Join(f.dir, f.store+".zip") }

func eachFixture(t *testing.T, test func(*testing.T, fixture)) {
	dirs, _ := filepath.Glob("../../testdata/state/*")
	if len(dirs) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, dir := range dirs {
		for _, store := range []string{"bolt", "postgres"} {
			t.Run(filepath.Base(dir)+"-"+store, func(t *testing.T) { test(t, fixture{dir: dir, store: store}) })
		}
	}
}

// TestMakeFixtures never replaces one, since each stands for state that users have.
func TestMakeFixtures(t *testing.T) {
	if !*makeFixtures {
		t.Skip("it needs -make-fixtures")
	}
	eachFixture(t, func(t *testing.T, f fixture) {
		if _, err := os.Stat(f.path()); err == nil {
			t.Skip("it exists")
		}
		f.run(t, "make.txtar", 0, func(*testscript.Env) error { return nil })
	})
}

func TestFixturesResume(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) { f.run(t, "resume.txtar", 10*time.Minute, f.restore) })
}

// run sets the engine's clock to a fixed day, so nothing expires or is pruned as the years pass.
func (f fixture) run(t *testing.T, script string, later time.Duration, prepare func(*testscript.Env) error) {
	state := ""
	if f.store == "postgres" {
		f.server = pgtest.New(t)
		state = f.server.Database(t)
	}
	testscript.Run(t, scenario.Params(testscript.Params{
		Files: []string{filepath.Join(f.dir, script)}, Condition: postgresIs(state != ""),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"save-fixture": f.save},
		Setup: func(env *testscript.Env) error {
			env.Setenv("AGRUN_STATE", state)
			ahead := time.Until(time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC).Add(later))
			return errors.Join(os.WriteFile(env.Getenv(scenario.ClockVariable), []byte(ahead.String()), 0o600), setup(env), prepare(env))
		},
	}))
}

func (f fixture) restore(env *testscript.Env) error {
	files, err := zip.OpenReader(f.path())
	if err != nil {
		return err
	}
	defer files.Close() //nolint:errcheck // only read
	note, err := fs.ReadFile(files, noteFile)
	if env.Setenv("NOTE", string(note)); err != nil || f.store == "bolt" {
		return errors.Join(err, os.CopyFS(filepath.Join(env.WorkDir, ".agrun"), files))
	}
	dump, err := fs.ReadFile(files, dumpFile)
	return errors.Join(err, pgtest.Exec(env.Getenv("AGRUN_STATE"), string(dump)))
}

// save is the command `save-fixture NOTE`.
func (f fixture) save(ts *testscript.TestScript, _ bool, args []string) {
	files := fstest.MapFS{noteFile: {Data: []byte(args[0])}}
	if url := ts.Getenv("AGRUN_STATE"); url != "" {
		// Leases follow the database's clock. Those of the killed workers are over, whatever it says.
		ts.Check(pgtest.Exec(url, `UPDATE agrun.workers SET expires = '2000-01-01'`))
		dump, err := f.server.Dump(url)
		ts.Check(err)
		files[dumpFile] = &fstest.MapFile{Data: dump}
	} else {
		for _, name := range []string{"state.db", "redo.0", "redo.last"} {
			files[name] = &fstest.MapFile{Data: []byte(ts.ReadFile(filepath.Join(".agrun", name)))}
		}
	}
	for name, file := range files {
		for _, local := range []string{ts.Getenv("WORK"), "127.0.0.1"} {
			if bytes.Contains(file.Data, []byte(local)) || bytes.Contains(file.Data, fmt.Appendf(nil, "%x", local)) {
				ts.Fatalf("%s holds %s, which is of this machine alone", name, local)
			}
		}
	}
	out, err := os.OpenFile(f.path(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	ts.Check(err)
	archive := zip.NewWriter(out)
	ts.Check(errors.Join(archive.AddFS(files), archive.Close(), out.Close()))
}

// Package peers installs the npm packages that tests talk to, at the versions that
// testdata/peers pins.
// Starting them is left to each test.
package peers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/gofrs/flock"
)

// Dir gives testdata/peers with its node_modules in place. If there is no Node.js 22
// or they cannot be installed, it skips the test, or fails it where CI is true.
func Dir(t testing.TB) string {
	t.Helper()
	_, file, _, _ := runtime.Caller(0)
	dir := filepath.Join(filepath.Dir(file), "..", "..", "testdata", "peers")
	if err := install(t.Context(), dir); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return dir
}

func install(ctx context.Context, dir string) error {
	if exec.CommandContext(ctx, "node", "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run() != nil {
		return errors.New("the npm peers need Node.js 22 or later on the PATH")
	}
	lock := flock.New(filepath.Join(dir, "package.json")) // the tests of several packages run at once
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close() //nolint:errcheck // it ends with the process too
	wanted, err := os.ReadFile(filepath.Join(dir, "package-lock.json"))
	if err != nil {
		return err
	}
	stamp := filepath.Join(dir, "node_modules", ".installed")
	if installed, _ := os.ReadFile(stamp); bytes.Equal(installed, wanted) {
		return nil
	}
	npm := exec.CommandContext(ctx, "npm", "ci")
	npm.Dir = dir
	if out, err := npm.CombinedOutput(); err != nil {
		return fmt.Errorf("npm cannot install the peers: %w\n%s", err, out)
	}
	return os.WriteFile(stamp, wanted, 0o600)
}

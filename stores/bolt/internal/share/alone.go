package share

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/agrun/agrun/stores/bolt/internal/kv"
	"github.com/agrun/agrun/stores/bolt/internal/ledger"
)

// Alone calls use with dir's ledger, which no other process can reach meanwhile.
// It refuses a directory that one has open.
func Alone(dir string, use func(*ledger.Ledger) error) error {
	r := roster(filepath.Join(dir, rosterDir))
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return err
	}
	lock := flock.New(r.path(holderLock))
	locked, err := lock.TryLock()
	if err != nil {
		return err
	}
	defer lock.Close() //nolint:errcheck // the lock goes with the process at the latest
	r.sweep()
	entries, err := os.ReadDir(string(r))
	for _, e := range entries {
		locked = locked && filepath.Ext(e.Name()) != processSuffix
	}
	if err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("%s is in use\n    stop the processes that have it open, and try again", dir)
	}
	db, err := kv.Open(dir, kv.Options{})
	if err != nil {
		return err
	}
	l := ledger.New(db, r.alive)
	err = use(l)
	l.Close()
	return errors.Join(err, db.Close())
}

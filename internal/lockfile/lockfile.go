// Package lockfile clears away the files by whose locks processes show that they are alive.
// Taking and testing the locks is left to the caller.
package lockfile

import (
	"os"

	"github.com/gofrs/flock"
)

// Discard removes a locked file and unlocks it, in that order where the system allows.
func Discard(lock *flock.Flock) {
	err := os.Remove(lock.Path())
	_ = lock.Unlock()
	if err != nil {
		_ = os.Remove(lock.Path()) // Windows removes no file that is open
	}
}

package bolt_test

import (
	"testing"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt"
	"github.com/agrun/agrun/stores/storetest"
)

func TestContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) stores.Store { return open(t, t.TempDir(), bolt.Options{}) })
}

// With a checkpoint after nearly every commit, reads meet the file and both tables.
func TestContractAmidCheckpoints(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) stores.Store { return open(t, t.TempDir(), bolt.Options{CheckpointBytes: 300}) })
}

func TestContractThroughTheSocket(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) stores.Store {
		dir := t.TempDir()
		open(t, dir, bolt.Options{})
		return open(t, dir, bolt.Options{})
	})
}

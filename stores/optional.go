package stores

import (
	"context"
	"time"
)

// A Relay is a Session that can pass messages to the app's other sessions.
type Relay interface {
	// Broadcast gives message, which is not empty, to the Hear of each other
	// session. It does not block. Messages may be lost; those that arrive do so in
	// order, and ahead of the notices of later commits.
	Broadcast(message []byte)
}

// A Counter is a Session that can count the app's runs without listing them.
type Counter interface {
	// Count takes now from the engine's clock.
	Count(ctx context.Context, now time.Time) (Census, error)
}

// A Gatherer is a Session for which each read is a round trip, and which can
// make one read for many runs. It is as if each run were read by itself.
type Gatherer interface {
	// GatherOpen gives the runs that have not ended and the open pauses of some
	// roots, in the orders of Runs and Pauses.
	GatherOpen(ctx context.Context, roots []string) ([]Run, []Pause, error)
	// GatherRecords gives all the records of each run in key order, by the run's id.
	// It leaves out a run that has none, or whose values come to more than most bytes.
	GatherRecords(ctx context.Context, runs []string, most int) (map[string][]Record, error)
}

// A Census counts the runs that have not ended, placed children included.
type Census struct {
	// Running runs are leased, and Queued ones wait for a worker.
	Running, Queued, Waiting, Paused int
	// Oldest is since when a run has been queued, or zero if none is.
	Oldest time.Time
}

// An Item is one piece of an app's state on its way between stores. Exactly one
// field is set. A Record or a UsedKey belongs to the last Run before it.
type Item struct {
	// Run is as it is written, so never Paused. It may be a tombstone.
	Run     *Run
	Record  *Record
	UsedKey *UsedKey
	Pause   *Pause
	Cell    *SpaceCell
	Held    *HeldSpace
}

// A UsedKey is the Key of mail that was delivered, with its Nonce.
type UsedKey struct{ Key, Nonce string }

// A HeldSpace is one root run's Hold on a space.
type HeldSpace struct {
	Space Space
	Root  string
}

// A SpaceCell is a cell with the space that it is in.
type SpaceCell struct {
	Space Space
	Cell
}

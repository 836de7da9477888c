package ledger

import (
	"time"

	"github.com/agrun/agrun/stores"
)

// An Op is a kind of request.
type Op uint8

// Most are the method of stores.Session with the same name.
const (
	OpJoin Op = iota
	OpLeave
	OpCommit
	OpClaim
	OpUnclaim // gives back what a claim took, because its caller has gone
	OpRenew
	OpRuns
	OpRecords
	OpPauses
	OpCells
	OpPrune
	OpCount // as of Claim.Now
)

// A SessionID names a session among all that ever use a state directory.
type SessionID struct{ Process, Number uint64 }

// A Caller is the session behind a request. Each request brings it whole, so
// that a ledger which has just taken over can answer.
type Caller struct {
	Session SessionID
	App     string
	Lease   time.Duration
}

// A Request is one call. Beyond Op and Caller it sets the fields that its Op
// needs. Any request may be sent twice.
type Request struct {
	Op Op
	Caller
	// Serial numbers a session's claims from 1. In a renewal it is the Count that
	// the last one was answered with.
	Serial uint64
	Again  bool // an earlier copy may have been carried out

	Notify func(stores.Notice) // OpJoin
	Commit *stores.Commit
	Claim  stores.Claim
	Runs   *stores.RunFilter
	Pauses *stores.PauseFilter
	Run    string
	Space  stores.Space
	Range  stores.Range
	Before time.Time // OpPrune
	Limit  int       // OpPrune
}

// Whole reports whether q has the fields that its Op needs.
func (q *Request) Whole() bool {
	return q.Session != SessionID{} && (q.Op != OpCommit || q.Commit != nil) && (q.Op != OpRuns || q.Runs != nil) && (q.Op != OpPauses || q.Pauses != nil)
}

// An Answer holds the result of a Request.
type Answer struct {
	Outcome stores.Outcome
	Claimed stores.Claimed
	Runs    []stores.Run
	Records []stores.Record
	Pauses  []stores.Pause
	Cells   []stores.Cell
	Census  stores.Census
	// Count is the roots pruned, or for a renewal how often the session's leases have run out.
	Count uint64
}

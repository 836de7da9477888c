// Package stores is the contract between the engine and whatever keeps its runs.
//
// It is built around one atomic, fenced, repeatable [Commit]. A store decides
// claims, timers, pauses, dedup keys, reservations and swaps; it never looks
// inside the bytes that it keeps. Implementations live in the packages below
// this one, and storetest holds the suite that each of them passes.
package stores

import (
	"context"
	"errors"
	"time"
)

// A Store keeps the runs of any number of apps.
type Store interface {
	// Join opens one worker's view of one app.
	Join(ctx context.Context, w Worker) (Session, error)
	// Close releases the store. Close every session first.
	Close() error
}

// A Worker says who joins a store.
type Worker struct {
	App string
	// Lease is how long this worker's leases outlast its last Renew, on the
	// store's own clock. A store that knows the worker to be dead ends them sooner.
	Lease time.Duration
	// Notify, if set, receives hints that spare the worker from polling. It may
	// be called from any goroutine, must not block, and must not call the store.
	Notify func(Notice)
	// Hear, if set, receives what other sessions of a [Relay] broadcast, and nil
	// whenever it may have missed some. It must not block.
	Hear func(message []byte)
}

// A Session is one worker's view of one app. It is safe for concurrent use.
//
// Reads see every commit that has returned, and nothing that a crash could take
// back. The store keeps no slice that it is given past the call, and the caller
// owns the slices that it gets. A store that loses its connection reconnects and
// sends the call again by itself, for as long as ctx allows.
type Session interface {
	// Commit applies c whole or not at all, and returns once it is on disk. After
	// an error from ctx or the disk, c may have applied; sending it again tells.
	Commit(ctx context.Context, c *Commit) (Outcome, error)
	// Claim takes leases on runnable runs.
	Claim(ctx context.Context, c Claim) (Claimed, error)
	// Renew extends every lease that this session holds. It returns ErrFenced if
	// they had run out and another worker may have taken some; the session stays
	// usable, and every run that it held is given up as if by a crash.
	Renew(ctx context.Context) error

	// Runs lists runs, newest first by (Created, ID).
	Runs(ctx context.Context, f RunFilter) ([]Run, error)
	// Records reads a run's records in key order.
	Records(ctx context.Context, run string, r Range) ([]Record, error)
	// Pauses lists open pauses, oldest first by (Opened, ID).
	Pauses(ctx context.Context, f PauseFilter) ([]Pause, error)
	// Cells reads the cells of one space in key order.
	Cells(ctx context.Context, s Space, r Range) ([]Cell, error)

	// Prune removes up to limit root runs that ended before the given time and
	// whose descendants have all ended, each with its descendants, records, mail
	// keys and RunSpace, and in the same step the spaces that it was the last to
	// Hold. A root with Keep stays as a Pruned tombstone. Programs that no run
	// names go too, and so does each DatedSpace of an earlier second. It returns
	// how many roots it removed. A limit of 0 is no limit.
	Prune(ctx context.Context, before time.Time, limit int) (int, error)
	// Close gives up the session's leases, which leaves those runs runnable.
	Close() error
}

// A Claim asks for runnable runs: those that are Running with no live lease, and
// those that are parked with a Wake at or before Now. Tenants are served in turn,
// and within a tenant the run that has been runnable longest goes first. A run
// whose Wake has come may be made Running, and left queued, by a claim that covers it.
type Claim struct {
	Now  time.Time // the engine's clock, which timers follow
	Max  int
	Root string // if set, only this run and its descendants
}

// Claimed is the answer to a Claim.
type Claimed struct {
	// Runs are leased to the session, each Running and with a new Token.
	Runs []Run
	// Next is the earliest Wake after Now among the runs that the claim covers,
	// or zero. It need only be set when fewer than Max runs were found.
	Next time.Time
}

// A Notice is a hint that something changed. It may be lost or repeated.
type Notice struct {
	Kind NoticeKind
	Run  string
	Root string
}

// NoticeKind says what a Notice is about.
type NoticeKind uint8

const (
	// NoticeWork says that a claim may now find a run, or an earlier timer. It
	// goes to the committing session too. Root, if set, says whose.
	NoticeWork NoticeKind = iota
	// NoticeMail says that Run, which this session holds, has new mail.
	NoticeMail
	// NoticeSettled says that another session parked or ended Run.
	NoticeSettled
)

var (
	// ErrFenced means that the lease is no longer this worker's.
	ErrFenced = errors.New("the lease on the run was lost")
	// ErrExists means that another request has created a run with this id.
	ErrExists = errors.New("a run with this id exists")
	// ErrNoProgram means that a run names a program that the store does not hold.
	ErrNoProgram = errors.New("the run's program is not stored")
	// ErrClosed means that the session or its store was closed.
	ErrClosed = errors.New("the store is closed")
)

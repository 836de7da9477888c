package stores

import (
	"encoding/binary"
	"time"
)

// Status is where a run stands.
type Status string

// A run is Running while it is queued or leased, parked while it is Waiting or
// Paused, and ended once it is Finished, Failed or Cancelled.
//
// Paused is never written: a Waiting run reads as Paused, in filters too, while
// a pause is open whose Run or Root it is.
const (
	Running   Status = "running"
	Waiting   Status = "waiting"
	Paused    Status = "paused"
	Finished  Status = "finished"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	// Pruned marks a [Tombstone].
	Pruned Status = "pruned"
)

// Tombstone is what stays of a pruned root that had Keep: its id alone. Only a
// filter by ID finds one, whatever else that filter asks for.
func Tombstone(id string) Run { return Run{ID: id, Root: id, Status: Pruned} }

// Ended reports whether a run in this status has no more work to do.
func (s Status) Ended() bool { return s != Running && s != Waiting && s != Paused }

// A Run is one leased unit of work: a root run, or a child placed on the queue.
// Times are kept to the microsecond.
type Run struct {
	ID     string // unique within the app: valid UTF-8 without NUL, at most 512 bytes
	Root   string // ID itself for a root run
	Parent string
	Tenant string
	Owner  string
	Thread string
	Start  string // the component that it runs
	// Program is a key of ProgramSpace.
	Program string
	// Digest stands for the request, so that a repeat can be told from a reuse of the id.
	Digest string
	// Nonce is drawn for each Create. A Create that finds its own Nonce is a resend.
	Nonce string
	// Keep asks for a tombstone, because a caller chose the id.
	Keep bool
	// Limit, if positive, keeps this run unclaimed while Limit runs of the same
	// Root, the root itself aside, are leased.
	Limit int

	Status  Status
	Created time.Time
	Updated time.Time
	Wake    time.Time // when a parked run becomes runnable; zero for never, and unless parked
	State   []byte    // the engine's summary of the run; small

	// The store keeps these.
	Token   uint64 // of the latest lease
	Seq     uint64 // of the latest Update
	Mail    uint64 // how many pieces of mail it has been sent
	Crashes int    // claims that took it from a dead worker since its last progress
}

// A RunFilter selects runs. Zero fields select everything.
type RunFilter struct {
	ID        string
	Root      string // this run and its descendants
	RootsOnly bool
	Tenant    *string
	Owner     *string
	Thread    string
	Start     string
	Statuses  []Status
	Since     time.Time // created at or after
	Until     time.Time // created before
	After     *Cursor   // the last run of the page before
	Limit     int
}

// A Cursor is a place in a listing.
type Cursor struct {
	Time time.Time
	ID   string
}

// A Record is one entry in a run's own ordered key space. Keys are any bytes, at
// most 16 KiB. In a write, a nil Value deletes the record; a value is never empty.
type Record struct {
	Key   string
	Value []byte
}

// A Range selects the keys that have Prefix and are at or after From.
type Range struct {
	Prefix string
	From   string
	Limit  int // 0 for all
}

// MailPrefix begins the keys of the records that the store writes mail to.
const MailPrefix = "m"

// MailKey is the record key of a run's nth piece of mail, counted from 1.
func MailKey(n uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte(MailPrefix), n))
}

// A Pause is an open question that a run waits on.
type Pause struct {
	ID     string // unique within the app
	Run    string
	Root   string
	Tenant string
	// Signal marks a wait for a signal. It is listed like any pause, but makes no run Paused.
	Signal bool
	Opened time.Time
	Body   []byte
}

// A PauseFilter selects open pauses. Zero fields select everything.
type PauseFilter struct {
	ID     string
	Root   string
	Tenant *string
	After  *Cursor
	Limit  int
}

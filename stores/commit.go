package stores

import "time"

// A Commit is one transition. Its parts apply in this order: Cells, Create,
// Update, Mail. An error applies none of them.
//
// A commit whose answer was lost can be sent again. One with an Update is known
// by the update's Token and Seq, before the fence is checked, and gets the
// Outcome that was recorded for it; that holds for the latest update of a run,
// also once another worker has claimed it. Without an Update, a Create is known
// by its Nonce and Mail by its Key and Nonce, and Cells must hold only Puts. An
// empty Nonce never marks a resend.
type Commit struct {
	Now    time.Time // the engine's clock, for Created and Updated
	Cells  []Change  // Put, Add and Hold only
	Create []Create
	Update *Update
	Mail   []Mail
}

// A Create adds a Running run, whose times and counters the store sets. The
// commit fails with ErrExists if the id is taken, tombstones included, and with
// ErrNoProgram if its program is not stored.
type Create struct {
	Run     Run
	Records []Record
	// Lease gives the run to the committing session, with Token 1, instead of
	// queueing it. The same commit may then hold its first Update.
	Lease bool
	// Series, if set, names a counter of SeriesSpace, which the commit raises to Place. It fails
	// with ErrExists if the counter is not lower, so a pruned run needs no tombstone. Of two
	// commits that are under way together, both may succeed.
	Series string
	Place  int64
}

// An Update moves a leased run on. The commit fails with ErrFenced unless Token
// is the run's, that lease has not been given up, and Seq follows the run's by one,
// so the first has Seq 1.
// Its parts apply in this order: Records, Close, Open, Tries.
type Update struct {
	Run   string
	Token uint64
	Seq   uint64

	Records []Record // no key twice
	Close   []string // pause ids; one that is not open is passed over
	Open    []Pause  // one that is already open is replaced
	Tries   []Try

	State    []byte // nil keeps the state
	Program  string // empty keeps the program; ErrNoProgram as for a Create
	Progress bool   // resets Crashes

	// Release, if set, gives up the lease.
	Release *Release
}

// A Release leaves a run queued (Running), parked (Waiting) or ended. Ending a
// run closes the pauses whose Run it is.
type Release struct {
	Status Status
	Wake   time.Time
	// Seen is how much mail the worker has read. A run that would park with more
	// than that is left Running instead, so no wake-up is lost.
	Seen uint64
}

// A Try is a part of an update that applies only if each of its conditions
// holds. Whether or not it does, the rest of the commit applies. Tries are
// decided in order, each seeing the ones before it.
type Try struct {
	Cells []Change // no cell twice
	// Close, if set, names a pause that must still be open, and closes it.
	Close   string
	Records []Record
	Mail    []Mail // sent as the commit's own is, but its delivery is not reported
}

// Mail is how anyone without the lease reaches a run. It is kept as the record
// MailKey(n), and makes a parked run Running. It does not change Updated.
type Mail struct {
	Run  string
	Body []byte
	// Key, if set, is delivered once per run. Nonce tells a resend, which reports
	// Delivered again, from a second sender, which gets Duplicate.
	Key   string
	Nonce string
	// Answers, if set, names a pause that must still be open, and closes it.
	Answers string
	// Reopen delivers to an ended run too, and makes it Running.
	Reopen bool
}

// Delivery is what became of one piece of mail. The checks run in the order
// NoRun, Duplicate, RunEnded, NotOpen.
type Delivery uint8

// The ways that mail can fare.
const (
	Delivered Delivery = iota
	NoRun              // no such run, or only its tombstone
	Duplicate          // the key was used before
	RunEnded           // the run has ended and Reopen is not set
	NotOpen            // the pause that it answers is not open
)

// An Outcome reports what a commit decided.
type Outcome struct {
	Tries []bool     // whether each Try applied
	Mail  []Delivery // one for each of Commit.Mail
	// Inbox is the updated run's Mail count at the end of the commit.
	Inbox uint64
	// Status is the updated run's status then, as written: never Paused.
	Status Status
}

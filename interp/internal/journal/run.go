package journal

// A Spec is what a run was asked to do. Only a retry rewrites it.
type Spec struct {
	Version int               `cbor:"1,keyasint,omitempty"`
	Seed    string            `cbor:"2,keyasint,omitempty"` // drawn with the root; salts idempotency keys
	Input   string            `cbor:"3,keyasint,omitempty"`
	Values  string            `cbor:"4,keyasint,omitempty"`
	Meta    map[string]string `cbor:"5,keyasint,omitempty"`
	// Deadline is when the whole run must have ended, in Unix microseconds.
	Deadline int64   `cbor:"6,keyasint,omitempty"`
	Budgets  []Bound `cbor:"7,keyasint,omitempty"`

	// A placed child runs the body of Node, at the address and in the scope that
	// it would have had in its parent.
	Node     string            `cbor:"8,keyasint,omitempty"`
	Path     string            `cbor:"9,keyasint,omitempty"`
	RunInput string            `cbor:"10,keyasint,omitempty"`
	Depth    int               `cbor:"11,keyasint,omitempty"`
	MaxDepth int               `cbor:"12,keyasint,omitempty"`
	Retry    int               `cbor:"13,keyasint,omitempty"`
	Memory   map[string]string `cbor:"14,keyasint,omitempty"`
	Epoch    int               `cbor:"15,keyasint,omitempty"`
	Undoing  bool              `cbor:"16,keyasint,omitempty"`
	// Doubt names a write that a function around the child has sent, and that the child could repeat.
	Doubt string `cbor:"17,keyasint,omitempty"`
	Parts []Part `cbor:"18,keyasint,omitempty"`
	// Wary says that the root's frontier lists writes from before a retry, which the child must not repeat.
	Wary bool `cbor:"19,keyasint,omitempty"`
}

// A Part is what the fan-outs around a placed child allow it of one budget.
type Part struct {
	Counter Counter `cbor:"1,keyasint"`
	Amount  int64   `cbor:"2,keyasint,omitempty"` // of a per-run budget
	Width   int64   `cbor:"3,keyasint,omitempty"` // how many such branches can run at once
}

// A Bound is a budget in force.
type Bound struct {
	Key   string `cbor:"1,keyasint,omitempty"` // of the declared budget; empty for a caller's cap
	Run   string `cbor:"2,keyasint,omitempty"` // the run that a per-run budget counts
	Owner string `cbor:"3,keyasint,omitempty"` // the address of what it binds
	Cap   int64  `cbor:"4,keyasint,omitempty"`
}

// A Summary is the part of a run that listings read.
type Summary struct {
	Output     string `cbor:"1,keyasint,omitempty"` // JSON
	OutputBlob uint64 `cbor:"2,keyasint,omitempty"`
	Fault      *Fault `cbor:"3,keyasint,omitempty"`
	Spend      Spend  `cbor:"4,keyasint,omitempty"`
	// Unreported is the spend that a placed child has not yet handed to its parent.
	Unreported Spend  `cbor:"5,keyasint,omitempty"`
	Seen       uint64 `cbor:"6,keyasint,omitempty"` // pieces of mail read
	Blobs      uint64 `cbor:"7,keyasint,omitempty"`
	Undos      int    `cbor:"8,keyasint,omitempty"`
	Epoch      int    `cbor:"9,keyasint,omitempty"` // retries so far
	Cancel     bool   `cbor:"10,keyasint,omitempty"`
	// Sleep is when a parked run goes on with no help from outside, or zero.
	Sleep int64 `cbor:"11,keyasint,omitempty"`
	// Lock is one that a parked run is in line for.
	Lock string `cbor:"12,keyasint,omitempty"`
	// Recall stops a placed child as Cancel does, but lets it settle its writes.
	Recall *Fault `cbor:"13,keyasint,omitempty"`
	// Quiet says that a placed child has never begun a write, nor heard of one from its own children.
	Quiet bool `cbor:"14,keyasint,omitempty"`
}

// Spend sums ledger rows by key.
type Spend map[string]Amount

// An Amount is a sum of ledger rows.
type Amount struct {
	Total     int64 `cbor:"1,keyasint,omitempty"`
	Unpriced  bool  `cbor:"2,keyasint,omitempty"`
	Estimated bool  `cbor:"3,keyasint,omitempty"`
}

// Add adds other to s, and returns s or the map that it had to make.
func (s Spend) Add(other Spend) Spend {
	if s == nil && len(other) > 0 {
		s = Spend{}
	}
	for key, b := range other {
		a := s[key]
		s[key] = Amount{a.Total + b.Total, a.Unpriced || b.Unpriced, a.Estimated || b.Estimated}
	}
	return s
}

// MailType says what a piece of Mail is.
type MailType uint8

// The types of Mail.
const (
	AnswerMail MailType = 1 // Entry answers the pause at Path
	SignalMail MailType = 2 // Entry is a signal
	CancelMail MailType = 3
	ReturnMail MailType = 4  // the child at Path ended with Entry
	IdleMail   MailType = 5  // the child at Path waits
	WakeMail   MailType = 6  // the work at Path should look again
	RetryMail  MailType = 7  // start again, redoing Entry.Paths, on Program
	MendMail   MailType = 8  // an AnswerMail that also moves the run to Program
	OfferMail  MailType = 9  // the root has the signal Entry.Value for the wait Entry.ID, at Path
	ClosedMail MailType = 10 // the wait Entry.ID has closed; Entry.N is 1 if it took an offer
)

// Mail is a message to a run.
type Mail struct {
	Type    MailType `cbor:"1,keyasint,omitempty"`
	Path    string   `cbor:"2,keyasint,omitempty"`
	Entry   Entry    `cbor:"3,keyasint"`
	Spend   Spend    `cbor:"4,keyasint,omitempty"`
	Program string   `cbor:"5,keyasint,omitempty"`
	Spec    *Spec    `cbor:"6,keyasint,omitempty"`
}

// A Question is the body of an open pause: all that is needed to show it and to
// check an answer, without the program.
type Question struct {
	Name    string `cbor:"1,keyasint,omitempty"`
	Payload string `cbor:"2,keyasint,omitempty"` // JSON
	Type    []byte `cbor:"3,keyasint,omitempty"`
	To      string `cbor:"4,keyasint,omitempty"`
	Path    string `cbor:"5,keyasint,omitempty"`
	Run     string `cbor:"6,keyasint,omitempty"`
	Step    string `cbor:"7,keyasint,omitempty"`
	Expires int64  `cbor:"8,keyasint,omitempty"`
}

// A Waiter is a place in a lock's line. The first in line holds the lock.
type Waiter struct {
	Run  string `cbor:"1,keyasint,omitempty"`
	Path string `cbor:"2,keyasint,omitempty"`
}

package journal

// State is how far the work at an address has come.
type State uint8

// The states of an Entry.
const (
	Begun     State = 1  // a position, a deadline or a mark: the address says which
	Done      State = 2  // Value is the result
	Failed    State = 3  // Fault is the result
	Intent    State = 4  // a request is about to leave, or has left
	Unknown   State = 5  // a write may have arrived; an operator must say
	Again     State = 6  // the request is to be sent again, at At
	Open      State = 7  // the pause or wait ID is open, until At
	Sleeping  State = 8  // until At
	Failing   State = 9  // Fault is caught, and the steps inside are being undone
	Contained State = 10 // Fault is caught, and nothing inside is left to undo
	Suspended State = 11 // a timeout that starts again after the engine's pause
	Placed    State = 12 // the child ID is queued or at work
	Idle      State = 13 // the child ID waits for a person, a signal or a long timer
	Recalled  State = 14 // the child ID was told to stop
	Returned  State = 15 // the child ID has ended, and its Undos are not yet taken over
	Reopen    State = 16 // the child ID is to be retried, redoing Paths
	Queued    State = 17 // in line for the lock ID
	Held      State = 18 // holding the lock ID
	Finished  State = 19 // a `finish` node ended the run with Value
)

// An Entry is what is known of the work at one address. Once it is part of a
// frontier it is replaced, never changed. Times are Unix microseconds.
type Entry struct {
	State State  `cbor:"1,keyasint,omitempty"`
	Kind  string `cbor:"2,keyasint,omitempty"`
	Label string `cbor:"3,keyasint,omitempty"` // for people
	Hash  uint64 `cbor:"4,keyasint,omitempty"` // of an effect's kind and arguments
	Value string `cbor:"5,keyasint,omitempty"`
	Input string `cbor:"6,keyasint,omitempty"`
	Fault *Fault `cbor:"7,keyasint,omitempty"`
	N     int    `cbor:"8,keyasint,omitempty"` // a position, an order or a count of attempts
	Start int64  `cbor:"9,keyasint,omitempty"`
	At    int64  `cbor:"10,keyasint,omitempty"`
	ID    string `cbor:"11,keyasint,omitempty"` // of a pause, a lock or a run
	Step  string `cbor:"12,keyasint,omitempty"` // the id of the node

	Write  bool    `cbor:"13,keyasint,omitempty"`
	Unsafe bool    `cbor:"14,keyasint,omitempty"` // a write that must not be sent twice
	Charge *Charge `cbor:"15,keyasint,omitempty"` // reserved by an Intent, kept by a pledge, or else spent

	Paths []string `cbor:"16,keyasint,omitempty"`
	Undos []Event  `cbor:"17,keyasint,omitempty"`
	Depth int      `cbor:"18,keyasint,omitempty"`
	Epoch int      `cbor:"19,keyasint,omitempty"` // tells a redone effect's key from the first

	// In the store, a large Value or Input is replaced by the number of a blob.
	ValueBlob uint64 `cbor:"20,keyasint,omitempty"`
	InputBlob uint64 `cbor:"21,keyasint,omitempty"`

	Cap int64 `cbor:"22,keyasint,omitempty"` // the share of a budget that work elsewhere was given

	Quiet bool `cbor:"23,keyasint,omitempty"` // a placed child that has ended, and never began a write
}

// A Charge is a ledger row, or the reservation for one. Amounts are billionths of a dollar.
type Charge struct {
	Key       string    `cbor:"1,keyasint,omitempty"`
	Amount    int64     `cbor:"2,keyasint,omitempty"`
	Unpriced  bool      `cbor:"3,keyasint,omitempty"`
	Estimated bool      `cbor:"4,keyasint,omitempty"`
	Counters  []Counter `cbor:"5,keyasint,omitempty"` // where Amount is reserved
	IfLost    int64     `cbor:"6,keyasint,omitempty"` // the estimate for an attempt that is lost
	Metered   bool      `cbor:"7,keyasint,omitempty"` // only what is told, or IfLost, makes a row
	Share     bool      `cbor:"8,keyasint,omitempty"` // the other side may spend Amount after the reply too
}

// A Counter names a budget's cell.
type Counter struct {
	Tenant string `cbor:"1,keyasint,omitempty"`
	Space  string `cbor:"2,keyasint,omitempty"`
	Key    string `cbor:"3,keyasint,omitempty"`
}

// EventType says what an Event records.
type EventType uint8

// The types of Event.
const (
	StepEvent    EventType = 1 // a node began, ended, or both
	EffectEvent  EventType = 2 // an effect's outcome, which a retry replays
	MarkEvent    EventType = 3 // a decision, which a retry replays
	AttemptEvent EventType = 4 // a failed attempt that was not the last
	SpendEvent   EventType = 5
	LogEvent     EventType = 6
	UndoneEvent  EventType = 7  // the step at Path was undone
	RetryEvent   EventType = 8  // the outcome at Path is forgotten; a retry's last has its Epoch, and as ID any new program
	RedoEvent    EventType = 9  // all under Path is forgotten, and gets new keys
	ReachedEvent EventType = 10 // a retry came to the finished write at Path
)

// An Event is one line of a run's history.
type Event struct {
	Type  EventType `cbor:"1,keyasint,omitempty"`
	Path  string    `cbor:"2,keyasint,omitempty"`
	Entry Entry     `cbor:"3,keyasint"`
}

package journal

// A Fault is a coded error as a run keeps it. It is copied, never changed.
type Fault struct {
	Code    string   `cbor:"1,keyasint,omitempty"`
	Message string   `cbor:"2,keyasint,omitempty"`
	Details string   `cbor:"3,keyasint,omitempty"` // an encoded value
	Cause   *Fault   `cbor:"4,keyasint,omitempty"`
	Step    string   `cbor:"5,keyasint,omitempty"` // the id of the node that it came from
	Path    string   `cbor:"6,keyasint,omitempty"` // that node's address
	Trace   []string `cbor:"7,keyasint,omitempty"`

	// Owner, while set, is the address of the timeout, budget, fan-out or run that
	// raised the fault. Nothing inside the owner may catch it.
	Owner string `cbor:"8,keyasint,omitempty"`
	// Abandon says that writes in flight are cut off and not asked about.
	Abandon bool `cbor:"9,keyasint,omitempty"`
	// Redo lists the addresses whose outcomes a retry of the run forgets.
	Redo []string `cbor:"10,keyasint,omitempty"`
}

func (f *Fault) Error() string { return f.Message + " (" + f.Code + ")" }

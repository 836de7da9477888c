package stores

// A Space is a named set of cells that belongs to one tenant, or with an empty
// Tenant to the whole app.
type Space struct {
	Tenant string
	Name   string
}

// ProgramSpace holds each program's sources under its content hash.
func ProgramSpace() Space { return Space{Name: "program"} }

// RunSpace holds the cells that are pruned with a root run.
func RunSpace(root string) Space { return Space{Name: "run/" + root} }

// A Cell is a value, or a counter, that outlives the run that wrote it. Keys are
// any bytes, at most 1 KiB.
type Cell struct {
	Key   string
	Value []byte
	Count int64
}

// CellOp says how a Change alters its cell.
type CellOp uint8

const (
	// Put sets Value. A nil Value deletes the cell.
	Put CellOp = iota
	// Add adds Delta to Count. A missing cell counts as zero.
	Add
	// Swap is a Put that holds only if the cell's Value equals Old. A nil Old
	// asks for a missing cell. It may stand only in a Try.
	Swap
	// Reserve is an Add that holds only if Count stays at or under Limit. It may
	// stand only in a Try.
	Reserve
)

// A Change alters one cell.
type Change struct {
	Op    CellOp
	Space Space
	Key   string
	Value []byte
	Old   []byte
	Delta int64
	Limit int64
}

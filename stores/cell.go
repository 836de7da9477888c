package stores

import (
	"fmt"
	"time"
)

// A Space is a named set of cells that belongs to one tenant, or with an empty
// Tenant to the whole app. Its cells stay until they are deleted, unless it is a
// RunSpace or a DatedSpace, or has had a Hold.
type Space struct {
	Tenant string
	Name   string
}

// ProgramSpace holds each program's sources under its content hash.
func ProgramSpace() Space { return Space{Name: "program"} }

// SeriesSpace holds, for each Series of a Create, the highest Place so far.
func SeriesSpace() Space { return Space{Name: "series"} }

// RunSpace holds the cells that are pruned with a root run.
func RunSpace(root string) Space { return Space{Name: "run/" + root} }

// DatedSpace holds cells that are of no use after end, to the second, and are
// pruned as a run that ended then would be. The names all have one length, and
// sort by their times.
func DatedSpace(tenant string, end time.Time) Space {
	return Space{Tenant: tenant, Name: fmt.Sprintf("until/%012d", max(end.Unix(), 0))}
}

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
	// Hold keeps the whole Space for as long as the root run that Key names, which
	// is the root of the commit's Update. The space is pruned with the last run
	// that holds it. Holding twice is holding once.
	Hold
	// Swap is a Put that holds only if the cell's Value equals Old. A nil Old
	// asks for a missing cell. It may stand only in a Try.
	Swap
	// Reserve is an Add that holds only if Count stays at or under Limit. It may
	// stand only in a Try.
	Reserve
)

// A Change alters one cell, or holds a space.
type Change struct {
	Op    CellOp
	Space Space
	Key   string
	Value []byte
	Old   []byte
	Delta int64
	Limit int64
}

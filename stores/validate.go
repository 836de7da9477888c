package stores

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// The limits that the contract states.
const (
	maxID        = 512
	maxRecordKey = 16 << 10
	maxCellKey   = 1 << 10
)

// Validate refuses a commit that breaks the contract whatever the store holds.
func (c *Commit) Validate() error {
	u := c.Update
	allowed := Put
	if u != nil {
		allowed = Hold
	}
	err := validateCells(c.Cells, allowed)
	for i := 0; i < len(c.Create) && err == nil; i++ {
		if id := c.Create[i].Run.ID; id == "" || len(id) > maxID || !utf8.ValidString(id) || strings.ContainsRune(id, 0) {
			return fmt.Errorf("the run id %.40q is not usable: an id is 1 to %d bytes of UTF-8 without NUL", id, maxID)
		}
		err = validateRecords(c.Create[i].Records)
	}
	if err != nil || u == nil {
		return err
	}
	if u.Release != nil {
		if s := u.Release.Status; !slices.Contains([]Status{Running, Waiting, Finished, Failed, Cancelled}, s) {
			return fmt.Errorf("a run cannot be released as %q", s)
		}
	}
	err = validateRecords(u.Records)
	for i := 0; i < len(u.Tries) && err == nil; i++ {
		err = errors.Join(validateCells(u.Tries[i].Cells, Reserve), validateRecords(u.Tries[i].Records))
	}
	return err
}

func validateCells(changes []Change, highest CellOp) error {
	for _, c := range changes {
		if len(c.Key) > maxCellKey {
			return fmt.Errorf("the key %.40q has %d bytes: the most is %d", c.Key, len(c.Key), maxCellKey)
		}
		if c.Op > highest {
			return fmt.Errorf("the change to %.40q is out of place: an Add or Hold needs an Update, and a Swap or Reserve a Try", c.Key)
		}
	}
	return nil
}

func validateRecords(records []Record) error {
	for _, r := range records {
		if len(r.Key) > maxRecordKey {
			return fmt.Errorf("the record key %.40q has %d bytes: the most is %d", r.Key, len(r.Key), maxRecordKey)
		}
		if r.Value != nil && len(r.Value) == 0 {
			return fmt.Errorf("the record %.40q has an empty value", r.Key)
		}
	}
	return nil
}

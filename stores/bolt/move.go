package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path/filepath"

	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/disk"
	"github.com/agrun/agrun/stores/bolt/internal/ledger"
	"github.com/agrun/agrun/stores/bolt/internal/share"
)

// ErrNothingToMove means that a state directory holds nothing of an app.
var ErrNothingToMove = errors.New("there is nothing to move")

// Move hands all that dir holds of an app to take, which copies it to the place
// that to names. No other process may have dir open.
//
// Two live copies would each carry the same runs on, and repeat their writes. So a
// file in dir refuses the app from before take begins. It is removed only if take
// fails and reports that it certainly kept nothing. The data stays where it is.
func Move(dir, app, to string, take func(items iter.Seq2[stores.Item, error]) (mayHaveKept bool, err error)) error {
	if _, err := os.Stat(filepath.Join(dir, "state.db")); errors.Is(err, fs.ErrNotExist) {
		return ErrNothingToMove
	}
	return share.Alone(dir, func(l *ledger.Ledger) error {
		empty := true
		for _, err := range l.Export(app) {
			if empty = false; err != nil {
				return err
			}
			break
		}
		if empty {
			return ErrNothingToMove
		}
		// A move that was cut short may be made again, but only to the same place.
		mark := movedMark(dir, app)
		earlier, err := os.ReadFile(mark)
		if err == nil && len(earlier) > 0 && string(earlier) != to {
			return checkNotMoved(dir, app)
		}
		if err := writeDurably(mark, to); err != nil {
			return err
		}
		mayHaveKept, err := take(l.Export(app))
		if err != nil && !mayHaveKept && len(earlier) == 0 {
			return errors.Join(err, os.Remove(mark))
		}
		return err
	})
}

func movedMark(dir, app string) string { return filepath.Join(dir, "moved-"+url.QueryEscape(app)) }

func checkNotMoved(dir, app string) error {
	to, err := os.ReadFile(movedMark(dir, app))
	if err != nil {
		return nil // there is no mark
	}
	return fmt.Errorf("the runs of %s were moved from %s to %s\n    use that as the state; if the move was cut short, make it again\n"+
		"    to go back to this copy, and repeat all that was done since, delete %s", app, dir, to, movedMark(dir, app))
}

func writeDurably(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return disk.Hooks{}.SyncDir(filepath.Dir(path))
}

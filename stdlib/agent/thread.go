package agent

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// A thread is one agent's conversation with one owner, in the tenant's table.
//
// Each turn is a row, and so is each compaction's result. Those rows never change,
// so a replay reads them again instead of keeping a copy, and storage grows in step
// with the conversation. Only the head, which says which rows count, is journalled.
type thread struct {
	table  interp.Table
	prefix string

	loaded    head
	notes     []note
	turns     [][]model.Message // those that the notes do not stand for
	compacted bool
}

// A head says that the turns from first up to next are live, and that the notes
// stored with the turn notesAt stand for those before.
type head struct{ notesAt, first, next int }

func newThread(c *interp.Context, agent string) *thread {
	info := c.Info()
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", agent, info.Owner, info.Thread))
	return &thread{table: c.Table("memory"), prefix: fmt.Sprintf("%x/", id[:16])}
}

func (t *thread) key(kind string, n int) string { return fmt.Sprintf("%s%s%09d", t.prefix, kind, n) }

func (t *thread) head() (h head, err error) {
	v, err := t.table.Get(t.prefix + "head")
	if fields, ok := v.(starlark.Tuple); ok {
		for i, field := range []*int{&h.notesAt, &h.first, &h.next} {
			*field, _ = starlark.AsInt32(fields[i])
		}
	}
	return h, err
}

// rows reads count rows of a kind, each of which is a tuple.
func (t *thread) rows(kind string, from, count int) (all []starlark.Tuple, err error) {
	if count == 0 {
		return nil, nil
	}
	rows, err := t.table.Scan(t.prefix+kind, t.key(kind, from), count)
	for _, row := range rows {
		all = append(all, row.Value.(starlark.Tuple))
	}
	return all, err
}

func (t *thread) load() (err error) {
	if t.loaded, err = t.head(); err != nil {
		return err
	}
	notes, err := t.rows("notes", t.loaded.notesAt, min(t.loaded.first, 1))
	if err != nil {
		return err
	}
	for _, v := range slices.Concat(notes...) {
		pair := v.(starlark.Tuple)
		t.notes = append(t.notes, note{string(pair[0].(starlark.String)), string(pair[1].(starlark.String))})
	}
	turns, err := t.rows("turn", t.loaded.first, t.loaded.next-t.loaded.first)
	for _, row := range turns {
		turn := make([]model.Message, len(row))
		for i, v := range row {
			turn[i] = llm.DecodeMessage(v)
		}
		t.turns = append(t.turns, turn)
	}
	return err
}

// messages returns the history that a model is shown.
func (t *thread) messages() (all []model.Message) {
	for _, n := range t.notes {
		all = append(all, n.message())
	}
	return append(all, slices.Concat(t.turns...)...)
}

// replace has notes stand for the present notes and the oldest turns.
func (t *thread) replace(turns int, notes []note) {
	t.notes, t.turns, t.compacted = notes, t.turns[turns:], true
}

// append stores a turn, and with it any compaction that went before.
func (t *thread) append(turn []model.Message) error {
	// A failed run that is retried finds the thread as others have since left it.
	h, err := t.head()
	if err != nil {
		return err
	}
	messages := make(starlark.Tuple, len(turn))
	for i := range turn {
		messages[i] = llm.EncodeMessage(&turn[i])
	}
	rows := []interp.Row{{Key: t.key("turn", h.next), Value: messages}}
	if t.compacted && h == t.loaded {
		notes := make(starlark.Tuple, len(t.notes))
		for i, n := range t.notes {
			notes[i] = starlark.Tuple{starlark.String(n.role), starlark.String(n.text)}
		}
		h.notesAt, h.first = h.next, h.next-len(t.turns)
		rows = append(rows, interp.Row{Key: t.key("notes", h.next), Value: notes})
	}
	fields := starlark.Tuple{starlark.MakeInt(h.notesAt), starlark.MakeInt(h.first), starlark.MakeInt(h.next + 1)}
	return t.table.Put(append(rows, interp.Row{Key: t.prefix + "head", Value: fields})...)
}

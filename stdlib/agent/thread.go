package agent

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// The keys of a thread's rows. A place is a number that orders them.
//
//	PLACE-ID/turn     a finished turn
//	PLACE-ID/call...  a tool call of a turn that has not finished, with its question
//	PLACE/notes       what compaction left of the turns up to that place
const (
	placeDigits = 9
	turnRow     = "turn"
	callRow     = "call"
	notesRow    = "notes"

	noResult   = "This call was begun, but its result is not known. It may have taken effect."
	unfinished = "(This turn was broken off before an answer. The calls above were made all the same, though some may since have been undone. Check before you repeat one or rely on it.)"
)

// A thread is one agent's conversation with one owner, in a held table, as
// one turn sees it while it holds the thread's lock.
//
// The rows are read afresh on each replay and never journalled, so storage grows in
// step with the conversation, compaction can delete what it replaces, and a failed
// run that is retried sees the turns that came since. The price is that every choice
// of an effect, and every write, must rest on a recorded value and not on the rows.
type thread struct {
	c     *interp.Context
	table interp.Table
	id    string // this turn's
	place int    // where it began

	next     int // the first free place
	notes    []note
	noteKeys []string
	turns    []pastTurn
}

// A pastTurn is an earlier turn, finished or not, and the keys of its rows.
type pastTurn struct {
	keys     []string
	messages []model.Message
}

// onThread runs body on an agent's thread, while no other turn does.
func onThread(c *interp.Context, agent string, body func(*thread) error) error {
	info := c.Info()
	subject := fmt.Sprintf("%q %q %q", agent, info.Owner, info.Thread)
	t := &thread{c: c, table: c.HeldTable("memory", subject)}
	return c.Lock("memory "+subject, func() error { return body(t) })
}

func (t *thread) key(place int, row string) string {
	return fmt.Sprintf("%0*d-%s/%s", placeDigits, place, t.id, row)
}

func placeOf(key string) string { return key[:placeDigits] }

// begin reads the thread for a new turn.
func (t *thread) begin() error {
	id, err := t.c.Record("turn id", func() starlark.Value { return starlark.String(rand.Text()[:12]) })
	if err != nil {
		return err
	}
	t.id = string(id.(starlark.String))
	if err := t.load(); err != nil {
		return err
	}
	t.place, err = t.freePlace()
	return err
}

func (t *thread) freePlace() (int, error) {
	place, err := t.c.Record("turn place", func() starlark.Value { return starlark.MakeInt(t.next) })
	if err != nil {
		return 0, err
	}
	return starlark.AsInt32(place)
}

// load reads all but this turn's own calls.
func (t *thread) load() error {
	rows, err := t.table.Scan("", "", 0)
	t.notes, t.noteKeys, t.turns = nil, nil, nil
	var open string // the unfinished turn that the last call belonged to
	for _, row := range rows {
		turn, kind, _ := strings.Cut(row.Key, "/")
		place, _ := strconv.Atoi(placeOf(row.Key))
		t.next = place + 1
		switch items := row.Value.(starlark.Tuple); {
		case kind == notesRow:
			t.notes, t.noteKeys = append(t.notes, decodeNotes(items)...), append(t.noteKeys, row.Key)
		case kind == turnRow:
			t.turns = append(t.turns, pastTurn{[]string{row.Key}, decodeMessages(items)})
		case !strings.HasSuffix(turn, t.id):
			messages := decodeMessages(items)
			if turn != open {
				open = turn
				t.turns = append(t.turns, pastTurn{messages: []model.Message{messages[0], {Role: model.Assistant, Text: unfinished}}})
			}
			p := &t.turns[len(t.turns)-1]
			p.keys, p.messages = append(p.keys, row.Key), slices.Insert(p.messages, len(p.messages)-1, messages[1])
		}
	}
	return err
}

// messages returns the history that a model is shown.
func (t *thread) messages() (all []model.Message) {
	for _, n := range t.notes {
		all = append(all, n.message())
	}
	for _, turn := range t.turns {
		all = append(all, turn.messages...)
	}
	return all
}

// keys lists the rows of the notes and of the oldest turns.
func (t *thread) keys(turns int) (all starlark.Tuple) {
	for _, key := range t.noteKeys {
		all = append(all, starlark.String(key))
	}
	for _, turn := range t.turns[:turns] {
		for _, key := range turn.keys {
			all = append(all, starlark.String(key))
		}
	}
	return all
}

// replace stores notes in place of the rows of those keys, which it deletes.
func (t *thread) replace(keys, notes starlark.Tuple) error {
	key := placeOf(string(keys[len(keys)-1].(starlark.String))) + "/" + notesRow
	rows := []interp.Row{{Key: key, Value: notes}}
	for _, old := range keys {
		if old != starlark.String(key) {
			rows = append(rows, interp.Row{Key: string(old.(starlark.String))})
		}
	}
	if err := t.table.Put(rows...); err != nil {
		return err
	}
	return t.load()
}

// A callPlace says which call of which of a turn's messages is meant.
type callPlace struct{ message, call int }

func (t *thread) callKey(at callPlace) string {
	return t.key(t.place, fmt.Sprintf("%s%06d.%04d", callRow, at.message, at.call))
}

// witness stores what is known of a call, for later turns to see should this one
// never finish. It is not left until then, since a cancelled run can write nothing.
func (t *thread) witness(c *interp.Context, at callPlace, question string, call model.Call) error {
	call.ID, call.Opaque = fmt.Sprintf("call_%s_%d_%d", t.id, at.message, at.call), ""
	call.Result = clip(call.Result, summarisedResult)
	return t.table.In(c).Put(interp.Row{Key: t.callKey(at), Value: encodeMessages([]model.Message{
		{Role: model.User, Text: clip(question, summarisedResult)},
		{Role: model.Assistant, Calls: []model.Call{call}},
	})})
}

// finish stores the turn whole, in place of its calls. A run that was retried thus
// comes after the turns that did not wait for it.
func (t *thread) finish(turn []model.Message) error {
	place, err := t.freePlace()
	if err != nil {
		return err
	}
	rows := []interp.Row{{Key: t.key(place, turnRow), Value: encodeMessages(turn)}}
	for i := range turn {
		for j := range turn[i].Calls {
			rows = append(rows, interp.Row{Key: t.callKey(callPlace{i, j})})
		}
	}
	return t.table.Put(rows...)
}

func encodeMessages(messages []model.Message) starlark.Tuple {
	items := make(starlark.Tuple, len(messages))
	for i := range messages {
		items[i] = llm.EncodeMessage(&messages[i])
	}
	return items
}

func decodeMessages(items starlark.Tuple) []model.Message {
	messages := make([]model.Message, len(items))
	for i, v := range items {
		messages[i] = llm.DecodeMessage(v)
	}
	return messages
}

func encodeNotes(notes []note) starlark.Tuple {
	items := make(starlark.Tuple, len(notes))
	for i, n := range notes {
		items[i] = starlark.Tuple{starlark.String(n.role), starlark.String(n.text)}
	}
	return items
}

func decodeNotes(items starlark.Tuple) (notes []note) {
	for _, v := range items {
		pair := v.(starlark.Tuple)
		notes = append(notes, note{string(pair[0].(starlark.String)), string(pair[1].(starlark.String))})
	}
	return notes
}

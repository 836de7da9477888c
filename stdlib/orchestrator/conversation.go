package orchestrator

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/interp"
)

// table holds each route's breaker. Each conversation, and each user's pointer to their
// latest, is a held table of the same name, which goes when its last run is pruned. All rows are JSON.
const table = "orchestrator"

// The keys of a held table. A turn is written once and never changed.
const (
	headKey    = "head"
	turnPrefix = "turn/"
)

const (
	userRole  = "user"
	agentRole = "agent"
)

type conversation struct {
	ID       string          `json:"id"`
	User     string          `json:"user,omitempty"`
	Employee string          `json:"employee,omitempty"`
	Route    string          `json:"route,omitempty"` // the one that had the latest turn
	Complete bool            `json:"complete,omitempty"`
	State    json.RawMessage `json:"state,omitempty"`
	Doubt    *doubt          `json:"doubt,omitempty"`
	Turns    int             `json:"turns"`
	Created  time.Time       `json:"created"`
	Updated  time.Time       `json:"updated"`
}

// A doubt is a question of clarification that waits for its answer.
type doubt struct {
	Message string   `json:"message"`
	Routes  []string `json:"routes"` // the best guess first
}

type pastTurn struct {
	Role      string    `json:"role"`
	Content   string    `json:"content"`
	Timestamp time.Time `json:"timestamp"`
}

func (o *orchestrator) status(v *conversation, now time.Time) string {
	switch {
	case v.Complete:
		return "completed"
	case now.Sub(v.Updated) >= o.idle:
		return "expired"
	}
	return "active"
}

// keyOf names something of one owner's, whatever characters the names have.
func keyOf(kind, owner, name string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", owner, name))
	return kind + "/" + hex.EncodeToString(sum[:16])
}

func conversationKey(owner, id string) string { return keyOf("c", owner, id) }

// latest gives the key and count of a conversation's latest turns.
func (v *conversation) latest(most int) (from string, count int) {
	count = min(v.Turns, most)
	return turnKey(v.Turns - count), count
}

func turnKey(n int) string { return fmt.Sprintf("%s%010d", turnPrefix, n) }

// mintID gives a UUID of version 8, by which we know the ids that we made.
func mintID() string {
	b := make([]byte, 16)
	_, _ = rand.Read(b) // it never fails
	b[6], b[8] = b[6]&0x0f|0x80, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

func minted(id string) bool {
	return len(id) == 36 && id[13:15] == "-8" && id[8] == '-' && id[18] == '-'
}

func encoded(v any) starlark.Value {
	text, _ := json.Marshal(v) // of our own types, and of JSON that was checked
	return starlark.String(text)
}

// decoded gives a row's value, or nil if there is no row.
func decoded[T any](row starlark.Value, err error) (*T, error) {
	text, found := starlark.AsString(row)
	if err != nil || !found {
		return nil, err
	}
	v := new(T)
	return v, json.Unmarshal([]byte(text), v)
}

func pastTurns(rows []interp.Row, err error) ([]pastTurn, error) {
	turns := make([]pastTurn, 0, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		var t *pastTurn
		if t, err = decoded[pastTurn](rows[i].Value, nil); t != nil {
			turns = append(turns, *t)
		}
	}
	return turns, err
}

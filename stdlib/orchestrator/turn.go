package orchestrator

import (
	"cmp"
	"encoding/json"
	"sync"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/llm"
)

// An orchestrator is what orchestrator(...) declared.
type orchestrator struct {
	types
	name, place string
	takes       *dsl.Type
	routes      []*route
	fallback    *route
	model       *llm.Model
	caller      auth.Caller
	idle, reset time.Duration
	tolerance   int

	indexing sync.Once
	index    *index
}

// Models lists the classifier, for the check of budgets.
func (o *orchestrator) Models() []*llm.Model {
	if o.model == nil {
		return nil
	}
	return []*llm.Model{o.model}
}

// ModelNames is for descriptions of the app.
func (o *orchestrator) ModelNames() []string {
	if o.model == nil {
		return nil
	}
	return []string{o.model.String()}
}

// A turn is the handling of one message.
type turn struct {
	*orchestrator
	c       *interp.Context
	table   interp.Table
	rows    interp.Table // of the conversation
	message *dsl.Record
	began   time.Time
	talk    *conversation
	history []pastTurn
	answer  starlark.Value
}

// historySize is how many past turns a handler is given.
const historySize = 50

func (t *turn) field(name string) string {
	text, _ := starlark.AsString(t.message.Get(name))
	return text
}

// now reads the clock, as it stood when the run first came here.
func (t *turn) now() (time.Time, error) {
	v, err := t.c.Record("time.now", func() starlark.Value { return starlark.MakeInt64(t.c.Engine().Now().UnixMilli()) })
	if err != nil {
		return time.Time{}, err
	}
	ms, _ := v.(starlark.Int).Int64()
	return time.UnixMilli(ms).UTC(), nil
}

// Run implements interp.Handler. The turns of one conversation are taken one at a time.
func (o *orchestrator) Run(c *interp.Context, input starlark.Value) (_ starlark.Value, err error) {
	t := &turn{orchestrator: o, c: c, table: c.Table(table), message: input.(*dsl.Record)}
	if t.began, err = t.now(); err != nil {
		return nil, err
	}
	id := cmp.Or(t.field("session_id"), c.Info().Thread)
	if err := auth.Guessable(c.Info().Owner, "session_id", id); err != nil {
		return nil, err
	}
	if id == "" {
		err = t.byUser()
		return t.answer, err
	}
	err = t.within(id, func(found *conversation) error {
		if found == nil && minted(id) { // it is somebody else's, or made up
			return t.byUser()
		}
		return t.take(cmp.Or(found, &conversation{ID: id}))
	})
	return t.answer, err
}

// within holds a conversation while body runs. It is nil if there is none of that id.
func (t *turn) within(id string, body func(*conversation) error) error {
	key := conversationKey(t.c.Info().Owner, id)
	t.rows = t.c.HeldTable(table, key)
	return t.c.Lock(table+"/"+key, func() error {
		found, err := decoded[conversation](t.rows.Get(headKey))
		if err != nil {
			return err
		}
		return body(found)
	})
}

// knowsUsers reports whether a user_id finds a conversation. It is no secret, so
// it takes a caller who vouches for it.
func (t *turn) knowsUsers() bool { return t.c.Info().Owner != auth.Anyone }

// byUser goes on with the user's open conversation, or else begins one.
func (t *turn) byUser() error {
	begin := func() error {
		id, err := t.c.Record("orchestrator.id", func() starlark.Value { return starlark.String(mintID()) })
		if err != nil {
			return err
		}
		talk := &conversation{ID: string(id.(starlark.String))}
		t.rows = t.c.HeldTable(table, conversationKey(t.c.Info().Owner, talk.ID))
		return t.take(talk)
	}
	if t.field("user_id") == "" || !t.knowsUsers() {
		return begin()
	}
	key := keyOf("u", t.c.Info().Owner, t.field("user_id"))
	user := t.c.HeldTable(table, key)
	return t.c.Lock(table+"/"+key, func() error {
		latest, err := decoded[string](user.Get(headKey))
		if err != nil {
			return err
		} else if latest == nil {
			return begin()
		}
		return t.within(*latest, func(found *conversation) error {
			if found == nil || t.status(found, t.began) != "active" {
				return begin()
			}
			return t.take(found)
		})
	})
}

// take answers the message within a conversation, and stores both sides of the turn.
func (t *turn) take(talk *conversation) (err error) {
	if t.talk = talk; talk.Turns == 0 {
		talk.Created = t.began
	}
	if t.status(talk, t.began) != "active" {
		talk.Route, talk.State, talk.Doubt, talk.Complete = "", nil, nil, false
	}
	talk.User, talk.Employee = cmp.Or(talk.User, t.field("user_id")), cmp.Or(t.field("employee_id"), talk.Employee)
	if from, count := talk.latest(historySize); count > 0 {
		if t.history, err = pastTurns(t.rows.Scan(turnPrefix, from, count)); err != nil {
			return err
		}
	}
	d, err := t.decide()
	if err != nil {
		return err
	}
	out := &outcome{RequestID: t.c.Info().ID, SessionID: talk.ID}
	said := d.question
	if talk.Doubt = d.doubt; d.doubt != nil {
		out.Action, out.Question, out.Suggested, out.Reason = "clarification", d.question, d.route.id, d.reason
	} else if said, err = t.handle(d, out); err != nil {
		return err
	}
	if talk.Updated, err = t.now(); err != nil {
		return err
	}
	talk.Turns += 2
	err = t.rows.Put(
		interp.Row{Key: headKey, Value: encoded(talk)},
		interp.Row{Key: turnKey(talk.Turns - 2), Value: encoded(pastTurn{userRole, t.field("input"), t.began})},
		interp.Row{Key: turnKey(talk.Turns - 1), Value: encoded(pastTurn{agentRole, said, talk.Updated})})
	if err == nil && talk.User != "" && t.knowsUsers() {
		err = t.c.HeldTable(table, keyOf("u", t.c.Info().Owner, talk.User)).Put(interp.Row{Key: headKey, Value: encoded(talk.ID)})
	}
	if err != nil {
		return err
	}
	out.Duration = talk.Updated.Sub(t.began).Milliseconds()
	text, _ := json.Marshal(out) // of our own types
	t.answer, err = dsl.Any.FromJSON(text)
	return err
}

// An outcome is the answer to a message: routed, or a question of clarification.
type outcome struct {
	RequestID string `json:"request_id"`
	SessionID string `json:"session_id"`

	Agent          string          `json:"agent_id,omitzero"`
	Response       *string         `json:"response,omitzero"`
	Complete       *bool           `json:"workflow_complete,omitzero"`
	Classification *classification `json:"classification,omitzero"`
	Routing        *routing        `json:"routing,omitzero"`

	Action    string `json:"action,omitzero"`
	Question  string `json:"clarification_question,omitzero"`
	Suggested string `json:"suggested_agent,omitzero"`
	Reason    string `json:"reason,omitzero"`

	Duration int64 `json:"duration_ms"`
}

type classification struct {
	Intent     string  `json:"intent"`
	Confidence float64 `json:"confidence"`
	Language   string  `json:"language"`
}

type routing struct {
	Action string `json:"action"`
	Reason string `json:"reason"`
}

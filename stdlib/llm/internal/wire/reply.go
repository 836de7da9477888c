package wire

import (
	"fmt"
	"strings"

	"github.com/agrun/agrun/stdlib/llm/model"
)

// Text gathers a reply's text and passes each piece to the request's listener.
type Text struct {
	strings.Builder
	Listener func(string)
}

// Add appends a piece.
func (t *Text) Add(piece string) {
	if piece == "" {
		return
	}
	t.WriteString(piece)
	if t.Listener != nil {
		t.Listener(piece)
	}
}

// estimate fills in what the server did not count: no request is free.
func estimate(req *model.Request, reply *model.Reply, cut bool) {
	u := &reply.Usage
	if u.Prompt() == 0 {
		u.Input, _ = req.PromptTokens()
		u.Estimated = true
	}
	said := reply.Message.Text != "" || len(reply.Message.Calls) > 0
	if cut || u.Output == 0 && said {
		u.Output, u.Estimated = max(u.Output, reply.Message.Tokens()), true
	}
}

// tidyCalls gives "{}" to calls without arguments, and a fresh id to each call whose
// id is empty or already in the conversation.
func tidyCalls(req *model.Request, calls []model.Call) {
	taken := func(id string, earlier []model.Call) bool {
		for i := range req.Messages {
			if holds(req.Messages[i].Calls, id) {
				return true
			}
		}
		return id == "" || holds(earlier, id)
	}
	for i := range calls {
		c := &calls[i]
		if c.Args = strings.TrimSpace(c.Args); c.Args == "" || c.Args == "null" {
			c.Args = "{}"
		}
		for n := i; taken(c.ID, calls[:i]); n++ {
			c.ID = fmt.Sprintf("call_%d_%d", len(req.Messages), n)
		}
	}
}

func holds(calls []model.Call, id string) bool {
	for i := range calls {
		if calls[i].ID == id {
			return true
		}
	}
	return false
}

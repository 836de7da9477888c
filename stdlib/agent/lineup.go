package agent

import (
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// A choice is a model with the settings that it is asked under.
type choice struct {
	model     *llm.Model
	maxTokens int64
	params    []model.Param
}

// A lineup is a model and those to fall back on.
type lineup []choice

// complete asks the first model that can answer. Those before it leave the lineup,
// so that later turns do not wait for them to fail again.
func (l *lineup) complete(c *interp.Context, req *llm.Request) (model.Message, error) {
	for {
		ch := (*l)[0]
		req.MaxTokens, req.Params, req.HasFallback = ch.maxTokens, ch.params, len(*l) > 1
		reply, err := ch.model.Complete(c, req)
		e, caught := interp.Catch(err)
		if !caught || !req.HasFallback || !anotherMayAnswer(e.Code) {
			return reply, err
		}
		*l = (*l)[1:]
		c.Emit(interp.Retrying, e.Message+"; falling back on "+(*l)[0].model.String())
	}
}

// anotherMayAnswer leaves out refusals: shopping a request around is the author's decision.
func anotherMayAnswer(code string) bool {
	switch code {
	case model.CodeUnavailable, model.CodeRateLimit, model.CodeAuth, model.CodeContextLength:
		return true
	}
	return false
}

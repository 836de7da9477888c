package orchestrator

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// A decision says where a message goes, or what to ask about it.
type decision struct {
	guess
	route          *route
	message        string // as the handler gets it
	action, reason string
	doubt          *doubt
	question       string
}

// newSubject is the least confidence that takes a conversation from a handler that
// is not done. An answer to that handler's question often has another route's words.
const newSubject = 0.8

func (g *guess) passes() bool {
	return g.best != nil && !g.ambiguous && g.confidence >= g.best.threshold
}

func (g *guess) why() string {
	switch {
	case g.best == nil:
		return "no route matches the message"
	case g.ambiguous:
		return "the message fits more than one route"
	case g.passes():
		return fmt.Sprintf("confidence %.2f reaches the threshold %.2f of %s", g.confidence, g.best.threshold, g.best.id)
	}
	return fmt.Sprintf("confidence %.2f is below the threshold %.2f of %s", g.confidence, g.best.threshold, g.best.id)
}

func (t *turn) decide() (d decision, err error) {
	d.message, d.action = t.field("input"), "route"
	if t.talk.Doubt != nil {
		return t.settle(d)
	}
	active := t.route(t.talk.Route)
	if d.guess, err = t.classify(d.message, active); err != nil {
		return d, err
	}
	switch {
	case active != nil && d.passes() && d.best != active && d.best != t.fallback && (d.confidence >= newSubject || active == t.fallback):
		d.route, d.reason = d.best, "the user changed the subject: "+d.why()
	case active != nil:
		if d.route, d.reason = active, "the conversation is with "+active.id; d.best != active {
			d.confidence, d.intent = 1, active.id // what the classifier made of it was not acted on
		}
	case !d.passes() && d.best != nil && d.best.clarifies:
		d.route, d.reason, d.doubt = d.best, d.why(), &doubt{Message: d.message, Routes: []string{d.best.id}}
		d.question = "Is this about " + d.best.name + "?"
		if d.ambiguous && d.second != nil {
			d.doubt.Routes, d.question = append(d.doubt.Routes, d.second.id), "Is this about "+d.best.name+" or "+d.second.name+"?"
		}
		if d.best.question != "" {
			d.question = d.best.question
		}
	default:
		t.gate(&d)
	}
	return d, nil
}

// gate routes a message that passes, and gives any other to the default route.
func (t *turn) gate(d *decision) {
	if d.route, d.reason = d.best, d.why(); !d.passes() {
		d.route, d.action = t.fallback, "fallback"
	}
}

// settle reads a message as the answer to a question of clarification. It never asks twice.
func (t *turn) settle(d decision) (_ decision, err error) {
	asked, answer := t.talk.Doubt, d.message
	word := strings.ToLower(strings.TrimFunc(answer, func(r rune) bool { return !unicode.IsLetter(r) }))
	if suggested := t.route(asked.Routes[0]); suggested != nil && slices.Contains(yes(), word) {
		d.guess = guess{best: suggested, confidence: 1, intent: suggested.id, language: t.language()}
		d.route, d.message, d.reason = suggested, asked.Message, "the user confirmed "+suggested.id
		return d, nil
	}
	if slices.Contains(no(), word) {
		d.guess = guess{intent: t.fallback.id, language: t.language()}
		d.route, d.message, d.action, d.reason = t.fallback, asked.Message, "fallback", "the user declined "+asked.Routes[0]
		return d, nil
	}
	d.message = asked.Message + "\n" + answer
	if d.guess, err = t.classify(answer, nil); err == nil && !d.passes() && t.model == nil { // a model has seen both
		d.guess, err = t.classify(d.message, nil)
	} else if d.passes() && d.confidence >= newSubject && !slices.Contains(asked.Routes, d.best.id) {
		d.message = answer
	}
	t.gate(&d)
	return d, err
}

func yes() []string {
	return []string{"yes", "y", "yeah", "yep", "yes please", "yes, please", "yes it is", "sure", "ok", "okay", "correct", "right", "exactly", "ja", "oui", "si", "sí", "sim", "да", "はい", "是", "是的"}
}

func no() []string {
	return []string{"no", "n", "nope", "no thanks", "no, thanks", "neither", "nein", "non", "não", "нет", "いいえ", "不是"}
}

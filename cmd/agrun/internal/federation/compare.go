package federation

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
)

// A Mismatch is a place where a sender can send what its receiver refuses.
type Mismatch struct {
	Path   string `json:"path"` // such as "output.lines[].cents"
	Reason string `json:"reason"`
}

// A Side is an application's name, and its JSON Schema for a value.
type Side struct {
	Name   string
	Schema json.RawMessage
}

func parse(text []byte) (*schema, error) {
	s := new(schema)
	return s, jsonv2.Unmarshal(text, s)
}

// Compare lists where to does not accept all that from can send. A record is always sent
// with all of its fields. A tolerant receiver, as the reader of a reply is, passes over
// fields that it does not know. Two patterns agree only if they are the same text.
func Compare(path string, from, to Side, tolerant bool) []Mismatch {
	c := comparison{from: from.Name, to: to.Name, tolerant: tolerant, known: map[[2]*schema][]Mismatch{}}
	var err error
	if c.sent, err = parse(from.Schema); err != nil {
		return []Mismatch{{path, fmt.Sprintf("the schema of %s cannot be read: %v", from.Name, err)}}
	}
	if c.wanted, err = parse(to.Schema); err != nil {
		return []Mismatch{{path, fmt.Sprintf("the schema of %s cannot be read: %v", to.Name, err)}}
	}
	return under(path, c.value(c.sent, c.wanted))
}

type comparison struct {
	from, to     string
	sent, wanted *schema // the roots, which hold the definitions
	tolerant     bool
	// known holds each pair of records' mismatches, and none while they are being compared.
	known map[[2]*schema][]Mismatch
}

// maxMismatches keeps a report on deeply shared records from growing without bound.
const maxMismatches = 100

func under(step string, inner []Mismatch) []Mismatch {
	inner = slices.Clone(inner[:min(len(inner), maxMismatches)])
	for i := range inner {
		inner[i].Path = step + inner[i].Path
	}
	return inner
}

func (c *comparison) refuses(sent, wanted any) []Mismatch {
	return []Mismatch{{Reason: fmt.Sprintf("%s can send %v, and %s wants %v", c.from, sent, c.to, wanted)}}
}

func (c *comparison) value(sent, wanted *schema) (found []Mismatch) {
	forms := c.wanted.variants(wanted)
	if slices.ContainsFunc(forms, func(w variant) bool { return w.Type == "" }) {
		return nil
	}
	for _, s := range c.sent.variants(sent) {
		if s.Enum == nil {
			found = append(found, c.variant(s, forms)...)
		}
		for _, text := range s.Enum {
			if s.admits(text) && !slices.ContainsFunc(forms, func(w variant) bool { return w.admits(text) }) {
				found = append(found, c.refuses(strconv.Quote(text), spell(forms)+limits(forms[0]))...)
			}
		}
	}
	return found
}

// variant passes if one of the receiver's forms takes all of s.
func (c *comparison) variant(s variant, forms []variant) (closest []Mismatch) {
	candidates := slices.DeleteFunc(slices.Clone(forms), func(w variant) bool {
		return w.Type != s.Type && (s.Type != "integer" || w.Type != "number")
	})
	if records := slices.DeleteFunc(slices.Clone(candidates), func(w variant) bool { return !w.isRecord() }); len(records) > 0 {
		switch fitting := c.choose(s, records); len(fitting) {
		case 0:
			candidates = slices.DeleteFunc(candidates, variant.isRecord)
		case 1:
			candidates = append(fitting, slices.DeleteFunc(candidates, func(w variant) bool { return w.isRecord() || s.tagged() })...)
		default:
			return []Mismatch{{Reason: fmt.Sprintf("%s sends %s with no %s, and to %s it could be %s", c.from, s, typeKey, c.to, spell(fitting))}}
		}
	}
	for _, w := range candidates {
		found := c.form(s, w)
		if len(found) == 0 {
			return nil
		}
		if closest == nil {
			closest = found
		}
	}
	if closest == nil {
		closest = c.refuses(s, spell(forms))
	}
	return closest
}

// choose gives the records that the receiver could take an object for.
func (c *comparison) choose(s variant, records []variant) []variant {
	if s.tagged() {
		return slices.DeleteFunc(records, func(w variant) bool { return w.Title != s.Title })
	}
	if len(records) == 1 || !s.isRecord() {
		return records
	}
	return slices.DeleteFunc(records, func(w variant) bool {
		for key, field := range s.Properties {
			if w.Properties[key] == nil || c.disjoint(field, w.Properties[key]) {
				return true
			}
		}
		return slices.ContainsFunc(w.Required, func(key string) bool { return key != typeKey && s.Properties[key] == nil })
	})
}

// disjoint reports whether it is certain that no value is of both schemas.
func (c *comparison) disjoint(sent, wanted *schema) bool {
	for _, s := range c.sent.variants(sent) {
		for _, w := range c.wanted.variants(wanted) {
			alike := s.Type == w.Type || s.Type == "" || w.Type == "" || s.numeric() && w.numeric()
			if alike && (s.Enum == nil || w.Type == "" || slices.ContainsFunc(s.Enum, w.admits)) {
				return false
			}
		}
	}
	return true
}

// form compares two forms of one type.
func (c *comparison) form(s, w variant) (found []Mismatch) {
	if s.Type == "null" || s.Type == "boolean" {
		return nil
	}
	if s.isRecord() {
		s.low, s.high = float64(len(s.Properties)), float64(len(s.Properties))
	}
	if w.Enum != nil || w.Encoding != "" && s.Encoding == "" {
		return c.refuses(s, w)
	}
	if s.low < w.low || s.high > w.high || w.pattern != "" && w.pattern != s.pattern {
		found = c.refuses(s.String()+limits(s), w.String()+limits(w))
	}
	switch {
	case s.Type == "array" && s.high > 0:
		return append(found, under("[]", c.value(s.Items, w.Items))...)
	case s.isRecord():
		return append(found, c.record(s, w)...)
	case w.isRecord():
		return c.refuses(s, w)
	case s.Type == "object" && s.high > 0:
		return append(found, under(".*", c.value(s.Additional.schema, w.Additional.schema))...)
	}
	return found
}

func (c *comparison) record(s, w variant) (found []Mismatch) {
	pair := [2]*schema{s.schema, w.schema}
	if found, ok := c.known[pair]; ok {
		return found
	}
	c.known[pair] = nil
	for _, key := range w.Required {
		if key != typeKey && s.Properties[key] == nil {
			found = append(found, Mismatch{"." + key, fmt.Sprintf("%s requires it, and %s does not send it", c.to, c.from)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		switch field := s.Properties[key]; {
		case !w.isRecord():
			found = append(found, under("."+key, c.value(field, w.Additional.schema))...)
		case key == typeKey:
		case w.Properties[key] != nil:
			found = append(found, under("."+key, c.value(field, w.Properties[key]))...)
		case !c.tolerant:
			found = append(found, Mismatch{"." + key, fmt.Sprintf("%s sends it, and %s has no such field", c.from, c.to)})
		}
	}
	if s.tagged() {
		found = under("("+s.Title+")", found)
	}
	c.known[pair] = found
	return found
}

// limits words a form's bounds and pattern.
func limits(v variant) (text string) {
	size := ""
	if !v.numeric() {
		size = "length "
	}
	number := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	hasLow, hasHigh := !math.IsInf(v.low, 0) && (v.numeric() || v.low > 0), !math.IsInf(v.high, 0)
	switch {
	case v.isRecord() || v.Type == "null":
	case hasLow && hasHigh:
		text = " of " + size + number(v.low) + " to " + number(v.high)
	case hasLow:
		text = " of " + size + "at least " + number(v.low)
	case hasHigh:
		text = " of " + size + "at most " + number(v.high)
	}
	if v.pattern != "" {
		text += " that matches " + v.pattern
	}
	return text
}

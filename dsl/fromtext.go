package dsl

import (
	"encoding/json"
	"strings"
)

// TextInput reads what a person typed as a string where t can be one, as the one required
// field of a record where that is a string, and otherwise as JSON. It gives a string or a
// json.RawMessage, which is yet to be checked against t.
func (t *Type) TextInput(text string) any {
	quoted, _ := json.Marshal(text)
	if _, err := t.FromJSON(quoted); err == nil {
		return text
	}
	if _, err := t.FromJSON([]byte(text)); err != nil && !strings.HasPrefix(strings.TrimSpace(text), "{") {
		for _, f := range t.Fields() {
			one, _ := json.Marshal(map[string]string{f.JSON: text})
			if _, err := t.FromJSON(one); err == nil && f.Default == nil {
				return json.RawMessage(one)
			}
		}
		return text // to be refused, with what was wanted
	}
	return json.RawMessage(text)
}

package federation

import (
	"cmp"
	"encoding/base64"
	"math"
	"regexp"
	"strings"
	"unicode/utf8"
)

// typeKey is the member that names a record's type under one_of.
const typeKey = "_type"

// A schema is the part of JSON Schema that agrun's types use.
type schema struct {
	Type       string             `json:"type"`
	Title      string             `json:"title"`
	Enum       []string           `json:"enum"`
	Encoding   string             `json:"contentEncoding"`
	Pattern    string             `json:"pattern"`
	Items      *schema            `json:"items"`
	Properties map[string]*schema `json:"properties"`
	Required   []string           `json:"required"`
	Additional additional         `json:"additionalProperties"`
	AnyOf      []*schema          `json:"anyOf"`
	Ref        string             `json:"$ref"`
	Defs       map[string]*schema `json:"$defs"`

	Minimum       *float64 `json:"minimum"`
	Maximum       *float64 `json:"maximum"`
	MinLength     *float64 `json:"minLength"`
	MaxLength     *float64 `json:"maxLength"`
	MinItems      *float64 `json:"minItems"`
	MaxItems      *float64 `json:"maxItems"`
	MinProperties *float64 `json:"minProperties"`
	MaxProperties *float64 `json:"maxProperties"`
}

// additional is what a dict holds; it is nil for a record.
type additional struct{ *schema }

func (a *additional) UnmarshalJSON(text []byte) (err error) {
	if text[0] == '{' {
		a.schema, err = parse(text)
	}
	return err
}

// A variant is one form that a value may take, with the bounds of the field that holds it.
type variant struct {
	*schema
	low, high float64 // of a number, or of a length
	pattern   string
}

// variants flattens unions and follows references. One whose Type is empty is any value.
func (root *schema) variants(s *schema) (all []variant) {
	if s == nil {
		s = new(schema)
	}
	forms := s.AnyOf
	if forms == nil {
		forms = []*schema{s}
	}
	low := *cmp.Or(s.Minimum, s.MinLength, s.MinItems, s.MinProperties, new(math.Inf(-1)))
	high := *cmp.Or(s.Maximum, s.MaxLength, s.MaxItems, s.MaxProperties, new(math.Inf(1)))
	for _, form := range forms {
		if form != nil && form.Ref != "" {
			form = root.Defs[strings.TrimPrefix(form.Ref, "#/$defs/")]
		}
		v := variant{cmp.Or(form, new(schema)), low, high, s.Pattern}
		if v.Type != "number" {
			v.low, v.high = math.Ceil(low), math.Floor(high)
		}
		if !v.numeric() {
			v.low = max(v.low, 0)
		}
		all = append(all, v)
	}
	return all
}

func (v variant) numeric() bool  { return v.Type == "integer" || v.Type == "number" }
func (v variant) isRecord() bool { return v.Type == "object" && v.Properties != nil }
func (v variant) tagged() bool   { return v.Properties[typeKey] != nil }

// admits reports whether a string is of this form.
func (v variant) admits(text string) bool {
	if n := float64(utf8.RuneCountInString(text)); v.Type != "string" || n < v.low || n > v.high {
		return false
	}
	if _, err := base64.StdEncoding.DecodeString(text); v.Encoding != "" && err != nil {
		return false
	}
	matches, _ := regexp.MatchString(v.pattern, text) // one that does not compile matches nothing
	listed := v.Enum == nil
	for _, value := range v.Enum {
		listed = listed || value == text
	}
	return matches && listed
}

// String spells the form as a script would, without what it holds.
func (v variant) String() string {
	switch {
	case v.isRecord():
		return cmp.Or(v.Title, "a record")
	case v.Enum != nil:
		return `enum("` + strings.Join(v.Enum, `", "`) + `")`
	case v.Encoding != "":
		return "bytes"
	}
	return cmp.Or(map[string]string{
		"": "any value", "string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None", "array": "a list", "object": "a dict",
	}[v.Type], v.Type)
}

func spell(variants []variant) string {
	names := make([]string, len(variants))
	for i, v := range variants {
		names[i] = v.String()
	}
	return strings.Join(names, " or ")
}

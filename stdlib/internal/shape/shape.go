// Package shape turns another program's JSON Schema into a type, so that a person can be
// asked that program's question. The full check of the answer is left to that program.
package shape

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/dsl"
)

// TypeOf gives the type that checks most of what another program's schema asks.
// What it cannot tell, such as a reference, is left to that program: nothing is fetched.
func TypeOf(name string, schema gjson.Result, depth int) *dsl.Type {
	var choices []string
	for _, path := range []string{"enum", "oneOf.#.const", "anyOf.#.const"} {
		for _, choice := range schema.Get(path).Array() {
			if choice.Type != gjson.String {
				return dsl.Any
			}
			choices = append(choices, choice.Str)
		}
	}
	switch kind := schema.Get("type").String(); {
	case depth > 8:
	case len(choices) > 0 && kind != "object":
		return dsl.Enum(choices...)
	case kind == "string":
		return dsl.Str
	case kind == "integer":
		return dsl.Int
	case kind == "number":
		return dsl.Float
	case kind == "boolean":
		return dsl.Bool
	case kind == "array":
		return dsl.ListOf(TypeOf(name, schema.Get("items"), depth+1))
	case kind == "object" && schema.Get("properties").IsObject():
		return RecordOf(name, schema, depth)
	}
	return dsl.Any
}

// RecordOf is TypeOf for the schema of an object.
func RecordOf(name string, schema gjson.Result, depth int) *dsl.Type {
	var fields []dsl.Field
	required := schema.Get("required").Array()
	for key, property := range schema.Get("properties").ForEach {
		if slices.ContainsFunc(fields, func(f dsl.Field) bool { return f.Name == key.Str }) {
			continue
		}
		f := dsl.Field{Name: key.Str, Doc: property.Get("description").String(), Type: TypeOf(name+"_"+key.Str, property, depth+1)}
		if !slices.ContainsFunc(required, func(r gjson.Result) bool { return r.Str == key.Str }) {
			f.Default, _ = f.Type.FromJSON([]byte(property.Get("default").Raw)) // one that does not fit is none
			f.Type = dsl.Optional(f.Type)
		}
		fields = append(fields, f)
	}
	return dsl.NewRecordType(name, fields...)
}

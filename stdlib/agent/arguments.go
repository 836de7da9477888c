package agent

import (
	"fmt"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// arguments is how a value of some type travels as a call's arguments, which are
// always an object.
type arguments struct {
	of     *dsl.Type
	schema string
	field  string // the member that holds the value; empty if the object is the value
}

func newArguments(t *dsl.Type, schema, field string) arguments {
	schema, wrapped := model.ToolSchema(schema, field)
	if !wrapped {
		field = ""
	}
	return arguments{of: t, schema: schema, field: field}
}

// parse returns a call's value, or an error that tells the model what to correct.
func (a *arguments) parse(call *model.Call) (starlark.Value, error) {
	if call.Broken() {
		return nil, fmt.Errorf("the arguments are not a whole JSON object: %s", clip(call.Args, 500))
	}
	if a.field == "" {
		return a.of.FromJSON([]byte(call.Args))
	}

	// Models now and then leave the wrapper out, or give its one member another name.
	object := gjson.Parse(call.Args)
	members := object.Get("@values").Array()
	if inner := object.Get(a.field); inner.Exists() && len(members) == 1 {
		v, err := a.of.FromJSON([]byte(inner.Raw))
		if err != nil {
			if whole, again := a.of.FromJSON([]byte(call.Args)); again == nil {
				return whole, nil
			}
			return nil, fmt.Errorf("%s: %w", a.field, err)
		}
		return v, nil
	}
	v, err := a.of.FromJSON([]byte(call.Args))
	switch kind := a.of.Kind(); {
	case err == nil, kind == dsl.OneOfKind, kind == dsl.OptionalKind:
		return v, err
	case len(members) == 1:
		return a.of.FromJSON([]byte(members[0].Raw))
	}
	return nil, fmt.Errorf("want one argument, %q, of the type %s", a.field, a.of)
}

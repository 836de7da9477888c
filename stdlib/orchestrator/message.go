package orchestrator

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
)

func messageType() *dsl.Type {
	optional := func(name, doc string) dsl.Field {
		return dsl.Field{Name: name, Type: dsl.Optional(dsl.Str), Default: starlark.None, Max: starlark.MakeInt(256), Doc: doc}
	}
	return dsl.NewRecordType("UserMessage",
		dsl.Field{Name: "input", Type: dsl.Str, Min: starlark.MakeInt(1), Max: starlark.MakeInt(10_000), Doc: "The user's message"},
		optional("user_id", "Finds this user's open conversation"), optional("employee_id", ""), optional("display_name", ""),
		optional("session_id", "The conversation to go on with"), optional("locale", "Such as en-GB"))
}

// trim leaves out the keys that a message does not have, since clients send more than is
// asked of them. It refuses one of our own keys in another spelling, such as sessionId,
// whose loss would begin a new conversation.
func (o *orchestrator) trim(body json.RawMessage) (json.RawMessage, error) {
	v, err := o.takes.FromReply(body)
	if err != nil {
		return nil, dsl.Errorf("input.invalid", "the input of %s: %v", o.name, err)
	}
	for key := range gjson.Parse(strings.TrimPrefix(string(body), "\ufeff")).ForEach {
		for _, f := range o.takes.Fields() {
			if key.Str != f.JSON && v.(*dsl.Record).Get(f.Name) == starlark.None && strings.EqualFold(bare(key.Str), bare(f.JSON)) {
				return nil, dsl.Errorf("input.invalid", "the input of %s: write %.40s as %s", o.name, key.Str, f.JSON)
			}
		}
	}
	return o.takes.ToJSON(v)
}

func bare(key string) string { return strings.ReplaceAll(strings.ReplaceAll(key, "_", ""), "-", "") }

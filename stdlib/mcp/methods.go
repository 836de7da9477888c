package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/mcp/internal/link"
)

func serverMethods() []*dsl.Builtin {
	approval := dsl.Param{Name: "approval", Optional: true, Doc: "True, or a function of the input that says whether a person must approve the call."}
	approver := dsl.Param{Name: "approver", Type: dsl.Enum(interp.ToOperator, interp.ToCaller), Default: starlark.String(interp.ToOperator), Doc: "Who approves."}
	names := dsl.ListOf(dsl.Str)
	return []*dsl.Builtin{{
		Name: "tool", Kind: dsl.Declaration, Fn: declareTool, Doc: "One of the server's tools, as a component.",
		Example: `read_file = files.tool("read_text_file", input = record("Path", path = str), output = str)`,
		Params: []dsl.Param{
			{Name: "name", Type: dsl.Str, Doc: "The tool's name on the server."},
			{Name: "input", Optional: true, Doc: "The type of its arguments. A value that is no record goes as the tool's one argument."},
			{Name: "output", Optional: true, Doc: "The type of its result. Fields that this lacks are left out."},
			approval, approver,
			{Name: "description", Type: dsl.Str, Optional: true, Doc: "What it is for, as agents are told."},
			{Name: "idempotent", Type: dsl.Bool, Optional: true, Doc: "Whether a call is safe to send again; by default as the server says."},
			{Name: "price", Type: dsl.Dollars, Optional: true, Doc: "What each call costs."},
			{Name: "alias", Type: dsl.Str, Optional: true, Doc: "The component's name, where the tool's own is taken."},
		},
	}, {
		Name: "tools", Kind: dsl.Declaration, Fn: declareSet, Doc: "The server's tools, found in the run, for an agent's `tools`.",
		Example: `files.tools(only = ["read_text_file", "write_file"], approval = ["write_file"])`,
		Params: []dsl.Param{
			{Name: "only", Type: names, Optional: true, Doc: "The tools to take; by default all."},
			{Name: "exclude", Type: names, Optional: true, Doc: "Tools to leave out."},
			{Name: "approval", Type: dsl.OneOf(dsl.Bool, dsl.Enum("writes"), names), Optional: true, Doc: "Which calls a person must approve: all, those of the tools named, or \"writes\" for all that the server does not mark read-only."},
			approver,
			{Name: "prefix", Type: dsl.Str, Optional: true, Doc: "Text to put before each name."},
		},
	}, {
		Name: "call", Kind: dsl.Write, Fn: callMethod, Doc: "Calls a tool by name.", Example: `files.call("list_directory", {"path": "."})`,
		Params: []dsl.Param{{Name: "name", Type: dsl.Str}, {Name: "arguments", Optional: true}},
	},
		listMethod("list_tools", "tools/list", "tools"), listMethod("resources", "resources/list", "resources"),
		listMethod("resource_templates", "resources/templates/list", "resourceTemplates"), listMethod("prompts", "prompts/list", "prompts"),
		{
			Name: "read", Kind: dsl.Read, Fn: readMethod, Example: `wiki.read("wiki://pages/home")`,
			Doc: "Reads a resource: its text, a `file`, or a list where it has files among several parts.", Params: []dsl.Param{{Name: "uri", Type: dsl.Str}},
		}, {
			Name: "prompt", Kind: dsl.Read, Fn: promptMethod, Example: `wiki.prompt("summary", {"topic": "leave"})`,
			Doc:    "Gives the messages of a prompt, each a dict of `role` and `content`.",
			Params: []dsl.Param{{Name: "name", Type: dsl.Str}, {Name: "arguments", Type: dsl.DictOf(dsl.Str), Optional: true}},
		},
	}
}

func visitOf(call *dsl.Call) (*visit, error) {
	c := interp.From(call)
	if c == nil {
		return nil, errors.New("an MCP server can be used only in a run")
	}
	return call.Receiver.(*remoteServer).visit(c)
}

func callMethod(call *dsl.Call) (starlark.Value, error) {
	v, err := visitOf(call)
	if err != nil {
		return nil, err
	}
	t := &remoteTool{server: v.remoteServer, Name: call.String("name"), component: &dsl.Component{Input: dsl.Any, Output: dsl.Any}}
	return t.call(v, cmp.Or(call.Value("arguments"), starlark.Value(starlark.None)))
}

func jsonList(items []gjson.Result) []byte {
	raw := make([]string, len(items))
	for i, item := range items {
		raw[i] = item.Raw
	}
	return []byte("[" + strings.Join(raw, ",") + "]")
}

func listMethod(name, method, field string) *dsl.Builtin {
	return &dsl.Builtin{
		Name: name, Kind: dsl.Read, Doc: fmt.Sprintf("Gives every page of `%s`, as a list of dicts.", method), Example: "files." + name + "()",
		Fn: func(call *dsl.Call) (starlark.Value, error) {
			v, err := visitOf(call)
			if err != nil {
				return nil, err
			}
			return v.do(interp.Effect{Kind: "mcp.list", Label: v.Name + " " + method, Args: v.Name + " " + method, Retries: 1},
				func(ctx context.Context, _ *interp.Attempt, to *link.Address) ([]byte, error) {
					items, err := v.pool.List(ctx, to, method, field)
					return jsonList(items), err
				})
		},
	}
}

// fetch makes a request that changes nothing.
func fetch(call *dsl.Call, method, subject string, params map[string]any) (gjson.Result, error) {
	v, err := visitOf(call)
	if err != nil {
		return gjson.Result{}, err
	}
	args, _ := json.Marshal(params) // strings alone
	label := v.Name + " " + method + " " + subject
	got, err := v.do(interp.Effect{Kind: "mcp.read", Label: label, Args: label + string(args), Retries: 1},
		func(ctx context.Context, _ *interp.Attempt, to *link.Address) ([]byte, error) {
			reply, err := v.pool.Send(ctx, to, &link.Request{Method: method, Params: params})
			if err != nil {
				return nil, err
			}
			if reply.Result == nil || needsInput(reply.Result) {
				return nil, dsl.Errorf("mcp.tool-error", "%s: the server asks a question, which only a tool may do", label)
			}
			return reply.Result, nil
		})
	return parsed(got), err
}

// parsed gives a journalled reply as JSON again.
func parsed(v starlark.Value) gjson.Result {
	if v == nil {
		return gjson.Result{}
	}
	text, _ := dsl.Any.ToJSON(v) // it was read from JSON
	return gjson.ParseBytes(text)
}

func readMethod(call *dsl.Call) (starlark.Value, error) {
	got, err := fetch(call, "resources/read", call.String("uri"), map[string]any{"uri": call.String("uri")})
	if err != nil {
		return nil, err
	}
	var parts []starlark.Value
	for _, part := range got.Get("contents").Array() {
		parts = append(parts, resourceValue(part))
	}
	return joined(parts), nil
}

func promptMethod(call *dsl.Call) (starlark.Value, error) {
	params := map[string]any{"name": call.String("name")}
	if call.Has("arguments") {
		params["arguments"] = json.RawMessage(parsed(call.Value("arguments")).Raw)
	}
	got, err := fetch(call, "prompts/get", call.String("name"), params)
	if err != nil {
		return nil, err
	}
	var messages []starlark.Value
	for _, m := range got.Get("messages").Array() {
		messages = append(messages, dict("role", starlark.String(m.Get("role").Str), "content", blockValue(m.Get("content"))))
	}
	return starlark.NewList(messages), nil
}

func dict(key1 string, value1 starlark.Value, key2 string, value2 starlark.Value) *starlark.Dict {
	d := starlark.NewDict(2)
	_, _ = d.SetKey(starlark.String(key1), value1), d.SetKey(starlark.String(key2), value2) // a fresh dict takes any string
	return d
}

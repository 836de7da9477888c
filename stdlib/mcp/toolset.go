package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/mcp/internal/link"
)

// A toolSet is some of a server's tools, which are known only in a run.
type toolSet struct {
	*remoteServer
	only, exclude, approved []string
	approveAll, writes      bool
	approver, prefix        string
}

func declareSet(c *dsl.Call) (starlark.Value, error) {
	s := &toolSet{remoteServer: c.Receiver.(*remoteServer), only: c.Strings("only"), exclude: c.Strings("exclude"), approver: c.String("approver"), prefix: c.String("prefix")}
	if c.Has("only") && len(s.only) == 0 {
		return nil, c.Errorf("only", "it names no tool\nleave it out to take all of them")
	}
	switch approval := c.Value("approval").(type) {
	case nil:
	case starlark.Bool:
		s.approveAll = bool(approval)
	case starlark.String:
		s.writes = true
	default:
		s.approved = c.Strings("approval")
	}
	return s, nil
}

// Tools gives all of the server's tools, so that it can itself stand in an agent's tools.
func (s *remoteServer) Tools(c *interp.Context) ([]*dsl.Component, error) {
	return (&toolSet{remoteServer: s}).Tools(c)
}

// Tools gives the set as components, the same ones on replay.
func (s *toolSet) Tools(c *interp.Context) (components []*dsl.Component, _ error) {
	v, err := s.visit(c)
	if err != nil {
		return nil, err
	}
	label := s.Name + " tools/list"
	got, err := v.do(interp.Effect{Kind: "mcp.list", Label: label, Args: fmt.Sprint(label, s.only, s.exclude), Retries: 1},
		func(ctx context.Context, _ *interp.Attempt, to *link.Address) ([]byte, error) {
			all, err := v.pool.Tools(ctx, to, "")
			if err != nil {
				return nil, err
			}
			// A misspelt name must not leave a tool open that was to be kept out or approved.
			for _, name := range slices.Concat(s.only, s.exclude, s.approved) {
				if !slices.ContainsFunc(all, func(t gjson.Result) bool { return t.Get("name").Str == name }) {
					return nil, noSuchTool(s.Name, name, all)
				}
			}
			return json.Marshal(s.choose(c.Engine(), all))
		})
	if err != nil {
		return nil, err
	}
	for _, listed := range parsed(got).Array() {
		t := &remoteTool{server: s.remoteServer, Name: listed.Get("name").Str, listed: listed, approver: s.approver}
		if s.approveAll || slices.Contains(s.approved, t.Name) || s.writes && !listed.Get("readOnly").Bool() {
			t.approval = starlark.True
		}
		t.component = &dsl.Component{Name: s.prefix + t.Name, Kind: toolKind, Description: listed.Get("description").Str, Input: dsl.Any, Output: dsl.Any, Impl: t}
		components = append(components, t.component)
	}
	return components, nil
}

// A description is what a run remembers of a tool.
type description struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	ReadOnly    bool            `json:"readOnly,omitempty"`
	Idempotent  bool            `json:"idempotent,omitempty"`
	// Field is its one argument, or its one required argument, if it has such a one.
	Field string `json:"field,omitempty"`
}

func describe(tool gjson.Result) description {
	d := description{
		Name:     tool.Get("name").Str,
		ReadOnly: tool.Get("annotations.readOnlyHint").Type == gjson.True, Idempotent: tool.Get("annotations.idempotentHint").Type == gjson.True,
	}
	for _, path := range []string{"inputSchema.required", "inputSchema.properties.@keys"} {
		if names := tool.Get(path).Array(); len(names) == 1 {
			d.Field = names[0].Str
		}
	}
	return d
}

// choose describes the set's tools. One that cannot be used does not lose the rest.
func (s *toolSet) choose(e *interp.Engine, all []gjson.Result) (chosen []description) {
	for _, tool := range all {
		d, schema := describe(tool), tool.Get("inputSchema")
		// A run's own pauses are for a person, so a model is never given another service's means to answer them.
		own := (d.Name == answerPause || d.Name == getRun) && slices.ContainsFunc(all, func(t gjson.Result) bool { return t.Get("name").Str == answerPause })
		if slices.Contains(s.exclude, d.Name) || !slices.Contains(s.only, d.Name) && (len(s.only) > 0 || own) {
			continue
		}
		d.Description, d.Schema = tool.Get("description").Str, json.RawMessage(schema.Raw)
		if !schema.Exists() {
			d.Schema = json.RawMessage(`{"type":"object"}`)
		}
		if _, err := dsl.DictOf(dsl.Any).FromJSON([]byte("{\"\":[" + string(d.Schema) + "]}")); err != nil || schema.Exists() && !schema.IsObject() {
			e.Log().Warn("an MCP tool is left out, since its input schema cannot be read", "server", s.Name, "tool", d.Name)
			continue
		}
		chosen = append(chosen, d)
	}
	return chosen
}

func noSuchTool(server, name string, all []gjson.Result) error {
	names := make([]string, len(all))
	for i, t := range all {
		names[i] = t.Get("name").Str
	}
	return dsl.Errorf("mcp.unknown-tool", "%s has no tool named %s; it has %.1000s", server, name, strings.Join(names, ", "))
}

package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

// elicited is a client's answer to a form.
type elicited struct {
	Action  string                    `json:"action"`
	Content map[string]jsontext.Value `json:"content,omitzero"`
}

// follow puts a run's questions for its caller to the client, as far as the client
// can answer, and then says where the run stands.
func (x *exchange) follow(ctx context.Context, t *offered, run *interp.Run, observe func(interp.Event)) (*result, error) {
	m := x.message
	for {
		i := slices.IndexFunc(run.Pauses, func(p interp.Pause) bool { return p.To == interp.ToCaller })
		if i < 0 || m.params.Meta[runKey] != nil || m.modern() && !showsForms(m.params.Meta[mcp.MetaKeyClientCapabilities]) {
			break
		}
		p := &run.Pauses[i]
		if m.modern() {
			ask := map[string]any{"method": mcp.MethodElicitationCreate, "params": form(p)}
			return &result{ResultType: string(mcp.ResultTypeInputRequired), InputRequests: map[string]any{p.ID: ask}, RequestState: run.ID}, nil
		}
		if x.send == nil {
			break
		}
		asking, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(x.stopping, cancel)
		decision := x.session.elicit(asking, x.send, form(p)).decision(p.Decision)
		stop()
		if cancel(); decision == nil {
			break
		}
		var err error
		if run, err = x.resume(ctx, p, decision, observe); err != nil {
			return nil, err
		}
	}
	return report(t, x.who[t.group], run), nil
}

// callAgain takes the answers of a client that was sent back with a question. Its
// state has been through that client's hands, so it is no more than a run's id.
func (x *exchange) callAgain(ctx context.Context) (*result, error) {
	t, run, err := x.find(ctx, x.message.params.RequestState)
	if _, notOwn := errors.AsType[*dsl.Error](err); notOwn {
		return nil, rpcErrorf(mcp.INVALID_PARAMS, "Invalid params: requestState names no run of yours")
	} else if err != nil {
		return nil, err
	}
	observe := x.observer()
	for _, p := range run.Pauses {
		answer, given := x.message.params.InputResponses[p.ID]
		if !given || !x.who[t.group].Answers(&p) {
			continue
		}
		decision := answer.decision(p.Decision)
		if decision == nil {
			return report(t, x.who[t.group], run), nil
		}
		if run, err = x.resume(ctx, &p, decision, observe); err != nil {
			return nil, err
		}
	}
	return x.follow(ctx, t, run, observe)
}

// relayed gives the form of a question that another server asked, and any other type as it is.
func relayed(t *dsl.Type) *dsl.Type {
	if variants := t.Variants(); len(variants) == 2 && variants[1].Name() == refusalName {
		return variants[0]
	}
	return t
}

// formFields gives the fields of a decision's form. One that is not a record has a single field.
func formFields(t *dsl.Type) []dsl.Field {
	if t = relayed(t); t.Kind() == dsl.RecordKind {
		return t.Fields()
	}
	return []dsl.Field{{Name: "value", JSON: "value", Type: t}}
}

// flat gives the type under which a field can stand in a form, or nil if it must be written as JSON.
func flat(t *dsl.Type) *dsl.Type {
	if t.Kind() == dsl.OptionalKind {
		t = t.Elem()
	}
	switch t.Kind() { // forms have no more
	case dsl.StrKind, dsl.IntKind, dsl.FloatKind, dsl.BoolKind, dsl.EnumKind, dsl.DurationKind, dsl.DollarsKind:
		return t
	case dsl.ListKind:
		if t.Elem().Kind() == dsl.EnumKind {
			return t
		}
	}
	return nil
}

// form gives the params of the elicitation for a pause. A payload may be those params itself.
func form(p *interp.Pause) map[string]any {
	if own := gjson.GetBytes(p.Payload, "requestedSchema"); own.IsObject() {
		return map[string]any{"message": gjson.GetBytes(p.Payload, "message").String(), "requestedSchema": jsontext.Value(own.Raw)}
	}
	var fields []dsl.Field
	for _, f := range formFields(p.Decision) {
		optional := f.Default != nil || f.Type.Kind() == dsl.OptionalKind
		if t := flat(f.Type); t != nil {
			f.Type = t
		} else if optional {
			continue
		} else {
			f = dsl.Field{Name: f.Name, JSON: f.JSON, Type: dsl.Str, Doc: f.Doc + " (as JSON: " + string(f.Type.Schema()) + ")"}
		}
		if optional && f.Default == nil {
			f.Default = starlark.None
		}
		fields = append(fields, f)
	}
	whole := dsl.NewRecordType("Form", fields...).Schema()
	schema := []byte(`{"type":"object","properties":{}}`)
	for name, property := range gjson.GetBytes(whole, "properties").ForEach {
		path := "properties." + gjson.Escape(name.Str)
		for key, value := range property.ForEach {
			if value.Type != gjson.Null && key.Str != "pattern" {
				schema = set(schema, path+"."+key.Str, []byte(value.Raw))
			}
		}
	}
	if required := gjson.GetBytes(whole, "required"); required.Exists() {
		schema = set(schema, "required", []byte(required.Raw))
	}
	message := p.Name
	if payload := gjson.ParseBytes(p.Payload); payload.Type == gjson.String {
		message = payload.Str
	} else if payload.Type != gjson.Null {
		message += ": " + payload.Raw
	}
	return map[string]any{"message": message, "requestedSchema": jsontext.Value(schema)}
}

// decision gives the answer as a value of type t, or nil if it settles nothing. To decline an approval is to refuse it.
func (a elicited) decision(t *dsl.Type) json.RawMessage {
	if a.Action == "decline" && relayed(t) != t {
		return json.RawMessage(`{"_type":"` + refusalName + `","action":"decline"}`)
	}
	if refusal := json.RawMessage(`{"approved":false}`); a.Action == "decline" && t.Kind() == dsl.RecordKind {
		if _, err := t.FromJSON(refusal); err == nil && slices.ContainsFunc(t.Fields(), func(f dsl.Field) bool { return f.JSON == "approved" }) {
			return refusal
		}
	}
	if a.Action != "accept" {
		return nil
	}
	fields := map[string]json.RawMessage{}
	for _, f := range formFields(t) {
		if given := a.Content[f.JSON]; given != nil {
			fields[f.JSON] = json.RawMessage(given)
			if text := gjson.ParseBytes(given).Str; flat(f.Type) == nil && json.Valid([]byte(text)) {
				fields[f.JSON] = json.RawMessage(text)
			}
		}
	}
	if relayed(t).Kind() != dsl.RecordKind {
		return fields["value"]
	}
	text, _ := json.Marshal(fields) // each part is valid
	return text
}

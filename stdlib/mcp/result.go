package mcp

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stores"
)

// runKey is the key in a result's _meta that says where its run stands. In a
// request's _meta, true says that the client answers pauses with answer_pause.
const runKey = "agrun/run"

// A result answers tools/call.
type result struct {
	Content    []block        `json:"content,omitzero"`
	Structured jsontext.Value `json:"structuredContent,omitzero"`
	IsError    bool           `json:"isError,omitzero"`
	Meta       map[string]any `json:"_meta,omitzero"`

	ResultType    string         `json:"resultType,omitzero"`
	InputRequests map[string]any `json:"inputRequests,omitzero"`
	RequestState  string         `json:"requestState,omitzero"`

	output json.RawMessage // if set, compact JSON that the one block of content is yet to be made of
	run    *interp.Run     // that it tells of, if any
	who    *auth.Identity
}

type block struct {
	Type     string    `json:"type"`
	Text     *string   `json:"text,omitzero"`
	Data     *string   `json:"data,omitzero"`
	MimeType string    `json:"mimeType,omitzero"`
	Resource *resource `json:"resource,omitzero"`
}

type resource struct {
	URI      string  `json:"uri"`
	MimeType string  `json:"mimeType"`
	Text     *string `json:"text,omitzero"`
	Blob     *string `json:"blob,omitzero"`
}

// A standing is what a client may know of a run.
type standing struct {
	ID     string        `json:"id"`
	Status stores.Status `json:"status"`
	Code   string        `json:"code,omitzero"`
	Pauses []question    `json:"pauses,omitzero"`
}

type question struct {
	ID      string         `json:"id"`
	Name    string         `json:"name"`
	Payload jsontext.Value `json:"payload"`
	Schema  jsontext.Value `json:"schema"`
	To      string         `json:"to"`
	Expires time.Time      `json:"expires,omitzero"`
}

func textBlock(text string) block { return block{Type: "text", Text: &text} }

func (r *result) setMeta(key string, value any) {
	if r.Meta == nil {
		r.Meta = map[string]any{}
	}
	r.Meta[key] = value
}

func failure(code, message string) *result {
	return &result{IsError: true, Content: []block{textBlock(message + " (" + code + ")")}}
}

// success gives a value of a type, from its compact JSON.
func success(t *dsl.Type, output json.RawMessage) *result {
	if holdsFiles(t) {
		r := &result{Content: []block{}}
		for _, part := range gjson.ParseBytes(output).Array() {
			r.Content = append(r.Content, partBlock(part))
		}
		return r
	}
	r := &result{output: output, Structured: jsontext.Value(output)}
	if !isObject(t) && (t.Kind() != dsl.AnyKind || r.Structured.Kind() != '{') {
		r.Structured = slices.Concat([]byte(`{"`+resultField+`":`), []byte(output), []byte("}"))
	}
	return r
}

// partBlock gives the block for a string or a file.
func partBlock(part gjson.Result) block {
	if part.Type == gjson.String {
		return textBlock(part.Str)
	}
	mediaType, data := part.Get("media_type").Str, part.Get("data").Str
	kind, _, _ := strings.Cut(mediaType, "/")
	if kind == "image" || kind == "audio" {
		return block{Type: kind, Data: &data, MimeType: mediaType}
	}
	r := &resource{URI: (&url.URL{Scheme: "attachment", Path: "/" + part.Get("name").Str}).String(), MimeType: mediaType, Blob: &data}
	if text, _ := base64.StdEncoding.DecodeString(data); (kind == "text" || strings.HasSuffix(mediaType, "json")) && utf8.Valid(text) {
		r.Text, r.Blob = new(string(text)), nil
	}
	return block{Type: "resource", Resource: r}
}

// report says where a run stands. One that has not ended is an error result, since
// a client may take any other for the tool's output.
func report(t *offered, who *auth.Identity, run *interp.Run) *result {
	var r *result
	s := &standing{ID: run.ID, Status: run.Status}
	switch {
	case run.Status == stores.Finished:
		r = success(t.out, run.Output)
	case run.Status.Ended():
		why := who.Why(run)
		r, s.Code = failure(why.Code, why.Message), why.Code
	default:
		for _, p := range run.Pauses {
			if who.Answers(&p) {
				s.Pauses = append(s.Pauses, question{p.ID, p.Name, jsontext.Value(p.Payload), jsontext.Value(p.Schema), p.To, p.Expires})
			}
		}
		r = &result{IsError: true, Content: []block{textBlock(waiting(t, run, s.Pauses))}}
	}
	r.setMeta(runKey, s)
	r.run, r.who = run, who
	return r
}

func waiting(t *offered, run *interp.Run, own []question) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Run %s is waiting", run.ID)
	switch {
	case len(own) > 0:
		b.WriteString(" for an answer from your user")
	case len(run.Pauses) > 0:
		b.WriteString(" for an operator's decision")
	case run.Behind != "":
		b.WriteString(" for an earlier run of the same conversation")
	case len(run.Signals) > 0:
		b.WriteString(" for an outside event")
	case !run.Wake.IsZero():
		b.WriteString(" until " + run.Wake.UTC().Format("2006-01-02 15:04:05 UTC"))
	}
	fmt.Fprintf(&b, ". It has not failed. Do not call %s again, which would begin another run.", t.Name)
	for _, q := range own {
		fmt.Fprintf(&b, "\n%s asks: %s\nAsk your user, then call %s with pause_id %q and a decision that fits this schema: %s", q.Name, q.Payload, answerPause, q.ID, q.Schema)
	}
	if len(own) == 0 {
		fmt.Fprintf(&b, " Call %s with run_id %q later for its outcome.", getRun, run.ID)
	}
	return b.String()
}

package http

import (
	"bytes"
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"
	"time"

	"go.starlark.net/starlark"
	"golang.org/x/net/http/httpguts"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

// A request is what a script asked for, with its secrets still sealed.
type request struct {
	method                string
	url, json, body       starlark.Value
	params, headers, form []pair
	hasForm               bool
	timeout               time.Duration
	check, repeatable     bool
	label                 string
}

// A pair's value is a string, a secret, or in a form a file.
type pair struct {
	name  string
	value starlark.Value
}

func newRequest(call *dsl.Call, method string) (r *request, err error) {
	r = &request{
		method: method, url: call.Value("url"), json: call.Value("json"), body: call.Value("body"), hasForm: call.Has("form"),
		timeout: call.Duration("timeout"), check: call.Bool("check"), repeatable: method != http.MethodPost && method != http.MethodPatch,
	}
	if call.Has("idempotent") {
		r.repeatable = call.Bool("idempotent")
	}
	if call.Has("json") && (r.hasForm || call.Has("body")) || r.hasForm && call.Has("body") {
		return nil, call.Errorf("body", "a request has one body: give only one of json, form and body")
	}
	switch r.body.(type) {
	case nil, starlark.String, starlark.Bytes, *dsl.Secret:
	default:
		if asFile(r.body) == nil {
			return nil, call.Errorf("body", "want a string, bytes or a file, got %s\nto send it as JSON, use json = ...", r.body.Type())
		}
	}
	for name, into := range map[string]*[]pair{"params": &r.params, "headers": &r.headers, "form": &r.form} {
		if *into, err = pairs(call, name); err != nil {
			return nil, err
		}
	}
	address, plain := starlark.AsString(r.url)
	if !plain {
		address = r.url.String()
	} else if _, err := parseURL(address); err != nil {
		return nil, call.Errorf("url", "%v", err)
	}
	if err := placeholder(r.url); err != nil {
		return nil, call.Errorf("url", "it %v", err)
	}
	address, _, _ = strings.Cut(address, "?")
	r.label = method + " " + withoutUser(address)
	return r, nil
}

// placeholder refuses a string that a secret was formatted into, which holds only its name.
func placeholder(v starlark.Value) error {
	if text, _ := starlark.AsString(v); strings.Contains(text, "<secret ") {
		return errors.New("holds a secret's name and not its value\njoin a secret to text with +; formatting it only prints its name")
	}
	return nil
}

func withoutUser(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	if host, _, _ := strings.Cut(rest, "/"); strings.Contains(host, "@") {
		return scheme + "://" + rest[strings.LastIndex(host, "@")+1:]
	}
	return address
}

func parseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%.200q is not an http:// or https:// address", address)
	}
	return u, nil
}

func asFile(v starlark.Value) *dsl.Record {
	if r, ok := v.(*dsl.Record); ok && r.RecordType() == dsl.File {
		return r
	}
	return nil
}

// pairs reads a dict or a record of names and values.
func pairs(call *dsl.Call, param string) (list []pair, err error) {
	var items []starlark.Tuple
	switch v := call.Value(param).(type) {
	case nil:
	case starlark.IterableMapping:
		items = v.Items()
	case *dsl.Record:
		for _, f := range v.RecordType().Fields() {
			items = append(items, starlark.Tuple{starlark.String(f.JSON), v.Get(f.Name)})
		}
	default:
		return nil, call.Errorf(param, "want a dict, got %s", v.Type())
	}
	for _, item := range items {
		name, ok := starlark.AsString(item[0])
		if !ok || param == "headers" && !httpguts.ValidHeaderFieldName(name) {
			return nil, call.Errorf(param, "%s cannot be a name here", item[0])
		}
		values := starlark.Indexable(item[1:])
		switch many := item[1].(type) {
		case *starlark.List:
			values = many
		case starlark.Tuple:
			values = many
		}
		for i := range values.Len() {
			switch v := values.Index(i).(type) {
			case starlark.NoneType:
			case starlark.String, *dsl.Secret:
				if param == "headers" {
					if err := placeholder(v); err != nil {
						return nil, call.Errorf(param, "%s %v", name, err)
					}
				}
				list = append(list, pair{name, v})
			case starlark.Int, starlark.Float, starlark.Bool:
				list = append(list, pair{name, starlark.String(strings.ToLower(v.String()))})
			default:
				if param != "form" || asFile(v) == nil {
					return nil, call.Errorf(param, "%s is %s; want a string, a number or a bool", name, v.Type())
				}
				list = append(list, pair{name, v})
			}
		}
	}
	return list, nil
}

// args stands for the request in the journal. Headers are left out: they carry
// credentials, whose repair must not make it another request.
func (r *request) args() (string, error) {
	all := starlark.Tuple{r.url}
	for _, list := range [][]pair{r.params, r.form} {
		for _, p := range list {
			all = append(all, starlark.String(p.name), p.value)
		}
		all = append(all, starlark.None)
	}
	for _, v := range []starlark.Value{r.json, r.body} {
		if v != nil {
			all = append(all, v)
		}
	}
	return dsl.Encode(all)
}

// An opener reveals secrets for one attempt, and keeps the first error.
type opener struct {
	attempt *interp.Attempt
	address string
	secret  bool // whether any was revealed
	err     error
}

func (o *opener) text(v starlark.Value) string {
	switch v := v.(type) {
	case starlark.String:
		return string(v)
	case starlark.Bytes:
		return string(v)
	}
	text, err := o.attempt.Reveal(v, o.address)
	if o.secret = true; o.err == nil {
		o.err = err
	}
	return text
}

// open gives v with its secrets revealed.
func (o *opener) open(v starlark.Value) starlark.Value {
	return dsl.MapSecrets(v, func(s *dsl.Secret) starlark.Value { return starlark.String(o.text(s)) })
}

func (o *opener) query(list []pair) string {
	parts := make([]string, len(list))
	for i, p := range list {
		parts[i] = url.QueryEscape(p.name) + "=" + url.QueryEscape(o.text(p.value))
	}
	return strings.Join(parts, "&")
}

// content gives the body and its media type.
func (r *request) content(o *opener) ([]byte, string, error) {
	if r.json != nil {
		body, err := dsl.Any.ToJSON(o.open(r.json))
		return body, "application/json", err
	}
	if file := asFile(r.body); file != nil {
		return []byte(o.text(file.Get("data"))), o.text(file.Get("media_type")), nil
	}
	switch r.body.(type) {
	case starlark.Bytes:
		return []byte(o.text(r.body)), "application/octet-stream", nil
	case starlark.String, *dsl.Secret:
		return []byte(o.text(r.body)), "text/plain; charset=utf-8", nil
	}
	for _, p := range r.form {
		if asFile(p.value) != nil {
			return r.multipart(o)
		}
	}
	if r.hasForm {
		return []byte(o.query(r.form)), "application/x-www-form-urlencoded", nil
	}
	return nil, "", nil
}

func (r *request) multipart(o *opener) ([]byte, string, error) {
	var body bytes.Buffer
	w := multipart.NewWriter(&body)
	err := w.SetBoundary(o.attempt.Key()) // a repeat has the same bytes
	for _, p := range r.form {
		if err != nil {
			break
		}
		file := asFile(p.value)
		if file == nil {
			err = w.WriteField(p.name, o.text(p.value))
			continue
		}
		mediaType := o.text(file.Get("media_type"))
		if !httpguts.ValidHeaderFieldValue(mediaType) {
			return nil, "", fmt.Errorf("the media type of %s has a line break or a control character", p.name)
		}
		head := textproto.MIMEHeader{"Content-Disposition": {multipart.FileContentDisposition(p.name, o.text(file.Get("name")))}, "Content-Type": {mediaType}}
		if _, err = w.CreatePart(head); err == nil {
			body.WriteString(o.text(file.Get("data")))
		}
	}
	if err == nil {
		err = w.Close()
	}
	return body.Bytes(), w.FormDataContentType(), err
}

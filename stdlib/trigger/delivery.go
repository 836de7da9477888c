package trigger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/headers"
	"github.com/agrun/agrun/interp"
)

// A delivery is one request to a webhook. It is also that request as scripts see it.
type delivery struct {
	header http.Header
	body   []byte
	silent bool // it was made up, so nothing of it is logged
}

// input reads the body as text where the workflow takes that, and otherwise as JSON or a form.
func (d *delivery) input(t *dsl.Type) (any, error) {
	media, _, _ := strings.Cut(strings.ToLower(d.header.Get("Content-Type")), ";")
	text := bytes.TrimSpace(d.body)
	switch {
	case !utf8.Valid(d.body):
		return nil, errors.New("the body is not UTF-8 text")
	case t.Kind() == dsl.StrKind && (!strings.HasSuffix(media, "json") || !bytes.HasPrefix(text, []byte(`"`))):
		return string(d.body), nil
	case len(text) == 0:
		return nil, nil
	case media != "application/x-www-form-urlencoded" || text[0] == '{' || text[0] == '[': // as curl labels JSON
		return json.RawMessage(d.body), nil
	}
	form, err := url.ParseQuery(string(text))
	fields, types := map[string]any{}, map[string]*dsl.Type{}
	for _, f := range t.Fields() {
		types[f.JSON] = f.Type
	}
	for name, values := range form {
		fields[name] = formValue(cmp.Or(types[name], dsl.Any), values)
	}
	return fields, err
}

// formValue reads what a form gave for one name, which is all text, as a field's type wants it.
func formValue(t *dsl.Type, values []string) any {
	switch kind := t.Kind(); {
	case kind == dsl.OptionalKind:
		return formValue(t.Elem(), values)
	case kind == dsl.ListKind:
		items := make([]any, len(values))
		for i := range values {
			items[i] = formValue(t.Elem(), values[i:i+1])
		}
		return items
	case len(values) > 1:
		return values
	case (kind == dsl.IntKind || kind == dsl.FloatKind || kind == dsl.BoolKind) && json.Valid([]byte(values[0])):
		return json.RawMessage(values[0])
	}
	return values[0]
}

// maxSteps is far below a node's limit, since the sender is waiting.
const maxSteps = 1_000_000

const noEffects = "it runs before the run exists, so it cannot call components, make requests or read `run` or `kv`"

// apply calls one of a webhook's functions with the request.
func (d *delivery) apply(e *interp.Engine, fn starlark.Callable) (v starlark.Value, err error) {
	defer func() {
		if recover() != nil { // a builtin reached for its run
			v, err = nil, fmt.Errorf("%s: %s", fn.Name(), noEffects)
		}
	}()
	log := e.Log()
	if d.silent {
		log = slog.New(slog.DiscardHandler)
	}
	thread := &starlark.Thread{Name: "webhook", Print: func(_ *starlark.Thread, text string) { log.Info(e.Hide(text), "webhook", fn.Name()) }}
	dsl.Bound(thread, maxSteps)
	dsl.SetRuntime(thread, beforeRun{e})
	if v, err = starlark.Call(thread, fn, starlark.Tuple{d}, nil); err != nil {
		message, trace := e.Program().Explain(err)
		log.Warn("a delivery could not be read", "error", e.Hide(message), "at", strings.Join(trace, ", "))
		first, _, _ := strings.Cut(e.Hide(message), "\n")
		return nil, errors.New(first)
	}
	return v, nil
}

type beforeRun struct{ engine *interp.Engine }

func (beforeRun) CallComponent(c *dsl.Component, _ starlark.Value) (starlark.Value, error) {
	return nil, fmt.Errorf("%s: %s", c.Name, noEffects)
}

func (b beforeRun) Secret(s *dsl.Secret) (string, error) { return b.engine.Reveal(s) }

func (*delivery) String() string        { return "<request>" }
func (*delivery) Type() string          { return "request" }
func (*delivery) Freeze()               {}
func (*delivery) Truth() starlark.Bool  { return true }
func (*delivery) Hash() (uint32, error) { return 0, errors.New("unhashable type: request") }
func (*delivery) AttrNames() []string   { return []string{"body", "headers", "json"} }

func (d *delivery) Attr(name string) (starlark.Value, error) {
	switch name {
	case "body":
		return starlark.String(d.body), nil
	case "headers":
		return headers.Frozen(d.header), nil
	case "json":
		return starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
			if err := starlark.UnpackPositionalArgs(name, args, kwargs, 0); err != nil {
				return nil, err
			}
			return dsl.Any.FromJSON(d.body)
		}), nil
	}
	return nil, nil
}

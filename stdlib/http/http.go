// Package http gives scripts http.get, post, put, patch and delete.
//
// It tells the engine which requests are safe to send again, and after a failure
// whether the request may have arrived. What to do about that is the engine's job.
package http

import (
	"net/http"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

// Module holds the http builtins.
func Module() dsl.Module {
	reply := responseType()
	m := dsl.Module{Name: "http", Doc: "Requests to HTTP servers, each made once for the run.", Records: []*dsl.Type{reply}}
	for _, v := range []struct{ method, doc, example string }{
		{http.MethodGet, "It is safe to send again.", `order = http.get(SHOP + "/orders", params = {"id": id}).json()`},
		{http.MethodPost, "If it may have arrived and has no reply, the run pauses, unless it is `idempotent`.", `http.post(SHOP + "/refunds", json = refund, idempotent = True)`},
		{http.MethodPut, "It is safe to send again.", `http.put(SHOP + "/notes/" + id, body = text)`},
		{http.MethodPatch, "If it may have arrived and has no reply, the run pauses, unless it is `idempotent`.", `http.patch(SHOP + "/orders/" + id, json = {"state": "closed"})`},
		{http.MethodDelete, "It is safe to send again.", `http.delete(SHOP + "/holds/" + id)`},
	} {
		b := &dsl.Builtin{
			Name: "http." + strings.ToLower(v.method), Kind: dsl.Write, Params: params(), Returns: reply, Example: v.example,
			Doc: "Sends a " + v.method + " request, and gives `.status`, `.headers`, `.text` and `.json()`. " + v.doc,
			Fn:  func(call *dsl.Call) (starlark.Value, error) { return do(call, v.method, reply) },
		}
		if v.method == http.MethodGet {
			b.Kind = dsl.Read
		}
		m.Builtins = append(m.Builtins, b)
	}
	return m
}

func params() []dsl.Param {
	return []dsl.Param{
		{Name: "url", Type: dsl.Text, Doc: "An http or https address."},
		{Name: "params", Optional: true, Doc: "A dict to add to the query. A list repeats its key, and None leaves it out."},
		{Name: "headers", Optional: true, Doc: "A dict of headers."},
		{Name: "json", Optional: true, Doc: "A body to send as JSON."},
		{Name: "form", Optional: true, Doc: "A dict to send as a form; as a multipart one if it holds a `file`."},
		{Name: "body", Optional: true, Doc: "A string, bytes or a `file` to send as it is."},
		{Name: "timeout", Type: dsl.Duration, Default: starlark.String("60s"), Doc: "For each attempt, the whole reply included."},
		{Name: "check", Type: dsl.Bool, Default: starlark.True, Doc: "Whether a status of 400 or more is the error `http.status`."},
		{Name: "idempotent", Type: dsl.Bool, Optional: true, Doc: "Whether the server treats a repeat, with the same `Idempotency-Key`, as one request."},
	}
}

func do(call *dsl.Call, method string, reply *dsl.Type) (starlark.Value, error) {
	r, err := newRequest(call, method)
	if err != nil {
		return nil, err
	}
	args, err := r.args()
	if err != nil {
		return nil, err
	}
	c := interp.From(call)
	x := &exchange{request: r, engine: c.Engine(), reply: reply}
	return c.Do(interp.Effect{
		Kind: call.Name(), Label: r.label, Args: args, Write: method != http.MethodGet, Repeatable: r.repeatable,
		Run: x.run, Adopt: x.adopt,
	})
}

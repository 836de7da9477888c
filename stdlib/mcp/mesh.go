package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/mcp/internal/link"
	"github.com/agrun/agrun/stdlib/mesh"
	"github.com/agrun/agrun/stdlib/serve"
)

// A tools/call carries its envelope in _meta. Every other request, such as the handshake,
// has one in a header, which says who is calling and serves for no call.
const introduction = "mcp/connect"

// Remote says which component of which application the tool is.
func (t *remoteTool) Remote() (protocol, application, start string) {
	return toolKind, t.server.Target, t.Name
}

// Remote says which application a set of tools belongs to, under the server's name.
func (s *remoteServer) Remote() (protocol, application, name string) {
	return toolKind, s.Target, s.Name
}

// signedArguments gives what an envelope covers: compact JSON in the order sent, with no needless escapes.
func signedArguments(arguments []byte) []byte {
	text := jsontext.Value(arguments).Clone()
	if len(text) == 0 || text.Kind() == 'n' {
		return []byte("{}")
	}
	_ = text.Compact(jsontext.PreserveRawStrings(false)) // what is not JSON is hashed as it is
	return text
}

// receive reads the envelope of a tools/call.
func (m *message) receive(e *interp.Engine) (p *serve.Problem) {
	token := m.metaText(mesh.MetaKey)
	if given := m.params.Meta[mesh.MetaKey]; given != nil {
		token = cmp.Or(token, string(given)) // one that is no string cannot be read
		m.envelope, p = mesh.Receive(e, token, mesh.Target{Name: m.params.Name, CallID: m.metaText("callId")}, signedArguments(m.params.Arguments))
	}
	return p
}

// ask gives what callers are shown of a request. If its envelope is refused, it answers the request.
func (l *listener) ask(w http.ResponseWriter, r *http.Request, m *message) (_ auth.Request, ok bool) {
	e := l.server.Engine()
	if m == nil || m.Method != mcp.MethodToolsCall {
		in, p := mesh.Receive(e, r.Header.Get(mesh.Header), mesh.Target{Name: introduction}, nil)
		if p != nil {
			l.server.Refuse(r, p).Write(w)
		}
		return in.Ask("mcp"), p == nil
	}
	m.overHTTP, m.traceparent = true, r.Header.Get(interp.Traceparent)
	p := m.receive(e)
	if p == nil {
		return m.envelope.Ask("mcp"), true
	}
	// The older transport answers on a stream, which is not this sender's to write to.
	if p = l.server.Refuse(r, p); p.Status != http.StatusUnauthorized || r.URL.Path != "/mcp" {
		p.Write(w)
	} else {
		serve.Note(w, "code", p.Code)
		reply(w, http.StatusOK, outgoing{ID: m.ID, Result: refusal(p)}.encode())
	}
	return auth.Request{}, false
}

func refusal(p *serve.Problem) *result {
	r := failure(p.Code, p.Message)
	text, _ := json.Marshal(p) // strings alone
	r.setMeta(mesh.ErrorKey, jsontext.Value(text))
	return r
}

// peer gives who a sender is to the mesh. Over stdio no caller is asked, so a signature is enough.
func (m *message) peer(who *auth.Identity) *auth.Identity {
	if m.overHTTP {
		return who
	}
	signer := *who
	signer.Peer = m.envelope.Ask("").SignedBy
	return &signer
}

// enlist puts into req what the call's envelope asks of its run, or refuses the call.
func (x *exchange) enlist(t *offered, req *interp.Request) *serve.Problem {
	m := x.message
	if parent := cmp.Or(m.metaText(interp.Traceparent), m.traceparent); parent != "" && len(parent) < 256 {
		req.Meta = map[string]string{interp.Traceparent: parent}
	}
	return m.envelope.Admit(m.peer(x.who[t.group]), t.Name, req)
}

// sign adds the report to a result that tells of a run, and the code of an error that must travel back through every hop.
func (m *message) sign(r *result) {
	if r == nil || r.run == nil {
		return
	}
	if token := m.envelope.Report(m.peer(r.who), r.run, r.Structured); token != "" {
		r.setMeta(mesh.ReportKey, token)
	}
	if e := r.run.Error; e != nil && (e.Code == mesh.CodeLoop || e.Code == mesh.CodeHops) {
		r.setMeta(mesh.ErrorKey, refusal(&serve.Problem{Code: e.Code, Message: e.Message, Details: e.Details}).Meta[mesh.ErrorKey])
	}
}

// introduce has each request to a service of the mesh say who is calling.
func introduce(e *interp.Engine, s *remoteServer, to *link.Address) {
	if to.Peer = s.Target; s.Target == "" {
		return
	}
	to.Stamp = func(h http.Header) {
		if token, _ := mesh.Introduce(e, s.Target, introduction); token != "" { // the call itself reports a key that is missing
			h.Set(mesh.Header, token)
		}
	}
}

// join makes a dialogue with a service of the mesh a call of it.
func (d *dialogue) join() {
	if d.Target != "" {
		d.mesh = &mesh.Call{Engine: d.c.Engine(), Application: d.Target, Ledger: toolKind + ":" + d.Target, Price: d.tool.price}
	}
}

// seal adds the envelope and the trace context to a tools/call.
func (d *dialogue) seal(a *interp.Attempt, r *link.Request, tool string, arguments []byte) error {
	if parent := a.Traceparent(); parent != "" {
		r.Meta[interp.Traceparent] = parent
	}
	if d.mesh == nil {
		return nil
	}
	token, err := d.mesh.Seal(a, tool, signedArguments(arguments))
	if token != "" {
		r.Meta[mesh.MetaKey] = token
	}
	return err
}

// settle charges for a result, and gives all that the call has been charged.
func (d *dialogue) settle(a *interp.Attempt, result gjson.Result) dsl.Money {
	if d.mesh == nil {
		return 0
	}
	meta := result.Get("_meta")
	run, report := meta.Get(gjson.Escape(runKey)), meta.Get(gjson.Escape(mesh.ReportKey)).Str
	if result.Get("isError").Bool() && !run.Exists() && report == "" { // it was refused
		return d.mesh.Charged
	}
	var output []byte
	if structured := result.Get("structuredContent"); structured.Exists() {
		output = []byte(structured.Raw)
	}
	return d.mesh.Settle(a, report, run.Get("id").Str, output)
}

// newsOfRun reports whether a result brought a new charge, or is the first, for a run that a repeat of the call would join.
func (d *dialogue) newsOfRun(result gjson.Result, charged dsl.Money, first bool) bool {
	meta := result.Get("_meta")
	return d.mesh != nil && (first || charged > d.mesh.Charged) && meta.Get(gjson.Escape(runKey)).Exists() && meta.Get(gjson.Escape(mesh.ReportKey)).Exists()
}

// fail raises the error of a peer's run. It does so in an effect of its own, so
// that a retry of this run asks whether that run has been put right, and does not count its spend twice.
func (d *dialogue) fail(result gjson.Result, run string) (gjson.Result, error) {
	heard := d.heard
	effect := interp.Effect{Kind: "mcp.status", Label: d.label, Args: run}
	return d.exchange(effect, func(ctx context.Context, a *interp.Attempt, to *link.Address) (*link.Reply, error) {
		if !heard {
			if reply, err := d.peerRun(ctx, a, to, run); err == nil && tellsOfRun(reply) {
				return reply, nil
			}
		}
		return nil, d.errorOf(result)
	})
}

// meshError gives the error of a result that is a refusal of the mesh's, or nil.
func meshError(e *interp.Engine, label string, result gjson.Result) *dsl.Error {
	refused := result.Get("_meta").Get(gjson.Escape(mesh.ErrorKey))
	code := refused.Get("code").Str
	if code == "" {
		return nil
	}
	failed := dsl.Errorf(code, "%s: %.4000s", label, e.Hide(refused.Get("error").Str))
	failed.Details, _ = dsl.Any.FromJSON([]byte(refused.Get("details").Raw)) // it may have none
	return failed
}

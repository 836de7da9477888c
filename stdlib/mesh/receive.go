package mesh

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/serve"
)

const (
	lifetime    = time.Minute
	maxLifetime = 5 * time.Minute
	skew        = 30 * time.Second
)

// An Incoming is the envelope of a request. A nil one stands for a request that has none.
type Incoming struct {
	envelope
	engine   *interp.Engine
	signedBy string
	callID   string
}

func refuse(status int, code, format string, args ...any) *serve.Problem {
	return &serve.Problem{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Receive reads a request's envelope, and holds one that a peer signed to the request's
// target and body. It gives nil for an empty token.
func Receive(e *interp.Engine, token string, target Target, body []byte) (*Incoming, *serve.Problem) {
	if token == "" {
		return nil, nil
	}
	prog := e.Program()
	in := &Incoming{engine: e, callID: target.CallID}
	jws, err := read(token, envelopeType, &in.envelope)
	switch {
	case err != nil:
		return nil, refuse(http.StatusUnauthorized, codeSignature, "the mesh envelope cannot be read: %v", err)
	case in.Schema != schema || in.From == "" || in.Budget != nil && in.Budget.Currency != currency:
		return nil, refuse(http.StatusUnauthorized, codeSignature, "the mesh envelope must have schema %d, an issuer, and any budget in %s", schema, currency)
	}
	keys, err := configOf(prog).keysOf(e, in.From)
	if err != nil {
		e.Log().Error("a peer's key cannot be read", "error", e.Hide(err.Error()))
		return nil, refuse(http.StatusInternalServerError, "auth.failed", "the caller could not be resolved")
	}
	if len(keys) > 0 {
		if !signedWith(jws, keys) {
			return nil, refuse(http.StatusUnauthorized, codeSignature, "the mesh envelope is not signed with a key of %s", in.From)
		}
		in.signedBy = in.From
	}
	if in.To != prog.App.Name && (in.To != "" || in.signedBy != "") {
		return nil, refuse(http.StatusUnauthorized, codeAudience, "the mesh envelope is addressed to %.100q, and this is %q", in.To, prog.App.Name)
	}
	if in.signedBy == "" {
		return in, nil
	}
	switch age := e.Now().Sub(in.Issued); {
	case age > min(time.Duration(in.ExpiresIn), maxLifetime)+skew || age < -skew:
		return nil, refuse(http.StatusUnauthorized, codeExpired, "the mesh envelope, issued at %s, is not valid at %s; do the two clocks agree?",
			in.Issued.UTC().Format(time.RFC3339), e.Now().UTC().Format(time.RFC3339))
	case in.BodyHash != hashOf(body):
		return nil, refuse(http.StatusUnauthorized, codeBody, "the request's body is not the one that %s signed", in.From)
	case in.Target != nil && (in.Target.Name != target.Name || target.CallID != "" && in.Target.CallID != "" && in.Target.CallID != target.CallID):
		return nil, refuse(http.StatusUnauthorized, codeBody, "%s signed the mesh envelope for another call", in.From)
	}
	return in, nil
}

// Ask gives what a caller is shown of the request.
func (in *Incoming) Ask(route string) auth.Request {
	if in == nil {
		return auth.Request{Route: route}
	}
	return auth.Request{Route: route, Envelope: envelopeValue{in}, SignedBy: in.signedBy}
}

// Trusted reports whether the caller resolved to the peer that signed the envelope.
func (in *Incoming) Trusted(who *auth.Identity) bool {
	return in != nil && in.signedBy != "" && in.signedBy == who.Peer
}

// Admit refuses a call of start that would close a loop or go too far, and otherwise
// puts into req what the envelope asks of the run. start is the name on the wire.
//
// A trusted call's run gets an id that its repeats share, so ErrConflict from the
// engine then means [KeyReused].
func (in *Incoming) Admit(who *auth.Identity, start string, req *interp.Request) *serve.Problem {
	if in == nil {
		return nil
	}
	app := in.engine.Program().App
	var p *serve.Problem
	if app.Declared && slices.ContainsFunc(in.CallChain, func(h Hop) bool {
		return h.Application == app.Name && (h.Start == start || h.Start == req.Start)
	}) {
		p = refuse(http.StatusConflict, CodeLoop, "%s/%s is already in the chain of calls: %s", app.Name, start, spell(in.CallChain))
	} else if len(in.CallChain) >= app.MaxMeshHops {
		p = refuse(http.StatusConflict, CodeHops, "%s has max_mesh_hops = %d, and the call has come through %s", app.Name, app.MaxMeshHops, spell(in.CallChain))
	}
	if p != nil {
		p.Details = map[string]any{"entry": Hop{Application: app.Name, Start: start}, "chain": in.CallChain}
		return p
	}
	if req.Meta == nil {
		req.Meta = map[string]string{}
	}
	if slices.ContainsFunc(in.CallChain, func(h Hop) bool { return h.Application == app.Name }) {
		req.Meta[interp.Reentered] = "true"
	}
	chain, _ := json.Marshal(in.CallChain) // strings alone
	if req.Meta[metaChain] = string(chain); !in.Trusted(who) {
		return nil
	}
	origin, _ := json.Marshal(&in.Origin) // strings alone
	req.Meta[metaPeer], req.Meta[metaOrigin] = in.From, string(origin)
	if key := in.key(); key != "" {
		req.ID = PeerRunID(who, key)
	}
	if in.Budget != nil {
		req.Budget = new(dsl.Money(in.Budget.Remaining))
	}
	if in.Deadline != nil {
		req.Deadline = in.engine.Now().Add(time.Duration(in.Deadline.Remaining))
	}
	return nil
}

// key prefers a call id that is signed, since one beside the envelope could be changed or left out.
func (in *Incoming) key() string {
	if in.Target != nil && in.Target.CallID != "" {
		return in.Target.CallID
	}
	return cmp.Or(in.callID, in.Origin.Step.IdempotencyKey)
}

// PeerRunID gives the id of the run that a trusted peer's key names.
func PeerRunID(who *auth.Identity, key string) string {
	return RunID("mesh", who.Tenant, who.Peer, key)
}

// RunID gives the id of the run that a sender's key names. The parts must hold all that tells senders apart.
func RunID(parts ...string) string {
	text, _ := json.Marshal(parts) // strings alone
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}

// KeyReused is the refusal of a key that came before with another request, or whose run was pruned.
func KeyReused() *serve.Problem {
	return refuse(http.StatusConflict, CodeKeyReused, "the call's key was used before, for another request or for a run that has since been pruned; it will not run twice")
}

func spell(chain []Hop) string {
	names := make([]string, len(chain))
	for i, h := range chain {
		names[i] = h.Application + "/" + h.Start
	}
	return fmt.Sprintf("%.1000s", strings.Join(names, " -> "))
}

// Report signs what a run has spent so far. It gives "" unless the call is trusted and the app has a key.
func (in *Incoming) Report(who *auth.Identity, run *interp.Run, output []byte) string {
	if !in.Trusted(who) {
		return ""
	}
	prog := in.engine.Program()
	key, err := configOf(prog).signingKey(in.engine)
	token := ""
	if key != nil {
		token, err = sign(key, reportType, &report{
			Schema: schema, From: prog.App.Name, ExecutionID: run.ID, Spend: SpendOf(run.Spend.Total), BodyHash: in.BodyHash,
			CallID: in.key(), OutputHash: outputHash(output), Issued: in.engine.Now().UTC().Truncate(time.Millisecond),
		})
	}
	if err != nil {
		in.engine.Log().Error("a report cannot be signed, so the caller will not learn the run's spend", "run", run.ID, "error", in.engine.Hide(err.Error()))
	}
	return token
}

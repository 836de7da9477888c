// Package a2a speaks the Agent-to-Agent protocol in both directions: a2a.expose serves
// an app's components, on three simple routes and as A2A 1.0, and a2a.remote makes a
// component of another service's.
//
// Envelopes and reports are left to package mesh, callers to auth, and the guards of a
// listener to serve.
package a2a

import "github.com/agrun/agrun/dsl"

const kind = "a2a"

// The codes of errors and refusals.
const (
	codeInvalid      = "a2a.invalid-request"
	codeUnknownStart = "a2a.unknown-start"
	codeNotFound     = "a2a.not-found"
	codePauseClosed  = "a2a.pause-closed"
	codeStopping     = "a2a.stopping"
	codeResolution   = "a2a.caller-resolution-failed"
	codeRejected     = "a2a.caller-rejected"
	codeUnavailable  = "a2a.unavailable"
	codeFailed       = "a2a.failed"
	codeCancelled    = "a2a.cancelled"
	codeInput        = "input.invalid"
)

// Module holds the a2a builtins.
func Module() dsl.Module {
	sent := dsl.NewRecordType("Sent", dsl.Field{Name: "id", Type: dsl.Str}, dsl.Field{Name: "thread", Type: dsl.Str})
	return dsl.Module{
		Name: kind, Doc: "Other services as components, and the app's components as a service, over the Agent-to-Agent protocol.",
		Builtins: []*dsl.Builtin{remoteBuiltin(sent), exposeBuiltin()}, Records: []*dsl.Type{sent},
	}
}

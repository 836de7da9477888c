// Package mesh is what services that call each other share, over any protocol: a signed
// envelope that carries a call's origin, budget, deadline and chain of callers, and a
// signed report of what the call cost.
//
// Carrying them is left to packages a2a and mcp, and deciding who a caller is to auth.
package mesh

import (
	"context"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/auth"
)

// Where an envelope, a report and a refusal travel.
const (
	Header    = "agboss-mesh"                    // over HTTP
	MetaKey   = "agboss.dev/mesh"                // in an MCP request's _meta
	ReportKey = "agboss.dev/report"              // in an MCP result's _meta
	ErrorKey  = "agboss.dev/error"               // likewise
	Extension = "https://agboss.dev/a2a/mesh/v1" // in the metadata of an A2A message and task
)

// The codes of an envelope that cannot be trusted.
const (
	codeSignature = "mesh.signature-invalid"
	codeAudience  = "mesh.audience-mismatch"
	codeExpired   = "mesh.envelope-expired"
	codeBody      = "mesh.body-mismatch"
)

// The codes of a refused call, which a protocol may have to tell apart.
const (
	CodeKeyReused = "mesh.key-reused"
	CodeLoop      = "limit.mesh-loop"
	CodeHops      = "limit.hops"
)

// Module holds mesh.config and auth.mesh_peer.
func Module() dsl.Module {
	return dsl.Module{
		Name: "mesh", Doc: "Signed calls between services, which carry their budget and deadline and report their spend.",
		Builtins: []*dsl.Builtin{configBuiltin(), peerBuiltin()}, Check: check,
	}
}

const peerKind = "auth.mesh_peer"

func peerBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: peerKind, Kind: dsl.Declaration,
		Doc:     "A caller that admits the peers of `mesh.config` by their signatures. The owner of a peer's runs is `mesh:` and its name.",
		Example: `a2a.expose([charge], caller = auth.mesh_peer("shop"))`,
		Params: []dsl.Param{{
			Name: "tenant", Type: dsl.OneOf(dsl.Str, dsl.DictOf(dsl.Str)), Default: starlark.String(""),
			Doc: "The tenant of their runs; or a dict from a peer to its tenant, which admits only those peers.",
		}},
		Fn: declarePeer,
	}
}

func declarePeer(c *dsl.Call) (starlark.Value, error) {
	tenant, tenants := c.String("tenant"), map[string]string(nil)
	if d, ok := c.Value("tenant").(*starlark.Dict); ok {
		tenants = map[string]string{}
		for peer, tenant := range d.Entries() {
			tenants[string(peer.(starlark.String))] = string(tenant.(starlark.String))
		}
	}
	if c.Program().Declared(peerKind, "") == nil {
		if err := c.Declare(peerKind, "", c.Pos()); err != nil {
			return nil, err
		}
	}
	return auth.Value(auth.Func(func(_ context.Context, r *auth.Request) (*auth.Identity, error) {
		if r.SignedBy == "" {
			return nil, auth.Absent("the request has no mesh envelope that is signed by a known peer")
		}
		id := &auth.Identity{Tenant: tenant, Owner: "mesh:" + r.SignedBy, Peer: r.SignedBy}
		if tenants != nil {
			var listed bool
			if id.Tenant, listed = tenants[r.SignedBy]; !listed {
				return nil, &auth.Refusal{Forbidden: true, Reason: "the peer " + r.SignedBy + " may not call this"}
			}
		}
		return id, nil
	})), nil
}

package mesh

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

const configKind = "mesh.config"

// A config is what mesh.config declared. A nil one has no key and no peers.
type config struct {
	pos      syntax.Position
	key      func(*interp.Engine) (ed25519.PrivateKey, error)
	peers    map[string]func(*interp.Engine) ([]ed25519.PublicKey, error)
	verifier Verifier
}

// A Verifier gives the public keys of an application, and none for one that is not a
// peer. It is called from many goroutines, for each envelope and report.
type Verifier func(application string) ([]ed25519.PublicKey, error)

// Named gives a module that predeclares a verifier, for scripts to give as `peers = name`.
func Named(name string, v Verifier) dsl.Module {
	return dsl.Module{Name: name, Builtins: []*dsl.Builtin{{Name: name, Doc: "The mesh's peers, which the service provides.", Value: &verifierValue{v}}}}
}

type verifierValue struct{ Verifier }

func (*verifierValue) String() string        { return "<peers>" }
func (*verifierValue) Type() string          { return "peers" }
func (*verifierValue) Freeze()               {}
func (*verifierValue) Truth() starlark.Bool  { return true }
func (*verifierValue) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: peers") }

func configBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: configKind, Kind: dsl.Declaration,
		Doc:     "Has the app sign its calls and reports, and know its peers by their signatures. `agrun keygen` makes the keys.",
		Example: `mesh.config(signing_key = secret("MESH_SIGNING_KEY"), peers = {"billing": read("keys/billing.pub")})`,
		Params: []dsl.Param{
			{Name: "signing_key", Type: dsl.SecretType, Optional: true, Doc: "Its own Ed25519 private key, in PEM."},
			{Name: "peers", Optional: true, Doc: "A dict from an application's name to its public key in PEM, or to a list of them while one replaces another."},
		},
		Fn: declareConfig,
	}
}

func declareConfig(c *dsl.Call) (starlark.Value, error) {
	m := &config{pos: c.Pos(), peers: map[string]func(*interp.Engine) ([]ed25519.PublicKey, error){}}
	if c.Has("signing_key") {
		key := c.Value("signing_key")
		m.key = once(func(e *interp.Engine) (ed25519.PrivateKey, error) {
			text, err := e.Reveal(key)
			if err != nil {
				return nil, err
			}
			private, err := parsePrivate(text)
			if err != nil {
				return nil, dsl.Errorf("mesh.key-invalid", "the signing key %s: %v", key, err)
			}
			return private, nil
		})
	}
	if v, ok := c.Value("peers").(*verifierValue); ok {
		m.verifier = v.Verifier
	} else if c.Has("peers") {
		peers, err := dsl.DictOf(dsl.OneOf(dsl.Text, dsl.ListOf(dsl.Text))).Conform(c.Value("peers"))
		if err != nil {
			return nil, c.Errorf("peers", "%v", err)
		}
		for name, keys := range peers.(*starlark.Dict).Entries() {
			if err := m.addPeer(string(name.(starlark.String)), keys); err != nil {
				return nil, c.Errorf("peers", "%s: %v", name, err)
			}
		}
	}
	return starlark.None, c.Declare(configKind, "", m)
}

func (m *config) addPeer(name string, given starlark.Value) error {
	texts := []starlark.Value{given}
	if list, ok := given.(*starlark.List); ok {
		texts = slices.Collect(list.Elements())
	}
	if len(texts) == 0 {
		return fmt.Errorf("it has no key")
	}
	for _, v := range texts {
		if text, plain := v.(starlark.String); plain {
			if _, err := parsePublic(string(text)); err != nil {
				return err
			}
		}
	}
	m.peers[name] = once(func(e *interp.Engine) (all []ed25519.PublicKey, _ error) {
		for _, v := range texts {
			text, err := e.Reveal(v)
			if err != nil {
				return nil, err
			}
			keys, err := parsePublic(text)
			if err != nil {
				return nil, dsl.Errorf("mesh.key-invalid", "the key %s of the peer %s: %v", v, name, err)
			}
			all = append(all, keys...)
		}
		return all, nil
	})
	return nil
}

// once keeps the first result that is not an error.
func once[T any](read func(*interp.Engine) (T, error)) func(*interp.Engine) (T, error) {
	var mu sync.Mutex
	var kept *T
	return func(e *interp.Engine) (T, error) {
		mu.Lock()
		defer mu.Unlock()
		if kept == nil {
			v, err := read(e)
			if err != nil {
				return v, err
			}
			kept = &v
		}
		return *kept, nil
	}
}

func configOf(prog *dsl.Program) *config {
	m, _ := prog.Declared(configKind, "").(*config)
	return m
}

// Signs reports whether a program has a signing key.
func Signs(prog *dsl.Program) bool { return configOf(prog).signs() }

func (m *config) signs() bool { return m != nil && m.key != nil }

func (m *config) signingKey(e *interp.Engine) (ed25519.PrivateKey, error) {
	if !m.signs() {
		return nil, nil
	}
	return m.key(e)
}

func (m *config) keysOf(e *interp.Engine, application string) ([]ed25519.PublicKey, error) {
	switch {
	case m == nil:
		return nil, nil
	case m.verifier != nil:
		return m.verifier(application)
	case m.peers[application] == nil:
		return nil, nil
	}
	return m.peers[application](e)
}

// Problems reports the keys of the engine's program that are not set or cannot be read.
func Problems(e *interp.Engine) (problems []error) {
	m := configOf(e.Program())
	if _, err := m.signingKey(e); err != nil {
		problems = append(problems, err)
	}
	if m != nil {
		for _, keys := range m.peers {
			if _, err := keys(e); err != nil {
				problems = append(problems, err)
			}
		}
	}
	return problems
}

func check(prog *dsl.Program) (problems dsl.Diagnostics) {
	m := configOf(prog)
	if m != nil && !prog.App.Declared {
		problems = append(problems, dsl.Diagnostic{
			Pos: m.pos, Message: "mesh.config: peers know an app by its name, and this one has none", Notes: []string{`add app("NAME") at the top`},
		})
	}
	if pos, ok := prog.Declared(peerKind, "").(syntax.Position); ok && (m == nil || len(m.peers) == 0 && m.verifier == nil) {
		problems = append(problems, dsl.Diagnostic{
			Pos: pos, Message: "auth.mesh_peer would admit nobody, since the app has no peers",
			Notes: []string{`add mesh.config(signing_key = secret("MESH_SIGNING_KEY"), peers = {"NAME": read("NAME.pub")})`},
		})
	}
	return problems
}

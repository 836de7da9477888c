package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

func keysBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: "auth.api_keys", Kind: dsl.Declaration,
		Doc:     "A caller that knows senders by a key in `Authorization: Bearer` or `X-API-Key`.",
		Example: `auth.api_keys({secret("ACME_KEY"): "acme", secret("OPS_KEY"): auth.allow("acme", operator = True)})`,
		Params:  []dsl.Param{{Name: "keys", Doc: "A dict from each secret to its tenant, or to an `auth.allow(...)`."}},
		Fn:      declareKeys,
	}
}

func declareKeys(c *dsl.Call) (starlark.Value, error) {
	given, ok := c.Value("keys").(*starlark.Dict)
	if !ok || given.Len() == 0 {
		return nil, c.Errorf("keys", "want a dict from secrets to tenants\nwrite {secret(\"ACME_KEY\"): \"acme\"}")
	}
	k := &keys{}
	for key, who := range given.Entries() {
		secret, ok := key.(*dsl.Secret)
		if !ok {
			return nil, c.Errorf("keys", "a key must be a secret, since the program's text is stored\nwrite secret(\"ACME_KEY\"), and set ACME_KEY in the environment or in .env")
		}
		said, _ := who.(*verdict)
		if tenant, ok := who.(starlark.String); ok {
			said = &verdict{id: &Identity{Tenant: string(tenant)}}
		}
		if said == nil {
			return nil, c.Errorf("keys", "%s stands for %s; want a tenant's name or auth.allow(...)", secret, who.Type())
		}
		k.secrets, k.verdicts = append(k.secrets, secret), append(k.verdicts, said)
	}
	return Value(k), nil
}

type keys struct {
	secrets  []*dsl.Secret
	verdicts []*verdict

	// The secrets are read once for each load of the app. They are found by their
	// hashes, so the time of a look-up tells nothing of a key.
	once     sync.Once
	byHash   map[[sha256.Size]byte]*verdict
	problems []error
}

func (k *keys) check(e *interp.Engine) []error {
	k.once.Do(func() {
		k.byHash = map[[sha256.Size]byte]*verdict{}
		for i, secret := range k.secrets {
			text, err := e.Reveal(secret)
			sum := sha256.Sum256([]byte(strings.TrimSpace(text)))
			if _, taken := k.byHash[sum]; err == nil && taken {
				k.byHash[sum], err = nil, fmt.Errorf("%s has the same value as another key, so neither is accepted", secret)
			}
			if err != nil {
				k.problems = append(k.problems, err)
				continue
			}
			k.byHash[sum] = k.verdicts[i]
		}
	})
	return k.problems
}

func (k *keys) Identify(_ context.Context, e *interp.Engine, r *Request) (*Identity, error) {
	k.check(e)
	refusal := Absent("send an API key in `Authorization: Bearer` or `X-API-Key`")
	for _, key := range [...]string{r.Header.Get("X-Api-Key"), r.Bearer()} {
		if key == "" {
			continue
		}
		switch said := k.byHash[sha256.Sum256([]byte(key))]; {
		case said == nil: // what looks like a JWT is another caller's to explain
			refusal = &Refusal{Reason: "the API key is not known", absent: strings.Count(key, ".") == 2}
		case said.refusal != nil:
			return nil, said.refusal
		default:
			return said.id, nil
		}
	}
	return nil, refusal
}

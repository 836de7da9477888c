package auth

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/internal/pemtext"
)

const (
	clockSkew     = 30 * time.Second
	maxToken      = 16 << 10
	minSharedKey  = 32 // RFC 7518 asks for as many bytes as the hash has
	wantPublicKey = "want a public key or a certificate in PEM"
)

func jwtBuiltin() *dsl.Builtin {
	names := dsl.OneOf(dsl.Str, dsl.ListOf(dsl.Str))
	return &dsl.Builtin{
		Name: "auth.jwt", Kind: dsl.Declaration,
		Doc:     "A caller that knows senders by a signed token in `Authorization: Bearer`. The owner is the token's `sub`, and it must have an `exp`.",
		Example: `auth.jwt(issuer = "https://id.example", audience = "https://desk.example/mcp", jwks = "https://id.example/jwks.json", tenant_claim = "org")`,
		Params: []dsl.Param{
			{Name: "issuer", Type: dsl.Str, Doc: "What `iss` must be."},
			{Name: "audience", Type: names, Doc: "What `aud` must hold; of a list, any one."},
			{Name: "key", Type: dsl.Text, Optional: true, Doc: "A public key in PEM, or a secret that is shared with the issuer."},
			{Name: "jwks", Type: dsl.Str, Optional: true, Doc: "The address of the issuer's keys, in place of `key`."},
			{Name: "algorithms", Type: names, Optional: true, Doc: "The algorithms to accept; by default all that fit the key."},
			{Name: "tenant", Type: dsl.Str, Optional: true, Doc: "The tenant of every sender."},
			{Name: "tenant_claim", Type: dsl.Str, Optional: true, Doc: "The claim that names the tenant. With neither, each `sub` is a tenant of its own."},
			{Name: "scopes", Type: names, Optional: true, Doc: "Scopes that a token must have."},
			{Name: "operator_scope", Type: dsl.Str, Optional: true, Doc: "The scope that makes a sender an operator of its tenant."},
			{Name: "claims", Type: names, Optional: true, Doc: "Claims to give the run as `run.values`."},
		},
		Fn: declareJWT,
	}
}

type tokens struct {
	issuer, jwks                         string
	audience, algorithms, scopes, claims []string
	tenant                               *string
	tenantClaim, operatorScope           string

	key    starlark.Value
	once   sync.Once
	parsed any
	err    error
}

func declareJWT(c *dsl.Call) (starlark.Value, error) {
	t := &tokens{
		issuer: c.String("issuer"), audience: c.Strings("audience"), jwks: c.String("jwks"), algorithms: c.Strings("algorithms"),
		scopes: c.Strings("scopes"), claims: c.Strings("claims"), tenantClaim: c.String("tenant_claim"), operatorScope: c.String("operator_scope"), key: c.Value("key"),
	}
	switch {
	case t.issuer == "":
		return nil, c.Errorf("issuer", "it is empty, which would accept a token of any issuer")
	case len(t.audience) == 0 || slices.Contains(t.audience, ""):
		return nil, c.Errorf("audience", "it is empty, which would accept a token made for any service")
	case c.Has("key") == c.Has("jwks"):
		return nil, c.Errorf("key", "give one of key and jwks")
	case c.Has("tenant") && c.Has("tenant_claim"):
		return nil, c.Errorf("tenant", "give only one of tenant and tenant_claim")
	case c.Has("jwks") && !safeAddress(t.jwks):
		return nil, c.Errorf("jwks", "%q must be an https:// address, since whoever can change its reply can sign tokens", t.jwks)
	case c.Has("tenant"):
		t.tenant = new(c.String("tenant"))
	}
	for _, name := range t.algorithms {
		if name == "none" || jwt.GetSigningMethod(name) == nil {
			return nil, c.Errorf("algorithms", "%q is not a signing algorithm, such as RS256, ES256, EdDSA or HS256", name)
		}
	}
	if text, plain := t.key.(starlark.String); plain {
		if _, err := publicKey(string(text)); err != nil {
			return nil, c.Errorf("key", "%v\na shared key must be a secret: key = secret(\"JWT_KEY\")", err)
		}
	}
	return Value(t), nil
}

// Issuers lists the issuers whose tokens a caller accepts, and the scopes that it asks for.
func Issuers(c Caller) (issuers, scopes []string) {
	for _, m := range Members(c) {
		if t, ok := m.(*tokens); ok {
			issuers, scopes = append(issuers, t.issuer), append(scopes, t.scopes...)
		}
	}
	return issuers, scopes
}

func publicKey(text string) (any, error) {
	for _, block := range pemtext.Blocks(text) {
		if key, err := x509.ParsePKIXPublicKey(block.Bytes); err == nil {
			return key, nil
		} else if key, err := x509.ParsePKCS1PublicKey(block.Bytes); err == nil {
			return key, nil
		} else if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			return cert.PublicKey, nil
		}
	}
	return nil, errors.New(wantPublicKey)
}

// secretKey reads a key that may be public or shared. Whoever knows a shared key can sign
// tokens, so a public one is never taken as shared: not without its BEGIN line, not
// when it is broken, and not in a form that is not read.
func secretKey(text string) (any, error) {
	key, err := publicKey(text)
	marks := []string{"BEGIN ", "KEY---", `"kty"`, "ssh-rsa ", "ssh-ed25519 ", "ecdsa-sha2-"}
	if err == nil || slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(text, mark) }) {
		return key, err
	}
	return []byte(text), nil
}

// check reads the key. Each algorithm of the library refuses a key of another kind.
func (t *tokens) check(e *interp.Engine) []error {
	t.once.Do(func() {
		if t.jwks != "" {
			return
		}
		text, err := e.Reveal(t.key)
		if t.err = err; err != nil {
			return
		}
		t.parsed, t.err = secretKey(text)
		if shared, ok := t.parsed.([]byte); ok && len(shared) < minSharedKey {
			t.parsed, t.err = nil, fmt.Errorf("the shared key %s has fewer than %d bytes, so it could be guessed", t.key, minSharedKey)
		}
	})
	if t.err != nil {
		return []error{t.err}
	}
	return nil
}

func (t *tokens) Identify(ctx context.Context, e *interp.Engine, r *Request) (*Identity, error) {
	text := r.Bearer()
	if strings.Count(text, ".") != 2 || len(text) > maxToken {
		return nil, Absent("send a token from " + t.issuer + " in `Authorization: Bearer`")
	}
	if problems := t.check(e); problems != nil {
		return nil, problems[0]
	}
	options := []jwt.ParserOption{
		jwt.WithIssuer(t.issuer), jwt.WithAudience(t.audience...), jwt.WithExpirationRequired(),
		jwt.WithLeeway(clockSkew), jwt.WithTimeFunc(e.Now), jwt.WithJSONNumber(),
	}
	if len(t.algorithms) > 0 {
		options = append(options, jwt.WithValidMethods(t.algorithms))
	}
	var fault error
	claims := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(text, claims, func(token *jwt.Token) (any, error) {
		if t.jwks == "" {
			return t.parsed, nil
		}
		var keys jwt.VerificationKeySet
		id, _ := token.Header["kid"].(string)
		if keys, fault = keySetAt(e, t.jwks).find(ctx, id, token.Method.Alg()); fault == nil && len(keys.Keys) == 0 {
			return nil, errors.New("the issuer has no such key")
		}
		return keys, fault
	}, options...)
	if fault != nil {
		return nil, fault
	}
	if err != nil {
		return nil, invalidToken(err.Error())
	}
	return t.identity(claims)
}

func invalidToken(reason string) error {
	return &Refusal{Reason: reason, Challenge: `Bearer error="invalid_token"`}
}

func (t *tokens) identity(claims jwt.MapClaims) (_ *Identity, err error) {
	id := &Identity{Tenant: claimText(claims["sub"]), Owner: claimText(claims["sub"])}
	if id.Owner == "" {
		return nil, invalidToken("the token has no sub")
	}
	if t.tenant != nil {
		id.Tenant = *t.tenant
	} else if t.tenantClaim != "" {
		if id.Tenant = claimText(claims[t.tenantClaim]); id.Tenant == "" {
			return nil, invalidToken("the token has no " + t.tenantClaim)
		}
	}
	has := append(words(claims["scope"]), words(claims["scp"])...)
	for _, scope := range t.scopes {
		if !slices.Contains(has, scope) {
			challenge := fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, strings.Join(t.scopes, " "))
			return nil, &Refusal{Forbidden: true, Reason: "the token lacks the scope " + scope, Challenge: challenge}
		}
	}
	id.Operator = t.operatorScope != "" && slices.Contains(has, t.operatorScope)
	if len(t.claims) > 0 {
		values := map[string]any{}
		for _, name := range t.claims {
			values[name] = claims[name]
		}
		id.Values, err = json.Marshal(values)
	}
	return id, err
}

func claimText(claim any) string {
	if number, ok := claim.(json.Number); ok {
		return number.String()
	}
	text, _ := claim.(string)
	return text
}

// words reads a claim that is a list of strings, or one string with spaces between them.
func words(claim any) []string {
	list, _ := claim.([]any)
	all := strings.Fields(claimText(claim))
	for _, item := range list {
		all = append(all, claimText(item))
	}
	return all
}

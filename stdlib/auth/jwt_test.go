package auth_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/mcp"
	"github.com/agrun/agrun/stdlib/serve"
	"github.com/agrun/agrun/stores/bolt"
)

type clock struct{ ahead atomic.Int64 }

func (c *clock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

func (c *clock) At(t time.Time, f func()) func() bool { return time.AfterFunc(t.Sub(c.Now()), f).Stop }

type service struct {
	*testing.T
	clock
	server *serve.Server
}

func start(t *testing.T, caller, key string, modules ...dsl.Module) *service {
	source := `mcp.expose(tool(lambda _: "%s/%s/%s" % (run.tenant, run.owner, run.values), name = "who"), caller = ` + caller + `)`
	prog, err := interp.Load(fstest.MapFS{"app.star": {Data: []byte(source)}}, "app.star", dsl.Options{
		Modules: append(modules, auth.Module(), mcp.Module()), LookupEnv: func(string) (string, bool) { return key, true },
	})
	expect.OK(t, err)
	store, err := bolt.Open(t.TempDir(), bolt.Options{})
	expect.OK(t, err)
	s := &service{T: t}
	e, err := interp.Open(t.Context(), store, prog, interp.Options{Clock: &s.clock, Log: slog.New(slog.DiscardHandler)})
	expect.OK(t, err)
	t.Cleanup(func() { _, _ = e.Close(context.Background()), store.Close() })
	s.server = serve.New(e, serve.Options{})
	return s
}

func (s *service) expect(token string, status int, want string) {
	s.Helper()
	req := httptest.NewRequest("POST", "http://localhost/mcp", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"who"}}`))
	req.Header.Set("Authorization", "Bearer "+token)
	w := httptest.NewRecorder()
	s.server.ServeHTTP(w, req)
	if got := w.Header().Get("WWW-Authenticate") + w.Body.String(); w.Code != status || !strings.Contains(got, want) {
		s.Errorf("got %d %s\nwant %d with %s", w.Code, got, status, want)
	}
}

func sign(t *testing.T, method jwt.SigningMethod, key any, id string, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"iss": "https://id.example", "aud": "desk", "sub": "ana", "org": "acme", "scope": "read tools", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, v any) bool { return v == nil })
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = id
	text, err := token.SignedString(key)
	expect.OK(t, err)
	return text
}

func TestTokensUnderAPublicKey(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	_, other, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKIXPublicKey(public)
	text := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
	s := start(t, `auth.jwt(issuer = "https://id.example", audience = "desk", key = secret("K"), tenant_claim = "org", scopes = "tools", claims = ["org"])`, string(text))
	with := func(changes jwt.MapClaims) string { return sign(t, jwt.SigningMethodEdDSA, private, "", changes) }

	s.expect(with(nil), 200, `acme/ana/{\"org\": \"acme\"}`)
	s.expect("", 401, `Bearer resource_metadata="http://localhost/.well-known/oauth-protected-resource/mcp"`)
	s.expect(with(jwt.MapClaims{"iss": "https://other.example"}), 401, "issuer")
	s.expect(with(jwt.MapClaims{"aud": "other"}), 401, "audience")
	s.expect(with(jwt.MapClaims{"aud": nil}), 401, "aud")
	s.expect(with(jwt.MapClaims{"exp": time.Now().Add(-time.Minute).Unix()}), 401, `error="invalid_token", resource_metadata=`)
	s.expect(with(jwt.MapClaims{"exp": nil}), 401, "exp")
	s.expect(with(jwt.MapClaims{"nbf": time.Now().Add(time.Minute).Unix()}), 401, "not valid yet")
	s.expect(with(jwt.MapClaims{"sub": nil}), 401, "no sub")
	s.expect(with(jwt.MapClaims{"org": nil}), 401, "no org")
	s.expect(with(jwt.MapClaims{"scope": "read"}), 403, "insufficient_scope")
	s.expect(sign(t, jwt.SigningMethodEdDSA, other, "", nil), 401, "signature")
	s.expect(sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", nil), 401, "signature")
	s.expect(sign(t, jwt.SigningMethodHS256, text, "", nil), 401, "signature")
	s.expect(sign(t, jwt.SigningMethodHS256, []byte(public), "", nil), 401, "signature")

	w := httptest.NewRecorder()
	s.server.ServeHTTP(w, httptest.NewRequest("GET", "http://localhost/.well-known/oauth-protected-resource/mcp", nil))
	if got := w.Body.String(); !strings.Contains(got, `"authorization_servers":["https://id.example"]`) || !strings.Contains(got, `"resource":"http://localhost/mcp"`) {
		t.Errorf("the metadata is %s", got)
	}
}

func TestTokensUnderASharedKey(t *testing.T) {
	const caller = `auth.jwt(issuer = "https://id.example", audience = "desk", key = secret("K"), algorithms = "HS256")`
	key := strings.Repeat("k", 32)
	s := start(t, caller, key)
	s.expect(sign(t, jwt.SigningMethodHS256, []byte(key), "", nil), 200, "ana/ana/")
	s.expect(sign(t, jwt.SigningMethodHS512, []byte(key), "", nil), 401, "HS512")
	start(t, caller, "short").expect(sign(t, jwt.SigningMethodHS256, []byte("short"), "", nil), 500, "Internal error")
}

func TestKeysRotate(t *testing.T) {
	old, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	fresh, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	var published atomic.Pointer[jose.JSONWebKey]
	var fetches atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if fetches.Add(1); published.Load() == nil {
			w.WriteHeader(http.StatusBadGateway)
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"keys": []any{map[string]string{"kty": "unheard-of"}, published.Load()}})
	}))
	defer issuer.Close()
	s := start(t, `auth.jwt(issuer = "https://id.example", audience = "desk", jwks = "`+issuer.URL+`", tenant = "all")`, "")
	first, second := sign(t, jwt.SigningMethodES256, old, "old", nil), sign(t, jwt.SigningMethodES256, fresh, "fresh", nil)

	published.Store(&jose.JSONWebKey{Key: old.Public(), KeyID: "old"})
	s.expect(first, 200, "all/ana/")
	for range 20 {
		s.expect(second, 401, "no such key")
	}
	if fetches.Load() != 1 {
		t.Errorf("unknown keys made %d fetches", fetches.Load())
	}
	published.Store(&jose.JSONWebKey{Key: fresh.Public(), KeyID: "fresh"})
	s.ahead.Add(int64(time.Minute))
	s.expect(second, 200, "all/ana/")
	s.expect(first, 401, "no such key")

	published.Store(nil) // the issuer is down
	s.ahead.Add(int64(20 * time.Minute))
	s.expect(second, 200, "all/ana/")
}

func TestGoCaller(t *testing.T) {
	s := start(t, "staff", "", auth.Named("staff", auth.Func(func(_ context.Context, r *auth.Request) (*auth.Identity, error) {
		if r.Bearer() != "badge" {
			return nil, &auth.Refusal{Forbidden: true, Reason: "staff only"}
		}
		return &auth.Identity{Tenant: "staff", Owner: "bo"}, nil
	})))
	s.expect("badge", 200, "staff/bo/")
	s.expect("other", 403, "staff only")
}

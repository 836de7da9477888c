package trigger

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
)

// tolerance is how far a signed time may be from ours.
const tolerance = 5 * time.Minute

func signatureBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: "auth.signature", Kind: dsl.Declaration, Fn: declareSignature,
		Doc:     "A caller for a webhook, which knows the sender by an HMAC-SHA256 of the body. A signed time must be within five minutes.",
		Example: `auth.signature(secret("STRIPE_HOOK_SECRET"), "stripe")`,
		Params: []dsl.Param{
			{Name: "secret", Type: dsl.SecretType, Doc: "The key that the sender signs with."},
			{Name: "scheme", Type: dsl.Enum("github", "stripe", "shopify", "standard"), Doc: "Whose headers and encoding to expect. `standard` is Standard Webhooks."},
			{Name: "tenant", Type: dsl.Str, Optional: true, Doc: "The tenant of the runs that it starts."},
		},
	}
}

// A signature is a Caller that checks the HMAC of a body.
type signature struct {
	secret         *dsl.Secret
	scheme, tenant string
	header         string
	// idHeader holds the id that is signed, and kindHeader the kind of event, which is not.
	idHeader, kindHeader string
}

func declareSignature(c *dsl.Call) (starlark.Value, error) {
	s := &signature{secret: c.Value("secret").(*dsl.Secret), scheme: c.String("scheme"), tenant: c.String("tenant")}
	switch s.scheme {
	case "github":
		s.header, s.kindHeader = "X-Hub-Signature-256", "X-GitHub-Event"
	case "shopify":
		s.header, s.kindHeader = "X-Shopify-Hmac-Sha256", "X-Shopify-Topic"
	case "stripe":
		s.header = "Stripe-Signature"
	default:
		s.header, s.idHeader = "Webhook-Signature", "Webhook-Id"
	}
	return auth.Value(s), nil
}

func (s *signature) key(e *interp.Engine) ([]byte, error) {
	text, err := e.Reveal(s.secret)
	if text = strings.TrimSpace(text); err != nil {
		return nil, err
	}
	key := []byte(text)
	if s.scheme == "standard" {
		if key, err = base64.StdEncoding.DecodeString(strings.TrimPrefix(text, "whsec_")); err != nil {
			return nil, fmt.Errorf("%s is not whsec_ followed by base64, as Standard Webhooks has it", s.secret)
		}
	}
	if len(key) == 0 {
		return nil, fmt.Errorf("%s is empty, so anyone could sign with it", s.secret)
	}
	return key, nil
}

// A claim is what a request's headers say of its signing.
type claim struct {
	prefix     string // signed ahead of the body
	timestamp  string
	timed      bool
	signatures []string
	encode     func([]byte) string
}

func (s *signature) claim(h http.Header) claim {
	value := h.Get(s.header)
	switch s.scheme {
	case "github":
		return claim{signatures: prefixed(strings.ToLower(value), ",", "sha256="), encode: hex.EncodeToString}
	case "shopify":
		return claim{signatures: []string{value}, encode: base64.StdEncoding.EncodeToString}
	case "stripe":
		t := cmp.Or(prefixed(value, ",", "t=")...)
		return claim{t + ".", t, true, prefixed(value, ",", "v1="), hex.EncodeToString}
	}
	t := h.Get("Webhook-Timestamp")
	return claim{h.Get(s.idHeader) + "." + t + ".", t, true, prefixed(value, " ", "v1,"), base64.StdEncoding.EncodeToString}
}

// prefixed gives what follows a prefix in those items of a list that have it.
func prefixed(list, separator, prefix string) (rests []string) {
	for item := range strings.SplitSeq(list, separator) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(item), prefix); ok {
			rests = append(rests, rest)
		}
	}
	return rests
}

// Identify implements [auth.Caller].
func (s *signature) Identify(_ context.Context, e *interp.Engine, r *auth.Request) (*auth.Identity, error) {
	if r.Body == nil {
		return nil, auth.Absent("only a webhook takes a signature")
	}
	if r.Header.Get(s.header) == "" {
		return nil, auth.Absent("send a signature in " + s.header)
	}
	key, err := s.key(e)
	if err != nil {
		return nil, err
	}
	c, mac := s.claim(r.Header), hmac.New(sha256.New, key)
	mac.Write([]byte(c.prefix))
	mac.Write(r.Body)
	want := []byte(c.encode(mac.Sum(nil)))
	if !slices.ContainsFunc(c.signatures, func(got string) bool { return hmac.Equal([]byte(got), want) }) {
		return nil, &auth.Refusal{Reason: "the signature in " + s.header + " does not match the body"}
	}
	if seconds, err := strconv.ParseInt(c.timestamp, 10, 64); c.timed && (err != nil || e.Now().Sub(time.Unix(seconds, 0)).Abs() > tolerance) {
		return nil, &auth.Refusal{Reason: "the signature's time is more than five minutes from now"}
	}
	return &auth.Identity{Tenant: s.tenant}, nil
}

func (s *signature) holds(ctx context.Context, e *interp.Engine, d *delivery) bool {
	_, err := s.Identify(ctx, e, &auth.Request{Header: d.header, Body: d.body})
	return err == nil
}

// deliveryID gives the id that the scheme signs, or without one the digest of the body.
// An id that is not signed would let whoever captures a delivery send it again under another.
func (s *signature) deliveryID(d *delivery) string {
	var event struct {
		ID string `json:"id"`
	}
	if s.scheme == "stripe" {
		_ = json.Unmarshal(d.body, &event) // what is not an event has no id
	}
	if id := cmp.Or(event.ID, d.header.Get(s.idHeader)); id != "" {
		return id
	}
	return fmt.Sprintf("%x", sha256.Sum256(d.body))
}

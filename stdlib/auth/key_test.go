package auth

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
)

func TestAPublicKeyIsNeverTakenAsShared(t *testing.T) {
	public := make(ed25519.PublicKey, ed25519.PublicKeySize)
	der, _ := x509.MarshalPKIXPublicKey(public)
	clean := string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	for _, text := range []string{clean, strings.ReplaceAll(clean, "\n", " "), strings.ReplaceAll(clean, "\n", "\n  "), strings.Split(clean, "\n")[1]} {
		if key, err := secretKey(text); err != nil || !public.Equal(key) {
			t.Errorf("%q: got %v, %v", text, key, err)
		}
	}
	for _, text := range []string{clean[:50], strings.ReplaceAll(clean, "-----", "——"), `{"kty":"OKP","crv":"Ed25519","x":"AAAA"}`, "ssh-ed25519 AAAA"} {
		if key, err := secretKey(text); err == nil {
			t.Errorf("%q was taken as %T", text, key)
		}
	}
	const shared = "c2hhcmVkIHdpdGggdGhlIGlzc3VlciBhbG9uZQ=="
	key, err := secretKey(shared)
	if got, _ := key.([]byte); err != nil || string(got) != shared {
		t.Errorf("got %v, %v", key, err)
	}
}
